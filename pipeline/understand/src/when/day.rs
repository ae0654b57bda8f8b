//! One day, as it was named and as a date.

use jiff::ToSpan;
use jiff::civil::{Date, Weekday};

use super::stands_alone;
use crate::text::{Gap, Text};

/// A day and month that went by this recently are a slip, and not a wish for next year.
const RECENT_DAYS: i32 = 60;

/// Why a date that was said cannot be used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BadDate {
    /// The month has no such day, in the year that was meant.
    NoSuchDay {
        /// From 1.
        month: i8,
        /// As said.
        day: i8,
    },
    /// A day to come was expected.
    Past(Date),
    /// A day that has been was expected.
    Future(Date),
    /// A day that has been needs its year.
    NoYear,
    /// The weekday that was said is not this date's.
    WrongWeekday(Date),
}

/// What was said of a day. The rest comes from today, or from the question.
#[derive(Clone, Copy, Debug, Default)]
pub struct Day {
    /// Monday is 1.
    pub weekday: Option<i8>,
    /// Weeks from this one. They begin on Monday.
    pub week: Option<i32>,
    /// "This Friday" may be today; plain "Friday" is not.
    may_be_today: bool,
    pub day: Option<i8>,
    /// Which of the month's days, or of those with this weekday. The last is -1.
    nth: Option<i8>,
    pub month: Option<i8>,
    months_on: Option<i32>,
    year: Option<i16>,
    years_on: Option<i16>,
    /// Days from the day that the rest names, or else from today.
    days_on: Option<i32>,
    /// It is counted from the day in the question.
    pub refers: bool,
}

impl Day {
    pub fn of_month(day: i8) -> Self {
        Self { day: Some(day), ..Self::default() }
    }

    pub fn after_asked(days: i32) -> Self {
        Self { days_on: Some(days), refers: true, ..Self::default() }
    }

    /// Whether it is only "Tuesday".
    pub fn is_weekday(&self) -> bool {
        self.weekday.is_some() && self.day.is_none() && self.nth.is_none() && self.days_on.is_none()
    }

    /// Whether it is counted from today, as "tomorrow" and "next Tuesday" are.
    pub fn is_relative(&self) -> bool {
        self.month.is_none() && !(self.is_weekday() && self.week.is_none() && !self.may_be_today)
    }

    /// Keeps the month or the week of the day that this one corrects.
    pub fn inherit(&mut self, corrected: Self) {
        if self.day.is_some() && self.month.is_none() && self.months_on.is_none() {
            (self.month, self.months_on, self.year) = (corrected.month, corrected.months_on, corrected.year);
            self.years_on = corrected.years_on;
        } else if self.is_weekday() && !self.may_be_today {
            self.week = self.week.or(corrected.week);
        }
    }

    /// Whether this could be a name for the date. "Tuesday" is one for every Tuesday.
    pub fn matches(&self, date: Date, today: Date) -> bool {
        if self.refers {
            return self.days_on == Some(0);
        }
        let counted = self.days_on.or(self.months_on).is_some()
            || self.nth.is_some()
            || self.week.is_some() && self.day.is_none();
        // People differ on "next Tuesday", so it also names the first one to come.
        let is_coming = self.week == Some(1) && self.is_weekday() && (1..=7).contains(&(date - today).get_days());
        (!counted || is_coming || self.date(today, None) == Ok(date))
            && self
                .weekday
                .is_none_or(|weekday| self.days_on.is_some() || weekday == date.weekday().to_monday_one_offset())
            && self.day.is_none_or(|day| day == date.day())
            && self.month.is_none_or(|month| month == date.month())
            && self.year(today).is_none_or(|year| year == date.year())
    }

    /// `asked` is the date in the question.
    pub fn date(&self, today: Date, asked: Option<Date>) -> Result<Date, BadDate> {
        let named = match (self.day, self.weekday) {
            (Some(day), _) => self.in_month(day, today, asked)?,
            (None, _) if self.nth.is_some() => self.nth_of_month(today)?,
            (None, Some(weekday)) => match asked.filter(|asked| *asked > today.saturating_add(7.days())) {
                // After an offer in a later week, plain "Tuesday" is that week's.
                Some(asked) if !self.is_relative() => Self { week: Some(0), ..*self }.in_week(weekday, asked),
                _ => self.in_week(weekday, today),
            },
            (None, None) if self.refers => asked.unwrap_or(today),
            (None, None) => today.saturating_add(self.months_on.unwrap_or(0).months()),
        };
        let date = named.saturating_add(self.days_on.unwrap_or(0).days());
        match self.weekday {
            _ if date < today => Err(BadDate::Past(date)),
            Some(weekday) if weekday != named.weekday().to_monday_one_offset() => Err(BadDate::WrongWeekday(date)),
            _ => Ok(date),
        }
    }

