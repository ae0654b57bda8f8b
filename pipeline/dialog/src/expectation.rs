//! What the open question is waiting for.

/// How words stand to what is expected.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fit {
    /// They answer the question.
    Complete,
    /// They are the beginning of an answer.
    Unfinished,
    /// The question says nothing about them.
    Unknown,
}

/// What the open question is waiting for. The default waits for nothing in particular.
#[derive(Clone, Debug, Default)]
pub struct Expectation {}

impl Expectation {
    /// Whether these words are a whole answer, or the start of one.
    pub fn fit(&self, _words: &str) -> Fit {
        Fit::Unknown
    }

    /// Whether these keys are a whole answer, so that there is no need to wait for more.
    pub fn keys_complete(&self, keys: &str) -> bool {
        keys.ends_with('#')
    }

    /// Text for the recogniser to lean towards. It may be empty.
    pub fn hint(&self) -> String {
        String::new()
    }

    /// Up to three things that the caller is likely to say.
    pub fn likely_answers(&self) -> Vec<String> {
        Vec::new()
    }
}
