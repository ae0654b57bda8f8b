//! One number, in figures or in words.

use crate::text::{Gap, Text};

#[derive(Clone, Copy, Debug)]
pub struct Number {
    pub value: u32,
    pub ordinal: bool,
    /// How many digits it takes to write, with its leading zeros.
    pub width: usize,
    pub end: usize,
}

impl Number {
    fn spoken(value: u32, ordinal: bool, end: usize) -> Self {
        Self { value, ordinal, width: value.to_string().len(), end }
    }

    pub fn digits(&self) -> String {
        format!("{:01$}", self.value, self.width)
    }
}

impl Text {
    /// Up to nine figures, or words for a number below 100.
    pub fn number(&self, at: usize) -> Option<Number> {
        let words = &self.language.numbers;
        if let Some(figures) = self.figures(at) {
            let suffix = self.after(at + 1, &words.ordinal_suffixes).filter(|_| self.gap(at + 1) == Gap::Glued);
            let value = figures.parse().ok().filter(|_| figures.len() <= 9)?;
            return Some(Number {
                value,
                ordinal: suffix.is_some(),
                width: figures.len(),
                end: suffix.unwrap_or(at + 1),
            });
        }
        let word = |at| {
            let cardinal = self.find(at, &words.cardinals).map(|(value, end)| Number::spoken(value, false, end));
            cardinal.or_else(|| self.find(at, &words.ordinals).map(|(value, end)| Number::spoken(value, true, end)))
        };
        let first = word(at)?;
        let takes_unit = first.value >= 20 && first.value % 10 == 0 && !first.ordinal && !self.pause_before(first.end);
        // "March twenty two thousand nineteen" is the 20th.
        let unit = (words.joint.as_ref().map_or(Some(first.end), |joint| self.after(first.end, joint)).and_then(word))
            .filter(|unit| takes_unit && matches!(unit.value, 1..=9) && !self.is(unit.end, &words.thousand));
        Some(unit.map_or(first, |unit| Number::spoken(first.value + unit.value, unit.ordinal, unit.end)))
    }

    pub fn cardinal(&self, at: usize) -> Option<Number> {
        self.number(at).filter(|number| !number.ordinal)
    }

    /// A number, or "oh five".
    pub fn padded_number(&self, at: usize) -> Option<Number> {
        let zero = self.after(at, &self.language.numbers.zero_letter);
        let zero = zero.or_else(|| self.cardinal(at).filter(|zero| zero.digits() == "0").map(|zero| zero.end));
        let unit = zero.and_then(|end| self.cardinal(end)).filter(|unit| unit.width == 1);
        unit.map(|unit| Number { width: 2, ..unit }).or_else(|| self.number(at))
    }

    /// A number, with hundreds and thousands: "eight hundred", "two thousand and nineteen".
    pub fn large_number(&self, at: usize) -> Option<Number> {
        let words = &self.language.numbers;
        if let Some((round, end)) = words.rounds.as_ref().and_then(|rounds| self.find(at, rounds)) {
            // "Mil novecientos ochenta" and "doscientos cinco". The check comes first, so "mil mil mil" is no recursion.
            let scale = if round >= 1_000 { 1_000 } else { 100 };
            let is_smaller =
                words.rounds.iter().filter_map(|rounds| self.find(end, rounds)).all(|(next, _)| next < scale);
            let rest = (is_smaller && !self.pause_before(end)).then(|| self.large_number(end)).flatten();
            let rest = rest.filter(|rest| !rest.ordinal && (1..scale).contains(&rest.value));
            return Some(Number::spoken(
                round + rest.map_or(0, |rest| rest.value),
                false,
                rest.map_or(end, |rest| rest.end),
            ));
        }
        let head = self.number(at)?;
        let scale = self.after(head.end, &words.thousand).map(|end| (1_000, end));
        let scale = scale.or_else(|| self.after(head.end, &words.hundred).map(|end| (100, end)));
        let Some((scale, end)) = scale.filter(|_| head.value < 100) else { return Some(head) };
        let next = self.skip(end, &[&self.language.talk.and]);
        // "Eight hundred five five five" is 800 555, so a unit that more digits follow stands alone.
        let stands_alone = |rest: &Number| next == end && rest.value < 10 && self.number(rest.end).is_some();
        let rest = self.large_number(next).filter(|rest| rest.value < scale && !self.pause_before(end));
        let (rest, end) = rest.filter(|rest| !stands_alone(rest)).map_or((0, end), |rest| (rest.value, rest.end));
        Some(Number::spoken(head.value * scale + rest, false, end))
    }
}
