//! Text as words that know their places.

use std::ops::Range;

/// What follows an apostrophe that is no part of a name.
const CLITICS: [&str; 7] = ["s", "m", "t", "d", "ll", "re", "ve"];
const TITLES: &str = "dr mr mrs ms prof st";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Shape {
    Letters,
    Figures,
    /// One character that is neither.
    Mark,
}

#[derive(Debug)]
pub(super) struct Word<'a> {
    pub text: &'a str,
    pub lower: String,
    pub start: usize,
    pub shape: Shape,
}

impl Word<'_> {
    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }

    /// Whether it is among the words of `list`, which spaces part.
    pub fn is(&self, list: &str) -> bool {
        // Most words are in no list, and the first test is much the quicker.
        list.contains(&self.lower) && list.split(' ').any(|word| word == self.lower)
    }

    pub fn has_capital(&self) -> bool {
        self.text.starts_with(char::is_uppercase)
    }

    pub fn is_letter(&self) -> bool {
        self.shape == Shape::Letters && self.text.chars().count() == 1
    }
}

pub(super) struct Words<'a> {
    pub text: &'a str,
    pub all: Vec<Word<'a>>,
}

impl<'a> Words<'a> {
    pub fn new(text: &'a str) -> Self {
        let (mut all, mut start) = (Vec::new(), 0);
        while let Some(first) = text[start..].chars().next() {
            let rest = &text[start..];
            let (shape, length) = match first {
                _ if first.is_alphabetic() => (Shape::Letters, name_length(rest)),
                _ if first.is_numeric() => (Shape::Figures, rest.find(|c: char| !c.is_numeric()).unwrap_or(rest.len())),
                _ => (Shape::Mark, first.len_utf8()),
            };
            if !first.is_whitespace() {
                let lower = match first {
                    '’' => "'".into(),
                    '\u{2010}'..='\u{2014}' => "-".into(),
                    _ => rest[..length].to_lowercase(),
                };
                all.push(Word { text: &rest[..length], lower, start, shape });
            }
            start += length;
        }
        Self { text, all }
    }

    /// Whether there is a word at `at`, and it is in `list`.
    pub fn is(&self, at: usize, list: &str) -> bool {
        self.all.get(at).is_some_and(|word| word.is(list))
    }

    pub fn follows(&self, at: usize, list: &str) -> bool {
        at > 0 && self.is(at - 1, list)
    }

    pub fn has_shape(&self, at: usize, shape: Shape) -> bool {
        self.all.get(at).is_some_and(|word| word.shape == shape)
    }

    /// Whether no space parts this word from the one before.
    pub fn touches(&self, at: usize) -> bool {
        at > 0 && self.all.get(at).is_some_and(|word| self.all[at - 1].end() == word.start)
    }

    /// The place after an optional word from `list`.
    pub fn past(&self, at: usize, list: &str) -> usize {
        at + usize::from(self.is(at, list))
    }

    pub fn find(&self, list: &str) -> Option<usize> {
        self.all.iter().position(|word| word.is(list))
    }

    pub fn bytes(&self, words: &Range<usize>) -> Range<usize> {
        self.all[words.start].start..self.all[words.end - 1].end()
    }

    pub fn written(&self, words: &Range<usize>) -> &'a str {
        &self.text[self.bytes(words)]
    }

    /// Its capitals tell nothing, as in a recogniser's raw output.
    pub fn is_caseless(&self) -> bool {
        !self.all.iter().any(|word| word.has_capital() && word.text != "I") || !self.text.contains(char::is_lowercase)
    }

    pub fn sentences(&self) -> Vec<Range<usize>> {
        let (mut sentences, mut start) = (Vec::new(), 0);
        for (at, word) in self.all.iter().enumerate() {
            let abbreviates =
                || word.text == "." && at > 0 && (self.all[at - 1].is_letter() || self.follows(at, TITLES));
            if at + 1 == self.all.len() || word.is(". ? !") && !self.touches(at + 1) && !abbreviates() {
                sentences.push(start..at + 1);
                start = at + 1;
            }
        }
        sentences
    }
}

/// The length of the letters that begin `text`. "O'Brien" is one word, and "Brien's" is not.
fn name_length(text: &str) -> usize {
    let is_accent = |c| ('\u{300}'..='\u{36f}').contains(&c);
    let letters = |text: &str| text.find(|c: char| !c.is_alphabetic() && !is_accent(c)).unwrap_or(text.len());
    let first = letters(text);
    let Some(rest) = text[first..].strip_prefix(['\'', '’']) else { return first };
    match &rest[..letters(rest)] {
        more if more.is_empty() || CLITICS.iter().any(|clitic| clitic.eq_ignore_ascii_case(more)) => first,
        more => text.len() - rest.len() + more.len(),
    }
}
