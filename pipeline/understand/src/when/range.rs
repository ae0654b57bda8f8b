//! The days and times that would suit a caller.

use jiff::civil::{Date, DateTime, Time, Weekday, time};
use jiff::{SignedDuration, ToSpan};
use serde::{Serialize, Serializer};

use super::{BadDate, Bound, Kind, Mention};
use crate::text::Text;

const LAST_MINUTE: Time = time(23, 59, 0, 0);
const MINUTE: SignedDuration = SignedDuration::from_mins(1);
/// How far from a time that was asked for an offer may lie.
const NEAR: SignedDuration = SignedDuration::from_hours(1);
/// A list of days that are further apart than this keeps the days between them.
const MAX_EXCEPTIONS: usize = 366;

/// Some days, and the same hours on each of them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct TimeRange {
    /// Today or later.
    pub first_day: Date,
    /// Inclusive. `None` leaves the range open.
    pub last_day: Option<Date>,
    /// Those allowed. Serialized as SQL numbers them, with Sunday as 0.
    #[serde(serialize_with = "weekday_numbers")]
    pub weekdays: Vec<Weekday>,
    /// Days that are left out.
    pub except: Vec<Date>,
    /// The earliest time of each day.
    #[serde(serialize_with = "hours_and_minutes")]
    pub from: Time,
    /// The latest, inclusive.
    #[serde(serialize_with = "hours_and_minutes")]
    pub until: Time,
    /// The time that was asked for, if one was. `from` and `until` are then an hour either side of it.
    #[serde(serialize_with = "optional_time")]
    pub near: Option<Time>,
}

impl TimeRange {
    /// Whether a visit that starts then would suit.
    pub fn contains(&self, at: DateTime) -> bool {
        self.has_day(at.date()) && (self.from..=self.until).contains(&at.time())
    }

    pub(crate) fn has_day(&self, day: Date) -> bool {
        day >= self.first_day
            && self.last_day.is_none_or(|last| day <= last)
            && self.weekdays.contains(&day.weekday())
            && !self.except.contains(&day)
    }

    fn keep_weekdays(&mut self, sets: &[[i8; 2]], wanted: bool) {
        let is_in = |day: i8, [first, last]: [i8; 2]| (day - first).rem_euclid(7) <= (last - first).rem_euclid(7);
        self.weekdays.retain(|day| sets.iter().any(|set| is_in(day.to_monday_one_offset(), *set)) == wanted);
    }

    fn end_by(&mut self, day: Date) {
        self.last_day = Some(self.last_day.map_or(day, |last| last.min(day)));
    }

    fn narrow_days(&mut self, mentions: &[&Mention], today: Date, asked: Option<Date>) -> Result<(), BadDate> {
        let is_wanted = |mention: &Mention| !mention.refused && mention.bound.is_none();
        let has_period = mentions
            .iter()
            .any(|mention| is_wanted(mention) && matches!(mention.kind, Kind::Period(_) | Kind::Weekdays(_)));
        // "Tuesday or Thursday next week": the week is said once, for both.
        let week = mentions.iter().find_map(|mention| if let Kind::Day(day) = mention.kind { day.week } else { None });
        let (mut stretches, mut weekdays) = (Vec::new(), Vec::new());
        let mut mentions = mentions.iter().peekable();
        while let Some(mention) = mentions.next() {
            let set = weekday_set(mention);
            let closing =
                mentions.peek().filter(|next| mention.bound == Some(Bound::From) && next.bound == Some(Bound::Until));
            if let Some(([first, _], [_, last])) = set.zip(closing.and_then(|next| weekday_set(next))) {
                mentions.next();
                if mention.refused {
                    self.keep_weekdays(&[[first, last]], false)
                } else {
                    weekdays.push([first, last])
                }
                continue;
            }
            let [first, last] = match (mention.kind, set) {
                (_, Some(set)) if mention.refused && mention.bound.is_none() => {
                    self.keep_weekdays(&[set], false);
                    continue;
                }
                (kind, Some(set)) if mention.bound.is_none() && has_period || matches!(kind, Kind::Weekdays(_)) => {
                    weekdays.push(set);
                    continue;
                }
                (Kind::Day(mut day), _) => {
                    day.week = day.week.or(week.filter(|_| day.is_weekday()));
                    match day.date(today, asked) {
                        Err(_) if mention.refused => continue,
                        date => [date?; 2],
                    }
                }
                (Kind::Period(period), _) => period.days(today, asked),
                _ => continue,
            };
            match effective(mention) {
                Some(Bound::After) => self.first_day = self.first_day.max(last.saturating_add(1.day())),
                Some(Bound::From) => self.first_day = self.first_day.max(first),
                Some(Bound::Before) => self.end_by(first.saturating_sub(1.day())),
                Some(_) => self.end_by(last),
                None if mention.refused => self.except.extend(days(first.max(today), last)),
                None => stretches.push([first, last]),
            }
        }
        if !weekdays.is_empty() {
            self.keep_weekdays(&weekdays, true);
        }
        // "Next week, the 12th" is that one day.
        let all = stretches.clone();
        stretches
            .retain(|wide| !all.iter().any(|narrow| narrow != wide && wide[0] <= narrow[0] && narrow[1] <= wide[1]));
        if let Some((first, last)) =
            stretches.iter().map(|days| days[0]).min().zip(stretches.iter().map(|days| days[1]).max())
        {
            self.first_day = self.first_day.max(first);
            self.end_by(last);
            self.except.extend(
                days(self.first_day, last)
                    .filter(|day| !stretches.iter().any(|[first, last]| (first..=last).contains(&day))),
            );
        }
        match self.last_day {
            Some(last) if last < today => Err(BadDate::Past(last)),
            _ => Ok(()),
        }
    }

