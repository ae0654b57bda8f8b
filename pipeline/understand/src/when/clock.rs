//! A time of day.

use jiff::civil::Time;
use serde::Deserialize;

use super::{Kind, Mention, stands_alone};
use crate::text::{Gap, Text};

/// With nothing to say which half of the day is meant, this hour and those after it are in the morning.
const FIRST_MORNING_HOUR: u32 = 7;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Half {
    Am,
    Pm,
    Morning,
    Afternoon,
    Evening,
}

#[derive(Clone, Copy, Debug)]
pub struct Clock {
    hour: u32,
    /// From the hour; negative in "ten to three".
    minutes: i32,
    half: Option<Half>,
    /// It could be nothing but a time.
    plain: bool,
    /// Only the hour was said, so the minutes may yet follow.
    pub hour_only: bool,
}

impl Clock {
    pub fn time(&self) -> Time {
        let hour = match (self.hour, self.half) {
            (12, Some(Half::Am)) if self.minutes >= 0 => 0,
            (12, Some(Half::Evening)) => 24,
            (hour @ (0 | 12..), _) | (hour, Some(Half::Am | Half::Morning)) => hour,
            (hour, None) if hour >= FIRST_MORNING_HOUR => hour,
            (hour @ 10.., Some(Half::Afternoon)) => hour,
            (hour, _) => hour + 12,
        };
        let minute = (hour as i32 * 60 + self.minutes).rem_euclid(24 * 60) as u32;
        from_hhmm(minute / 60 * 100 + minute % 60)
    }

    /// "Seven" matches 19:00 too.
    pub fn matches(&self, time: Time) -> bool {
        let own = self.time();
        own == time
            || self.half.is_none()
                && self.hour <= 12
                && own.minute() == time.minute()
                && own.hour() % 12 == time.hour() % 12
    }
}

pub fn from_hhmm(hhmm: u32) -> Time {
    Time::new((hhmm / 100) as i8, (hhmm % 100) as i8, 0, 0).unwrap_or(Time::MAX)
}

pub fn read(text: &Text, at: usize) -> Option<(Clock, usize)> {
    let words = &text.language.clock;
    // "In the afternoon, 3:15"
    let leading = text
        .find(at, &words.halves)
        .filter(|(half, _)| !matches!(half, Half::Am | Half::Pm) && text.find(at, &words.named).is_none());
    let start = leading.map_or(at, |(_, end)| end);
    let (mut clock, mut end) = relative(text, start).or_else(|| joined(text, start)).or_else(|| direct(text, start))?;
    if let Some(next) = text.after(end, &words.oclock) {
        (clock.plain, clock.hour_only, end) = (true, false, next);
    }
    // "The 330 one"
    let is_pronoun = text.figures(end).is_none()
        && text.cardinal(end).is_some_and(|next| next.value == 1 && stands_alone(text, next.end));
    if is_pronoun && text.follows(at, &text.language.talk.articles) {
        return Some((Clock { plain: true, ..clock }, end + 1));
    }
    let trailing = text
        .find(text.skip(end, &[&words.half_gap]), &words.halves)
        .filter(|_| text.gap(end) != Gap::Stop || text.find(end, &words.halves).is_some());
    if let Some((half, next)) = trailing {
        // "At 3 this afternoon" also names the day, which is read next.
        let names_day =
            text.is(end, &text.language.days.this) || text.find(end, &text.language.days.relative).is_some();
        clock = Clock { half: Some(half), plain: true, hour_only: false, ..clock };
        end = if names_day { end } else { next };
    } else if !clock.plain
        && (!stands_alone(text, end) || text.cardinal(end).is_some() && text.gap(end) != Gap::Stop)
        && !starts_range(text, end)
    {
        return None;
    } else if let Some((half, _)) = leading {
        // "The morning one" is no hour.
        if clock.hour == 1 && clock.hour_only && text.figures(start).is_none() {
            return None;
        }
        clock = Clock { half: Some(half), plain: true, ..clock };
    }
    clock.plain |= text.follows(at, &words.leads);
    Some((clock, end))
}

/// "2-4 pm"
fn starts_range(text: &Text, end: usize) -> bool {
    text.gap(end) == Gap::Dash
        && text.cardinal(end).is_some_and(|next| text.find(next.end, &text.language.clock.halves).is_some())
}

