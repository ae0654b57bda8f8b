//! Prices and measures in words.

use super::calendar::range;
use super::numbers::{amount, cardinal, value, whole};

/// How a unit is written, and how one and several are said. `in` is left out, since it is nearly always a preposition.
const UNITS: &[(&[&str], &str, &str)] = &[
    (&["%"], "percent", "percent"),
    (&["°"], "degree", "degrees"),
    (&["°F"], "degree Fahrenheit", "degrees Fahrenheit"),
    (&["°C"], "degree Celsius", "degrees Celsius"),
    (&["mcg", "µg", "μg"], "microgram", "micrograms"),
    (&["mg"], "milligram", "milligrams"),
    (&["g"], "gram", "grams"),
    (&["kg"], "kilogram", "kilograms"),
    (&["lb", "lbs"], "pound", "pounds"),
    (&["oz"], "ounce", "ounces"),
    (&["ml", "mL"], "milliliter", "milliliters"),
    (&["dL"], "deciliter", "deciliters"),
    (&["L"], "liter", "liters"),
    (&["gal"], "gallon", "gallons"),
    (&["tsp"], "teaspoon", "teaspoons"),
    (&["tbsp", "Tbsp"], "tablespoon", "tablespoons"),
    (&["mm"], "millimeter", "millimeters"),
    (&["cm"], "centimeter", "centimeters"),
    (&["m"], "meter", "meters"),
    (&["km"], "kilometer", "kilometers"),
    (&["m²"], "square meter", "square meters"),
    (&["km²"], "square kilometer", "square kilometers"),
    (&["ft"], "foot", "feet"),
    (&["yd"], "yard", "yards"),
    (&["mi"], "mile", "miles"),
    (&["mph"], "mile per hour", "miles per hour"),
    (&["kph"], "kilometer per hour", "kilometers per hour"),
    (&["ms"], "millisecond", "milliseconds"),
    (&["s", "sec", "secs"], "second", "seconds"),
    (&["min", "mins"], "minute", "minutes"),
    (&["h", "hr", "hrs"], "hour", "hours"),
    (&["wk", "wks"], "week", "weeks"),
    (&["mo"], "month", "months"),
    (&["yr", "yrs"], "year", "years"),
    (&["kB", "KB"], "kilobyte", "kilobytes"),
    (&["MB"], "megabyte", "megabytes"),
    (&["GB"], "gigabyte", "gigabytes"),
    (&["TB"], "terabyte", "terabytes"),
    (&["Mbps"], "megabit per second", "megabits per second"),
    (&["Hz"], "hertz", "hertz"),
    (&["kHz"], "kilohertz", "kilohertz"),
    (&["MHz"], "megahertz", "megahertz"),
    (&["GHz"], "gigahertz", "gigahertz"),
    (&["V"], "volt", "volts"),
    (&["kW"], "kilowatt", "kilowatts"),
    (&["kWh"], "kilowatt hour", "kilowatt hours"),
    (&["kcal"], "kilocalorie", "kilocalories"),
    (&["bpm"], "beat per minute", "beats per minute"),
    (&["mmHg"], "millimeter of mercury", "millimeters of mercury"),
    (&["¢"], "cent", "cents"),
    (&["USD", "$"], "dollar", "dollars"),
    (&["EUR", "€"], "euro", "euros"),
    (&["GBP"], "pound", "pounds"),
];

/// A currency's sign, then one and several of it, then one and several of its hundredths.
const CURRENCIES: &[(char, [&str; 2], [&str; 2])] = &[
    ('$', ["dollar", "dollars"], ["cent", "cents"]),
    ('€', ["euro", "euros"], ["cent", "cents"]),
    ('£', ["pound", "pounds"], ["penny", "pence"]),
    ('¥', ["yen", "yen"], ["sen", "sen"]),
    ('₹', ["rupee", "rupees"], ["paisa", "paise"]),
];

