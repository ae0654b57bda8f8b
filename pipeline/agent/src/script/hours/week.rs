//! The days of `[hours]`: `mon-fri = "08:00-17:00"`.

use jiff::civil::{Time, Weekday};

use crate::error::{Result, nearest, shown};
use crate::field::Field;
use crate::section::Section;

const DAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
const OTHER_KEYS: [&str; 2] = ["holidays", "time_zone"];
const MAX_SHIFTS: usize = 24;

/// One stretch of opening. If it `ends` no later than it `begins`, it ends on the next day.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Shift {
    pub begins: Time,
    pub ends: Time,
}

/// The shifts that begin on each day, in order, from Monday.
#[derive(Clone, Debug, Default)]
pub(super) struct Week([Vec<Shift>; 7]);

impl Week {
    /// On the days that it names, a key replaces those above it and those of the files that its own includes.
    pub fn read(section: &Section<'_>) -> Result<Self> {
        let mut week = None::<Self>;
        let mut fields: Vec<_> = section.fields().filter(|(key, _)| !OTHER_KEYS.contains(key)).collect();
        // A file's offsets all come before those of the files that it includes.
        fields.sort_by_key(|(_, field)| field.offset);
        let files = fields.chunk_by(|(_, one), (_, other)| one.source.path() == other.source.path());
        for (key, field) in files.rev().flatten() {
            let named = days(key).ok_or_else(|| {
                field.error(match nearest(key, &[&DAYS[..], &OTHER_KEYS].concat()) {
                    Some(meant) => format!("names no days; did you mean `{meant}`?"),
                    None => "names no days; write them like `sat`, `mon-fri` or `daily`".into(),
                })
            })?;
            let shifts = shifts(field)?;
            named.into_iter().for_each(|day| week.get_or_insert_default().0[day].clone_from(&shifts));
        }
        week.ok_or_else(|| section.error("[hours] names no days; add a line like mon-fri = \"08:00-17:00\""))
    }

    pub fn on(&self, day: Weekday) -> &[Shift] {
        &self.0[day.to_monday_zero_offset() as usize]
    }
}

/// The place of the name that `written` is the whole or the first three letters or more of.
pub(super) fn abbreviated(written: &str, names: &[&str]) -> Option<usize> {
    names.iter().position(|name| written.len() >= 3 && name.starts_with(written))
}

/// From 0 for Monday.
pub(super) fn weekday(written: &str) -> Option<usize> {
    abbreviated(written, &DAYS)
}

fn days(key: &str) -> Option<Vec<usize>> {
    let key = if key == "daily" { "mon-sun".into() } else { key.to_lowercase() };
    let (first, last) = key.split_once('-').unwrap_or((&key, &key));
    let (first, last) = (weekday(first.trim())?, weekday(last.trim())?);
    Some((0..=(last + 7 - first) % 7).map(|later| (first + later) % 7).collect())
}

fn shifts(field: &Field<'_>) -> Result<Vec<Shift>> {
    let mut shifts = Vec::new();
    for item in field.items(MAX_SHIFTS)?.iter().filter(|item| item.value.as_bool() != Some(false)) {
        let text = item.text()?.to_lowercase();
        for part in text.split(',').map(str::trim).filter(|part| !["", "closed"].contains(part)) {
            shifts.push(shift(part).map_err(|why| item.error(format_args!("cannot be {}; {why}", shown(part))))?);
        }
    }
    if shifts.len() > MAX_SHIFTS {
        return Err(field.error(format_args!("may have {MAX_SHIFTS} entries at most")));
    }
    shifts.sort();
    Ok(shifts)
}

fn shift(text: &str) -> std::result::Result<Shift, &'static str> {
    const FORM: &str = "write hours like \"08:00-17:00\", \"8am-5pm\" or \"closed\"";
    let text = text.replace(" to ", "-").replace(['–', '—'], "-").replace(char::is_whitespace, "");
    let (from, until) = text.split_once('-').ok_or(FORM)?;
    let ends_the_day = until == "24:00";
    let ends = if ends_the_day { Some(Time::MIN) } else { time(until) };
    let (begins, ends) = time(from).zip(ends).ok_or(FORM)?;
    // "9:00-5:00" is far more often a working day than twenty hours.
    let may_mean_pm = until.find(':') == Some(1) && !until.ends_with('m') && ends.hour() > 0;
    match ends.cmp(&begins) {
        std::cmp::Ordering::Equal if !ends_the_day => Err("for the whole day, write \"00:00-24:00\""),
        std::cmp::Ordering::Less if may_mean_pm => Err("add am or pm, or write the hour with two digits"),
        _ => Ok(Shift { begins, ends }),
    }
}

/// "17:00", "5pm" or "5:30pm".
fn time(text: &str) -> Option<Time> {
    let number = |digits: &str| digits.parse::<u8>().ok().filter(|_| digits.len() <= 2 && !digits.starts_with('+'));
    let half = [("am", 0), ("pm", 12)].into_iter().find_map(|(mark, from)| Some((text.strip_suffix(mark)?, from)));
    let clock = half.map_or(text, |(clock, _)| clock);
    let (hour, minute) = clock.split_once(':').or(half.map(|_| (clock, "00")))?;
    let (hour, minute) = (number(hour)?, number(minute).filter(|_| minute.len() == 2)?);
    let hour = match half {
        Some((_, from)) => (1..=12).contains(&hour).then_some(hour % 12 + from)?,
        None => hour,
    };
    Time::new(hour as i8, minute as i8, 0, 0).ok()
}
