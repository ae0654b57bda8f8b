//! Finds dates, and tells a date of birth from the day of an appointment, which the LLM needs.

use std::ops::Range;

use super::numerals::Numeral;
use super::words::{Shape, Words};

const MONTHS: &str = "january february march april may june july august september october november december \
                      jan feb mar apr jun jul aug sep sept oct nov dec";
const DAY_MARKS: &str = "/ - .";

/// Some words that are a date.
pub(super) struct Date {
    pub words: Range<usize>,
    /// Of two digits or four.
    year: Option<i16>,
}

impl Date {
    /// The one that begins at the word `at`. `about_birth` lets two digits be its year where they could be an hour.
    pub fn at(words: &Words, at: usize, about_birth: bool) -> Option<Self> {
        in_figures(words, at).or_else(|| with_a_month(words, at, about_birth))
    }

    /// Nobody books a visit in a year that has gone.
    pub fn is_before(&self, this_year: i16) -> bool {
        self.year.is_some_and(|year| match year {
            100.. => year < this_year,
            _ => !(0..=1).contains(&(year - this_year % 100)),
        })
    }
}

/// 3/5/84, 05.03.1984 or 1984-03-05.
fn in_figures(words: &Words, at: usize) -> Option<Date> {
    let joins = |at| {
        words.is(at, DAY_MARKS) && words.touches(at) && words.touches(at + 1) && words.has_shape(at + 1, Shape::Figures)
    };
    if !words.has_shape(at, Shape::Figures) || !joins(at + 1) || !joins(at + 3) || joins(at + 5) {
        return None;
    }
    let parts = [at, at + 2, at + 4].map(|at| words.all[at].text);
    let [a, b, c] = parts.map(|part| part.parse::<i16>().unwrap_or(-1));
    let is_day = |a: i16, b: i16| (1..=12).contains(&a.min(b)) && a.max(b) <= 31;
    let year = match parts.map(str::len) {
        [4, 1..=2, 1..=2] if is_day(b, c) && is_year(a) => a,
        [1..=2, 1..=2, 2] if is_day(a, b) => c,
        [1..=2, 1..=2, 4] if is_day(a, b) && is_year(c) => c,
        _ => return None,
    };
    Some(Date { words: at..at + 5, year: Some(year) })
}

/// "March the 5th, 1984", "fifth of March", "5-Mar-84" or "March 1984".
fn with_a_month(words: &Words, at: usize, about_birth: bool) -> Option<Date> {
    let day = |at| Numeral::at(words, at).filter(|day| day.value().is_some_and(|day| (1..=31).contains(&day)));
    let past_month =
        |at| words.is(at, MONTHS).then(|| at + 1 + usize::from(words.is(at + 1, ".") && words.all[at].text.len() < 5));
    let (end, has_day) = match past_month(at) {
        Some(next) => {
            match day(words.past(words.past(next, ", -"), "the")).filter(|_| full_year(words, next).is_none()) {
                Some(day) => (day.end, true),
                None => (next, false),
            }
        }
        None => {
            let day = day(at)?;
            let month = words.past(day.end, "of -");
            // "One may come" is no date.
            let is_plain =
                day.is_ordinal || about_birth || words.has_shape(at, Shape::Figures) || !words.is(month, "may");
            words.is(month, MONTHS).then_some((month + 1, true)).filter(|_| is_plain)?
        }
    };
    let next = words.past(words.past(words.past(end, ", - ."), "of in"), "'");
    let short_year = || {
        let (year, end) = two_digits(words, next)?;
        let is_time = words.is(end, ": am pm a p o") || Numeral::at(words, end).is_some();
        (!is_time && (about_birth || has_day && year > 31)).then_some((year, end))
    };
    match full_year(words, next).or_else(short_year) {
        Some((year, end)) => Some(Date { words: at..end, year: Some(year) }),
        None => has_day.then_some(Date { words: at..end, year: None }),
    }
}

fn is_year(value: i16) -> bool {
    (1900..2100).contains(&value)
}

/// "1984", "two thousand and five" or "nineteen eighty-four", and where it ends.
fn full_year(words: &Words, at: usize) -> Option<(i16, usize)> {
    let first = Numeral::at(words, at).filter(|first| !first.is_ordinal)?;
    match first.value()? {
        year if is_year(year) => Some((year, first.end)),
        century @ (19 | 20) => {
            let (year, end) = two_digits(words, words.past(first.end, "-"))?;
            // In "March twenty nineteen eighty-four", twenty is the day.
            let is_a_day = matches!(year, 19 | 20) && two_digits(words, end).is_some();
            (!is_a_day).then_some((century * 100 + year, end))
        }
        _ => None,
    }
}

/// "84", "eighty-four" or "oh five".
fn two_digits(words: &Words, at: usize) -> Option<(i16, usize)> {
    let first = Numeral::at(words, at).filter(|first| !first.is_ordinal)?;
    let last = if first.digits == "0" { Numeral::at(words, words.past(first.end, "-"))? } else { first.clone() };
    (last.digits.len() + usize::from(first.digits == "0") == 2).then_some((last.value()?, last.end))
}
