//! Turns the text that a model writes into phrases that can be spoken.
//!
//! Text passes three steps: `markup` cuts it into terms and drops what is only for the eye, `reading` says each term or
//! run of terms as a person would, and [`Phraser`] groups the words. Each step moves one character at a time, so the
//! way that the text was cut into tokens changes nothing. A [`Diction`] gives the language.

mod abbreviations;
mod calendar;
mod diction;
mod markup;
mod numbers;
mod quantities;
mod reading;
mod spanish;
mod spelling;
mod term;

pub use diction::{Diction, Language};
use markup::Markup;
use reading::{Reader, Reading};

/// Words on which a phrase would be left hanging.
const LEADING_WORDS: &[&str] = &[
    "a", "an", "the", "of", "to", "in", "on", "at", "by", "for", "from", "with", "into", "onto", "about", "as", "than",
    "between", "until", "per", "via", "el", "la", "los", "las", "un", "una", "de", "del", "al", "en", "con", "por",
    "para",
];
/// Bounds a phrase whose few words are long to say.
const MAX_SPOKEN_BYTES: usize = 300;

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
///
/// The end of a sentence or a line always ends a phrase. Otherwise, counting written words:
///
/// | Phrase | Ends at a clause mark from | Ends anyway at | Or, after an article or preposition, at |
/// |---|---|---|---|
/// | The first, which the caller is waiting for | 3 | 3 | 5 |
/// | The second, for which the first buys a second | 1 | 7 | 9 |
/// | Later ones | 4 | 20 | 24 |
///
/// No phrase ends inside a name, an amount, a date or a phone number, so one may run over by that much. After a first
/// phrase of under three words, the next is cut as a first.
#[derive(Clone, Debug, Default)]
pub struct Phraser {
    markup: Markup,
    reader: Reader,
    waiting: Vec<Word>,
    /// How many of the last waiting words belong with the word that is still to come, as "Dr." does.
    bound: usize,
    place: Place,
    words_sent: usize,
}

#[derive(Clone, Copy, Debug, Default)]
enum Place {
    #[default]
    First,
    Second,
    Later,
}

impl Phraser {
    /// Sets how the text that follows is said.
    pub fn set_diction(&mut self, diction: Diction) {
        self.reader.diction = diction;
    }

    /// How text is said.
    pub fn diction(&self) -> &Diction {
        &self.reader.diction
    }

    /// Takes the next token, and returns the phrases that it completes.
    pub fn push(&mut self, token: &str) -> Vec<Phrase> {
        let mut phrases = Vec::new();
        for character in token.chars() {
            self.markup.push(character, &mut self.reader.terms);
            self.read(false, &mut phrases);
        }
        phrases
    }

    /// Gives up the whole words that are waiting, however few. A number is not whole until what follows it is known.
    pub fn words_in_hand(&mut self) -> Option<Phrase> {
        self.cut(self.waiting.len() - self.bound)
    }

    /// Ends the reply, and returns what was waiting.
    pub fn finish(&mut self) -> Vec<Phrase> {
        let mut phrases = Vec::new();
        self.markup.finish(&mut self.reader.terms);
        self.read(true, &mut phrases);
        phrases.extend(self.cut(self.waiting.len()));
        let Self { reader, .. } = std::mem::take(self);
        self.set_diction(reader.diction);
        phrases
    }

    fn read(&mut self, ended: bool, phrases: &mut Vec<Phrase>) {
        while !self.reader.terms.is_empty() {
            let begun = (!ended).then(|| self.markup.begun());
            let Some(Reading { word, bound }) = self.reader.next(begun.as_ref()) else { return };
            if word.spoken.contains(char::is_alphanumeric) {
                self.waiting.push(word);
                // No name has more titles and initials than this.
                self.bound = if bound && self.bound < 4 { self.bound + 1 } else { 0 };
            } else if let Some(last) = self.waiting.last_mut().filter(|last| !last.spoken.ends_with(term::is_pause)) {
                // A mark that stood alone, as after an emoji or at the end of a line.
                last.written += &word.written;
                last.spoken += &word.spoken;
                self.bound = 0;
            } else if word.spoken.ends_with(term::is_stop) {
                phrases.extend(self.cut(self.waiting.len()));
            }
            if self.is_due() {
                phrases.extend(self.cut(self.waiting.len()));
            }
        }
    }

    fn is_due(&self) -> bool {
        let Some(last) = self.waiting.last().filter(|_| self.bound == 0) else { return false };
        let (at_clause, usual, most) = match self.place {
            Place::First => (3, 3, 5),
            Place::Second => (1, 7, 9),
            Place::Later => (4, 20, 24),
        };
        let enough = if last.spoken.ends_with(term::is_stop) {
            1
        } else if last.spoken.ends_with(term::is_pause) {
            at_clause
        } else if LEADING_WORDS.iter().any(|word| word.eq_ignore_ascii_case(&last.written)) {
            most
        } else {
            usual
        };
        written_words(&self.waiting) >= enough
            || self.waiting.iter().map(|word| word.spoken.len()).sum::<usize>() >= MAX_SPOKEN_BYTES
    }

    fn cut(&mut self, count: usize) -> Option<Phrase> {
        if count == 0 {
            return None;
        }
        let words: Vec<_> = self.waiting.drain(..count).collect();
        self.bound = self.bound.min(self.waiting.len());
        self.words_sent += written_words(&words);
        self.place = match self.place {
            Place::First if self.words_sent < 3 => Place::First,
            Place::First => Place::Second,
            Place::Second | Place::Later => Place::Later,
        };
        Some(Phrase { words })
    }
}

fn written_words(words: &[Word]) -> usize {
    words.iter().map(|word| word.written.split(' ').count()).sum()
}
