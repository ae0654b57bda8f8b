//! Turns the text that a model writes into phrases that can be spoken.

/// A word as it was written, and as it is said: `$3.50` is said as `three dollars and fifty cents`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Word {
    /// For transcripts and history, with its punctuation and without markup.
    pub written: String,
    /// For the TTS, with its punctuation.
    pub spoken: String,
}

/// A run of words that is voiced in one piece. It is never empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Phrase {
    /// The words.
    pub words: Vec<Word>,
}

impl Phrase {
    /// The text for transcripts and history.
    pub fn written(&self) -> String {
        self.words.iter().map(|word| word.written.as_str()).collect::<Vec<_>>().join(" ")
    }

    /// The text for the TTS.
    pub fn spoken(&self) -> String {
        self.words.iter().map(|word| word.spoken.as_str()).collect::<Vec<_>>().join(" ")
    }
}

/// Cuts one reply into phrases as its tokens arrive.
#[derive(Debug, Default)]
pub struct Phraser {
    text: String,
}

impl Phraser {
    /// Takes the next token, and returns the phrases that it completes.
    pub fn push(&mut self, token: &str) -> Vec<Phrase> {
        self.text.push_str(token);
        let ready = self.text.split_whitespace().count() > 4;
        if ready { self.words_in_hand().into_iter().collect() } else { Vec::new() }
    }

    /// Gives up the whole words that are waiting, however few.
    pub fn words_in_hand(&mut self) -> Option<Phrase> {
        let rest = self.text.split_off(self.text.rfind(' ')?);
        let whole = std::mem::replace(&mut self.text, rest);
        let words: Vec<_> = whole.split_whitespace().map(|w| Word { written: w.into(), spoken: w.into() }).collect();
        (!words.is_empty()).then_some(Phrase { words })
    }

    /// Ends the reply, and returns what was waiting.
    pub fn finish(&mut self) -> Vec<Phrase> {
        self.text.push(' ');
        self.words_in_hand().into_iter().collect()
    }
}
