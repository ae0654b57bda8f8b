//! A day that has been, such as a date of birth. It needs its year, and may be said as bare numbers.

use std::ops::Range;

use jiff::civil::Date;

use crate::number::Number;
use crate::text::{Gap, Text};
use crate::when::BadDate;

const EARLIEST_YEAR: i16 = 1900;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Parts {
    month: Option<i8>,
    day: Option<i8>,
    year: Option<i16>,
}

pub fn past_date(text: &Text, today: Date) -> Option<Result<Date, BadDate>> {
    // A correction replaces only the parts that it names: "March 4th 2019, sorry, 2018".
    let parts = text.tries().into_iter().map(|range| parts(text, range, today)).reduce(|old, new| Parts {
        month: new.month.or(old.month),
        day: new.day.or(old.day),
        year: new.year.or(old.year),
    })?;
    let (month, day) = (parts.month?, parts.day?);
    let leap_year = 2000;
    Some(match Date::new(parts.year.unwrap_or(leap_year), month, day) {
        Err(_) => Err(BadDate::NoSuchDay { month, day }),
        Ok(_) if parts.year.is_none() => Err(BadDate::NoYear),
        Ok(date) if date > today => Err(BadDate::Future(date)),
        Ok(date) => Ok(date),
    })
}

/// Almost any four to eight digits can be cut into a date, so one that nobody asked for needs a sign that it is one.
pub fn is_marked(text: &Text) -> bool {
    let words = &text.language.days;
    let is_year = |at| text.figures(at).is_some_and(|year| year.len() == 4 && ["19", "20"].contains(&&year[..2]));
    text.has(&words.birth)
        || (0..text.len()).any(|at| text.find(at, &words.months).is_some() || text.gap(at) == Gap::Slash || is_year(at))
}

fn parts(text: &Text, range: Range<usize>, today: Date) -> Parts {
    let (words, talk, numbers) = (&text.language.days, &text.language.talk, &text.language.numbers);
    let between = [&words.of, &words.on, &talk.articles, &numbers.separators];
    // The month's name and the numbers beside it, or else the longest run of numbers.
    let (mut runs, mut run, mut at) = (Vec::new(), (None, Vec::new()), range.start);
    while at < range.end {
        let large = text.large_number(at).filter(|number| number.value >= 100);
        let relative = text.find(at, &words.relative_years).map(|(years, end)| Number {
            value: (today.year() + years).max(0) as u32,
            ordinal: false,
            width: 4,
            end,
        });
        let homophone = || {
            let (value, end) = text.find(at, &numbers.homophones)?;
            let is_inside = (run.0.is_some() || !run.1.is_empty()) && text.number(end).is_some();
            is_inside.then_some(Number { value, ordinal: false, width: 1, end })
        };
        if let Some((month, end)) = text.find(at, &words.months) {
            // What came before is not its day if a pause parts them, or if it is another month.
            if run.0.is_some()
                || text.pause_before(at)
                    && text.number(end).is_some()
                    && run.1.iter().all(|number: &Number| number.width < 4)
            {
                runs.push(std::mem::take(&mut run));
            }
            (run.0, at) = (Some(month), end);
        } else if let Some(number) = large.or(relative).or_else(|| text.padded_number(at)).or_else(homophone) {
            run.1.push(number);
            at = number.end;
        } else if let Some(end) = between.iter().find_map(|list| text.after(at, list)) {
            at = end;
        } else if text.is(at, &talk.leading) && run.1.len() < 2 && run.0.is_none() {
            (run, at) = ((None, Vec::new()), at + 1);
        } else {
            runs.push(std::mem::take(&mut run));
            at += 1;
        }
    }
    runs.push(run);
    let read = |(month, numbers): &(Option<i8>, Vec<Number>)| match month {
        Some(month) => beside_month(*month, numbers, today),
        None => in_numbers(numbers, text.language.days.month_first, today),
    };
    let known = |parts: &Parts| {
        [parts.month.is_some(), parts.day.is_some(), parts.year.is_some()].iter().filter(|known| **known).count()
    };
    let all: Vec<_> = runs.iter().map(read).collect();
    let best = all.iter().copied().max_by_key(known).unwrap_or_default();
    // "March 4th, and the year is 2019"
    Parts { year: best.year.or_else(|| all.iter().find_map(|parts| parts.year)), ..best }
}

