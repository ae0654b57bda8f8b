//! Strings of digits: IDs and phone numbers.

use std::ops::Range;

use crate::text::Text;

/// E.164 allows 15 digits, and no country's numbers have fewer than 8.
const INTERNATIONAL_LENGTHS: [usize; 8] = [8, 9, 10, 11, 12, 13, 14, 15];

/// Some characters, and the words that stand for them.
#[derive(Clone, Debug)]
pub struct Piece {
    pub characters: String,
    /// It may be an ordinary word: "oh", "for", "a".
    pub doubtful: bool,
    pub end: usize,
}

/// Pieces with nothing but hesitation between them.
pub type Run = Vec<Piece>;

pub fn digit_piece(text: &Text, at: usize) -> Option<Piece> {
    let words = &text.language.numbers;
    let piece = |characters, doubtful, end| Some(Piece { characters, doubtful, end });
    if let Some((times, next)) =
        text.find(at, &words.repeats).filter(|(_, next)| text.find(*next, &words.repeats).is_none())
    {
        return digit_piece(text, next).map(|piece| repeated(piece, times));
    }
    if let Some(number) = text.large_number(at) {
        return piece(number.digits(), number.ordinal, number.end).filter(|_| !number.ordinal);
    }
    if let Some(figures) = text.figures(at) {
        return piece(figures.into(), false, at + 1);
    }
    if let Some(end) = text.after(at, &words.zero_letter) {
        // "Oh, it's..." is no zero, but "oh seven" and "seven oh" are.
        let leads = !text.pause_before(end) && (text.number(end).is_some() || text.is(end, &words.zero_letter));
        let trails = !text.pause_before(at) && text.number(at - 1).is_some();
        return piece("0".into(), !leads && !trails, end);
    }
    text.find(at, &words.homophones).and_then(|(digit, end)| piece(digit.to_string(), true, end))
}

/// "Double 07" is 007.
pub fn repeated(piece: Piece, times: usize) -> Piece {
    let first: String = piece.characters.chars().take(1).collect();
    Piece { characters: first.repeat(times - 1) + &piece.characters, doubtful: false, end: piece.end }
}

pub fn runs(text: &Text, range: Range<usize>, piece: impl Fn(&Text, usize) -> Option<Piece>) -> Vec<Run> {
    let (mut runs, mut run, mut at) = (Vec::new(), Run::new(), range.start);
    while at < range.end {
        if let Some(piece) = piece(text, at) {
            at = piece.end;
            run.push(piece);
        } else if let Some(end) = text.after(at, &text.language.numbers.separators) {
            at = end;
        } else {
            runs.push(std::mem::take(&mut run));
            at += 1;
        }
    }
    runs.push(run);
    runs.retain(|run| run.iter().any(|piece| !piece.doubtful));
    runs
}

/// The ways to read a run, likeliest first: doubtful words at its edges are left out unless they are needed.
pub fn readings(run: &[Piece]) -> Vec<String> {
    let first = run.iter().position(|piece| !piece.doubtful).unwrap_or(0);
    let end = run.iter().rposition(|piece| !piece.doubtful).map_or(0, |last| last + 1);
    let joined = |pieces: &[Piece]| pieces.iter().map(|piece| piece.characters.as_str()).collect::<String>();
    let mut readings = Vec::new();
    for start in (first.saturating_sub(3)..=first).rev() {
        readings.extend((end..=run.len().min(end + 3)).map(|end| joined(&run[start..end])));
    }
    readings.push(run.iter().filter(|piece| !piece.doubtful).map(|piece| piece.characters.as_str()).collect());
    readings
}

/// The string that was meant, of one of these lengths if any are given.
pub fn string(text: &Text, lengths: &[usize], piece: fn(&Text, usize) -> Option<Piece>) -> Option<String> {
    let tries: Vec<_> =
        text.tries().into_iter().map(|range| runs(text, range, piece)).filter(|runs| !runs.is_empty()).collect();
    let whole = |runs: &[Run]| runs.iter().map(|run| readings(run).swap_remove(0)).collect::<String>();
    let last = tries.last()?;
    if lengths.is_empty() {
        return last.iter().map(|run| readings(run).swap_remove(0)).max_by_key(String::len);
    }
    let fits = |string: &String| lengths.contains(&string.len());
    let said = last.iter().rev().flat_map(|run| readings(run)).chain([whole(last)]).find(fits);
    said.or_else(|| {
        // A correction that is too short takes the place of the end of what came before it.
        let (before, correction) = (whole(tries.iter().nth_back(1)?), whole(last));
        let kept = |dropped| before.get(..before.len().checked_sub(dropped)?);
        (0..=correction.len()).rev().filter_map(kept).map(|kept| format!("{kept}{correction}")).find(fits)
    })
}

/// How many characters have been said since the last correction.
pub fn count(text: &Text, piece: fn(&Text, usize) -> Option<Piece>) -> usize {
    let runs = text.tries().pop().map(|range| runs(text, range, piece)).unwrap_or_default();
    runs.iter().map(|run| readings(run)[0].len()).sum()
}

/// Whether other words stand among the digits since the last correction.
pub fn is_broken(text: &Text) -> bool {
    text.tries().pop().is_some_and(|range| runs(text, range, digit_piece).len() > 1)
}

pub fn phone(text: &Text) -> Option<String> {
    let words = &text.language.numbers;
    let (national, country) = (words.national_length, words.country_code.as_str());
    let local = |digits: &str| digits.strip_prefix(country).filter(|rest| rest.len() == national).map(String::from);
    if (0..text.len()).any(|at| {
        text.after(at, &words.plus).is_some_and(|next| text.number(next).is_some() || text.figures(next).is_some())
    }) {
        let digits = string(text, &INTERNATIONAL_LENGTHS, digit_piece)?;
        return if digits.starts_with(country) { local(&digits) } else { Some(format!("+{digits}")) };
    }
    let digits = string(text, &[national, national + country.len()], digit_piece)?;
    // No national number begins with the country code, so ten digits that do are one short.
    if digits.starts_with(country) { local(&digits) } else { Some(digits).filter(|digits| digits.len() == national) }
}
