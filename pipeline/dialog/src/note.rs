//! Words that may answer a step other than the one that was asked.
//!
//! Nobody asked for them, so they are read more strictly than an answer is, and each part of them is used once.

use antiphon_agent::script::Expect;
use antiphon_understand::Heard;
use jiff::civil::DateTime;
use serde_json::Value;

use crate::listener::{Listener, Reading};
use crate::values::Candidate;
use crate::wording::{self, AND, LOOKING_BACK, TIME_OPENERS, TOWARDS};

/// Longer words are not searched for a place to part them.
const MOST_WORDS_PARTED: usize = 60;

#[derive(Clone, Debug)]
pub(crate) struct Note {
    whole: String,
    /// What is left once a number or a date has been taken out.
    rest: String,
    day_used: bool,
    time_used: bool,
    /// Its "both" or "Mia and Leo" has been seen to.
    is_counted: bool,
}

impl Note {
    pub fn new(words: &str) -> Self {
        Self { whole: words.into(), rest: words.into(), day_used: false, time_used: false, is_counted: false }
    }

    /// The words answered a question of this kind, which has used its part of them.
    pub fn spend(&mut self, listener: &Listener) {
        match listener.expect {
            Expect::Date => self.day_used = true,
            Expect::Time => self.time_used = true,
            Expect::Name | Expect::YesNo => {}
            Expect::Text if !listener.candidates.is_empty() => {}
            Expect::Choice if listener.candidates.iter().all(|candidate| candidate.choice.at.is_none()) => {}
            Expect::Digits | Expect::Phone | Expect::PastDate if self.take(listener, None).answers() => {}
            // "The Monday one, to Wednesday at two."
            Expect::Choice => self.rest = self.parted_at_wish(listener.now).map(|(_, wish)| wish).unwrap_or_default(),
            _ => self.rest.clear(),
        }
    }

    pub fn keep_names_only(&mut self) {
        self.rest.clear();
    }

    pub fn words(&self) -> &str {
        &self.whole
    }

    /// The words, unless the tasks that they ask for have been counted already.
    pub fn uncounted(&self) -> Option<&str> {
        (!self.is_counted).then_some(&self.whole)
    }

    pub fn counted(&self) -> Self {
        Self { is_counted: true, ..self.clone() }
    }

    /// The words on either side of each "and", less any "'s".
    pub fn pairs(&self) -> Vec<[String; 2]> {
        let whole = wording::without_kin(&self.whole).replace("'s", "");
        let plain = |word: &str| word.trim_matches(|c: char| !c.is_alphanumeric()).to_owned();
        let words: Vec<_> = whole.split_whitespace().map(plain).collect();
        words
            .windows(3)
            .filter(|three| three[1] == AND.trim())
            .map(|three| [three[0].clone(), three[2].clone()])
            .collect()
    }