fn hour(text: &Text, at: usize) -> Option<(u32, usize)> {
    let number = text.cardinal(at).filter(|number| number.value <= 24 && number.width <= 2);
    number.map(|number| (number.value, number.end)).or_else(|| text.find(at, &text.language.clock.named))
}

/// "Quarter past four", "ten minutes to 3", "half three".
fn relative(text: &Text, at: usize) -> Option<(Clock, usize)> {
    let words = &text.language.clock;
    let fraction = text.find(at, &words.fractions);
    let (minutes, end) = fraction
        .or_else(|| text.cardinal(at).map(|number| (number.value, number.end)))
        .filter(|(minutes, _)| *minutes < 60)?;
    let unit = text.after(end, &words.minutes);
    let end = unit.unwrap_or(end);
    let is_marked = fraction.is_some() || unit.is_some();
    // "From ten to three" is a range, and "two to four" is no time.
    let is_range = text
        .find_before(at, &text.language.when.bounds)
        .is_some_and(|(bound, _)| matches!(bound, super::Bound::From | super::Bound::Between));
    let (minutes, next) = match (text.after(end, &words.past), text.after(end, &words.to)) {
        (Some(next), _) => (minutes as i32, next),
        (_, Some(next)) if is_marked || minutes % 5 == 0 && !is_range => (-(minutes as i32), next),
        _ if fraction.is_some() && minutes == 30 => (30, end),
        _ => return None,
    };
    let (hour, end) = hour(text, next).filter(|(_, end)| text.gap(*end) != Gap::Colon && !text.pause_before(next))?;
    Some((Clock { hour, minutes, half: None, plain: true, hour_only: false }, end))
}

/// "Tres y media", "cuatro menos diez".
fn joined(text: &Text, at: usize) -> Option<(Clock, usize)> {
    let (words, talk) = (&text.language.clock, &text.language.talk);
    let (hour, end) = hour(text, at)?;
    let (sign, next) = text.find(end, words.then_minutes.as_ref()?).filter(|_| !text.pause_before(end))?;
    // "Entre las nueve y diez" is two hours.
    let bound = text.find_before(text.skip_back(at, &talk.articles), &text.language.when.bounds);
    let least = if matches!(bound, Some((super::Bound::Between, _))) { 15 } else { 5 };
    let counted = text.cardinal(next).filter(|it| (least..60).contains(&it.value) && it.value % 5 == 0);
    let fraction = text.find(next, &words.fractions);
    let (minutes, end) = fraction.or(counted.map(|it| (it.value, it.end)))?;
    let clock = Clock { hour, minutes: sign * minutes as i32, half: None, plain: fraction.is_some(), hour_only: false };
    Some((clock, text.after(end, &words.minutes).unwrap_or(end)))
}

/// "3", "3:30", "3.30", "three thirty", "330", "sixteen hundred", "noon".
fn direct(text: &Text, at: usize) -> Option<(Clock, usize)> {
    let language = text.language;
    let clock =
        |hour, minutes: u32, plain| Clock { hour, minutes: minutes as i32, half: None, plain, hour_only: false };
    if let Some((hour, end)) = text.find(at, &language.clock.named) {
        return Some((clock(hour, 0, true), end));
    }
    if let Some((hour, minutes, end)) = misheard(text, at) {
        return Some((clock(hour, minutes, true), end));
    }
    let is_inside_number =
        at > 0 && text.figures(at - 1).is_some() && matches!(text.gap(at), Gap::Colon | Gap::Dot | Gap::Slash);
    let first = text.cardinal(at).filter(|_| !is_inside_number)?;
    if matches!(first.width, 3 | 4) {
        let (hour, minutes) = (first.value / 100, first.value % 100);
        return (hour < 24 && minutes < 60 && minutes % 5 == 0).then(|| (clock(hour, minutes, false), first.end));
    }
    let (hour, end) = hour(text, at)?;
    if let Some(end) = text.after(end, &language.numbers.hundred) {
        return Some((clock(hour, 0, false), end));
    }
    let minutes =
        text.padded_number(end).filter(|minutes| !minutes.ordinal && minutes.width == 2 && text.gap(end) != Gap::Stop);
    match minutes {
        Some(minutes) if minutes.value >= 60 => None,
        Some(minutes) if text.gap(end) != Gap::Comma || minutes.value % 15 == 0 => {
            let among_digits = text.cardinal(minutes.end).is_some() && !text.pause_before(minutes.end)
                || at > 0 && !text.pause_before(at) && text.cardinal(at - 1).is_some();
            let sounds_like_time =
                minutes.value % 5 == 0 && hour <= 12 && !among_digits && stands_alone(text, minutes.end);
            Some((clock(hour, minutes.value, text.gap(end) == Gap::Colon || sounds_like_time), minutes.end))
        }
        _ => (hour > 0).then(|| (Clock { hour_only: true, ..clock(hour, 0, false) }, end)),
    }
}

