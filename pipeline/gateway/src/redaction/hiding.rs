//! Replaces the secrets in one piece of text.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use antiphon_understand::Heard;
use jiff::civil::DateTime;

use super::cues::{Cues, Origin};
use super::dates::Date;
use super::names::{self, Labels};
use super::numbers::Run;
use super::placeholders::{Kind, Placeholders, Secret};
use super::words::Words;

/// So many digits are a secret whatever is said around them. Fewer may be a year, a time or a count.
const ALWAYS_SECRET: usize = 5;
const FEWEST_DIGITS: usize = 3;

/// What became of each message, by its text, so that a history is not read again for every request.
pub(super) type Messages = HashMap<String, Hidden>;

#[derive(Clone)]
pub(super) struct Hidden {
    text: String,
    /// The message before it.
    asked: String,
    /// How many secrets were known when it was last checked.
    known: usize,
    /// The words that were left as they are, in lower case.
    open_words: HashSet<String>,
    /// Some of them are a number or a date.
    has_open_digits: bool,
}

impl Hidden {
    /// Whether no secret that has been learned since can be in it.
    fn stands(&self, learned: &[(Kind, String)]) -> bool {
        let may_hold = |(kind, key): &(Kind, String)| {
            if *kind == Kind::Name { self.open_words.contains(key) } else { self.has_open_digits }
        };
        !learned[self.known..].iter().any(may_hold)
    }
}

pub(super) struct Hiding<'a> {
    pub placeholders: &'a mut Placeholders,
    pub messages: &'a mut Messages,
    pub labels: &'a Labels,
    /// Names in lower case, and bare digits.
    pub never: &'a HashSet<String>,
    pub now: DateTime,
}

/// Some words that belong together, and their secret if they hold one.
type Found = (Range<usize>, Option<Secret>);

impl Hiding<'_> {
    pub fn hide(&mut self, text: &str, origin: Origin) -> String {
        let Origin::Said(asked) = origin else { return self.read(text, origin).text };
        let learned = &self.placeholders.learned;
        if let Some(hidden) =
            self.messages.get_mut(text).filter(|hidden| hidden.asked == asked && hidden.stands(learned))
        {
            hidden.known = learned.len();
            return hidden.text.clone();
        }
        let hidden = Hidden { asked: asked.into(), ..self.read(text, origin) };
        self.messages.entry(text.into()).insert_entry(hidden).get().text.clone()
    }

    fn read(&mut self, text: &str, origin: Origin) -> Hidden {
        let (known, mut open_words, mut has_open_digits) = (self.placeholders.learned.len(), HashSet::new(), false);
        let words = Words::new(text);
        let cues = Cues::new(&words, origin);
        let is_name = names::find(&words, &cues, self.labels);
        let is_field = matches!(origin, Origin::Field(_));
        let (mut hidden, mut copied, mut at) = (String::new(), 0, 0);
        while at < words.all.len() {
            let about_birth = cues.is_about_birth(&words, at);
            let found = self.date(&words, at, about_birth).or_else(|| self.number(&words, at, &cues, about_birth));
            has_open_digits |= matches!(found, Some((_, None)));
            let (place, secret) = found.unwrap_or_else(|| self.name(&words, at, is_name[at]));
            at = place.end;
            if let Some(mut secret) = secret.filter(|secret| !self.never.contains(secret.key.trim_start_matches('+'))) {
                let bytes = words.bytes(&place);
                if is_field {
                    secret.for_tools = text[bytes.clone()].into();
                }
                hidden.extend([&text[copied..bytes.start.max(copied)], &self.placeholders.of(secret, is_field)]);
                copied = bytes.end;
            } else {
                open_words.extend(words.all[place].iter().map(|word| word.lower.clone()));
            }
        }
        Hidden { text: hidden + &text[copied..], asked: String::new(), known, open_words, has_open_digits }
    }

    fn date(&self, words: &Words, at: usize, about_birth: bool) -> Option<Found> {
        let date = Date::at(words, at, about_birth)?;
        let written = words.written(&date.words);
        let birth = || self.birth(written);
        let is_birth = about_birth
            || date.is_before(self.now.year())
            || self.placeholders.has_birth(written)
            || self.placeholders.knows(&birth().key);
        Some((date.words, is_birth.then(birth)))
    }

    fn birth(&self, written: &str) -> Secret {
        let date = written.parse::<jiff::civil::Date>().ok().filter(|_| written.contains('-'));
        let date = date.or_else(|| Heard::new(written).past_date(self.now)?.ok());
        let for_tools = date.map_or_else(|| written.to_owned(), |date| date.to_string());
        Secret { kind: Kind::Birth, key: for_tools.to_lowercase(), for_speech: written.into(), for_tools }
    }

    fn number(&self, words: &Words, at: usize, cues: &Cues, about_birth: bool) -> Option<Found> {
        let run = Run::at(words, at, about_birth)?;
        let written = words.written(&run.words);
        let is_known = self.placeholders.knows(&run.characters);
        let is_pointed_to =
            cues.number || about_birth || run.is_spelled || self.placeholders.has_digits(&run.characters);
        let is_secret = run.digits >= if is_pointed_to { FEWEST_DIGITS } else { ALWAYS_SECRET };
        if !is_known && (!is_secret || run.is_quantity || cues.is_amount) {
            return Some((run.words, None));
        }
        if about_birth && !is_known && run.digits <= 8 {
            let birth = self.birth(written);
            // Asked for both, a caller may give a member number that is no date.
            if birth.for_tools != written || !cues.number {
                return Some((run.words, Some(birth)));
            }
        }
        let kind = match run.digits {
            _ if run.characters.starts_with('+') => Kind::Phone,
            digits if digits != run.characters.chars().count() => Kind::Number,
            13..=19 => Kind::Card,
            7..=12 if cues.phone && !cues.account => Kind::Phone,
            10 | 11 if cues.phone || !cues.account => Kind::Phone,
            _ => Kind::Number,
        };
        let secret =
            Secret { kind, key: run.characters.clone(), for_speech: written.into(), for_tools: run.characters };
        Some((run.words, Some(secret)))
    }

    /// Each word of a name has its own placeholder, so that the LLM can use a first name alone.
    fn name(&self, words: &Words, at: usize, is_found: bool) -> Found {
        let secret = |key: String, written: &str| {
            let mut letters = written.chars();
            let name: String = letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect();
            Secret { kind: Kind::Name, key, for_speech: name.clone(), for_tools: name }
        };
        if let Some((letters, end)) = names::spelled(words, at) {
            return (at..end, Some(secret(letters.clone(), &letters)));
        }
        let word = &words.all[at];
        let is_name = is_found || self.placeholders.knows(&word.lower) && names::recurs(word);
        (at..at + 1, is_name.then(|| secret(word.lower.clone(), word.text)))
    }
}
