//! Whether an answer is whole, so that the turn can end early, or plainly has more to come.

use jiff::civil::DateTime;

use crate::choice::{Choice, Pick};
use crate::digits::{count, digit_piece};
use crate::heard::Heard;
use crate::letters::{code_piece, spellings};
use crate::request::Request;
use crate::when::{BadDate, Kind, mentions};

/// The kind of answer that a question expects.
#[derive(Clone, Copy, Debug)]
pub enum Expected<'a> {
    /// Yes or no.
    YesNo,
    /// Today or a later day.
    Date,
    /// A day that has been, with its year.
    PastDate,
    /// A time of day.
    Time,
    /// Days and times that would suit.
    TimeRange,
    /// Digits, of one of these lengths if any are given.
    Digits(&'a [usize]),
    /// A phone number.
    Phone,
    /// Letters and digits, of one of these lengths if any are given.
    Code(&'a [usize]),
    /// One of these names, or any name if none is given.
    Name(&'a [&'a str]),
    /// One of these options.
    Choice(&'a [Choice]),
    /// Anything.
    Text,
}

/// How the words so far fit what is expected.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fit {
    /// They answer the question.
    Complete,
    /// They stop in the middle of an answer.
    Unfinished,
    /// They give no sign.
    Unknown,
}

pub fn fit(heard: &Heard, expected: Expected<'_>, now: DateTime) -> Fit {
    let text = &heard.text;
    let (talk, end) = (&text.language.talk, text.len());
    let Some(last) = text.words.last() else { return Fit::Unknown };
    let whole_if = |whole: bool| if whole { Fit::Complete } else { Fit::Unknown };
    // "Three" may go on as "three thirty", and "twenty" as "twenty first".
    let may_grow = text
        .number(end - 1)
        .is_some_and(|number| !number.ordinal && !last.is_figures() && number.value >= 20 && number.value % 10 == 0);
    let ends_on_hour = || {
        mentions(text, true)
            .last()
            .is_some_and(|last| last.span.end == end && matches!(last.kind, Kind::Clock(clock) if clock.hour_only))
    };
    let ends_on_month = text.find_before(end, &text.language.days.months).is_some();
    let string = |found: Option<String>, said: usize, lengths: &[usize]| match (found, lengths.iter().max()) {
        (Some(found), Some(&longest)) => whole_if(found.len() == longest),
        (None, Some(&longest)) if (1..longest).contains(&said) => Fit::Unfinished,
        _ => Fit::Unknown,
    };
    let fit = match expected {
        Expected::YesNo => whole_if(heard.confirmation(now).is_some()),
        Expected::Date if ends_on_month && heard.date(now).is_none() => Fit::Unfinished,
        Expected::Date => whole_if(heard.date(now).is_some() && !may_grow),
        Expected::PastDate => match heard.past_date(now) {
            // "Nineteen" is a year, and also the start of one.
            Some(Ok(date)) => whole_if(
                !may_grow
                    && (last.text.len() == 4
                        || date.year() % 100 != 19 && date.year() % 100 != 20 && date.year() != 2000
                        || mentions_century(heard)),
            ),
            Some(Err(BadDate::NoYear)) => Fit::Unfinished,
            Some(Err(_)) => Fit::Unknown,
            // Nothing comes after the year, so the day of "June 2022" was lost.
            None if last.is_figures()
                && last.text.len() == 4
                && !text.find_all(&text.language.days.months).is_empty() =>
            {
                Fit::Unknown
            }
            None if ends_on_month || count(text, digit_piece) > 0 || text.number(end - 1).is_some() => Fit::Unfinished,
            None => Fit::Unknown,
        },
        Expected::Time => whole_if(heard.expected_time().is_some() && !ends_on_hour()),
        // A day alone is often followed by a time.
        Expected::TimeRange => {
            let said = mentions(text, true);
            let has_time = text.has(&text.language.when.any) || said.iter().any(|mention| mention.kind.is_time());
            let ends_on_day = said.last().is_some_and(|last| matches!(last.kind, Kind::Day(_)));
            whole_if(heard.time_range(now).is_some() && (!ends_on_day || has_time && !may_grow) && !ends_on_hour())
        }
        Expected::Digits(lengths) => string(heard.digits(lengths), count(text, digit_piece), lengths),
        Expected::Code(lengths) => string(heard.code(lengths), count(text, code_piece), lengths),
        Expected::Phone => match heard.phone() {
            Some(number) => whole_if(!number.starts_with('+')),
            None => string(None, count(text, digit_piece), &[text.language.numbers.national_length + 1]),
        },
        Expected::Name(names) => match (heard.name_among(names), spellings(text).first()) {
            (Pick::One(one), Some(spelled)) if spelled.len() < names[one].len() && !names[one].contains(' ') => {
                Fit::Unfinished
            }
            (Pick::One(_), _) => Fit::Complete,
            (_, Some(_)) if last.text.len() == 1 => Fit::Unfinished,
            _ => Fit::Unknown,
        },
        Expected::Choice(options) => whole_if(matches!(heard.choice(options, now), Pick::One(_)) && !ends_on_hour()),
        Expected::Text => Fit::Unknown,
    };
    let is_string = matches!(expected, Expected::Digits(_) | Expected::Code(_) | Expected::Phone);
    match heard.request() {
        _ if is_string && fit == Fit::Complete && !may_grow => fit,
        Some(Request::Repeat | Request::GiveUp | Request::Goodbye) => Fit::Complete,
        Some(_) => Fit::Unknown,
        None if last.asks && fit != Fit::Unfinished => fit,
        None if text.before(end, &talk.dangling).is_some()
            && text.find_before(end, &text.language.answers.cues).is_none() =>
        {
            Fit::Unfinished
        }
        None if fit == Fit::Unknown
            && text.before(end, &talk.leading).is_some()
            && !matches!(expected, Expected::Text) =>
        {
            Fit::Unfinished
        }
        None => fit,
    }
}

/// Whether the year was said in full, as in "twenty nineteen".
fn mentions_century(heard: &Heard) -> bool {
    let text = &heard.text;
    text.len().checked_sub(2).and_then(|at| text.cardinal(at)).is_some_and(|century| century.value == 20)
        || (0..text.len().saturating_sub(1)).any(|at| text.is(at, &text.language.numbers.thousand))
}
