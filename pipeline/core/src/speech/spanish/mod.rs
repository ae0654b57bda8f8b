//! How terms are said in Spanish.

mod numbers;

use super::numbers::{is_digits, value};
use super::reading::{Rule, Said, TooSoon, View};
use super::spelling;
use super::term::Term;

/// Each comes before a name or a number.
const TITLES: [(&str, &str); 8] = [
    ("Dr", "doctor"),
    ("Dra", "doctora"),
    ("Sr", "señor"),
    ("Sra", "señora"),
    ("Srta", "señorita"),
    ("Av", "avenida"),
    ("núm", "número"),
    ("ext", "extensión"),
];
/// Each sign, and its singular. An "s" makes the plural.
const UNITS: [(&str, &str); 9] = [
    ("mg", "miligramo"),
    ("ml", "mililitro"),
    ("mL", "mililitro"),
    ("kg", "kilo"),
    ("g", "gramo"),
    ("cm", "centímetro"),
    ("km", "kilómetro"),
    ("min", "minuto"),
    ("lb", "libra"),
];
/// Words after which a number names something, and is said digit by digit.
const LABELS: &[&str] = &["número", "código", "extensión", "ext", "clave", "cuenta", "pedido", "marque"];
const EMERGENCY_NUMBERS: [&str; 3] = ["911", "112", "988"];
const MERIDIEMS: [&str; 8] = ["AM", "PM", "am", "pm", "a.m", "p.m", "A.M", "P.M"];
/// After a number, these are no noun that it counts.
const PARTICLES: [&str; 14] =
    ["para", "por", "de", "del", "y", "o", "a", "al", "en", "si", "es", "con", "que", "hasta"];
const FEMININE_ENDINGS: [&str; 8] = ["a", "as", "ión", "iones", "dad", "dades", "vez", "veces"];
const MASCULINE: [&str; 4] = ["día", "días", "problema", "problemas"];

impl View<'_> {
    pub(super) fn read_in_spanish(&self) -> Result<Said, TooSoon> {
        let term = &self.terms[0];
        if let Some((_, title)) = TITLES.iter().find(|(short, _)| *short == term.core && term.trail == ".") {
            return Ok(Said::leading(*title));
        }
        for rule in [Self::spanish_time, Self::spanish_count] {
            if let Some(said) = rule(self, term)? {
                return Ok(said);
            }
        }
        let is_code = term.core.len() >= 3 && is_digits(&term.core) && (self.follows(LABELS) || term.lead == "(");
        Ok(Said::new(1, if is_code { numbers::digit_groups(&term.core) } else { say(&term.core) }))
    }

    /// "8 AM", "3:30 p.m." or "5 p. m.".
    fn spanish_time(&self, term: &Term) -> Rule {
        if !term.trail.is_empty() || numbers::time(&term.core, Some(false)).is_none() {
            return Ok(None);
        }
        let Some(mark) = self.among(1, &[&MERIDIEMS[..], &["a", "p"]].concat())? else { return Ok(None) };
        let terms = match mark.core.len() {
            1 if mark.trail == "." && self.among(2, &["m"])?.is_some() => 3,
            1 => return Ok(None),
            _ => 2,
        };
        let time = numbers::time(&term.core, Some(mark.core.starts_with(['p', 'P']))).unwrap_or_default();
        if terms == 3 || mark.core.contains('.') { self.abbreviated(terms, time) } else { Ok(Some(Said::new(2, time))) }
    }

    /// A number that agrees with what stands beside it: "la 1", "1 de marzo", "21 días", "5 mg".
    fn spanish_count(&self, term: &Term) -> Rule {
        let number = numbers::whole(&term.core);
        if let Some(hour) = number.filter(|&hour| hour <= 24 && self.follows(&["la", "las"])) {
            return Ok(Some(Said::new(1, numbers::before_noun(hour, true))));
        }
        let is_amount = numbers::amount(&term.core).is_some() && !is_code(&term.core) && !self.follows(LABELS);
        let next = if is_amount && term.trail.is_empty() { self.whole(1, |_| true)? } else { None };
        let Some(next) = next else { return Ok(None) };
        let unit = UNITS.iter().find(|(sign, _)| *sign == next.core).map(|(_, unit)| *unit);
        let noun = unit.unwrap_or(&next.core);
        let is_feminine = FEMININE_ENDINGS.iter().any(|end| noun.ends_with(end)) && !MASCULINE.contains(&noun);
        let count = number.map(|number| numbers::before_noun(number, is_feminine));
        if let Some(unit) = unit {
            let amount = count.or_else(|| numbers::amount(&term.core)).unwrap_or_default();
            return self.abbreviated(2, format!("{amount} {unit}{}", if number == Some(1) { "" } else { "s" }));
        }
        if number == Some(1) && noun == "de" {
            let is_date = self.among(2, &numbers::MONTHS.split(' ').collect::<Vec<_>>())?.is_some();
            return Ok(is_date.then(|| Said::new(1, numbers::day_of_month(1))));
        }
        let is_noun = noun.starts_with(char::is_lowercase) && !PARTICLES.contains(&noun);
        Ok(count.filter(|_| is_noun).map(|count| Said::new(1, count)))
    }
}

