//! Reads words or keys as the answer to one question.

use antiphon_agent::script::{Expect, Question};
use antiphon_understand::{BadDate, Choice, Expected, Fit, Heard, Pick, TimeRange};
use jiff::civil::{Date, DateTime, Time};
use serde_json::Value;

use crate::note::Note;
use crate::values::Candidate;
use crate::wording::{self, AND, BOTH, IT, KEEP};

const PHONE_DIGITS: usize = 10;
const KEY_LETTERS: [&str; 8] = ["abc", "def", "ghi", "jkl", "mno", "pqrs", "tuv", "wxyz"];

/// What was made of an answer.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Reading {
    Value(Value),
    Range(TimeRange),
    /// None of the options.
    Neither,
    /// More than one of them.
    Several,
    Bad(BadDate),
    Nothing,
}

impl Reading {
    pub fn answers(&self) -> bool {
        matches!(self, Self::Value(_) | Self::Range(_))
    }

    pub fn of_date(date: Option<Result<Date, BadDate>>) -> Self {
        date.map_or(Self::Nothing, |date| date.map_or_else(Self::Bad, |date| Self::Value(date.to_string().into())))
    }

    pub fn of_range(range: Option<Result<TimeRange, BadDate>>) -> Self {
        range.map_or(Self::Nothing, |range| range.map_or_else(Self::Bad, Self::Range))
    }

    pub fn of_time(time: Option<Time>) -> Self {
        Self::of_text(time.map(|time| time.strftime("%H:%M").to_string()))
    }

    pub fn of_text(text: Option<String>) -> Self {
        text.map_or(Self::Nothing, |text| Self::Value(text.into()))
    }
}

/// A question as it was put.
#[derive(Clone, Debug)]
pub(crate) struct Listener {
    pub expect: Expect,
    pub lengths: Vec<usize>,
    /// For a `choice`, those on offer, in the order spoken.
    pub candidates: Vec<Candidate>,
    pub asked: String,
    pub now: DateTime,
}

impl Listener {
    pub fn new(question: &Question, candidates: Vec<Candidate>, asked: String, now: DateTime) -> Self {
        Self { expect: question.expect, lengths: question.lengths.clone(), candidates, asked, now }
    }

    pub fn hear(&self, words: &str) -> Heard {
        Heard::new(words).after(&self.asked)
    }

    pub fn words(&self, words: &str) -> Reading {
        let heard = self.hear(words);
        match self.expect {
            Expect::YesNo => heard.confirmation(self.now).map_or(Reading::Nothing, |yes| Reading::Value(yes.into())),
            Expect::Date => Reading::of_date(heard.date(self.now)),
            Expect::PastDate => Reading::of_date(heard.past_date(self.now)),
            Expect::Time => Reading::of_time(heard.expected_time()),
            Expect::TimeRange => Reading::of_range(heard.time_range(self.now)),
            Expect::Digits => Reading::of_text(heard.digits(&self.lengths)),
            Expect::Phone => Reading::of_text(
                heard.phone().or_else(|| heard.digits(&self.lengths).filter(|_| !self.lengths.is_empty())),
            ),
            Expect::Code => Reading::of_text(heard.code(&self.lengths)),
            Expect::Name if self.candidates.is_empty() => Reading::of_text(heard.name()),
            Expect::Name if wording::without_kin(words) != words.replace('’', "'") => {
                Note::new(words).take(self, None)
            }
            Expect::Name => match heard.name_among(&self.labels()) {
                Pick::One(at) => self.picked(Pick::One(at)),
                // Of "Mia and Leo", the first is dealt with first.
                _ => {
                    let named =
                        self.candidates.iter().filter(|one| words.contains(AND) && heard.has_phrase(one.label()));
                    let first = named.min_by_key(|one| words.to_lowercase().find(&one.label().to_lowercase()));
                    first.map_or(Reading::Nothing, |first| self.only(|one| one.label() == first.label()))
                }
            },
            Expect::Choice
                if wording::has_any(words, &KEEP) && self.candidates.iter().any(|one| one.choice.at.is_some()) =>
            {
                self.not_kept(words)
            }
            Expect::Choice => match self.picked(heard.choice(&self.choices(), self.now)) {
                Reading::Nothing if heard.answer() == Some(true) => Reading::Several,
                reading => reading,
            },
            Expect::Text => Reading::of_text(words.contains(char::is_alphanumeric).then(|| words.trim().into())),
        }
    }

    /// `keys` has no closing `#`.
    pub fn keys(&self, keys: &str) -> Reading {
        if keys.is_empty() || !keys.bytes().all(|key| key.is_ascii_digit()) {
            return Reading::Nothing;
        }
        match (self.expect, keys.len()) {
            (Expect::YesNo, _) if keys == "1" || keys == "2" => Reading::Value((keys == "1").into()),
            (Expect::Choice, 1) => {
                let at = keys.parse::<usize>().ok().and_then(|key| key.checked_sub(1));
                self.picked(at.map_or(Pick::Unclear, Pick::One))
            }
            (Expect::Date | Expect::TimeRange, 4) => self.words(&format!("{}/{}", &keys[..2], &keys[2..])),
            (Expect::Time, 1..=2) => self.words(&format!("{keys}:00")),
            (Expect::Time, length @ 3..=4) => self.words(&format!("{}:{}", &keys[..length - 2], &keys[length - 2..])),
            (Expect::PastDate | Expect::Digits | Expect::Phone | Expect::Code, _) => self.words(keys),
            (Expect::Name, _) => self.only(|candidate| keys_for(candidate.label()) == keys),
            _ => Reading::Nothing,
        }
    }

