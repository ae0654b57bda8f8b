//! BERT's cased WordPiece vocabulary. The model comes with `vocab.txt` alone.

use std::collections::HashMap;

/// A word's label is that of its first piece, so the end of a very long one can go unread.
pub const MOST_PIECES: usize = 8;
/// No piece is longer, in bytes.
const LONGEST_PIECE: usize = 24;

pub struct Vocabulary {
    ids: HashMap<String, u32>,
    unknown: u32,
    pub start: u32,
    pub end: u32,
}

impl Vocabulary {
    /// Reads one piece from each line.
    pub fn read(text: &str, size: u32) -> Result<Self, String> {
        if text.lines().count() > size as usize {
            return Err("it has more tokens than the model".into());
        }
        let ids: HashMap<_, _> = text.trim_start_matches('\u{feff}').lines().map(String::from).zip(0..).collect();
        let id = |piece: &str| ids.get(piece).copied().ok_or(format!("it has no {piece}"));
        id("The").map_err(|_| "it has no capitals, and only a cased model is supported")?;
        Ok(Self { unknown: id("[UNK]")?, start: id("[CLS]")?, end: id("[SEP]")?, ids })
    }

    /// The pieces of each word.
    ///
    /// The model finds almost no name in lower case, which is how some recognisers write. So a word gets a capital
    /// if it is known only with one; and where the case tells nothing, if it is unknown or is commoner with one.
    pub fn pieces(&self, words: &[String]) -> Vec<Vec<u32>> {
        let has =
            |words: &[String], case: fn(char) -> bool| words.iter().any(|word| word.len() > 1 && word.contains(case));
        let is_caseless = !has(words, char::is_uppercase) || !has(words, char::is_lowercase);
        let recase = |(at, word): (usize, &String)| {
            let lower = word.to_lowercase();
            let mut letters = lower.chars();
            let capital: String = letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect();
            // The ids run from the commonest word to the rarest.
            let rarity = |word: &str| self.ids.get(word).copied().unwrap_or(u32::MAX);
            match rarity(&lower) {
                _ if !is_caseless && *word != lower => word.clone(),
                u32::MAX if is_caseless || rarity(&capital) < u32::MAX => capital,
                rank if is_caseless && (at == 0 || lower == "i" || word.len() > 1 && rarity(&capital) < rank) => {
                    capital
                }
                _ => lower,
            }
        };
        words.iter().enumerate().map(recase).map(|word| self.split(&word)).collect()
    }

    /// Takes the longest piece each time.
    fn split(&self, mut rest: &str) -> Vec<u32> {
        let mut pieces = Vec::new();
        while pieces.is_empty() || !rest.is_empty() && pieces.len() < MOST_PIECES {
            let prefix = if pieces.is_empty() { "" } else { "##" };
            let piece = |end: usize| Some((*self.ids.get(&format!("{prefix}{}", rest.get(..end)?))?, end));
            let Some((id, end)) = (1..=rest.len().min(LONGEST_PIECE)).rev().find_map(piece) else {
                return vec![self.unknown];
            };
            pieces.push(id);
            rest = &rest[end..];
        }
        pieces
    }
}
