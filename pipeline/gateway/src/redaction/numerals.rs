//! One number, in figures or in words.

use super::words::{Shape, Words};

const SMALL: &str = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen \
                     sixteen seventeen eighteen nineteen";
const SMALL_ORDINALS: &str = "zeroth first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth \
                              thirteenth fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth";
const TENS: &str = "twenty thirty forty fifty sixty seventy eighty ninety";

#[derive(Clone, Debug)]
pub(super) struct Numeral {
    pub digits: String,
    pub is_ordinal: bool,
    /// The word after its last.
    pub end: usize,
}

impl Numeral {
    /// The one that begins at the word `at`.
    pub fn at(words: &Words, at: usize) -> Option<Self> {
        let word = words.all.get(at).filter(|word| word.shape != Shape::Mark)?;
        if word.shape == Shape::Figures {
            let is_ordinal = words.touches(at + 1) && words.is(at + 1, "st nd rd th");
            return Some(Self { digits: word.text.into(), is_ordinal, end: at + 1 + usize::from(is_ordinal) });
        }
        if let Some(more) = index(words, at, "double triple").filter(|_| !words.is(at + 1, "double triple")) {
            let repeated = Self::at(words, at + 1)?;
            let first: String = repeated.digits.chars().take(1).collect();
            return Some(Self { digits: first.repeat(more as usize + 1) + &repeated.digits, ..repeated });
        }
        if word.is("oh o nought") && !(words.is(at + 1, "'") && words.touches(at + 1)) {
            return Some(Self { digits: "0".into(), is_ordinal: false, end: at + 1 });
        }
        let (value, is_ordinal, end) =
            spoken(words, at, &[("million", 1_000_000), ("thousand", 1_000), ("hundred", 100)])?;
        Some(Self { digits: value.to_string(), is_ordinal, end })
    }

    pub fn value(&self) -> Option<i16> {
        self.digits.parse().ok()
    }
}

fn index(words: &Words, at: usize, list: &str) -> Option<u64> {
    let word = words.all.get(at).filter(|word| list.contains(&word.lower))?;
    list.split(' ').position(|listed| listed == word.lower).map(|index| index as u64)
}

/// A value, whether it is an ordinal, and where it ends. `scales` are those that it may use, largest first.
fn spoken(words: &Words, at: usize, scales: &[(&str, u64)]) -> Option<(u64, bool, usize)> {
    let [(name, scale), smaller @ ..] = scales else { return below_a_hundred(words, at) };
    let (count, is_ordinal, end) = spoken(words, at, smaller)?;
    if is_ordinal || !words.is(end, name) {
        return Some((count, is_ordinal, end));
    }
    // "Eight hundred five five five" is 800 555, and "two thousand five" is 2005.
    let goes_on = |&(value, _, after): &(u64, bool, usize)| value < 10 && below_a_hundred(words, after).is_some();
    let rest = spoken(words, words.past(end + 1, "and"), smaller).filter(|rest| !goes_on(rest));
    let (more, is_ordinal, end) = rest.unwrap_or((0, false, end + 1));
    Some((count * scale + more, is_ordinal, end))
}

fn below_a_hundred(words: &Words, at: usize) -> Option<(u64, bool, usize)> {
    let small = |at| {
        let cardinal = index(words, at, SMALL).map(|value| (value, false, at + 1));
        cardinal.or_else(|| Some((index(words, at, SMALL_ORDINALS)?, true, at + 1)))
    };
    if let Some(tens) = index(words, at, "twentieth thirtieth") {
        return Some((20 + 10 * tens, true, at + 1));
    }
    let Some(tens) = index(words, at, TENS) else { return small(at) };
    let unit = small(words.past(at + 1, "-")).filter(|(unit, ..)| (1..10).contains(unit));
    let (unit, is_ordinal, end) = unit.unwrap_or((0, false, at + 1));
    Some((20 + 10 * tens + unit, is_ordinal, end))
}