/// "At to 30", "the for 30".
fn misheard(text: &Text, at: usize) -> Option<(u32, u32, usize)> {
    let language = text.language;
    let is_placed = text.follows(at, &language.clock.leads) || text.follows(at, &language.talk.articles);
    let (hour, end) = text.find(at, &language.numbers.homophones).filter(|_| is_placed)?;
    let minutes =
        text.cardinal(end).filter(|minutes| matches!(minutes.value, 15 | 30 | 45) && stands_alone(text, minutes.end));
    minutes
        .map(|minutes| (hour, minutes.value, minutes.end))
        .or(text.is(end, &language.clock.oclock).then_some((hour, 0, end)))
}

/// Drops the bare numbers that are no hours, and gives the rest their half of the day from what else was said.
pub fn settle(text: &Text, mentions: &mut Vec<Mention>, expects_time: bool) {
    let (talk, words) = (&text.language.talk, &text.language.clock);
    let is_plain = |mention: &Mention| matches!(mention.kind, Kind::Clock(clock) if clock.plain);
    let is_clock = |mention: &Mention| matches!(mention.kind, Kind::Clock(_));
    let linked = |a: &Mention, b: &Mention| {
        let links = [&talk.or, &talk.and, &talk.corrections, &talk.fillers, &words.to, &words.leads];
        is_clock(a) && is_clock(b) && text.skip(a.span.end, &links) == b.span.start
    };
    let any_plain = mentions.iter().any(is_plain);
    let stands = |n: usize| {
        let (mention, previous, next) = (&mentions[n], n.checked_sub(1).map(|n| &mentions[n]), mentions.get(n + 1));
        let Kind::Clock(clock) = mention.kind else { return true };
        let is_pronoun = clock.hour == 1
            && clock.hour_only
            && text.figures(mention.span.start).is_none()
            && !text.pause_before(mention.span.start);
        let is_thing = is_pronoun
            || clock.hour_only
                && text.follows(mention.span.start, &words.pointers)
                && !text.follows(mention.span.start, &talk.articles);
        let after_day =
            previous.is_some_and(|day| matches!(day.kind, Kind::Day(_)) && day.span.end == mention.span.start);
        clock.plain
            || previous.is_some_and(|previous| is_plain(previous) && linked(previous, mention))
            || !is_thing && next.is_some_and(|next| is_plain(next) && linked(mention, next))
            || !is_thing && !any_plain && (expects_time || after_day && !clock.hour_only)
    };
    let standing: Vec<bool> = (0..mentions.len()).map(stands).collect();
    let mut standing = standing.into_iter();
    mentions.retain(|_| standing.next().unwrap_or(true));

    let halves: Vec<Half> = text
        .find_all(&words.halves)
        .into_iter()
        .filter(|(_, span)| !text.is(span.start.saturating_sub(1), &text.language.when.idioms))
        .map(|(half, _)| half)
        .collect();
    let late_clock = mentions
        .iter()
        .any(|mention| matches!(mention.kind, Kind::Clock(clock) if clock.half.is_some() && clock.time().hour() >= 18));
    for mention in mentions {
        let Kind::Clock(clock @ Clock { half: None, .. }) = &mut mention.kind else { continue };
        if (late_clock || halves.contains(&Half::Evening)) && !halves.contains(&Half::Morning) && clock.hour != 12 {
            clock.half = Some(Half::Pm);
        } else if halves == [Half::Morning] && clock.hour >= 5 {
            clock.half = Some(Half::Morning);
        }
    }
}