    fn narrow_times(&mut self, mentions: &[&Mention]) {
        let (mut clocks, mut parts) = (Vec::new(), Vec::new());
        // One stretch of the day cannot have a hole, so "not between 12 and 1" narrows nothing.
        let is_hole = |bound| mentions.iter().any(|mention| mention.refused && mention.bound == Some(bound));
        let has_hole = is_hole(Bound::From) && is_hole(Bound::Until);
        for mention in mentions.iter().filter(|mention| !(has_hole && mention.refused)) {
            let [first, last] = match mention.kind {
                Kind::Clock(clock) => [clock.time(); 2],
                Kind::Part(part) => part,
                _ => continue,
            };
            match (effective(mention), mention.kind) {
                (Some(Bound::After), _) if last != LAST_MINUTE => self.from = self.from.max(last),
                (Some(Bound::After | Bound::From), _) => self.from = self.from.max(first),
                (Some(Bound::Before), _) => self.until = self.until.min(first.saturating_sub(MINUTE)),
                (Some(_), _) => self.until = self.until.min(last),
                (None, Kind::Clock(_)) if !mention.refused => clocks.push(first),
                (None, Kind::Part(_)) if !mention.refused => parts.push([first, last]),
                (None, Kind::Part(_)) if first.hour() < 9 => self.from = self.from.max(last.saturating_add(MINUTE)),
                (None, Kind::Part(_)) if last.hour() >= 17 => self.until = self.until.min(first.saturating_sub(MINUTE)),
                (None, _) => {}
            }
        }
        if self.until < self.from && self.until.hour() < 12 {
            self.until = self.until.saturating_add(12.hours());
        }
        self.near = clocks.first().copied();
        if !clocks.is_empty() {
            parts = clocks
                .iter()
                .map(|clock| [clock.saturating_sub(NEAR), clock.saturating_add(NEAR).min(LAST_MINUTE)])
                .collect();
        }
        // Parts that overlap narrow each other, as in "after school in the afternoon". Others are alternatives.
        let (starts, ends) = (parts.iter().map(|part| part[0]), parts.iter().map(|part| part[1]));
        let shared =
            starts.clone().max().zip(ends.clone().min()).filter(|(from, until)| clocks.is_empty() && from < until);
        if let Some((from, until)) = shared.or(starts.min().zip(ends.max())) {
            (self.from, self.until) = (self.from.max(from), self.until.min(until));
        }
    }
}

pub fn range(
    text: &Text,
    mentions: &[Mention],
    today: Date,
    asked: Option<Date>,
) -> Option<Result<TimeRange, BadDate>> {
    let mut mentions: Vec<_> = mentions.iter().filter(|mention| !mention.held).collect();
    if mentions.is_empty() && !text.has(&text.language.when.any) {
        return None;
    }
    if has_lost_its_time(text, &mentions) {
        return None;
    }
    // "Not Tuesday at 3" gives up that day, and says nothing of other afternoons.
    let refused_days: Vec<_> = mentions
        .iter()
        .filter(|mention| mention.refused && !mention.kind.is_time())
        .map(|mention| mention.span.end)
        .collect();
    mentions
        .retain(|mention| !(mention.refused && mention.kind.is_time() && refused_days.contains(&mention.span.start)));
    let mut range = TimeRange {
        first_day: today,
        last_day: None,
        weekdays: Weekday::Sunday.cycle_forward().take(7).collect(),
        except: Vec::new(),
        from: Time::midnight(),
        until: LAST_MINUTE,
        near: None,
    };
    let (times, days): (Vec<_>, Vec<_>) = mentions.into_iter().partition(|mention| mention.kind.is_time());
    range.narrow_times(&times);
    Some(range.narrow_days(&days, today, asked).map(|()| range))
}

/// Whether a time of day was meant and not read. Taking the whole day would offer hours that the caller ruled out.
fn has_lost_its_time(text: &Text, mentions: &[&Mention]) -> bool {
    let words = &text.language.when;
    !mentions.iter().any(|mention| mention.kind.is_time())
        && text
            .find_all(&words.landmarks)
            .iter()
            .any(|((), at)| text.before(at.end, &words.landmarks_in_passing).is_none())
}

/// "Not before 3" is "from 3".
fn effective(mention: &Mention) -> Option<Bound> {
    Some(match (mention.bound?, mention.refused) {
        (bound, false) => bound,
        (Bound::Before | Bound::Until, true) => Bound::From,
        (Bound::From, true) => Bound::Before,
        (_, true) => Bound::Until,
    })
}

fn weekday_set(mention: &Mention) -> Option<[i8; 2]> {
    match mention.kind {
        Kind::Weekdays(set) => Some(set),
        Kind::Day(day) if day.is_weekday() && day.week.is_none() => day.weekday.map(|weekday| [weekday; 2]),
        _ => None,
    }
}

fn days(first: Date, last: Date) -> impl Iterator<Item = Date> {
    first.series(1.day()).take_while(move |day| *day <= last).take(MAX_EXCEPTIONS)
}

fn weekday_numbers<S: Serializer>(weekdays: &[Weekday], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(weekdays.iter().map(|weekday| weekday.to_sunday_zero_offset()))
}

fn hours_and_minutes<S: Serializer>(time: &Time, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&time.strftime("%H:%M"))
}

fn optional_time<S: Serializer>(time: &Option<Time>, serializer: S) -> Result<S::Ok, S::Error> {
    match time {
        Some(time) => hours_and_minutes(time, serializer),
        None => serializer.serialize_none(),
    }
}
