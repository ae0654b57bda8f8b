//! Finds strings of digits, as people say them and as recognisers write them.

use std::ops::Range;

use super::numerals::Numeral;
use super::words::{Shape, Words};

/// What may stand between two groups of one number.
const BETWEEN: &str = "- . , ( ) / … uh um er erm ah dash hyphen slash dot space then";
/// What a recogniser writes for a digit that it took for a word.
const HOMOPHONES: [(&str, &str); 4] = [("won", "1"), ("to too", "2"), ("for", "4"), ("ate", "8")];
const UNITS: &str = "dollars dollar pounds euros cents percent % miles kilometres kilometers mg milligrams";

/// Digits, with the letters among them.
pub(super) struct Run {
    pub words: Range<usize>,
    /// With nothing between them.
    pub characters: String,
    pub digits: usize,
    /// They were said one at a time or begin with a zero, as no quantity does.
    pub is_spelled: bool,
    /// It reads as a price, a measure or a time of day.
    pub is_quantity: bool,
}

struct Group {
    start: usize,
    end: usize,
    characters: String,
}

impl Group {
    fn is_one_digit(&self) -> bool {
        self.characters.len() == 1 && self.characters.starts_with(char::is_numeric)
    }
}

impl Run {
    /// The one that begins at the word `at`. `about_birth` lets it be a date such as "fifth of the third".
    pub fn at(words: &Words, at: usize, about_birth: bool) -> Option<Self> {
        // "Oh, it's..." is no zero, and "I" is no prefix.
        let first =
            group(words, at, about_birth).filter(|first| !words.is(at, "oh i") || !words.is(first.end, ", . ! '"))?;
        let mut groups = vec![first];
        while let Some(next) = following(words, &groups, about_birth) {
            groups.extend(next);
        }
        while groups.last().is_some_and(|last| is_stray(words, last, &groups)) {
            groups.pop();
        }
        let end = groups.last()?.end;
        let characters: String = groups.iter().map(|group| group.characters.as_str()).collect();
        let digits = characters.chars().filter(|c| c.is_numeric()).count();
        let is_decimal =
            groups.len() == 2 && words.is(at + 1, ".") && words.touches(at + 2) && groups[1].characters.len() <= 2;
        let is_quantity = digits < 10 && (words.follows(at, "$ £ €") || words.is(end, UNITS) || is_decimal)
            || digits <= 4 && (words.follows(at, "at by until around") || words.is(end, "am pm"));
        let is_spelled = groups.iter().filter(|group| group.is_one_digit()).count() >= 3 || characters.starts_with('0');
        let has_plus = words.follows(at, "+");
        let opens = words.follows(at, "(") && words.is(groups[0].end, ")") && groups.len() > 1;
        (digits > 0).then(|| Self {
            words: at - usize::from(has_plus || opens)..end,
            characters: if has_plus { format!("+{characters}") } else { characters },
            digits,
            is_spelled,
            is_quantity,
        })
    }
}

/// Whether the word is the hour or the minutes of a time such as 9:30.
fn is_clock(words: &Words, at: usize) -> bool {
    let is_part = |at: usize| words.has_shape(at, Shape::Figures) && words.all[at].text.len() <= 2;
    let is_colon =
        |at| words.is(at, ":") && words.touches(at) && words.touches(at + 1) && is_part(at - 1) && is_part(at + 1);
    is_colon(at + 1) || at > 0 && is_colon(at - 1)
}

fn group(words: &Words, at: usize, about_birth: bool) -> Option<Group> {
    let word = words.all.get(at).filter(|word| word.shape != Shape::Mark && !is_clock(words, at))?;
    if let Some(numeral) = Numeral::at(words, at) {
        let Numeral { digits: characters, is_ordinal, end } = numeral;
        return (about_birth || !is_ordinal).then_some(Group { start: at, end, characters });
    }
    let is_figures = |at| words.has_shape(at, Shape::Figures) && !is_clock(words, at);
    let is_attached = words.touches(at) && is_figures(at - 1)
        || words.touches(at + 1) && is_figures(at + 1)
        || word.text.len() <= 4
            && !word.text.contains(char::is_lowercase)
            && words.is(at + 1, "-")
            && words.touches(at + 2);
    // In lower case, one letter alone is a word.
    let is_letter = |at: usize| words.all.get(at).is_some_and(|word| word.is_letter()) && !words.follows(at, "'");
    let is_spelled =
        is_letter(at) && (word.has_capital() && !word.is("i") || is_letter(at + 1) || at > 0 && is_letter(at - 1));
    let is_code = word.shape == Shape::Letters && (is_attached || is_spelled);
    (is_code && !word.is(UNITS) && !word.is("am pm")).then(|| Group {
        start: at,
        end: at + 1,
        characters: word.text.to_uppercase(),
    })
}

/// The next group, after a homophone if there is one.
fn following(words: &Words, groups: &[Group], about_birth: bool) -> Option<Vec<Group>> {
    let last = groups.last()?;
    let is_between = |at: &usize| words.is(*at, BETWEEN) || about_birth && words.is(*at, "of the");
    let at = (last.end..).find(|at| !is_between(at))?;
    if let Some(next) = group(words, at, about_birth) {
        // A spelled name is no prefix of the number that follows it.
        let has_digits = |group: &Group| group.characters.contains(char::is_numeric);
        if groups.len() > 3 && words.follows(at, ", .") && has_digits(&next) && !groups.iter().any(has_digits) {
            return None;
        }
        return super::dates::Date::at(words, at, false).is_none().then(|| vec![next]);
    }
    // "Nine to five" has no digit in the middle.
    let (_, digit) = HOMOPHONES.iter().find(|(spellings, _)| words.is(at, spellings))?;
    let one_digit = |at| group(words, words.past(at, ", -"), false).filter(Group::is_one_digit);
    let next =
        one_digit(at + 1).filter(|next| last.is_one_digit() && (groups.len() > 1 || one_digit(next.end).is_some()))?;
    Some(vec![Group { start: at, end: at + 1, characters: (*digit).into() }, next])
}

/// Whether the last group begins what is said next, as in "..., one more thing" or "... . A friend".
fn is_stray(words: &Words, last: &Group, groups: &[Group]) -> bool {
    let is_apart = |group: &Group| words.follows(group.start, ", .") && !words.touches(group.start);
    let [.., before, _] = groups else { return false };
    last.characters.len() == 1 && is_apart(last) && !is_apart(before) && words.has_shape(last.end, Shape::Letters)
}