    fn year(&self, today: Date) -> Option<i16> {
        self.year.or(self.years_on.map(|years| today.year() + years))
    }

    fn nth_of_month(&self, today: Date) -> Result<Date, BadDate> {
        let years = self.year(today).map(|year| i32::from(year - today.year()));
        let ahead = self.month.map(|month| months_ahead(month, years, today));
        let first = today.first_of_month().saturating_add(ahead.or(self.months_on).unwrap_or(0).months());
        let Some(weekday) = self.weekday.and_then(|weekday| Weekday::from_monday_one_offset(weekday).ok()) else {
            return Ok(first.last_of_month());
        };
        let missing = BadDate::NoSuchDay { month: first.month(), day: first.days_in_month() + 1 };
        first.nth_weekday_of_month(self.nth.unwrap_or(1), weekday).map_err(|_| missing)
    }

    fn in_week(&self, weekday: i8, today: Date) -> Date {
        let ahead = i32::from(weekday - today.weekday().to_monday_one_offset());
        let days = match self.week {
            Some(week) => ahead + 7 * week,
            None if ahead == 0 && !self.may_be_today => 7,
            None => ahead.rem_euclid(7),
        };
        today.saturating_add(days.days())
    }

    fn in_month(&self, day: i8, today: Date, asked: Option<Date>) -> Result<Date, BadDate> {
        let on = |year, month| Date::new(year, month, day).map_err(|_| BadDate::NoSuchDay { month, day });
        let months_on = |months: i32| {
            let first = today.first_of_month().saturating_add(months.months());
            on(first.year(), first.month())
        };
        match (self.month, self.year(today), self.months_on) {
            (Some(month), Some(year), _) => on(year, month),
            (Some(month), None, _) => {
                let earliest = today.saturating_sub(RECENT_DAYS.days());
                on(earliest.year() + i16::from((month, day) < (earliest.month(), earliest.day())), month)
            }
            (None, _, Some(months)) => months_on(months),
            (None, _, None) => {
                let offered = asked.and_then(|asked| on(asked.year(), asked.month()).ok());
                let coming: Vec<_> = offered
                    .into_iter()
                    .chain((0..3).filter_map(|n| months_on(n).ok()))
                    .filter(|date| *date >= today)
                    .collect();
                let agrees = |date: &&Date| self.weekday == Some(date.weekday().to_monday_one_offset());
                // A weekday may pick the next month, but February's days are March's too.
                coming.iter().take(2).find(agrees).or(coming.first()).copied().map_or_else(|| months_on(0), Ok)
            }
        }
    }
}

pub fn read(text: &Text, at: usize) -> Option<(Day, usize)> {
    let (words, talk) = (&text.language.days, &text.language.talk);
    let between = [&words.of, &words.on, &talk.articles];
    let find = |at| counted(text, at).or_else(|| placed(text, at)).or_else(|| named(text, at));
    // "Next year on June 3rd", and "June 3rd of next year".
    let before = text.find(at, &words.relative_years);
    let (day, end) = find(before.map_or(at, |(_, end)| text.skip(end, &between)))?;
    let after = text.find(text.skip(end, &between), &words.relative_years).filter(|_| text.gap(end) != Gap::Stop);
    match after.or(before.map(|(years, _)| (years, end))) {
        Some((years, end)) if day.month.is_some() => Some((Day { years_on: Some(years), ..day }, end)),
        _ => before.is_none().then_some((day, end)),
    }
}

/// How many months lie between this one and `month`: that of so many years on, or else the next.
pub fn months_ahead(month: i8, years: Option<i32>, today: Date) -> i32 {
    let ahead = i32::from(month - today.month());
    years.map_or(ahead.rem_euclid(12), |years| ahead + 12 * years)
}

/// "The first Monday in April", "the last day of the month".
fn placed(text: &Text, at: usize) -> Option<(Day, usize)> {
    let (words, talk) = (&text.language.days, &text.language.talk);
    let ordinal = text.number(at).filter(|nth| nth.ordinal && (1..=4).contains(&nth.value));
    let (nth, end) =
        ordinal.map(|nth| (nth.value as i8, nth.end)).or(text.after(at, &words.last).map(|end| (-1, end)))?;
    let any_day = text.find(end, &words.units).filter(|&(days, _)| days == 1 && nth < 0).map(|(_, end)| (None, end));
    let (weekday, end) = text.find(end, &words.weekdays).map(|(weekday, end)| (Some(weekday), end)).or(any_day)?;
    let (day, start) = (Day { weekday, nth: Some(nth), ..Day::default() }, text.after(end, &words.of)?);
    let relative = text.find(text.skip(start, &[&talk.articles]), &words.relative_months);
    let relative = relative.or(text.after(start, &words.the_month).map(|end| (0, end)));
    let named = text.find(start, &words.months).map(|(month, end)| (Day { month: Some(month), ..day }, end));
    named.or(relative.map(|(months, end)| (Day { months_on: Some(months), ..day }, end)))
}