fn joined(numbers: &[Number]) -> String {
    numbers.iter().map(Number::digits).collect()
}

/// Two digits name the latest such year that has begun.
fn year(digits: &str, today: Date) -> Option<i16> {
    let value: i16 = digits.parse().ok()?;
    match digits.len() {
        2 => Some(today.year() - (today.year() - value).rem_euclid(100)),
        4 => (EARLIEST_YEAR..today.year().saturating_add(20)).contains(&value).then_some(value),
        _ => None,
    }
}

fn day(digits: &str) -> Option<i8> {
    digits.parse().ok().filter(|day| digits.len() <= 2 && (1..=31).contains(day))
}

fn beside_month(month: i8, numbers: &[Number], today: Date) -> Parts {
    let parts = |day, year| Parts { month: Some(month), day, year };
    let Some((first, rest)) = numbers.split_first() else { return parts(None, None) };
    if let Some(day) = day(&first.digits()) {
        // More may follow the year: "March 4th, 2019, 555...".
        let year = [rest.len(), 2, 1].into_iter().find_map(|count| year(&joined(rest.get(..count)?), today));
        return parts(Some(day), year);
    }
    // The year came first, or the recognizer ran it into the day: "March 42019".
    let digits = joined(numbers);
    let year_first =
        year(&first.digits(), today).filter(|_| first.width == 4).map(|year| parts(day(&joined(rest)), Some(year)));
    let run_together = [4, 2].into_iter().find_map(|width| {
        let (head, tail) = digits.split_at(digits.len().checked_sub(width)?);
        Some(parts(Some(day(head)?), Some(year(tail, today)?)))
    });
    year_first.or(run_together).unwrap_or(parts(None, None))
}

fn in_numbers(numbers: &[Number], month_first: bool, today: Date) -> Parts {
    let date = |a: &str, b: &str, year: Option<i16>| {
        let (a, b) = (day(a)?, day(b)?);
        let (month, day) = if month_first { (a, b) } else { (b, a) };
        (month <= 12).then_some(Parts { month: Some(month), day: Some(day), year })
    };
    let either_way = |a: &Number, b: &Number, year| {
        date(&a.digits(), &b.digits(), year).or_else(|| date(&b.digits(), &a.digits(), year))
    };
    let digits = joined(numbers);
    let as_grouped = match numbers {
        [only] if only.ordinal => Some(Parts { day: day(&digits), ..Parts::default() }),
        [only, full] if full.width == 4 && only.ordinal => {
            Some(Parts { month: None, day: day(&only.digits()), year: year(&full.digits(), today) })
        }
        [first, month, day] if first.width == 4 => year(&first.digits(), today).and_then(|year| {
            let (a, b) = if month_first { (month, day) } else { (day, month) };
            date(&a.digits(), &b.digits(), Some(year))
        }),
        _ if digits.len() == 4 && numbers.len() <= 2 && year(&digits, today).is_some() => {
            Some(Parts { year: year(&digits, today), ..Parts::default() })
        }
        [a, b] => either_way(a, b, None),
        [a, b, rest @ ..] => year(&joined(rest), today).and_then(|year| either_way(a, b, Some(year))),
        _ => None,
    };
    // Keys, or digits said one by one. They count only if they can be cut in one way: 1112019 is January or November.
    let cut = |year_width: usize| {
        let (head, tail) = digits.split_at(digits.len().checked_sub(year_width)?);
        let year = year(tail, today)?;
        let dates: Vec<_> = (1..head.len()).filter_map(|at| date(&head[..at], &head[at..], Some(year))).collect();
        (!dates.is_empty()).then_some(dates)
    };
    let only = || [4, 2].into_iter().find_map(cut).filter(|dates| dates.len() == 1).map(|dates| dates[0]);
    as_grouped.or_else(only).unwrap_or_default()
}
