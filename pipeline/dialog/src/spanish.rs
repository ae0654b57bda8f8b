//! How values are put into Spanish. A day has no article, so that a text can say "el {{start}}" or "del {{start}}".

use antiphon_agent::Filter;
use antiphon_agent::script::Expect;
use antiphon_understand::{BadDate, Language, TimeRange};
use jiff::civil::{Date, Time, Weekday};

const WEEKDAYS: [&str; 7] = ["lunes", "martes", "miércoles", "jueves", "viernes", "sábado", "domingo"];
const MONTHS: [&str; 12] = [
    "enero",
    "febrero",
    "marzo",
    "abril",
    "mayo",
    "junio",
    "julio",
    "agosto",
    "septiembre",
    "octubre",
    "noviembre",
    "diciembre",
];
/// Between a day and its time: "a las 3" or "a la 1".
const AT: &str = " a la";
pub(crate) const YES_NO: [&str; 2] = ["Sí.", "No."];
pub(crate) const PLACES: [&str; 3] = ["La primera.", "La segunda.", "La tercera."];
pub(crate) const PAST_TIME: &str = "Esa hora ya pasó.";
pub(crate) const AND: &str = " y ";
/// Before "de" and a name, these speak of somebody else: "el hermano de Mia".
const KIN: &str = "hermano hermana hermanito hermanita gemelo gemela mellizo melliza cuate cuata";
/// Words that say no more than whom a task is for.
const AROUND_A_NAME: &str = "y pero ahora también tambien además no sí si ah eh bueno perdón perdon disculpe digo es era \
    esa ese la el lo de del para por favor gracias mi su hijo hija niño niña otro otra mismo cita quiero necesito mejor";

/// Whether this reply is in Spanish.
pub(crate) fn is_spoken() -> bool {
    antiphon_understand::language() == Language::Spanish
}

pub(crate) fn is_around_a_name(word: &str) -> bool {
    is_spoken() && AROUND_A_NAME.split(' ').chain(KIN.split(' ')).any(|listed| listed == word)
}

/// The words, in which "el hermano de Mia" no longer names Mia.
pub(crate) fn without_kin(words: &str) -> String {
    // The first letter may be a capital.
    KIN.split(' ').fold(words.into(), |words: String, kin| words.replace(&format!("{} de ", &kin[1..]), &kin[1..]))
}

/// Whether a clause turns down what it names: "la de Mia no", "no es Mia".
pub(crate) fn turns_down(clause: &str) -> bool {
    let mut words = clause.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    is_spoken() && words.any(|word| word.eq_ignore_ascii_case("no"))
}

/// `None` if there is neither a day nor a time.
pub(crate) fn moment(filter: Option<Filter>, day: Option<Date>, clock: Option<Time>, today: Date) -> Option<String> {
    Some(match (filter, day, clock) {
        (Some(Filter::Day), Some(day), _) => weekday(day.weekday()).into(),
        (Some(Filter::Time), _, Some(clock)) | (_, None, Some(clock)) => time(clock),
        (Some(Filter::Date), Some(day), _) | (_, Some(day), None) => date(day, today),
        (_, Some(day), Some(clock)) => format!("{} a {}", date(day, today), time(clock)),
        (_, None, None) => return None,
    })
}

/// Options as a choice. A day is named once for all its times.
pub(crate) fn options(labels: &[&str]) -> String {
    let parted = |at: usize| labels[at].rfind(AT).map(|cut| labels[at].split_at(cut));
    let short = (0..labels.len()).map(|at| match (parted(at), at.checked_sub(1).and_then(parted)) {
        (Some((day, time)), Some((before, _))) if day == before => time.trim_start().to_owned(),
        _ => labels[at].to_owned(),
    });
    list(short.collect(), "o")
}