    /// The number of keys that ends an answer without a `#`.
    pub fn most_keys(&self) -> Option<usize> {
        match self.expect {
            Expect::YesNo | Expect::Choice | Expect::Text => Some(1),
            Expect::Date | Expect::TimeRange | Expect::Time => Some(4),
            Expect::PastDate => Some(8),
            Expect::Phone => self.lengths.iter().copied().chain([PHONE_DIGITS + 1]).max(),
            Expect::Digits | Expect::Code => self.lengths.iter().copied().max(),
            Expect::Name => None,
        }
    }

    /// The words are the first groups of a number. Those that lack one digit, or have words among them, are more likely
    /// misheard.
    pub fn is_begun(&self, words: &str) -> bool {
        let least = match self.expect {
            Expect::Phone => self.lengths.iter().copied().chain([PHONE_DIGITS - 2]).min(),
            Expect::Digits => self.lengths.iter().copied().min(),
            _ => None,
        };
        let heard = Heard::new(words);
        let said = heard.digits(&[]).filter(|_| !heard.has_broken_digits());
        least.zip(said).is_some_and(|(least, said)| said.len() >= 2 && said.len() + 2 <= least)
    }

    /// The words may be the rest of an answer. They are no new start, and what goes on with a number is digits.
    pub fn may_go_on_with(&self, words: &str) -> bool {
        let is_number = matches!(self.expect, Expect::Digits | Expect::Phone);
        let heard = Heard::new(words);
        self.words(words) == Reading::Nothing
            && (!is_number || heard.digits(&[]).is_some() && !heard.has_broken_digits())
    }

    /// The words are the question's last ones, as "cancel it" is to "Shall I cancel it?".
    pub fn is_echoed(&self, words: &str) -> bool {
        let ending = format!(" {}?", words.trim().trim_end_matches(['.', '!']).to_lowercase());
        ending.ends_with(&format!(" {IT}?")) && words.split_whitespace().count() == 2 && self.asked.ends_with(&ending)
    }

    pub fn fit(&self, words: &str) -> Fit {
        let (labels, choices) = (self.labels(), self.choices());
        let expected = match self.expect {
            Expect::YesNo => Expected::YesNo,
            Expect::Date => Expected::Date,
            Expect::PastDate => Expected::PastDate,
            Expect::Time => Expected::Time,
            Expect::TimeRange => Expected::TimeRange,
            Expect::Digits => Expected::Digits(&self.lengths),
            Expect::Phone => Expected::Phone,
            Expect::Code => Expected::Code(&self.lengths),
            Expect::Name => Expected::Name(&labels),
            Expect::Choice => Expected::Choice(&choices),
            Expect::Text => Expected::Text,
        };
        self.hear(words).fit(expected, self.now)
    }

    /// The options that "both" or "Monday and Thursday" asks for. Empty unless there are several.
    pub fn several(&self, words: &str) -> Vec<Value> {
        let heard = self.hear(words);
        let is_all = wording::has_any(words, &BOTH);
        let picks: Vec<_> = words.split(AND).map(|part| self.hear(part).choice(&self.choices(), self.now)).collect();
        let wanted = (0..self.candidates.len()).filter(|&at| is_all || picks.contains(&Pick::One(at)));
        let wanted: Vec<_> = wanted.map(|at| self.candidates[at].value.clone()).collect();
        if wanted.len() < 2 || wording::has_any(words, &KEEP) || heard.request().is_some() {
            Vec::new()
        } else {
            wanted
        }
    }

    /// The one candidate that passes the test.
    pub fn only(&self, test: impl Fn(&Candidate) -> bool) -> Reading {
        let mut passing = self.candidates.iter().filter(|candidate| test(candidate));
        match (passing.next(), passing.next()) {
            (Some(only), None) => Reading::Value(only.value.clone()),
            _ => Reading::Nothing,
        }
    }

    pub fn labels(&self) -> Vec<&str> {
        self.candidates.iter().map(Candidate::label).collect()
    }

    /// "Keep Monday, cancel the other."
    fn not_kept(&self, words: &str) -> Reading {
        let clauses = words.split([',', '.', ';']).flat_map(|clause| clause.split(AND));
        let (kept, rest): (Vec<_>, Vec<_>) = clauses.partition(|clause| wording::has_any(clause, &KEEP));
        let pick = |clauses: Vec<&str>| self.hear(&clauses.join(",")).choice(&self.choices(), self.now);
        match (pick(kept), pick(rest)) {
            (Pick::One(kept), _) if self.candidates.len() == 2 => self.picked(Pick::One(1 - kept)),
            (kept, Pick::One(other)) if kept != Pick::One(other) => self.picked(Pick::One(other)),
            _ => Reading::Several,
        }
    }

    fn choices(&self) -> Vec<Choice> {
        self.candidates.iter().map(|candidate| candidate.choice.clone()).collect()
    }

    fn picked(&self, pick: Pick) -> Reading {
        match pick {
            Pick::One(at) => self.candidates.get(at).map_or(Reading::Nothing, |one| Reading::Value(one.value.clone())),
            Pick::Several(_) if self.expect == Expect::Choice => Reading::Several,
            Pick::Neither if self.expect == Expect::Choice => Reading::Neither,
            _ => Reading::Nothing,
        }
    }
}

/// A name on a telephone's keypad (ITU-T E.161).
fn keys_for(name: &str) -> String {
    let key =
        |letter| KEY_LETTERS.iter().zip('2'..='9').find_map(|(letters, key)| letters.contains(letter).then_some(key));
    name.to_lowercase().chars().filter_map(key).collect()
}
