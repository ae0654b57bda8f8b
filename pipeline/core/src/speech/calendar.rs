//! Times and dates in words.

use super::numbers::{cardinal, ordinal, ordinal_value, pair, value, year};

pub(super) const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
pub(super) const WEEKDAYS: [&str; 7] = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];
pub(super) const MERIDIEMS: [&str; 8] = ["am", "pm", "AM", "PM", "a.m", "p.m", "A.M", "P.M"];

/// The month that `March`, `Mar` or `Sept` names.
pub(super) fn month(text: &str) -> Option<&'static str> {
    MONTHS.into_iter().find(|name| *name == text || ((text.len() == 3 || text == "Sept") && name.starts_with(text)))
}

pub(super) fn weekday(text: &str) -> Option<&'static str> {
    let short = text.len() == 3 || ["Tues", "Thur", "Thurs"].contains(&text);
    WEEKDAYS.into_iter().find(|name| *name == text || (short && name.starts_with(text)))
}

/// A day of the month, or a range of them: `5`, `5th`, `5-7`.
pub(super) fn days(text: &str) -> Option<String> {
    let day = |text| value(text).or_else(|| ordinal_value(text)).filter(|day| (1..=31).contains(day)).map(ordinal);
    day(text).or_else(|| range(text, day, day))
}

pub(super) fn full_year(text: &str) -> Option<String> {
    value(text).filter(|number| text.len() == 4 && (1_000..2_200).contains(number)).map(year)
}

/// Two things with a dash between them, said with "to".
pub(super) fn range<'a>(
    text: &'a str,
    from: impl Fn(&'a str) -> Option<String>,
    to: impl Fn(&'a str) -> Option<String>,
) -> Option<String> {
    let (first, second) = text.split_once(['-', '–'])?;
    Some(format!("{} to {}", from(first)?, to(second)?))
}

/// `3:30`, `9am`, `16:05`, or a range such as `9-5pm`.
pub(super) fn times(text: &str) -> Option<String> {
    let hour = |text| value(text).filter(|hour| (1..=12).contains(hour)).map(cardinal);
    time(text)
        .or_else(|| range(text, |text| time(text).or_else(|| hour(text)), time))
        .or_else(|| range(text, time, hour))
}

fn time(text: &str) -> Option<String> {
    let marked = MERIDIEMS.iter().find_map(|mark| Some((text.trim_end_matches('.').strip_suffix(mark)?, mark)));
    let (clock, meridiem) = match marked {
        Some((clock, mark)) => (clock, Some(if mark.starts_with(['a', 'A']) { "AM" } else { "PM" })),
        None => (text, None),
    };
    let (hour, minute) = match meridiem {
        Some(_) => clock.split_once([':', '.']).unwrap_or((clock, "00")),
        None => clock.split_once(':')?,
    };
    let minute = value(minute).filter(|&number| minute.len() == 2 && number < 60)?;
    let (hour, meridiem) = match value(hour)? {
        0 | 24 => (12, Some("AM")),
        hour @ 1..=12 => (hour, meridiem),
        hour @ 13..=23 => (hour - 12, Some("PM")),
        _ => return None,
    };
    let hour = cardinal(hour);
    Some(match (minute, meridiem) {
        (0, None) => format!("{hour} o'clock"),
        (0, Some(meridiem)) => format!("{hour} {meridiem}"),
        (_, None) => format!("{hour} {}", pair(minute)),
        (_, Some(meridiem)) => format!("{hour} {} {meridiem}", pair(minute)),
    })
}

/// `2019-03-05`, `3/5/2019` or `3/5/19`. The month comes first unless it cannot.
pub(super) fn numeric_date(text: &str) -> Option<String> {
    let parts: Vec<_> = text.split(['-', '/', '.']).collect();
    let (month, day, said_year) = match parts[..] {
        [first, month, day] if first.len() == 4 => (month, day, full_year(first)?),
        [month, day, last] if last.len() == 2 && text.contains('/') => (month, day, pair(value(last)?)),
        [month, day, last] => (month, day, full_year(last)?),
        _ => return None,
    };
    Some(format!("{}, {said_year}", month_and_day(month, day).or_else(|| month_and_day(day, month))?))
}

pub(super) fn month_and_day(month: &str, day: &str) -> Option<String> {
    let index = value(month).filter(|_| month.len() <= 2 && day.len() <= 2)?.checked_sub(1)?;
    Some(format!("{} {}", MONTHS.get(index as usize)?, days(day)?))
}

/// `1980s` or `80s`.
pub(super) fn decade(text: &str) -> Option<String> {
    let digits = text.strip_suffix('s')?.trim_end_matches('\'');
    let said = year(value(digits).filter(|number| number % 10 == 0 && *number > 0 && matches!(digits.len(), 2..=4))?);
    Some(said.strip_suffix('y').map_or_else(|| format!("{said}s"), |stem| format!("{stem}ies")))
}
