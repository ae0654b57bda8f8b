//! Whether the caller's words read as finished.

use super::{plain, plain_words};

/// Words that no sentence ends on, whatever full stop the recogniser puts after them.
const NEVER_LAST: &[&str] = &[
    "and", "or", "but", "because", "if", "um", "uh", "er", "erm", "the", "a", "an", "my", "our", "your", "their",
    "with", "of", "i", "im", "id",
];
/// The same in Spanish. They count only in lower case: "Al", "LA" and the Y of a spelling end English sentences.
const NEVER_LAST_IN_SPANISH: &[&str] = &[
    "y", "pero", "porque", "que", "el", "la", "los", "las", "un", "mi", "mis", "su", "sus", "de", "del", "al", "con",
    "para", "por", "en", "entre", "desde", "hasta",
];
/// Words that can end a sentence, when the recogniser says that they do.
const SELDOM_LAST: &[&str] =
    &["to", "for", "at", "on", "in", "from", "about", "so", "like", "was", "are", "some", "es", "este", "pues", "como"];
/// "Yes, it is" is whole; "my number is" is not.
const SUBJECTS_OF_IS: &[&str] = &["it", "he", "she", "that", "there", "this"];
const DIGIT_WORDS: &[&str] = &[
    "zero", "oh", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "cero", "uno", "dos", "tres",
    "cuatro", "cinco", "seis", "siete", "ocho", "nueve",
];
/// A run of digits is a number being read out from this length, and is whole at a phone number's.
const DICTATED: std::ops::Range<usize> = 3..10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reading {
    Finished,
    Unsure,
    Unfinished,
    UnfinishedDigits,
}

impl Reading {
    pub(crate) fn of(text: &str) -> Self {
        let text = text.trim_end().trim_end_matches(['"', '\'', '”']);
        let words = plain_words(text);
        let Some(last) = words.last().map(String::as_str) else { return Self::Unsure };
        if text.ends_with('?') {
            return Self::Finished;
        }
        if ends_in_dictated_digits(text) || is_mostly_single_digits(text) {
            return Self::UnfinishedDigits;
        }
        let trails_off = text.ends_with("...") || text.ends_with(['…', '-', '—', ',']);
        let stopped = text.ends_with(['.', '!']) && !trails_off;
        let before = words.len().checked_sub(2).map(|index| words[index].as_str());
        let dangling_is = last == "is" && !before.is_some_and(|word| SUBJECTS_OF_IS.contains(&word));
        // "Vitamin A." and "my ID." are whole.
        let capitals = text.trim_end_matches('.').ends_with(['A', 'D']) && words.len() > 1 && stopped;
        let in_spanish = NEVER_LAST_IN_SPANISH.contains(&last)
            && text
                .trim_end_matches(|c: char| !c.is_alphabetic())
                .strip_suffix(last)
                .is_some_and(|it| it.ends_with(' '))
            && before.is_some_and(|word| word.len() > 1 || word == "a");
        if (NEVER_LAST.contains(&last) && !capitals)
            || in_spanish
            || dangling_is
            || (!stopped && SELDOM_LAST.contains(&last))
        {
            Self::Unfinished
        } else if stopped && !words.iter().all(|word| digits_in(word) > 0) {
            Self::Finished
        } else {
            Self::Unsure
        }
    }
}

/// The digits that a plain word stands for.
pub(super) fn digits_in(word: &str) -> usize {
    if word.bytes().all(|byte| byte.is_ascii_digit()) { word.len() } else { usize::from(DIGIT_WORDS.contains(&word)) }
}

fn ends_in_dictated_digits(text: &str) -> bool {
    // A price or a time is whole.
    let run: Vec<_> = text
        .split_whitespace()
        .rev()
        .take_while(|word| !word.contains(['$', ':', '%', '/']))
        .map(plain)
        .take_while(|word| digits_in(word) > 0)
        .collect();
    let is_year = |word: &String| word.len() == 4 && (word.starts_with("19") || word.starts_with("20"));
    let is_date = run.len() <= 2 && run.first().is_some_and(is_year);
    !is_date && DICTATED.contains(&run.iter().map(|word| digits_in(word)).sum())
}

/// A group of digits of which the recogniser lost one, or took one for a word: "Two, three.", "All one, two."
fn is_mostly_single_digits(text: &str) -> bool {
    let words = plain_words(text);
    let singles = words.iter().filter(|word| digits_in(word) == 1 && *word != "oh").count();
    let digits: usize = words.iter().map(|word| digits_in(word)).sum();
    singles >= 2 && 2 * singles > words.len() && digits < DICTATED.end && !text.contains(['$', ':', '%', '/'])
}
