//! Several days: "next week", "the end of April", "weekends".

use jiff::ToSpan;
use jiff::civil::Date;

use super::BadDate;
use super::day::{self, Day, length, months_ahead};
use crate::text::Text;

/// The early, middle and late days of a week, from Monday as 0, and of a month.
const WEEK_THIRDS: [[i32; 2]; 3] = [[0, 2], [1, 3], [3, 6]];
const MONTH_THIRDS: [[i32; 2]; 3] = [[0, 9], [10, 19], [20, 30]];

#[derive(Clone, Copy, Debug)]
pub enum Period {
    /// Weeks from this one, and the first and last day within it.
    Week(i32, [i32; 2]),
    /// Months from this one, and likewise.
    MonthsOn(i32, [i32; 2]),
    /// A month, and years from this one if they were said.
    Month(i8, Option<i32>, [i32; 2]),
    /// A month of a year that was named.
    MonthOf(i8, i16, [i32; 2]),
    /// The week in which a day lies.
    WeekOf(Day),
    /// From today, for so many days and months.
    Within(i32, i32),
}

impl Period {
    /// The first and the last. `asked` is the date in the question.
    pub fn days(&self, today: Date, asked: Option<Date>) -> [Date; 2] {
        let of_month = |months: i32, days: [i32; 2]| {
            let first = today.first_of_month().saturating_add(months.months());
            days.map(|day| first.saturating_add(day.days()).min(first.last_of_month()))
        };
        match *self {
            Self::Week(weeks, days) => {
                let monday = 7 * weeks - i32::from(today.weekday().to_monday_zero_offset());
                days.map(|day| today.saturating_add((monday + day).days()))
            }
            Self::WeekOf(day) => match day.date(today, asked) {
                Ok(date) | Err(BadDate::Past(date) | BadDate::WrongWeekday(date)) => {
                    Self::Week(0, [0, 6]).days(date, None)
                }
                Err(_) => [Date::MAX; 2],
            },
            Self::MonthsOn(months, days) => of_month(months, days),
            Self::Month(month, years, days) => of_month(months_ahead(month, years, today), days),
            Self::MonthOf(month, year, days) => {
                of_month(months_ahead(month, Some(i32::from(year - today.year())), today), days)
            }
            Self::Within(days, months) => [today, today.saturating_add(months.months()).saturating_add(days.days())],
        }
    }
}

pub fn read(text: &Text, at: usize) -> Option<(Period, usize)> {
    let (words, talk) = (&text.language.days, &text.language.talk);
    if let Some((days, months, end)) = text
        .after(at, &words.within)
        .and_then(|next| length(text, next).or_else(|| text.find(next, &words.units).map(|(days, end)| (days, 0, end))))
    {
        return Some((Period::Within(days, months), end));
    }
    if let Some((week, end)) =
        text.find(at, &words.weekday_leads).and_then(|(week, next)| Some((week, text.after(next, &words.weekend)?)))
    {
        return Some((Period::Week(week, [5, 6]), end));
    }
    let named = text.after(at, &words.week_of).and_then(|next| day::read(text, text.skip(next, &[&talk.articles])));
    let referred = text.find(at, &words.referred_weeks).map(|(weeks, end)| (Day::after_asked(7 * weeks), end));
    if let Some((day, end)) = named.or(referred) {
        return Some((Period::WeekOf(day), end));
    }
    let stretch = text.find(at, &words.stretches);
    let start = stretch.map_or(at, |(_, end)| text.skip(end, &[&words.of]));
    let in_week = stretch.map_or([0, 6], |(third, _)| WEEK_THIRDS[third]);
    let in_month = stretch.map_or([0, 30], |(third, _)| MONTH_THIRDS[third]);
    let bare = text.skip(start, &[&talk.articles]);
    let current = |list| text.after(start, list).filter(|_| stretch.is_some()).map(|end| (0, end));
    if let Some((weeks, end)) = text.find(bare, &words.weeks).or_else(|| current(&words.the_week)) {
        return Some((Period::Week(weeks, in_week), end));
    }
    if let Some((months, end)) = text.find(bare, &words.relative_months).or_else(|| current(&words.the_month)) {
        return Some((Period::MonthsOn(months, in_month), end));
    }
    // A month alone may be a verb or a name: "may I", "for April".
    let is_month = stretch.is_some()
        || text.follows(at, &words.of)
        || text.find_before(at, &text.language.when.bounds).is_some() && !text.is(at, &words.doubtful_months)
        || text.len() == 1;
    let years = text.find_all(&words.relative_years).pop().map(|(years, _)| i32::from(years));
    let (month, end) = text.find(start, &words.months)?;
    match day::year(text, end) {
        Some((year, end)) => Some((Period::MonthOf(month, year, in_month), end)),
        None => (is_month || years.is_some()).then_some((Period::Month(month, years, in_month), end)),
    }
}

/// "Tuesdays", "any Tuesday", "a weekday".
pub fn weekdays(text: &Text, at: usize) -> Option<([i8; 2], usize)> {
    let words = &text.language.days;
    let any = text.find(at, &words.weekdays).filter(|_| text.follows(at, &words.every));
    text.find(at, &words.weekday_sets).or(any.map(|(day, end)| ([day, day], end)))
}
