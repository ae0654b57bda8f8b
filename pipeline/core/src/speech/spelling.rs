//! Says one term that needs no neighbour. What comes out is letters and pauses, whatever went in.

use super::markup::is_accent;
use super::numbers::{self, cardinal, digit_groups, digits, is_digits, value};
use super::{calendar, quantities};

const DOMAINS: &[&str] = &[
    "com", "org", "net", "edu", "gov", "io", "ai", "co", "app", "dev", "info", "uk", "us", "ca", "au", "de", "example",
];

pub(super) fn say(text: &str) -> String {
    if text.chars().all(|c| is_letter(c) || c == '\'') {
        return text.into();
    }
    let prefixes = [("#", "number"), ("~", "about"), ("≈", "about"), ("<", "less than"), (">", "more than")];
    let prefixed = prefixes.iter().find_map(|&(sign, said)| Some((said, text.strip_prefix(sign)?)));
    match prefixed.filter(|(_, rest)| rest.starts_with(|c: char| c.is_ascii_digit() || c == '$')) {
        Some(("number", rest)) if is_digits(rest) && rest.len() > 2 => format!("number {}", digit_groups(rest)),
        Some((said, rest)) => format!("{said} {}", say(rest)),
        None => address(text).or_else(|| figure(text)).unwrap_or_else(|| by_runs(text, false)),
    }
}

/// A term that is one number, price, time or date, or a range of them.
fn figure(text: &str) -> Option<String> {
    let weekday = |text| calendar::weekday(text).map(String::from);
    let ordinal = |text| numbers::ordinal_value(text).map(numbers::ordinal);
    match text {
        "24/7" => return Some("twenty-four seven".into()),
        "9/11" => return Some("nine eleven".into()),
        "and/or" => return Some("and or".into()),
        _ => {}
    }
    calendar::range(text, weekday, weekday)
        .or_else(|| quantities::price(text, None))
        .or_else(|| calendar::times(text))
        .or_else(|| calendar::numeric_date(text))
        .or_else(|| is_phone_number(text).then(|| digit_groups(text)))
        .or_else(|| bare_number(text))
        .or_else(|| ordinal(text).or_else(|| calendar::range(text, ordinal, ordinal)))
        .or_else(|| calendar::decade(text))
        .or_else(|| calendar::range(text, likely_year, |end| likely_year(end).or_else(|| numbers::amount(end))))
        .or_else(|| quantities::amounts(text))
        .or_else(|| quantities::measure(text))
        .or_else(|| two_numbers(text))
}

fn likely_year(text: &str) -> Option<String> {
    value(text).filter(|number| text.len() == 4 && (1_500..2_100).contains(number)).map(numbers::year)
}

/// Digits with nothing else. Quantities of five digits are written with commas, so without them it is a code.
fn bare_number(text: &str) -> Option<String> {
    let is_code = text.starts_with('0') || (text.len() >= 5 && !text.ends_with("000")) || text.len() > 9;
    if is_digits(text) && is_code { Some(digit_groups(text)) } else { likely_year(text) }
}

/// Also a card's or an account's number: groups of digits that are no range, decimal or date.
pub(super) fn is_phone_number(text: &str) -> bool {
    let groups: Vec<_> =
        text.trim_start_matches('+').split(['-', '.', ')']).filter(|group| !group.is_empty()).collect();
    if !groups.iter().all(|group| is_digits(group)) || groups.iter().map(|group| group.len()).sum::<usize>() < 7 {
        return false;
    }
    let is_round = |group: &str| !group.starts_with('0') && (group.ends_with("00") || group.ends_with("50"));
    match groups[..] {
        [_] => text.starts_with('+'),
        [from, to] => {
            let is_range = (is_round(from) && is_round(to)) || likely_year(from).and(likely_year(to)).is_some();
            !text.contains('.') && !is_range
        }
        _ => !text.contains('.') || groups.last().is_some_and(|last| last.len() == 4),
    }
}

/// A ratio, a score, a date with no year, a reading such as `120/80`, or a size.
fn two_numbers(text: &str) -> Option<String> {
    let (first, second) = text.split_once([':', '/', 'x', '×'])?;
    let joint = match (&text[first.len()..text.len() - second.len()], second) {
        ("x" | "×", "") => return Some(format!("{} times", numbers::amount(first)?)),
        (":", _) => "to",
        ("/", "5" | "10" | "100") => "out of",
        ("/", _) => match calendar::month_and_day(first, second) {
            Some(date) => return Some(date),
            None => "over",
        },
        _ => "by",
    };
    Some(format!("{} {joint} {}", numbers::amount(first)?, numbers::amount(second)?))
}