    /// The two candidates of "Mia and Leo".
    pub fn pair_among<'a>(&self, candidates: &'a [Candidate]) -> Option<[&'a Candidate; 2]> {
        let named = |word: &str| candidates.iter().find(|one| one.label().to_lowercase() == word.to_lowercase());
        self.pairs().iter().find_map(|[first, second]| Some([named(first)?, named(second)?]))
    }

    /// Takes out the answer to a question, if the words plainly hold one. The candidate `not` is never picked.
    pub fn take(&mut self, listener: &Listener, not: Option<&Value>) -> Reading {
        let (heard, now) = (Heard::new(&self.rest), listener.now);
        let is_dated = listener.candidates.iter().any(|candidate| candidate.choice.at.is_some());
        let reading = match listener.expect {
            Expect::Date if !self.day_used => Reading::of_date(heard.date(now)),
            Expect::Time if !self.time_used => Reading::of_time(heard.time()),
            Expect::TimeRange if !self.day_used => {
                let wanted =
                    Heard::new(&self.parted_at_wish(now).map_or_else(|| self.without_history(), |(_, wish)| wish));
                Reading::of_range(wanted.time_range(now))
            }
            Expect::Digits | Expect::Phone => return self.take_number(listener),
            Expect::PastDate if !self.day_used && heard.marks_a_date() => return self.take_past_date(now),
            Expect::Code if self.rest.contains(|c: char| c.is_ascii_digit()) && not.is_some() => {
                listener.words(&self.rest)
            }
            Expect::Choice if is_dated && !self.day_used => return self.take_dated(listener),
            Expect::Choice | Expect::Name | Expect::Text if !is_dated => {
                let heard = Heard::new(&wording::without_kin(&self.whole).replace("'s", ""));
                // April and June are children too, but not in a date.
                let is_named = |word: &String| heard.has_phrase(word) && !is_month(word, now);
                let first = self.pair_among(&listener.candidates).filter(|_| listener.expect == Expect::Name);
                return match first.filter(|_| not.is_none()) {
                    Some([first, _]) => Reading::Value(first.value.clone()),
                    None => listener.only(|one| Some(&one.value) != not && one.choice.words.iter().any(is_named)),
                };
            }
            _ => Reading::Nothing,
        };
        if reading != Reading::Nothing {
            self.spend(listener);
        }
        reading
    }

    /// A number, alone or beside a date of birth.
    fn take_number(&mut self, listener: &Listener) -> Reading {
        let is_date = |words: &str| matches!(Heard::new(words).past_date(listener.now), Some(Ok(_)));
        let both_ways = partings(&self.rest).into_iter().flat_map(|(a, b)| [(a.clone(), b.clone()), (b, a)]);
        let mut beside_date = both_ways.filter(|(number, date)| {
            listener.words(number).answers() && is_date(date) && Heard::new(date).marks_a_date()
        });
        if let Some((number, date)) = beside_date.next() {
            self.rest = date;
            return listener.words(&number);
        }
        let reading = listener.words(&self.rest);
        let is_unbroken = matches!(&reading, Reading::Value(Value::String(digits)) if self.rest.contains(digits));
        if !reading.answers() || (is_date(&self.rest) && !is_unbroken) {
            return Reading::Nothing;
        }
        // Without its digits, what is left may still name a day.
        self.rest.retain(|c| !c.is_ascii_digit());
        self.time_used = true;
        reading
    }

    fn take_past_date(&mut self, now: DateTime) -> Reading {
        let read = |words: &str| Heard::new(words).past_date(now).and_then(Result::ok).filter(|day| *day < now.date());
        let Some(day) = read(&self.rest) else { return Reading::Nothing };
        // The fewest words that give the date are taken out.
        let upto = partings(&self.rest).into_iter().find(|(head, _)| read(head) == Some(day));
        let (upto, after) = upto.unwrap_or((self.rest.clone(), String::new()));
        let before = partings(&upto).into_iter().rfind(|(_, tail)| read(tail) == Some(day));
        self.rest = format!("{}. {after}", before.map(|(head, _)| head).unwrap_or_default());
        Reading::of_date(Some(Ok(day)))
    }

    /// An option that is named by its day or time.
    fn take_dated(&mut self, listener: &Listener) -> Reading {
        let (named, wish) = self.parted_at_wish(listener.now).unwrap_or((self.rest.clone(), String::new()));
        let heard = Heard::new(&named);
        let (day, time) = (heard.date(listener.now).and_then(Result::ok), heard.time());
        // "Tuesday" may be any Tuesday, but "the 5th" is one day.
        let by_weekday = !named.contains(|c: char| c.is_ascii_digit());
        let is_on = |at: DateTime, loosely: bool| {
            day.is_none_or(|day| day == at.date() || (loosely && day.weekday() == at.weekday()))
                && time.is_none_or(|time| time == at.time())
        };
        let mut readings = [false, by_weekday]
            .into_iter()
            .map(|loosely| listener.only(|candidate| candidate.choice.at.is_some_and(|at| is_on(at, loosely))));
        let reading = readings.find(Reading::answers).filter(|_| day.is_some() || time.is_some());
        if reading.is_some() {
            self.rest = wish;
        }
        reading.unwrap_or(Reading::Nothing)
    }

    /// Leaves out clauses such as "she has coughed since Tuesday".
    fn without_history(&self) -> String {
        let clauses = self.rest.split_inclusive(['.', ',', '?', '!']).flat_map(|clause| clause.split_inclusive(AND));
        clauses.filter(|clause| !LOOKING_BACK.iter().any(|word| Heard::new(clause).has_phrase(word))).collect()
    }

    /// "Move Tuesday's visit" and "Friday morning", from "move Tuesday's visit to Friday morning".
    fn parted_at_wish(&self, now: DateTime) -> Option<(String, String)> {
        let plain = |word: &str| word.trim_matches(|c: char| !c.is_alphanumeric()).to_lowercase();
        let is_range = |words: &str| Heard::new(words).time_range(now).is_some();
        // "Quarter to four" and "two to four" are one time each.
        let ends_in_number = |head: &str| {
            let before = head.split_whitespace().rev().nth(1).map(plain).unwrap_or_default();
            before == "quarter" || Heard::new(&before).digits(&[]).is_some()
        };
        partings(&self.rest).into_iter().find(|(head, tail)| {
            let (last, first) = (head.split_whitespace().last(), tail.split_whitespace().next().unwrap_or_default());
            let is_clock = ends_in_number(head) && Heard::new(first).digits(&[]).is_some();
            last.is_some_and(|last| TOWARDS.contains(&&*plain(last)))
                && (TIME_OPENERS.contains(&&*plain(first)) || is_range(first) || is_month(first, now))
                && is_range(tail)
                && !is_clock
        })
    }
}

fn is_month(word: &str, now: DateTime) -> bool {
    let date = |month: &str| Heard::new(&format!("{month} 1st")).date(now);
    date(word) != date("")
}

/// Every way to cut the words in two, the shortest head first.
fn partings(text: &str) -> Vec<(String, String)> {
    let words: Vec<_> = text.split_whitespace().collect();
    let cuts = 1..if words.len() > MOST_WORDS_PARTED { 0 } else { words.len() };
    cuts.map(|cut| (words[..cut].join(" "), words[cut..].join(" "))).collect()
}