fn named(text: &Text, at: usize) -> Option<(Day, usize)> {
    let (words, talk) = (&text.language.days, &text.language.talk);
    let after = |days, refers, end| (Day { days_on: Some(days), refers, ..Day::default() }, end);
    if let Some(end) = text.after(at, &words.this).filter(|&end| text.find(end, &text.language.clock.halves).is_some())
    {
        return Some(after(0, false, end));
    }
    let by_count = text.find(at, &words.relative).map(|(days, end)| after(days, false, end));
    if let Some(found) = by_count.or_else(|| text.find(at, &words.referred).map(|(days, end)| after(days, true, end))) {
        return Some(found);
    }
    if let Some((day, end)) = weekday(text, at) {
        let date = in_month(text, text.skip(end, &[&talk.articles])).filter(|_| text.gap(end) != Gap::Stop);
        return Some(date.map_or((day, end), |(date, end)| (Day { weekday: day.weekday, ..date }, end)));
    }
    in_month(text, at)
}

/// A number of days, weeks or months: "two weeks", "a couple of days". Gives the days, the months and the end.
pub fn length(text: &Text, at: usize) -> Option<(i32, i32, usize)> {
    let words = &text.language.days;
    let number = text.cardinal(at).map(|number| (number.value, number.end));
    let (count, end) = number.or_else(|| text.find(at, &words.amounts)).filter(|(count, _)| *count <= 366)?;
    let months = text.after(end, &words.month_units).map(|end| (0, count as i32, end));
    months.or_else(|| text.find(end, &words.units).map(|(days, end)| (count as i32 * days, 0, end)))
}