pub(super) const SCALES: [&str; 4] = ["thousand", "million", "billion", "trillion"];

/// Whether a term that begins like this may turn out to be a unit.
pub(super) fn may_be_unit(begun: &str) -> bool {
    let mut written = UNITS.iter().flat_map(|(written, ..)| written.iter());
    match begun.split_once('/') {
        Some((unit, _)) => written.any(|name| *name == unit),
        None => written.any(|name| name.starts_with(begun)),
    }
}

/// `mg` or `mg/kg`.
pub(super) fn unit(text: &str, one: bool) -> Option<String> {
    let (name, rate) = per(text)?;
    let (_, singular, plural) = UNITS.iter().find(|(written, ..)| written.contains(&name))?;
    Some(format!("{}{rate}", if one { singular } else { plural }))
}

/// Parts `x/month` into `x` and " per month".
fn per(text: &str) -> Option<(&str, String)> {
    let Some((before, divisor)) = text.split_once('/') else { return Some((text, String::new())) };
    let known = UNITS.iter().find(|(written, ..)| written.contains(&divisor)).map(|(_, singular, _)| *singular);
    let word = (!divisor.is_empty() && divisor.chars().all(char::is_alphabetic)).then_some(divisor);
    Some((before, format!(" per {}", known.or(word)?)))
}

/// `3.5` or `5-10`.
pub(super) fn amounts(text: &str) -> Option<String> {
    amount(text).or_else(|| range(text, amount, amount))
}

/// An amount with its unit attached: `3.5mg`, `5-10%`, `10k`.
pub(super) fn measure(text: &str) -> Option<String> {
    let one = |text: &str| {
        let (number, name) = text.split_at(text.find(|c: char| !c.is_numeric() && !"+-–.,".contains(c))?);
        let name = if name == "k" { "thousand".into() } else { unit(name, number == "1")? };
        Some(format!("{} {name}", amounts(number)?))
    };
    one(text).or_else(|| range(text, one, one))
}

/// `$3.50`, `$2M`, `$5-$10` or `$9/month`. A `scale` such as "million" is the word that followed it.
pub(super) fn price(text: &str, scale: Option<&str>) -> Option<String> {
    let (sign, text) = text.strip_prefix('-').map_or(("", text), |rest| ("minus ", rest));
    let text = text.strip_prefix("US").unwrap_or(text);
    let (symbol, major, minor) = CURRENCIES.iter().find(|(symbol, ..)| text.starts_with(*symbol))?;
    let (text, rate) = per(text)?;
    let count = |number, names: &[&str; 2]| format!("{} {}", cardinal(number), names[usize::from(number != 1)]);
    let sum = |text: &str| {
        let text = text.strip_prefix(*symbol).unwrap_or(text);
        let short = [("k", 0), ("K", 0), ("m", 1), ("M", 1), ("B", 2), ("bn", 2), ("T", 3)];
        let short = short.iter().find_map(|&(letter, index)| Some((text.strip_suffix(letter)?, SCALES[index])));
        if let Some((number, scale)) = short.or(scale.map(|scale| (text, scale))) {
            return Some(format!("{} {scale} {}", amount(number)?, major[1]));
        }
        let (units, hundredths) = text.split_once('.').unwrap_or((text, "00"));
        if hundredths.len() != 2 {
            return Some(format!("{} {}", amount(text)?, major[1]));
        }
        Some(match (if units.is_empty() && text.len() > 1 { 0 } else { whole(units)? }, value(hundredths)?) {
            (units, 0) => count(units, major),
            (0, hundredths) => count(hundredths, minor),
            (units, hundredths) => format!("{} and {}", count(units, major), count(hundredths, minor)),
        })
    };
    let from = |text: &str| whole(text.strip_prefix(*symbol)?).map(cardinal).or_else(|| sum(text));
    Some(format!("{sign}{}{rate}", sum(text).or_else(|| range(text, from, sum))?))
}