pub(crate) fn range(range: &TimeRange, today: Date) -> String {
    let mut parts = vec![match range.last_day {
        Some(last) if last == range.first_day => format!("el {}", date(last, today)),
        Some(last) => format!("del {} al {}", date(range.first_day, today), date(last, today)),
        None if range.first_day > today => format!("a partir del {}", date(range.first_day, today)),
        None => "cualquier día".into(),
    }];
    if range.weekdays.len() < 7 && range.last_day != Some(range.first_day) {
        parts.push(format!("un {}", list(range.weekdays.iter().map(|&day| weekday(day).into()).collect(), "o")));
    }
    parts.extend(range.except.iter().map(|&day| format!("menos el {}", date(day, today))));
    parts.extend(match (range.near, range.from > Time::MIN, range.until < Time::constant(23, 59, 0, 0)) {
        (Some(near), ..) => Some(format!("alrededor de {}", time(near))),
        (_, true, true) => Some(format!("entre {} y {}", time(range.from), time(range.until))),
        (_, true, false) => Some(format!("a partir de {}", time(range.from))),
        (_, false, true) => Some(format!("hasta {}", time(range.until))),
        (_, false, false) => None,
    });
    parts.join(", ")
}

pub(crate) fn bad_date(bad: BadDate) -> String {
    match bad {
        BadDate::NoSuchDay { month, day } => match Date::new(2000, month, 1) {
            Ok(first) => format!("El {day} de {} no existe.", month_of(first)),
            Err(_) => "Esa fecha no existe.".into(),
        },
        BadDate::Past(_) => "Ese día ya pasó.".into(),
        BadDate::Future(_) => "Esa fecha todavía no ha llegado.".into(),
        BadDate::NoYear => "También necesito el año.".into(),
        BadDate::WrongWeekday(day) => format!("El {} de {} es {}.", day.day(), month_of(day), weekday(day.weekday())),
    }
}

/// Words for the recogniser to lean towards, for the kinds of answer that have words of their own.
///
/// Days and months get none. Whisper writes them in pieces, and with them in a hint any "no" becomes "noviembre".
pub(crate) fn hint(expect: Expect, named: &str) -> Option<String> {
    Some(match expect {
        Expect::YesNo => "sí correcto no".into(),
        Expect::Date | Expect::TimeRange | Expect::PastDate => String::new(),
        Expect::Choice if named.contains(|c: char| c.is_ascii_digit()) => "primera segunda".into(),
        Expect::Choice => format!("primera segunda {named}"),
        _ => return None,
    })
}

/// "Y" and "o" change before their own sound: "Leo e Isabel", "siete u ocho".
pub(crate) fn list(mut items: Vec<String>, joint: &str) -> String {
    let last = items.pop().unwrap_or_default();
    let sound = last.to_lowercase();
    let joint = match (joint, sound.trim_start_matches('h').chars().next()) {
        ("y", Some('i' | 'í')) if !sound.starts_with("hie") => "e",
        ("o", Some('o' | 'ó' | '8')) => "u",
        _ => joint,
    };
    if items.is_empty() { last } else { format!("{}, {joint} {last}", items.join(", ")) }
}

fn date(day: Date, today: Date) -> String {
    match (day - today).get_days() {
        0..=300 => format!("{} {} de {}", weekday(day.weekday()), day.day(), month_of(day)),
        _ => format!("{} de {} de {}", day.day(), month_of(day), day.year()),
    }
}

fn weekday(day: Weekday) -> &'static str {
    WEEKDAYS[day.to_monday_zero_offset() as usize]
}

fn month_of(day: Date) -> &'static str {
    MONTHS[day.month() as usize - 1]
}

fn time(clock: Time) -> String {
    let article = if clock.hour() % 12 == 1 { "la" } else { "las" };
    let part = match clock.hour() {
        1..12 => "de la mañana",
        12 => "del mediodía",
        13..20 => "de la tarde",
        _ => "de la noche",
    };
    format!("{article} {} {part}", clock.strftime(if clock.minute() == 0 { "%-I" } else { "%-I:%M" }))
}
