//! An utterance as words, and the ways to look for phrases in it. Positions count words; an end is one past the last.

use std::ops::Range;

use crate::language::{Lexicon, List, Table};

/// About two minutes of speech. What lies beyond is not read.
const MAX_CHARACTERS: usize = 2_000;
const LONGEST_PHRASE: usize = 7;
/// Accents that some keyboards and recognizers write after their letter.
const ACCENTS: std::ops::RangeInclusive<char> = '\u{300}'..='\u{36f}';

/// What stands before a word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gap {
    /// Nothing: "pm" in "3pm".
    Glued,
    Space,
    Colon,
    Slash,
    Dash,
    Dot,
    Comma,
    /// The start of a sentence.
    Stop,
}

/// A run of letters or of figures.
#[derive(Clone, Debug)]
pub struct Word {
    /// In lower case, with no accent or apostrophe.
    pub text: String,
    pub written: String,
    pub gap: Gap,
    /// A question mark follows.
    pub asks: bool,
    /// It was written with "'s" or the like, which is the next word.
    pub has_clitic: bool,
}

impl Word {
    pub fn is_figures(&self) -> bool {
        self.text.bytes().all(|byte| byte.is_ascii_digit())
    }
}

#[derive(Clone)]
pub struct Text {
    pub words: Vec<Word>,
    pub language: &'static Lexicon,
}

impl Text {
    pub fn new(said: &str, language: &'static Lexicon) -> Self {
        let characters: Vec<char> =
            said.chars().take(MAX_CHARACTERS).filter(|c| !ACCENTS.contains(c)).map(plain_mark).collect();
        let mut text = Self { words: Vec::new(), language };
        let (mut at, mut marks) = (0, String::new());
        while let Some(&first) = characters.get(at) {
            let rest = &characters[at..];
            let in_word = |n: &usize| {
                rest[*n].is_alphabetic() || rest[*n] == '\'' && rest.get(n + 1).is_some_and(|c| c.is_alphabetic())
            };
            let length = match first {
                '0'..='9' => rest.iter().take_while(|c| c.is_ascii_digit()).count(),
                '+' | '@' => 1,
                _ if first.is_alphabetic() => (0..rest.len()).take_while(in_word).count(),
                _ => 0,
            };
            if length == 0 {
                marks.push(first);
                text.words.last_mut().into_iter().for_each(|word| word.asks |= first == '?');
            } else {
                text.push(rest[..length].iter().collect(), &std::mem::take(&mut marks));
            }
            at += length.max(1);
        }
        text
    }

    fn push(&mut self, written: String, marks: &str) {
        let spelling = &self.language.spelling;
        let lower: String = written.to_lowercase().chars().map(unaccented).collect();
        let gap = self.gap_before(&lower, marks);
        let clitic = spelling.clitics.iter().find_map(|(end, word)| Some((lower.strip_suffix(end.as_str())?, word)));
        let previous = self.words.last().filter(|_| gap == Gap::Space).map(|word| &word.text);
        let in_context = spelling.after.iter().find_map(|(before, word, meant)| {
            (*word == lower && previous.is_some_and(|previous| before.contains(previous))).then_some(meant)
        });
        let parts: Vec<&str> = match (in_context.or(spelling.rewrites.get(&lower)), clitic) {
            (Some(rewritten), _) if gap != Gap::Glued => rewritten.split(' ').collect(),
            (_, Some((stem, word))) if !stem.is_empty() => vec![stem, word],
            _ => vec![&lower],
        };
        for (n, part) in parts.iter().enumerate() {
            let written = if n == 0 && lower.starts_with(part) {
                written.chars().take(part.chars().count()).collect()
            } else {
                part.to_string()
            };
            let gap = if n == 0 { gap } else { Gap::Space };
            self.words.push(Word {
                text: part.replace('\'', ""),
                written,
                gap,
                asks: false,
                has_clitic: n + 1 < parts.len(),
            });
        }
    }

    fn gap_before(&self, word: &str, marks: &str) -> Gap {
        let Some(previous) = self.words.last() else { return Gap::Stop };
        let initials = previous.text.len() == 1 && word.len() == 1 && !previous.is_figures();
        match marks {
            "" => Gap::Glued,
            ":" => Gap::Colon,
            "/" => Gap::Slash,
            "-" => Gap::Dash,
            "." if initials || word.starts_with(|c: char| c.is_ascii_digit()) => Gap::Dot,
            ". " if initials && word != "i" => Gap::Dot,
            _ if marks.contains("..") => Gap::Comma,
            _ if marks.contains(['.', '?', '!', '¿', '¡', '\n']) => Gap::Stop,
            _ if marks.contains([',', ';', ':', '-', '—', '…']) => Gap::Comma,
            _ => Gap::Space,
        }
    }

