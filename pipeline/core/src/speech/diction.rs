//! The language in which text is said, and the names that are respelled for the voice.

use std::sync::Arc;

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};

use super::reading::{Rule, Said, View};
use super::term::Term;
use super::{Phrase, Phraser};

/// A language that Antiphon both understands and speaks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Language {
    /// As spoken in the United States.
    #[default]
    English,
    /// As spoken in Latin America.
    Spanish,
}

impl Language {
    /// Every one.
    pub const ALL: [Self; 2] = [Self::English, Self::Spanish];

    /// The language of a BCP 47 tag such as `es` or `es-MX`.
    pub fn of_tag(tag: &str) -> Option<Self> {
        let code = tag.split(['-', '_']).next()?;
        Self::ALL.into_iter().find(|language| language.tag().eq_ignore_ascii_case(code))
    }

    /// Its ISO 639-1 code.
    pub fn tag(self) -> &'static str {
        match self {
            Self::English => "en",
            Self::Spanish => "es",
        }
    }

    /// Its name in English.
    pub fn name(self) -> &'static str {
        match self {
            Self::English => "English",
            Self::Spanish => "Spanish",
        }
    }
}

/// How written text is said. The default is English, with no respellings.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Diction {
    /// The language of its numbers, dates and abbreviations.
    pub language: Language,
    /// The longest first.
    respellings: Arc<[Respelling]>,
}

#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Respelling {
    /// At least one, without punctuation.
    #[serde(deserialize_with = "at_least_one")]
    words: Vec<String>,
    said: String,
}

fn at_least_one<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
    let words = Vec::deserialize(from)?;
    if words.is_empty() { Err(D::Error::custom("a respelling has no words")) } else { Ok(words) }
}

impl Respelling {
    fn len(&self) -> usize {
        self.words.len()
    }

    /// What is left of a term after this one's word at `index`. "nice" matches "Nice", but "Nice" does not match "nice".
    fn rest_of<'t>(&self, index: usize, term: &'t str) -> Option<&'t str> {
        let word = &self.words[index];
        let (head, rest) = term.split_at_checked(word.len())?;
        (head == word || head.to_lowercase() == *word).then_some(rest)
    }

    /// Whether a term that has only begun may yet be its word at `index`.
    fn may_become(&self, index: usize, begun: &str) -> bool {
        self.words[index].to_lowercase().starts_with(&begun.to_lowercase()) || self.rest_of(index, begun).is_some()
    }
}

impl View<'_> {
    /// The name that begins here, if it has a respelling. It keeps its "'s".
    pub(super) fn respelled(&self, diction: &Diction) -> Rule {
        'names: for name in diction.respellings.iter() {
            let mut term = &self.terms[0];
            for index in 1..name.len() {
                let goes_on = name.rest_of(index - 1, &term.core) == Some("") && ["", "."].contains(&&*term.trail);
                let next = if goes_on { self.whole(index, |next| name.may_become(index, &next.core))? } else { None };
                let Some(next) = next else { continue 'names };
                term = next;
            }
            if let Some(rest @ ("" | "'s")) = name.rest_of(name.len() - 1, &term.core) {
                return Ok(Some(Said::new(name.len(), format!("{}{rest}", name.said))));
            }
        }
        Ok(None)
    }
}

impl Diction {
    /// `respellings` are pairs of a name as it is written, and as a voice should be given it.
    pub fn new(language: Language, respellings: Vec<(String, String)>) -> Self {
        let words =
            |name: &str| name.replace('’', "'").split_whitespace().map(|it| Term::new(it, false).core).collect();
        let all = respellings.into_iter().map(|(name, said)| Respelling { words: words(&name), said });
        let mut all: Vec<_> = all.filter(|respelling| !respelling.words.is_empty()).collect();
        all.sort_by_key(|respelling| std::cmp::Reverse(respelling.len()));
        Self { language, respellings: all.into() }
    }

    /// One phrase for each sentence. The same sentence always gives the same phrase, so its audio can be stored.
    pub fn sentences(&self, text: &str) -> Vec<Phrase> {
        let mut phraser = Phraser::default();
        phraser.set_diction(self.clone());
        let mut sentences: Vec<Phrase> = Vec::new();
        for phrase in phraser.push(text).into_iter().chain(phraser.finish()) {
            match sentences.last_mut().filter(|open| !open.spoken().ends_with(['.', '?', '!'])) {
                Some(open) => open.words.extend(phrase.words),
                None => sentences.push(phrase),
            }
        }
        sentences
    }

    /// A whole text, as a voice is given it.
    pub fn spoken(&self, text: &str) -> String {
        self.sentences(text).iter().map(Phrase::spoken).collect::<Vec<_>>().join(" ")
    }
}
