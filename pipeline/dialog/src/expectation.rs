//! What the open question is waiting for.

use std::sync::Arc;

use antiphon_agent::script::Expect;
pub use antiphon_understand::Fit;
use antiphon_understand::{Language, in_language};

use crate::listener::Listener;
use crate::spanish;
use crate::wording::{PLACES, YES_NO};

/// What the open question is waiting for. The default waits for nothing in particular.
#[derive(Clone, Debug, Default)]
pub struct Expectation {
    pub(crate) listener: Option<Arc<Listener>>,
    /// The start of the answer, from an earlier turn.
    pub(crate) begun: String,
    /// The keys that start a rule or a flow.
    pub(crate) shortcuts: Arc<[String]>,
    /// Words that say what a caller wants, for when no step is open.
    pub(crate) cues: Arc<str>,
    /// The language that the call is in.
    pub(crate) language: Language,
}

impl Expectation {
    /// Whether these words are a whole answer, or the start of one.
    pub fn fit(&self, words: &str) -> Fit {
        let Some(listener) = &self.listener else { return Fit::Unknown };
        in_language(self.language, || match listener.fit(words) {
            Fit::Complete => Fit::Complete,
            _ if !self.begun.is_empty() => listener.fit(&format!("{} {words}", self.begun)),
            fit => fit,
        })
    }

    /// Whether these keys are a whole answer, so that there is no need to wait for more.
    pub fn keys_complete(&self, keys: &str) -> bool {
        let may_grow = self.shortcuts.iter().any(|shortcut| shortcut.len() > keys.len() && shortcut.starts_with(keys));
        let is_whole = match &self.listener {
            Some(listener) => listener.most_keys().is_some_and(|most| keys.len() >= most),
            None => self.shortcuts.iter().any(|shortcut| shortcut == keys),
        };
        keys.ends_with('#') || (!may_grow && (is_whole || keys == "*"))
    }

    /// Words for the recogniser to lean towards. It may be empty.
    pub fn hint(&self) -> String {
        const WEEKDAYS: &str = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday morning afternoon";
        const MONTHS: &str = "January February March April May June July August September October November December";
        let Some(listener) = &self.listener else { return self.cues.to_string() };
        let named =
            || listener.candidates.iter().flat_map(|one| &one.choice.words).cloned().collect::<Vec<_>>().join(" ");
        if let Some(hint) =
            (self.language == Language::Spanish).then(|| spanish::hint(listener.expect, &named())).flatten()
        {
            return hint;
        }
        match listener.expect {
            Expect::YesNo => "yes yeah correct no".into(),
            Expect::Date | Expect::TimeRange => format!("{WEEKDAYS} {MONTHS} tomorrow week before after"),
            Expect::PastDate => MONTHS.into(),
            Expect::Name | Expect::Text => named(),
            Expect::Choice => {
                format!("first second earlier later {}", named().replace(|c: char| c.is_ascii_digit(), ""))
            }
            Expect::Digits | Expect::Phone => "0 1 2 3 4 5 6 7 8 9".into(),
            Expect::Time | Expect::Code => String::new(),
        }
    }

    /// Up to three things that the caller is likely to say.
    pub fn likely_answers(&self) -> Vec<String> {
        let Some(listener) = &self.listener else { return Vec::new() };
        let (yes_no, places) = match self.language {
            Language::English => (YES_NO, PLACES),
            Language::Spanish => (spanish::YES_NO, spanish::PLACES),
        };
        let answers = match (listener.expect, listener.candidates.len()) {
            (Expect::YesNo, _) | (Expect::Choice, 1) => &yes_no[..],
            (Expect::Choice, count) => &places[..count.min(places.len())],
            _ => &[],
        };
        answers.iter().map(|&answer| answer.into()).collect()
    }
}