    pub fn len(&self) -> usize {
        self.words.len()
    }

    /// The end counts as a full stop.
    pub fn gap(&self, at: usize) -> Gap {
        self.words.get(at).map_or(Gap::Stop, |word| word.gap)
    }

    pub fn pause_before(&self, at: usize) -> bool {
        matches!(self.gap(at), Gap::Comma | Gap::Stop)
    }

    pub fn figures(&self, at: usize) -> Option<&str> {
        self.words.get(at).filter(|word| word.is_figures()).map(|word| word.text.as_str())
    }

    fn matches<T: Copy>(&self, at: usize, table: &Table<T>) -> impl Iterator<Item = (T, usize)> {
        let phrases = self.words.get(at).map_or(&[][..], |word| table.starting(&word.text));
        let is_here = move |phrase: &[String]| {
            (1..phrase.len()).all(|n| !self.pause_before(at + n) && self.words[at + n].text == phrase[n])
        };
        phrases
            .iter()
            .filter(move |(phrase, _)| is_here(phrase))
            .map(move |(phrase, value)| (*value, at + phrase.len()))
    }

    /// The value and the end of the longest phrase that starts at `at`.
    pub fn find<T: Copy>(&self, at: usize, table: &Table<T>) -> Option<(T, usize)> {
        self.matches(at, table).next()
    }

    /// The value and the start of the longest phrase that ends at `end`.
    pub fn find_before<T: Copy>(&self, end: usize, table: &Table<T>) -> Option<(T, usize)> {
        (end.saturating_sub(LONGEST_PHRASE)..end)
            .find_map(|start| self.matches(start, table).find(|found| found.1 == end).map(|found| (found.0, start)))
    }

    /// Every phrase, left to right, with none inside another.
    pub fn find_all<T: Copy>(&self, table: &Table<T>) -> Vec<(T, Range<usize>)> {
        let (mut found, mut at) = (Vec::new(), 0);
        while at < self.len() {
            let here = self.find(at, table);
            found.extend(here.map(|(value, end)| (value, at..end)));
            at = here.map_or(at + 1, |(_, end)| end);
        }
        found
    }

    /// The end of the phrase that starts at `at`.
    pub fn after(&self, at: usize, list: &List) -> Option<usize> {
        self.find(at, list).map(|((), end)| end)
    }

    /// The start of the phrase that ends at `end`.
    pub fn before(&self, end: usize, list: &List) -> Option<usize> {
        self.find_before(end, list).map(|((), start)| start)
    }

    pub fn is(&self, at: usize, list: &List) -> bool {
        self.after(at, list).is_some()
    }

    /// Whether a phrase leads up to `at` with no pause.
    pub fn follows(&self, at: usize, list: &List) -> bool {
        !self.pause_before(at) && self.before(at, list).is_some()
    }

    /// Passes any number of phrases from these lists.
    pub fn skip(&self, mut at: usize, lists: &[&List]) -> usize {
        while let Some(end) = lists.iter().filter_map(|list| self.after(at, list)).max() {
            at = end;
        }
        at
    }

    /// Passes phrases backwards, as far as a pause.
    pub fn skip_back(&self, mut at: usize, list: &List) -> usize {
        while let Some(start) = self.before(at, list).filter(|_| !self.pause_before(at)) {
            at = start;
        }
        at
    }

    /// Whether a phrase starts in the range.
    pub fn has_in(&self, mut range: Range<usize>, list: &List) -> bool {
        range.any(|at| self.is(at, list))
    }

    pub fn has(&self, list: &List) -> bool {
        self.has_in(0..self.len(), list)
    }

    /// The stretches between corrections such as "no, sorry".
    pub fn tries(&self) -> Vec<Range<usize>> {
        let mut tries = Vec::new();
        let mut start = 0;
        for ((), correction) in self.find_all(&self.language.talk.corrections) {
            tries.push(start..correction.start);
            start = correction.end;
        }
        tries.push(start..self.len());
        tries
    }
}

fn plain_mark(character: char) -> char {
    match character {
        '’' | '‘' | '`' | 'ʼ' => '\'',
        '–' | '‑' | '‐' => '-',
        '０'..='９' => char::from_digit(character as u32 - '０' as u32, 10).unwrap_or(character),
        _ => character,
    }
}

fn unaccented(letter: char) -> char {
    match letter {
        'à'..='å' => 'a',
        'ç' => 'c',
        'è'..='ë' => 'e',
        'ì'..='ï' => 'i',
        'ñ' => 'n',
        'ò'..='ö' | 'ø' => 'o',
        'ù'..='ü' => 'u',
        'ý' | 'ÿ' => 'y',
        _ => letter,
    }
}
