//! Which of an agent's languages answers the caller.

use std::time::Duration;

use antiphon_agent::script::Expect;
use antiphon_understand::{Heard, Language, asks_for, await_in_language, in_language, words_of};

use crate::router::{Route, Target};
use crate::{Input, Link, Responder, State};

/// Longer words that name a language speak of it, and do not ask for it.
const MOST_WORDS_OF_A_REQUEST: usize = 8;
/// The same within free text, such as a message.
const MOST_WORDS_OF_A_REQUEST_IN_TEXT: usize = 4;
/// Anybody may say "sí, gracias", so shorter words change nothing.
const FEWEST_WORDS_OF_A_SENTENCE: usize = 3;

/// How long a typed call waits for another language's model to be downloaded.
const LONGEST_PREPARATION: Duration = Duration::from_secs(600);

/// The language of a reply.
pub(crate) struct Chosen<'a> {
    pub responder: &'a Responder,
    /// The caller asked for it, and for nothing else.
    pub was_asked_for: bool,
}

impl State {
    /// The language that the call is in.
    pub fn language(&self) -> Language {
        self.expectation.language
    }
}

impl Responder {
    pub(crate) fn in_each_language(&self) -> impl Iterator<Item = &Self> {
        std::iter::once(self).chain(self.translations.iter().map(|translation| &**translation))
    }

    pub(crate) fn in_language(&self, language: Language) -> &Self {
        self.in_each_language().find(|responder| responder.file.language() == language).unwrap_or(self)
    }

    /// Embeds the examples of the languages in which calls do not begin, which may take a download. Until then, or if
    /// it fails, those languages go by their keywords and keys.
    pub fn warm_translations(&self) -> impl Future<Output = ()> + use<> {
        let translations = if self.may_keep_waiting { Vec::new() } else { self.translations.clone() };
        async move {
            for translation in translations {
                translation.embed_examples_or_warn().await;
            }
        }
    }

    pub(crate) async fn be_ready(&self, link: &dyn Link) {
        if self.may_keep_waiting && self.embedder.is_some() && self.router.get().is_none() {
            link.working(LONGEST_PREPARATION).await;
            self.embed_examples_or_warn().await;
        }
    }

    async fn embed_examples_or_warn(&self) {
        if let Err(error) = self.embed_examples().await {
            let language = self.file.language().name();
            tracing::warn!("{}. In {language} only keywords and keys are matched, and no examples", error.cause);
        }
    }

    pub(crate) async fn choose_language(&self, state: &State, input: &Input, link: &dyn Link) -> Chosen<'_> {
        let current = self.in_language(state.language());
        let (responder, was_asked_for) = match input {
            _ if self.translations.is_empty() => (None, false),
            Input::Keys(keys) => (self.by_keys(state, keys), true),
            Input::Words(words) => match self.by_urgent_keyword(current, words) {
                Some(urgent) => (Some(urgent), false),
                None => match self.by_keys(state, words.trim()).or_else(|| self.by_request(state, words)) {
                    Some(asked) if asked.hears_an_emergency(words, link).await => (Some(asked), false),
                    Some(asked) => (Some(asked), true),
                    None => (self.by_words(current, state, words, link).await, false),
                },
            },
            _ => (None, false),
        };
        responder.map_or(Chosen { responder: current, was_asked_for: false }, |responder| Chosen {
            responder,
            was_asked_for,
        })
    }

    /// Keys that answer the open question are its own.
    fn by_keys(&self, state: &State, keys: &str) -> Option<&Self> {
        let keys = keys.trim_end_matches('#');
        let found = self.in_each_language().find(|it| it.file.speaking.keys.as_deref() == Some(keys))?;
        let listener =
            state.expectation.listener.as_ref().filter(|it| it.expect == Expect::Choice || !it.lengths.is_empty());
        (!listener.is_some_and(|listener| listener.keys(keys).answers())).then_some(found)
    }

    fn by_urgent_keyword<'a>(&'a self, current: &'a Self, words: &str) -> Option<&'a Self> {
        std::iter::once(current).chain(self.in_each_language()).find(|responder| {
            let rules = responder.file.script.rules.iter().filter(|rule| rule.urgent);
            responder.hears_any(words, rules.flat_map(|rule| &rule.keywords))
        })
    }

    fn by_request(&self, state: &State, words: &str) -> Option<&Self> {
        let is_text = expected(state) == Some(Expect::Text);
        let most = if is_text { MOST_WORDS_OF_A_REQUEST_IN_TEXT } else { MOST_WORDS_OF_A_REQUEST };
        let asked = |it: &&Self| asks_for(it.file.language(), words) || it.hears_any(words, &it.file.speaking.requests);
        let is_brief = words.split_whitespace().count() <= most;
        is_brief.then(|| self.in_each_language().find(asked)).flatten()
    }

    /// A caller who speaks another of the languages is answered in it. An emergency needs fewer words to show that.
    async fn by_words(&self, current: &Self, state: &State, words: &str, link: &dyn Link) -> Option<&Self> {
        let count = |responder: &Self| words_of(responder.file.language(), words);
        let own = count(current);
        let (other, responder) = self.in_each_language().map(|it| (count(it), it)).max_by_key(|(count, _)| *count)?;
        let least = match expected(state) {
            None => 2,
            Some(Expect::Name | Expect::Code) => 4,
            Some(_) => 3,
        };
        let is_plain =
            other >= least && other > 2 * own && words.split_whitespace().count() >= FEWEST_WORDS_OF_A_SENTENCE;
        (is_plain || (other > own && responder.hears_an_emergency(words, link).await)).then_some(responder)
    }

    fn hears_any<'a>(&self, words: &str, phrases: impl IntoIterator<Item = &'a String>) -> bool {
        let heard = in_language(self.file.language(), || Heard::new(words));
        phrases.into_iter().any(|phrase| heard.has_phrase(phrase))
    }

    async fn hears_an_emergency(&self, words: &str, link: &dyn Link) -> bool {
        let rules = &self.file.script.rules;
        if !rules.iter().any(|rule| rule.urgent && !rule.examples.is_empty()) {
            return false;
        }
        self.be_ready(link).await;
        let (route, _) = await_in_language(self.file.language(), self.route(words, false, link, false)).await;
        matches!(route, Route::Sure(Target::Rule(rule)) if rules[rule].urgent)
    }
}

fn expected(state: &State) -> Option<Expect> {
    state.expectation.listener.as_ref().map(|listener| listener.expect)
}
