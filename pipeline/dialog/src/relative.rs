//! Wishes that are measured from a time already spoken of: "a week later", "anything earlier?".

use antiphon_understand::{Heard, TimeRange};
use jiff::ToSpan;
use jiff::civil::{Date, DateTime, Time, Weekday};

use crate::wording::{EARLIER, LATER, SAME_TIME, SHIFTS, SOONER};

const END_OF_DAY: Time = Time::constant(23, 59, 0, 0);

pub(crate) fn any_time(today: Date) -> TimeRange {
    TimeRange {
        first_day: today,
        last_day: None,
        weekdays: Weekday::Sunday.cycle_forward().take(7).collect(),
        except: Vec::new(),
        from: Time::MIN,
        until: END_OF_DAY,
        near: None,
    }
}

/// The range that the words ask for, if it depends on `anchors`. `plain` is what they ask for by themselves.
pub(crate) fn range(heard: &Heard, plain: Option<&TimeRange>, anchors: &[DateTime], today: Date) -> Option<TimeRange> {
    let (first, last) = (*anchors.iter().min()?, *anchors.iter().max()?);
    let has = |phrases: &[&str]| phrases.iter().any(|phrase| heard.has_phrase(phrase));
    let any = any_time(today);
    let on = |day: Date| (day >= today).then(|| TimeRange { first_day: day, last_day: Some(day), ..any.clone() });
    if let Some(&(_, days)) = SHIFTS.iter().find(|(phrase, _)| heard.has_phrase(phrase)) {
        let day = on(first.date().checked_add(days.days()).ok()?)?;
        return Some(match plain.filter(|plain| names_times(plain)) {
            Some(plain) => with_times(day, plain),
            None => around(day, first.time()),
        });
    }
    if has(&SAME_TIME) {
        return Some(around(plain.cloned().unwrap_or(any), first.time()));
    }
    let is_about_that_day = plain.is_none_or(|plain| *plain == any || Some(plain) == on(last.date()).as_ref());
    match (has(&LATER), has(&EARLIER), has(&SOONER)) {
        _ if !is_about_that_day => None,
        (true, ..) => Some(TimeRange { from: last.time().saturating_add(1.minute()), ..on(last.date())? }),
        (_, true, _) => Some(TimeRange { until: first.time().saturating_sub(1.minute()), ..on(first.date())? }),
        (.., true) => Some(TimeRange { last_day: Some(first.date()), ..any }),
        _ => None,
    }
}

/// "How about Thursday" keeps the times already asked for, and "make it four" keeps the day.
pub(crate) fn narrowed(new: TimeRange, old: &TimeRange, anchors: &[DateTime], today: Date) -> TimeRange {
    let names_days = with_times(new.clone(), &any_time(today)) != any_time(today);
    match (names_days, names_times(&new), anchors) {
        (true, false, _) => with_times(new, old),
        (false, true, [at, others @ ..]) if others.iter().all(|other| other.date() == at.date()) => {
            TimeRange { first_day: at.date(), last_day: Some(at.date()), ..new }
        }
        (false, true, _) => with_times(old.clone(), &new),
        _ => new,
    }
}

/// The one day and time that a range asks for.
pub(crate) fn exact(range: &TimeRange) -> Option<DateTime> {
    (range.last_day == Some(range.first_day)).then_some(range.first_day.to_datetime(range.near?))
}

pub(crate) fn around(days: TimeRange, near: Time) -> TimeRange {
    TimeRange { from: near.saturating_sub(1.hour()), until: near.saturating_add(1.hour()), near: Some(near), ..days }
}

fn names_times(range: &TimeRange) -> bool {
    (range.from, range.until) != (Time::MIN, END_OF_DAY)
}

fn with_times(days: TimeRange, times: &TimeRange) -> TimeRange {
    TimeRange { from: times.from, until: times.until, near: times.near, ..days }
}
