//! Numbers, dates and times in Spanish words.

use crate::speech::numbers::{self, is_digits, value};

const UNDER_THIRTY: &str = "cero uno dos tres cuatro cinco seis siete ocho nueve diez once doce trece catorce quince \
    dieciséis diecisiete dieciocho diecinueve veinte veintiuno veintidós veintitrés veinticuatro veinticinco veintiséis \
    veintisiete veintiocho veintinueve";
const TENS: &str = "treinta cuarenta cincuenta sesenta setenta ochenta noventa";
const HUNDREDS: &str =
    "ciento doscientos trescientos cuatrocientos quinientos seiscientos setecientos ochocientos novecientos";
const ORDINAL_STEMS: &str = "primer segund tercer cuart quint sext séptim octav noven décim";
pub(super) const MONTHS: &str =
    "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre";
/// A longer number is a code.
const MOST_DIGITS: usize = 9;

fn nth(words: &'static str, index: u64) -> Option<&'static str> {
    words.split(' ').nth(usize::try_from(index).ok()?)
}

pub(super) fn cardinal(number: u64) -> String {
    let word = |words, index| nth(words, index).unwrap_or_default().to_owned();
    let (head, rest) = match number {
        ..30 => return word(UNDER_THIRTY, number),
        30..100 if number.is_multiple_of(10) => return word(TENS, number / 10 - 3),
        30..100 => (word(TENS, number / 10 - 3) + " y", number % 10),
        100 => return "cien".into(),
        101..1_000 => (word(HUNDREDS, number / 100 - 1), number % 100),
        1_000..2_000 => ("mil".into(), number % 1_000),
        2_000..1_000_000 => (before_noun(number / 1_000, false) + " mil", number % 1_000),
        1_000_000..2_000_000 => ("un millón".into(), number % 1_000_000),
        _ => (before_noun(number / 1_000_000, false) + " millones", number % 1_000_000),
    };
    if rest == 0 { head } else { format!("{head} {}", cardinal(rest)) }
}

/// "Veintiún días", "una cita".
pub(super) fn before_noun(number: u64, is_feminine: bool) -> String {
    let words = cardinal(number);
    match (words.strip_suffix("uno"), is_feminine) {
        (Some(stem), true) => format!("{stem}una"),
        (Some(stem), false) if stem.ends_with("veinti") => format!("{stem}ún"),
        (Some(stem), false) => format!("{stem}un"),
        (None, true) => words.replace("ientos", "ientas"),
        (None, false) => words,
    }
}

/// Digit by digit, with a pause after each group.
pub(super) fn digit_groups(text: &str) -> String {
    let runs = text.split(|c: char| !c.is_ascii_digit()).filter(|run| !run.is_empty());
    let groups = runs
        .flat_map(numbers::groups_of)
        .map(|group| group.bytes().map(|digit| cardinal(u64::from(digit - b'0'))).collect::<Vec<_>>().join(" "));
    format!("{}{}", if text.starts_with('+') { "más " } else { "" }, groups.collect::<Vec<_>>().join(", "))
}

/// `1250`, `1,250` or `1.250`.
pub(super) fn whole(text: &str) -> Option<u64> {
    let mark = if text.contains(',') { ',' } else { '.' };
    let digits = text.replace(mark, "");
    let is_grouped = text.split(mark).skip(1).all(|group| group.len() == 3) && !text.starts_with(mark);
    let is_padded = text.len() > 1 && text.starts_with('0');
    value(&digits).filter(|_| is_grouped && !is_padded && digits.len() <= MOST_DIGITS)
}

/// A whole number or a decimal, with either mark.
pub(super) fn amount(text: &str) -> Option<String> {
    whole(text).map(cardinal).or_else(|| {
        let (units, decimals) = text.rsplit_once(['.', ','])?;
        let mark = if text[units.len()..].starts_with(',') { "coma" } else { "punto" };
        is_digits(decimals).then_some(format!("{} {mark} {}", cardinal(whole(units)?), digit_groups(decimals)))
    })
}

/// `$3.50` or `20€`.
pub(super) fn price(text: &str) -> Option<String> {
    let currencies = [('$', "dólar", "dólares"), ('€', "euro", "euros")];
    let (sum, one, many) = currencies
        .into_iter()
        .find_map(|(sign, one, many)| Some((text.strip_prefix(sign).or(text.strip_suffix(sign))?, one, many)))?;
    let (units, cents) = sum.rsplit_once(['.', ',']).filter(|(_, cents)| cents.len() == 2).unwrap_or((sum, "0"));
    let counted = |count, one, many| format!("{} {}", before_noun(count, false), if count == 1 { one } else { many });
    Some(match (whole(units)?, value(cents)?) {
        (units, 0) => counted(units, one, many),
        (0, cents) => counted(cents, "centavo", "centavos"),
        (units, cents) => format!("{} con {}", counted(units, one, many), counted(cents, "centavo", "centavos")),
    })
}

/// `2º`, `2.ª`, `1er` or `2do`.
pub(super) fn ordinal(text: &str) -> Option<String> {
    let (number, suffix) = text.split_at(text.find(|c: char| !c.is_ascii_digit())?);
    let ending = match suffix.trim_start_matches('.') {
        "er" => "",
        "º" | "o" | "ro" | "do" | "to" | "mo" | "vo" | "no" | "ero" => "o",
        "ª" | "a" | "ra" | "da" | "ta" | "ma" | "va" | "na" | "era" => "a",
        _ => return None,
    };
    let number = whole(number)?;
    Some(nth(ORDINAL_STEMS, number.checked_sub(1)?).map_or_else(|| cardinal(number), |stem| format!("{stem}{ending}")))
}

pub(super) fn day_of_month(day: u64) -> String {
    if day == 1 { "primero".into() } else { cardinal(day) }
}

/// `5/3/2019`, with the day first, or `2019-03-05`.
pub(super) fn date(text: &str) -> Option<String> {
    let (day, month, year) = match text.split(['/', '-']).collect::<Vec<_>>()[..] {
        [year, month, day] if year.len() == 4 => (day, month, year),
        [day, month, year] if year.len() == 4 && day.len() <= 2 => (day, month, year),
        _ => return None,
    };
    let (day, month) = (value(day).filter(|day| (1..=31).contains(day))?, nth(MONTHS, value(month)?.checked_sub(1)?)?);
    Some(format!("{} de {month} de {}", day_of_month(day), cardinal(value(year)?)))
}

/// `3:30`, or a bare hour if the half of the day is known.
pub(super) fn time(text: &str, is_pm: Option<bool>) -> Option<String> {
    let (hour, minutes) = text.split_once(':').or(is_pm.map(|_| (text, "00")))?;
    let hour = value(hour).filter(|&hour| hour <= if is_pm.is_some() { 12 } else { 24 })?;
    let minutes = match value(minutes).filter(|&number| minutes.len() == 2 && number < 60)? {
        0 => String::new(),
        15 => " y cuarto".into(),
        30 => " y media".into(),
        other => format!(" y {}", cardinal(other)),
    };
    let part = match (is_pm, hour) {
        (None, _) => "",
        (Some(true), 12) => " del mediodía",
        (Some(true), ..8) => " de la tarde",
        (Some(true), _) | (Some(false), 12) => " de la noche",
        (Some(false), _) => " de la mañana",
    };
    Some(format!("{}{minutes}{part}", before_noun(hour, true)))
}
