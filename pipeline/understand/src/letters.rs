//! Spelling aloud: codes such as "B as in boy, one two", and names letter by letter.

use crate::digits::{Piece, digit_piece, readings, repeated, runs};
use crate::text::{Gap, Text};

fn letter_piece(text: &Text, at: usize) -> Option<Piece> {
    let (words, numbers) = (&text.language.letters, &text.language.numbers);
    let word = text.words.get(at)?;
    let piece = |letter: char, doubtful, end| Piece { characters: letter.to_ascii_uppercase().into(), doubtful, end };
    let single = word.text.chars().next().filter(|letter| word.text.len() == 1 && letter.is_ascii_alphabetic());
    let named = text.find(at, &words.plain).map(|(letter, end)| piece(letter, false, end));
    let doubtful = text.find(at, &words.doubtful).map(|(letter, end)| {
        // "A" and "I" are letters when another letter or a digit comes next, but not in "it's a B".
        let next_is_spelled = text.words.get(end).is_some_and(|next| next.text.len() == 1)
            || text.number(end).is_some()
            || text.find(end, &numbers.repeats).is_some();
        let ends_spelling = text.pause_before(end) && at > 0;
        let is_article = word.written == "a" && word.gap == Gap::Space && text.words[at - 1].text.len() > 1;
        piece(letter, single.is_none() || !(ends_spelling || next_is_spelled && !is_article), end)
    });
    let Some(letter) = named.or(doubtful).or(single.map(|letter| piece(letter, false, at + 1))) else {
        let (times, next) =
            text.find(at, &numbers.repeats).filter(|(_, next)| text.find(*next, &numbers.repeats).is_none())?;
        return letter_piece(text, next).map(|piece| repeated(piece, times));
    };
    // The example is heard better than the letter, so "D as in boy" is B.
    let example = text.after(letter.end, &words.as_in).filter(|&next| text.number(next).is_none());
    let example = example.and_then(|next| Some((text.words.get(next).filter(|word| word.text.len() > 2)?, next + 1)));
    let initial =
        example.and_then(|(word, end)| Some((word.text.chars().next().filter(char::is_ascii_alphabetic)?, end)));
    Some(match initial {
        Some((initial, end)) if end - letter.end > 2 || letter.characters.starts_with(initial.to_ascii_uppercase()) => {
            piece(initial, false, end)
        }
        _ => letter,
    })
}

/// Letters that a recognizer ran together: "XJK", or "ab" in "ab123".
fn block_piece(text: &Text, at: usize) -> Option<Piece> {
    let word =
        text.words.get(at).filter(|word| word.text.len() > 1 && word.text.bytes().all(|b| b.is_ascii_alphabetic()))?;
    let touches_figures = word.gap == Gap::Glued || text.gap(at + 1) == Gap::Glued;
    let has_case = || text.words.iter().any(|word| word.written.chars().any(char::is_lowercase));
    let capitals = word.written.chars().all(char::is_uppercase) && (word.text.len() <= 4 || has_case());
    (touches_figures || capitals && text.number(at).is_none()).then(|| Piece {
        characters: word.text.to_uppercase(),
        doubtful: false,
        end: at + 1,
    })
}

pub fn code_piece(text: &Text, at: usize) -> Option<Piece> {
    if let Some(end) = text.after(at, &text.language.letters.labels).filter(|&end| text.gap(end) != Gap::Glued) {
        return Some(Piece { characters: String::new(), doubtful: true, end });
    }
    if let Some(figures) = text.figures(at) {
        return Some(Piece { characters: figures.into(), doubtful: false, end: at + 1 });
    }
    let letter = letter_piece(text, at);
    // A written O is a letter, unless digits stand on both sides of it.
    let among_digits = at > 0 && text.number(at - 1).is_some() && text.number(at + 1).is_some();
    let is_letter = |letter: &Piece| letter.end > at + 2 || text.words[at].text.len() == 1 && !among_digits;
    let glued = block_piece(text, at).filter(|_| text.gap(at) == Gap::Glued || text.gap(at + 1) == Gap::Glued);
    glued
        .or(letter.clone().filter(is_letter))
        .or_else(|| digit_piece(text, at))
        .or_else(|| block_piece(text, at))
        .or(letter)
}

/// The ways to read the last word that was spelled, in lower case, likeliest first.
pub fn spellings(text: &Text) -> Vec<String> {
    let all = text.tries().into_iter().flat_map(|range| runs(text, range, letter_piece));
    let run = all.rev().find(|run| run.len() >= 2);
    run.map(|run| readings(&run))
        .unwrap_or_default()
        .iter()
        .filter(|word| word.len() >= 2)
        .map(|word| word.to_lowercase())
        .collect()
}
