//! When a business is open.

mod holidays;
mod week;

use jiff::civil::{Date, DateTime, Time};
use jiff::tz::{AmbiguousOffset, TimeZone};
use jiff::{Timestamp, ToSpan};

use self::holidays::Holiday;
use self::week::{Shift, Week};
use crate::error::{Result, shown};
use crate::field::Field;
use crate::section::Section;

/// What a template can name after `hours.`.
pub(super) const FIELDS: [&str; 5] = ["open", "closed", "holiday", "opens", "closes"];
/// How far ahead the next opening is looked for.
const DAYS_TO_OPEN: usize = 370;
/// What stays open for longer has no closing time worth telling.
const DAYS_TO_CLOSE: usize = 14;

/// `[hours]`.
#[derive(Clone, Debug)]
pub struct Hours {
    week: Week,
    holidays: Vec<Holiday>,
    zone: TimeZone,
}

/// The three kinds of time that a file can tell apart.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Period {
    /// It is open. An agent with no `[hours]` always is.
    #[default]
    Open,
    /// It is closed, on an ordinary day.
    Closed,
    /// It is closed all day.
    Holiday,
}

/// How the hours stand at one moment. Times are in the agent's zone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Standing {
    /// Open or not.
    pub period: Period,
    /// The name of today's holiday.
    pub holiday: Option<String>,
    /// While it is closed, when it next opens.
    pub opens: Option<DateTime>,
    /// While it is open, when it next closes.
    pub closes: Option<DateTime>,
}

/// Something that differs by the hours.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ByHours<T> {
    open: T,
    closed: T,
    holiday: T,
}

impl Hours {
    pub(super) fn read(field: &Field<'_>, zone: &TimeZone) -> Result<Self> {
        let section = field.section()?;
        Ok(Self {
            week: Week::read(&section)?,
            holidays: section.read("holidays", holidays::read)?.unwrap_or_default(),
            zone: zone.clone(),
        })
    }

    /// How they stand at this moment.
    pub fn at(&self, now: Timestamp) -> Standing {
        let today = self.zone.to_datetime(now).date();
        let holiday = self.holiday_on(today).map(String::from);
        let ahead = |days| self.shifts_from(today, days).filter(move |&(_, end)| end > now);
        let start = ahead(DAYS_TO_OPEN).next().map(|(start, _)| start);
        if start.is_none_or(|start| start > now) {
            let period = if holiday.is_some() { Period::Holiday } else { Period::Closed };
            return Standing { period, holiday, opens: start.map(|at| self.zone.to_datetime(at)), closes: None };
        }
        let mut until = now;
        let breaks = ahead(DAYS_TO_CLOSE * 2).any(|(start, end)| {
            let is_later = start > until;
            until = if is_later { until } else { until.max(end) };
            is_later
        });
        let closes = self.zone.to_datetime(until);
        let is_near = breaks || (closes.date() - today).get_days() <= DAYS_TO_CLOSE as i32;
        Standing { period: Period::Open, holiday, opens: None, closes: is_near.then_some(closes) }
    }

    /// The start and end of each shift, in order, beginning with yesterday's, which may run past midnight.
    fn shifts_from(&self, today: Date, days: usize) -> impl Iterator<Item = (Timestamp, Timestamp)> {
        let days = today.yesterday().unwrap_or(today).series(1.day()).take(days);
        let worked = days.filter(|&day| self.holiday_on(day).is_none());
        let shifts = worked.flat_map(|day| self.week.on(day.weekday()).iter().map(move |shift| (day, shift)));
        shifts.filter_map(|(day, shift)| self.instants(day, shift)).filter(|(start, end)| start < end)
    }

    fn instants(&self, day: Date, shift: &Shift) -> Option<(Timestamp, Timestamp)> {
        let tomorrow = day.tomorrow().ok()?;
        let end = match shift.ends > shift.begins {
            true => day.to_datetime(shift.ends),
            false if self.holiday_on(tomorrow).is_some() => tomorrow.to_datetime(Time::MIN),
            false => tomorrow.to_datetime(shift.ends),
        };
        self.first_instant(day.to_datetime(shift.begins)).zip(self.first_instant(end))
    }

    /// When the clock first shows this time or a later one. An hour that comes twice thus opens and closes nothing
    /// again, and a time that is skipped is reached by the jump.
    fn first_instant(&self, time: DateTime) -> Option<Timestamp> {
        let ambiguous = self.zone.to_ambiguous_timestamp(time);
        let earlier = ambiguous.earlier().ok()?;
        match ambiguous.offset() {
            AmbiguousOffset::Gap { .. } => self.zone.following(earlier).next().map(|jump| jump.timestamp()),
            _ => Some(earlier),
        }
    }

    fn holiday_on(&self, day: Date) -> Option<&str> {
        self.holidays.iter().find(|holiday| holiday.falls_on(day)).map(|holiday| holiday.name.as_str())
    }
}

impl<T> ByHours<T> {
    /// What holds in this period.
    pub fn during(&self, period: Period) -> &T {
        match period {
            Period::Open => &self.open,
            Period::Closed => &self.closed,
            Period::Holiday => &self.holiday,
        }
    }

    /// What holds in each period.
    pub fn all(&self) -> [&T; 3] {
        [&self.open, &self.closed, &self.holiday]
    }
}

impl<T: Clone> ByHours<T> {
    pub(super) fn always(it: T) -> Self {
        Self { open: it.clone(), closed: it.clone(), holiday: it }
    }

    /// Reads `{ open = ..., closed = ..., holiday = ... }`. A holiday is as any closed time unless it is given.
    /// `absent` stands for `open` or `closed`, if they may be left out.
    pub(super) fn read(
        field: &Field<'_>,
        has_hours: bool,
        absent: Option<T>,
        read: impl Fn(&Field<'_>) -> Result<T>,
    ) -> Result<Self> {
        let section = field.section()?.only(&["open", "closed", "holiday"])?;
        if !has_hours {
            return Err(field.error("differs by the hours, and there are none; add [hours]"));
        }
        let needed = |key| {
            let given = section.read(key, &read)?.or_else(|| absent.clone());
            given.ok_or_else(|| field.error(format_args!("differs by the hours, and needs `{key}` too")))
        };
        let (open, closed) = (needed("open")?, needed("closed")?);
        Ok(Self { holiday: section.read("holiday", &read)?.unwrap_or_else(|| closed.clone()), open, closed })
    }
}

/// The zone under `[hours]`, or else that at the top of the file, or else the machine's.
pub(super) fn time_zone(top: &Section<'_>) -> Result<TimeZone> {
    let of_hours = top.read("hours", |field| field.section()?.read("time_zone", zone))?.flatten().flatten();
    Ok(of_hours.or(top.read("time_zone", zone)?.flatten()).unwrap_or_else(TimeZone::system))
}

fn zone(field: &Field<'_>) -> Result<Option<TimeZone>> {
    let Some(name) = field.optional_text()? else { return Ok(None) };
    TimeZone::get(&name).map(Some).map_err(|_| {
        let written = name.to_lowercase().replace(' ', "_");
        let near = |zone: &String| {
            let zone = zone.to_lowercase();
            strsim::osa_distance(&written, &zone) <= 2 || zone.ends_with(&format!("/{written}"))
        };
        let suggestion = match jiff::tz::db().available().map(|zone| zone.to_string()).find(near) {
            Some(meant) => format!("did you mean \"{meant}\"?"),
            None => "use a name in this system's time zone database, such as \"America/Chicago\"".into(),
        };
        field.error(format_args!("cannot be {}; {suggestion}", shown(&name)))
    })
}
