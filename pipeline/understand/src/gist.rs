//! What an embedding blurs: "Saturday" and "Sunday" lie close together, and so do "open" and "not open".

use crate::digits::{count, digit_piece};
use crate::text::{Gap, Text};
use crate::when::{Kind, Period, mentions};

/// More digits than a price or a year has make a number that identifies somebody.
const MAX_PUBLIC_DIGITS: usize = 4;

/// The parts of a question that decide whether another's answer fits it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Gist {
    /// Days, times, numbers, negations and the like, in order. Two questions that differ in these are not the same.
    pub particulars: Vec<String>,
    /// The stems of its other words of substance, sorted.
    pub terms: Vec<String>,
    /// It speaks of the caller or of some other person, or holds a long number.
    pub personal: bool,
    /// It depends on the moment: "today", "next week".
    pub dated: bool,
    /// It depends on earlier talk: "how much is that".
    pub refers_back: bool,
}

pub fn gist(text: &Text) -> Gist {
    let (words, talk) = (&text.language.gist, &text.language.talk);
    let said = mentions(text, false);
    let (mut particulars, mut terms, mut at) = (Vec::new(), Vec::new(), 0);
    let listed = |at, lists: &[crate::language::List]| {
        lists.iter().enumerate().find_map(|(n, list)| Some((n, text.after(at, list)?)))
    };
    while at < text.len() {
        let word = &text.words[at].text;
        at = if let Some(mention) = said.iter().find(|mention| mention.span.start == at) {
            particulars.push(match mention.kind {
                Kind::Day(day) if day.is_weekday() && day.week.is_none() => {
                    format!("{:?}", Kind::Weekdays([day.weekday.unwrap_or(0); 2]))
                }
                Kind::Clock(clock) => clock.time().to_string(),
                kind => format!("{kind:?}"),
            });
            mention.span.end
        } else if let Some((list, end)) = listed(at, &words.decisive) {
            particulars.push(format!("decisive {list}"));
            end
        } else if let Some(number) = text.large_number(at) {
            particulars.push(number.digits());
            number.end
        } else if let Some((list, end)) = listed(at, &words.alike) {
            terms.push(format!("alike {list}"));
            end
        } else if let Some(end) = text.after(at, &words.empty).or(text.after(at, &talk.fillers)) {
            end
        } else {
            if text.follows(text.skip_back(at, &talk.articles), &words.directions) {
                particulars.push(stem(word, &words.endings));
            } else {
                terms.push(stem(word, &words.endings));
            }
            at + 1
        };
    }
    terms.sort();
    terms.dedup();
    let is_counted = |kind| {
        matches!(kind, Kind::Period(Period::Week(..) | Period::WeekOf(_) | Period::MonthsOn(..) | Period::Within(..)))
            || matches!(kind, Kind::Day(day) if day.is_relative())
    };
    Gist {
        particulars,
        terms,
        personal: text.has(&words.personal) || names_somebody(text) || count(text, digit_piece) > MAX_PUBLIC_DIGITS,
        refers_back: text.has(&words.refers_back),
        dated: text.has(&words.dated) || said.iter().any(|mention| is_counted(mention.kind)),
    }
}

pub fn stem(word: &str, endings: &[String]) -> String {
    endings
        .iter()
        .find_map(|ending| word.strip_suffix(ending.as_str()).filter(|stem| stem.len() >= 3))
        .unwrap_or(word)
        .into()
}

/// Two capitalized words in a row, or one that owns something: "Maria Lopez", "Maria's".
fn names_somebody(text: &Text) -> bool {
    let days = &text.language.days;
    let is_name = |at: usize| {
        let is_capitalized =
            text.words.get(at).is_some_and(|word| word.text.len() > 1 && word.written.starts_with(char::is_uppercase));
        is_capitalized && text.find(at, &days.weekdays).is_none() && text.find(at, &days.months).is_none()
    };
    (0..text.len()).any(|at| {
        text.gap(at) != Gap::Stop
            && is_name(at)
            && (text.words[at].has_clitic || is_name(at + 1) && !text.pause_before(at + 1))
    })
}