/// "In two weeks", "a week from Tuesday".
fn counted(text: &Text, at: usize) -> Option<(Day, usize)> {
    let words = &text.language.days;
    let after_in = text.after(at, &words.r#in);
    let (days, months, end) = length(text, after_in.unwrap_or(at))?;
    let from_today = Day { days_on: Some(days), months_on: Some(months), ..Day::default() };
    let base = text.after(end, &words.from).and_then(|next| {
        let base = named(text, next)
            .filter(|_| months == 0)
            .map(|(base, end)| (Day { days_on: Some(base.days_on.unwrap_or(0) + days), ..base }, end));
        let today = text.after(next, &words.now).or(text.find(next, &words.relative).map(|(_, end)| end));
        base.or(today.map(|end| (from_today, end)))
    });
    base.or(after_in.map(|_| (from_today, end)))
}

/// "Tuesday", "next Tuesday", "Tuesday of next week", "next week on Tuesday".
fn weekday(text: &Text, at: usize) -> Option<(Day, usize)> {
    let (words, talk) = (&text.language.days, &text.language.talk);
    let week_first =
        text.find(at, &words.weeks).map(|(week, end)| (week, text.skip(end, &[&words.on, &talk.articles])));
    let lead = text.find(at, &words.weekday_leads).filter(|_| week_first.is_none());
    let (weekday, end) = text.find(week_first.or(lead).map_or(at, |(_, end)| end), &words.weekdays)?;
    let week_after = text.find(text.skip(end, &[&words.of, &talk.articles]), &words.weeks);
    let week_after = week_after.or(text.after(end, &words.after_next).map(|end| (2, end)));
    let week = week_after.or(week_first).or(lead.filter(|(week, _)| *week != 0)).map(|(week, _)| week);
    let day = Day { weekday: Some(weekday), week, may_be_today: lead.is_some(), ..Day::default() };
    Some((day, week_after.map_or(end, |(_, end)| end)))
}

/// "March 5th", "the fifth of next month", "the 5th", "3/5".
fn in_month(text: &Text, at: usize) -> Option<(Day, usize)> {
    let (words, talk) = (&text.language.days, &text.language.talk);
    let is_hour = |end| {
        let clock = &text.language.clock;
        text.gap(end) == Gap::Colon
            || text.is(end, &clock.oclock)
            || matches!(text.find(end, &clock.halves), Some((super::Half::Am | super::Half::Pm, _)))
    };
    let day_at =
        |at| text.number(at).filter(|day| day.width <= 2 && day.value > 0 && (day.ordinal || !is_hour(day.end)));
    let month_at = |at| {
        let named =
            text.find(at, &words.months).map(|(month, end)| (Day { month: Some(month), ..Day::default() }, end));
        named.or_else(|| {
            text.find(at, &words.relative_months)
                .map(|(months, end)| (Day { months_on: Some(months), ..Day::default() }, end))
        })
    };
    let with_year = |month: Day, day: u32, end| {
        let year = year(text, end).filter(|_| month.month.is_some());
        (Day { day: Some(day as i8), year: year.map(|(year, _)| year), ..month }, year.map_or(end, |(_, end)| end))
    };
    if let Some((month, end)) = month_at(at) {
        let day = day_at(text.skip(end, &[&talk.articles, &words.on])).filter(|day| {
            text.gap(end) != Gap::Stop && (day.ordinal || month.month.is_some())
                || text.words[at].text.len() <= 4 && day.ordinal
        })?;
        return (!text.is(day.end, &words.counted)).then(|| with_year(month, day.value, day.end));
    }
    if let Some(found) = in_figures(text, at) {
        return Some(found);
    }
    let day = day_at(at).filter(|_| !matches!(text.gap(at), Gap::Colon | Gap::Dot))?;
    let next = text.skip(day.end, &[&words.of, &talk.articles]);
    let month = month_at(next).filter(|&(month, end)| {
        let is_verb = next == day.end
            && text.is(next, &words.doubtful_months)
            && !stands_alone(text, end)
            && year(text, end).is_none();
        let has_own_day = !day.ordinal
            && (month.month.is_none() && next == day.end || day_at(text.skip(end, &[&talk.articles])).is_some());
        !is_verb && !has_own_day && text.gap(day.end) != Gap::Stop
    });
    if let Some((month, end)) = month {
        return Some(with_year(month, day.value, end));
    }
    let article = text.before(at, &talk.articles).filter(|_| !text.pause_before(at));
    let is_day = match (day.ordinal, text.figures(at)) {
        (true, Some(_)) => !text.is(day.end, &words.counted),
        (true, None) if day.value > 3 => !text.is(day.end, &words.counted),
        (true, None) => {
            (article.is_some() || text.len() == 1) && !text.is(day.end, &words.counted) && stands_alone(text, day.end)
        }
        (false, _) => {
            let by_article = || article.is_some_and(|article| day.value > 12 || text.follows(article, &words.on));
            words.before_number.as_ref().map_or_else(by_article, |leads| text.follows(at, leads) && day.value <= 31)
                && stands_alone(text, day.end)
        }
    };
    is_day.then(|| (Day::of_month(day.value as i8), day.end))
}

pub fn year(text: &Text, at: usize) -> Option<(i16, usize)> {
    let at = text.skip(at, &[&text.language.days.of]);
    let first = text.large_number(at).filter(|first| !first.ordinal)?;
    let second = text
        .padded_number(first.end)
        .filter(|second| second.width == 2 && first.width == 2 && text.gap(first.end) != Gap::Colon);
    let (year, end) = second.map_or((first.value, first.end), |second| (first.value * 100 + second.value, second.end));
    (1900..2100).contains(&year).then_some((year as i16, end))
}

/// "3/5", "3/5/19", "3-5-2019", "2019-03-05".
fn in_figures(text: &Text, at: usize) -> Option<(Day, usize)> {
    let mark = text.gap(at + 1);
    if !matches!(mark, Gap::Slash | Gap::Dash | Gap::Dot) || text.gap(at) == mark {
        return None;
    }
    let parts: Vec<_> = (at..at + 4)
        .take_while(|&n| n == at || text.gap(n) == mark)
        .map_while(|n| text.figures(n).and(text.cardinal(n)))
        .collect();
    let (month, day, year) = match parts[..] {
        [year, month, day] if year.width == 4 => (month, day, Some(year.value)),
        [a, b, year] if year.width == 4 => (a, b, Some(year.value)),
        [a, b, year] if year.width == 2 => (a, b, Some(2000 + year.value)),
        [a, b] if mark == Gap::Slash => (a, b, None),
        _ => return None,
    };
    let is_swapped = parts[0].width != 4 && (month.value > 12 || !text.language.days.month_first && day.value <= 12);
    let (month, day) = if is_swapped { (day.value, month.value) } else { (month.value, day.value) };
    let is_date =
        (1..=12).contains(&month) && (1..=31).contains(&day) && year.is_none_or(|year| (1900..2100).contains(&year));
    is_date.then(|| {
        (
            Day { month: Some(month as i8), year: year.map(|year| year as i16), ..Day::of_month(day as i8) },
            at + parts.len(),
        )
    })
}
