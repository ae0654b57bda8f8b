//! `hours.holidays`: a list of days, or a table that names them.

use jiff::civil::{Date, Weekday};

use super::week::{abbreviated, weekday};
use crate::error::{Result, shown};
use crate::field::Field;

const MAX_HOLIDAYS: usize = 1_000;
const UNNAMED: &str = "a holiday";
const PLACES: [(&str, i8); 5] = [("first", 1), ("second", 2), ("third", 3), ("fourth", 4), ("last", -1)];
const MONTHS: &str = "january february march april may june july august september october november december";

#[derive(Clone, Debug)]
pub(super) struct Holiday {
    pub name: String,
    days: Days,
}

#[derive(Clone, Copy, Debug)]
enum Days {
    Once { first: Date, last: Date },
    Yearly { month: i8, day: i8 },
    ByWeekday { month: i8, place: i8, weekday: Weekday },
}

impl Holiday {
    pub fn falls_on(&self, date: Date) -> bool {
        match self.days {
            Days::Once { first, last } => (first..=last).contains(&date),
            Days::Yearly { month, day } => (date.month(), date.day()) == (month, day),
            Days::ByWeekday { month, place, weekday } => {
                date.month() == month && date.nth_weekday_of_month(place, weekday).is_ok_and(|day| day == date)
            }
        }
    }
}

pub(super) fn read(field: &Field<'_>) -> Result<Vec<Holiday>> {
    let named: Vec<_> = match field.value.is_table() {
        true => field.section()?.fields().collect(),
        false => vec![(UNNAMED, field.clone())],
    };
    let mut holidays = Vec::new();
    for (name, field) in named {
        // `false` takes back a holiday of an included file.
        for item in field.items(MAX_HOLIDAYS)?.iter().filter(|item| item.value.as_bool() != Some(false)) {
            let written = item.scalar()?;
            let days = days(&written.trim().to_lowercase()).ok_or_else(|| {
                item.error(format_args!(
                    "holds {}, which is no date; write it like \"12-25\", \"2031-04-11\", \
                     \"2031-08-04 to 2031-08-08\" or \"last Monday of May\"",
                    shown(&written)
                ))
            })?;
            holidays.push(Holiday { name: name.into(), days });
        }
    }
    if holidays.len() > MAX_HOLIDAYS {
        return Err(field.error(format_args!("may have {MAX_HOLIDAYS} entries at most")));
    }
    Ok(holidays)
}

fn days(text: &str) -> Option<Days> {
    let date = |text: &str| text.parse::<Date>().ok().filter(|date| date.to_string() == text);
    match text.split_whitespace().collect::<Vec<_>>()[..] {
        // 2000 was a leap year, so February 29th is a day.
        [day] if day.len() == 5 => {
            date(&format!("2000-{day}")).map(|day| Days::Yearly { month: day.month(), day: day.day() })
        }
        [day] => date(day).map(|day| Days::Once { first: day, last: day }),
        [first, "to", last] => {
            let (first, last) = date(first).zip(date(last))?;
            (first <= last).then_some(Days::Once { first, last })
        }
        [place, day, "of" | "in", month] => Some(Days::ByWeekday {
            month: abbreviated(month, &MONTHS.split(' ').collect::<Vec<_>>())? as i8 + 1,
            place: PLACES.iter().find(|(name, _)| *name == place)?.1,
            weekday: Weekday::from_monday_zero_offset(weekday(day)? as i8).ok()?,
        }),
        _ => None,
    }
}
