//! Abbreviations in words.

use super::calendar;

/// What an abbreviation's full stop can mean.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    /// Something always follows it, so its stop never ends a sentence.
    Leading,
    /// Its stop may also be a sentence's.
    Trailing,
    /// A title before a name, and this after a street's name.
    TitleOr(&'static str),
    /// It is an abbreviation only before a number.
    BeforeNumber,
}

/// Takes the term without its last full stop.
pub(super) fn expand(text: &str) -> Option<(&'static str, Kind)> {
    use Kind::{BeforeNumber, Leading, TitleOr, Trailing};
    Some(match text {
        "Dr" => ("Doctor", TitleOr("Drive")),
        "St" => ("Saint", TitleOr("Street")),
        "Mr" => ("Mister", Leading),
        "Mrs" => ("Missus", Leading),
        "Ms" => ("Miz", Leading),
        "Prof" => ("Professor", Leading),
        "Capt" => ("Captain", Leading),
        "Sgt" => ("Sergeant", Leading),
        "Lt" => ("Lieutenant", Leading),
        "Mt" => ("Mount", Leading),
        "e.g" | "E.g" => ("for example", Leading),
        "i.e" | "I.e" => ("that is", Leading),
        "vs" => ("versus", Leading),
        "approx" | "Approx" => ("approximately", Leading),
        "w/" => ("with", Leading),
        "w/o" => ("without", Leading),
        "No" => ("number", BeforeNumber),
        "ext" | "Ext" => ("extension", BeforeNumber),
        "Apt" => ("Apartment", BeforeNumber),
        "Ste" => ("Suite", BeforeNumber),
        "Rm" => ("Room", BeforeNumber),
        "Vol" | "vol" => ("volume", BeforeNumber),
        "Ave" => ("Avenue", Trailing),
        "Blvd" => ("Boulevard", Trailing),
        "Rd" => ("Road", Trailing),
        "Ln" => ("Lane", Trailing),
        "Hwy" => ("Highway", Trailing),
        "Jr" => ("Junior", Trailing),
        "Sr" => ("Senior", Trailing),
        "Inc" => ("Incorporated", Trailing),
        "Ltd" => ("Limited", Trailing),
        "Corp" => ("Corporation", Trailing),
        "Dept" | "dept" => ("department", Trailing),
        "appt" | "Appt" => ("appointment", Trailing),
        "Ph.D" => ("PhD", Trailing),
        "etc" => ("et cetera", Trailing),
        "a.m" | "A.M" => ("AM", Trailing),
        "p.m" | "P.M" => ("PM", Trailing),
        "N/A" | "n/a" => ("not applicable", Trailing),
        // These are also words.
        "Sun" | "Sat" => return None,
        _ => (calendar::weekday(text).filter(|name| *name != text)?, Trailing),
    })
}

/// Whether `text` is like `U.S`.
pub(super) fn is_initialism(text: &str) -> bool {
    text.contains('.') && text.split('.').all(is_initial)
}

pub(super) fn is_initial(text: &str) -> bool {
    text.len() == 1 && text.starts_with(|c: char| c.is_ascii_uppercase())
}