fn is_code(text: &str) -> bool {
    let is_long = text.len() >= 5 && !text.ends_with("000");
    EMERGENCY_NUMBERS.contains(&text) || (is_digits(text) && (is_long || numbers::whole(text).is_none()))
}

/// One term that needs no neighbour.
fn say(text: &str) -> String {
    let glued_time = || {
        let mark = MERIDIEMS.iter().find(|mark| text.ends_with(**mark))?;
        numbers::time(&text[..text.len() - mark.len()], Some(mark.starts_with(['p', 'P'])))
    };
    let single = |text: &str| numbers::time(text, None).or_else(|| numbers::amount(text));
    let range =
        || text.split_once(['-', '–']).and_then(|(from, to)| Some(format!("{} a {}", single(from)?, single(to)?)));
    numbers::date(text)
        .or_else(|| (is_code(text) || spelling::is_phone_number(text)).then(|| numbers::digit_groups(text)))
        .or_else(|| single(text))
        .or_else(glued_time)
        .or_else(|| numbers::price(text))
        .or_else(|| numbers::ordinal(text))
        .or_else(range)
        .unwrap_or_else(|| by_runs(text))
}

/// Says each run of letters, digits or signs in turn.
fn by_runs(text: &str) -> String {
    let class = |c: char| (spelling::is_letter(c) || c == '\'', c.is_ascii_digit());
    let characters: Vec<_> = text.chars().collect();
    let is_address = text.contains('@') || text.contains("://") || text.starts_with("www.");
    let runs = characters.chunk_by(|&a, &b| class(a) == class(b)).map(|run| {
        let run: String = run.iter().collect();
        match value(&run) {
            Some(number) if run.len() <= 3 && !run.starts_with('0') && !is_address => numbers::cardinal(number),
            _ if is_digits(&run) => numbers::digit_groups(&run),
            _ if run.starts_with(|c| class(c).0) => run,
            _ => run.chars().filter_map(|sign| name_of(sign, is_address)).take(2).collect::<Vec<_>>().join(" "),
        }
    });
    runs.filter(|words| !words.is_empty()).collect::<Vec<_>>().join(" ")
}

fn name_of(sign: char, is_address: bool) -> Option<&'static str> {
    Some(match sign {
        '@' => "arroba",
        '.' => "punto",
        '/' if is_address => "barra",
        '-' if is_address => "guion",
        '_' if is_address => "guion bajo",
        '%' => "por ciento",
        '&' => "y",
        '+' => "más",
        '=' => "igual a",
        '#' => "número",
        '°' => "grados",
        '×' => "por",
        _ => return None,
    })
}
