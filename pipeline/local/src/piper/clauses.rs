//! Splits a phrase at its punctuation, which espeak-ng drops and the voice needs.

use std::time::Duration;

/// A clause with no punctuation is cut at the first space after this many characters, and anywhere at twice as many.
const LONGEST: usize = 110;

/// Words, and the mark that ends them.
#[derive(Debug, PartialEq)]
pub struct Clause {
    pub text: String,
    pub mark: Option<char>,
}

impl Clause {
    /// The silence that a speaker leaves after it.
    pub fn gap(&self) -> Duration {
        Duration::from_millis(match self.mark {
            None => 20,
            Some(',' | ';' | ':') => 140,
            Some(_) => 280,
        })
    }
}

/// The clauses of `phrase` that have something to say.
pub fn clauses(phrase: &str) -> Vec<Clause> {
    let (mut clauses, mut text, mut length) = (Vec::new(), String::new(), 0);
    let mut characters = phrase.chars().peekable();
    while let Some(c) = characters.next() {
        let next = characters.peek();
        let mark = match c {
            '—' | '–' => Some(','),
            '…' | '。' => Some('.'),
            // Not the marks inside `3.5` or `example.org`.
            '.' | ',' | ';' | ':' | '!' | '?' if !next.is_some_and(|next| next.is_alphanumeric()) => Some(c),
            _ => None,
        };
        text.extend(mark.is_none().then_some(c));
        length += 1;
        if mark.is_some() || next.is_none() || length >= if c == ' ' { LONGEST } else { 2 * LONGEST } {
            if text.chars().any(char::is_alphanumeric) {
                clauses.push(Clause { text: text.trim().into(), mark });
            }
            text.clear();
            length = 0;
        }
    }
    clauses
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clauses_keep_their_marks() {
        let got: Vec<_> =
            clauses("Well, see example.org... Really?! I can").into_iter().map(|c| (c.text, c.mark)).collect();
        let expected = [("Well", Some(',')), ("see example.org", Some('.')), ("Really", Some('?')), ("I can", None)];
        assert_eq!(got, expected.map(|(text, mark)| (text.to_owned(), mark)));
        assert_eq!(clauses(" ... !"), []);
    }

    #[test]
    fn endless_text_is_cut_and_none_is_lost() {
        for text in ["word ".repeat(300), "é".repeat(1_000)] {
            let cut: Vec<_> = clauses(&text).into_iter().map(|clause| clause.text).collect();
            assert!(cut.iter().all(|text| text.chars().count() <= 2 * LONGEST));
            assert_eq!(cut.concat().replace(' ', ""), text.replace(' ', ""));
        }
    }
}