/// An e-mail address or a URL. Of a URL, only what a listener could type is said: its host, and a short plain path.
fn address(text: &str) -> Option<String> {
    let (has_scheme, rest) = text.split_once("://").map_or((false, text), |(_, rest)| (true, rest));
    let rest = rest.strip_prefix("mailto:").unwrap_or(rest).split(['?', '#']).next()?;
    let (host, path) = rest.split_once('/').unwrap_or((rest, ""));
    let known = host.rsplit_once('.').is_some_and(|(name, last)| {
        name.contains('@') || name.starts_with("www.") || (!name.is_empty() && DOMAINS.contains(&last))
    });
    if !has_scheme && !known {
        return None;
    }
    let mut said = by_runs(host.strip_prefix("www.").unwrap_or(host), true);
    let is_plain = |part: &str| part.len() <= 20 && part.chars().all(|c| c.is_ascii_lowercase() || c == '-');
    let parts: Vec<_> = path.split('/').filter(|part| !part.is_empty()).collect();
    if parts.len() <= 2 && parts.iter().all(|part| is_plain(part)) {
        said.extend(parts.iter().map(|part| format!(" slash {}", by_runs(part, true))));
    }
    Some(said)
}

pub(super) fn is_letter(character: char) -> bool {
    character.is_alphabetic() || is_accent(character)
}

/// Says each run of letters, digits or signs in turn. In an address, the signs are said by name.
fn by_runs(text: &str, in_address: bool) -> String {
    let class = |c: char| (is_letter(c) || c == '\'', c.is_ascii_digit());
    let characters: Vec<_> = text.chars().collect();
    let runs: Vec<String> =
        characters.chunk_by(|&a, &b| class(a) == class(b)).map(|run| run.iter().collect()).collect();
    let digit_count = characters.iter().filter(|c| c.is_ascii_digit()).count();
    // "AB1234" is spelled out, while "B12" and "365-day" hold numbers.
    let is_code = digit_count > 2 && (in_address || !text.contains(char::is_lowercase) || runs.len() > 5);
    let mut said = String::new();
    for (at, run) in runs.iter().enumerate() {
        let before = at.checked_sub(1).map_or("", |at| &runs[at]);
        let after = runs.get(at + 1).map_or("", String::as_str);
        let in_words = before.ends_with(is_letter) && after.starts_with(is_letter);
        let words = match run.as_str() {
            _ if is_digits(run) => match value(run) {
                Some(number) if !is_code && !run.starts_with('0') && before != "." && run.len() <= 4 => {
                    cardinal(number)
                }
                Some(number) if before == "." && !run.starts_with('0') && runs.len() > 4 && number < 100 => {
                    cardinal(number)
                }
                _ if run.len() >= 7 => digit_groups(run),
                _ => digits(run),
            },
            _ if digit_count > 0 && run.len() <= 4 && run.chars().all(|c| c.is_ascii_uppercase()) => spelled(run),
            _ if run.starts_with(|c| class(c).0) => run.clone(),
            "." if !in_address && is_digits(after) => "point".into(),
            "." if in_address || (in_words && after.starts_with(char::is_lowercase)) => "dot".into(),
            "-" if in_address => "dash".into(),
            "_" if in_address => "underscore".into(),
            "-" if in_words && digit_count == 0 => {
                said.push('-');
                continue;
            }
            "–" if !before.is_empty() && !after.is_empty() => "to".into(),
            "#" if before.len() == 1 => "sharp".into(),
            "/" if !before.is_empty() && !after.is_empty() => "slash".into(),
            _ if (is_code && run == "-") || run.starts_with(super::term::is_pause) => {
                if said.ends_with(is_letter) && !after.is_empty() {
                    said.push(',');
                }
                continue;
            }
            _ => run.chars().filter_map(sign).take(2).collect::<Vec<_>>().join(" "),
        };
        if !said.is_empty() && !said.ends_with('-') && !words.is_empty() {
            said.push(if before.ends_with('A') && said.ends_with('A') { '-' } else { ' ' });
        }
        said += &words;
    }
    said
}

/// Capitals, to be said by their names. Without the hyphens, a voice takes "A" for the article.
pub(super) fn spelled(letters: &str) -> String {
    letters.chars().filter(char::is_ascii_uppercase).map(String::from).collect::<Vec<_>>().join("-")
}

/// The signs that a person reads aloud.
fn sign(character: char) -> Option<&'static str> {
    Some(match character {
        '&' => "and",
        '+' => "plus",
        '=' => "equals",
        '@' => "at",
        '%' => "percent",
        '×' | '*' => "times",
        '÷' => "divided by",
        '±' => "plus or minus",
        '≈' => "about",
        '<' => "less than",
        '>' => "greater than",
        '≤' => "at most",
        '≥' => "at least",
        '^' => "to the power of",
        '²' => "squared",
        '³' => "cubed",
        '°' => "degrees",
        _ => return None,
    })
}
