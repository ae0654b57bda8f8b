//! Numbers in words.

const SMALL: [&str; 20] = [
    "zero",
    "one",
    "two",
    "three",
    "four",
    "five",
    "six",
    "seven",
    "eight",
    "nine",
    "ten",
    "eleven",
    "twelve",
    "thirteen",
    "fourteen",
    "fifteen",
    "sixteen",
    "seventeen",
    "eighteen",
    "nineteen",
];
const TENS: [&str; 8] = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"];
const SCALES: [(u64, &str); 5] = [
    (1_000_000_000_000, "trillion"),
    (1_000_000_000, "billion"),
    (1_000_000, "million"),
    (1_000, "thousand"),
    (100, "hundred"),
];

pub(super) fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// The value of up to fifteen digits.
pub(super) fn value(text: &str) -> Option<u64> {
    text.parse().ok().filter(|_| is_digits(text) && text.len() <= 15)
}

pub(super) fn cardinal(number: u64) -> String {
    let (head, joint, rest) = match SCALES.iter().find(|(size, _)| number >= *size) {
        Some((size, name)) => (format!("{} {name}", cardinal(number / size)), ' ', number % size),
        None if number >= 20 => (TENS[number as usize / 10 - 2].into(), '-', number % 10),
        None => return SMALL[number as usize].into(),
    };
    if rest == 0 { head } else { format!("{head}{joint}{}", cardinal(rest)) }
}

pub(super) fn ordinal(number: u64) -> String {
    let endings = [
        ("one", "first"),
        ("two", "second"),
        ("three", "third"),
        ("five", "fifth"),
        ("eight", "eighth"),
        ("nine", "ninth"),
        ("twelve", "twelfth"),
        ("ty", "tieth"),
    ];
    let words = cardinal(number);
    let irregular = endings.iter().find_map(|(ending, said)| Some(format!("{}{said}", words.strip_suffix(ending)?)));
    irregular.unwrap_or(words + "th")
}

/// The value of `5th`.
pub(super) fn ordinal_value(text: &str) -> Option<u64> {
    let text = text.to_ascii_lowercase();
    ["st", "nd", "rd", "th"].iter().find_map(|ending| whole(text.strip_suffix(ending)?))
}

pub(super) fn year(number: u64) -> String {
    match (number / 100, number % 100) {
        (century, rest) if century < 10 || (century % 10 == 0 && rest < 10) => cardinal(number),
        (century, 0) => format!("{} hundred", cardinal(century)),
        (century, rest) => format!("{} {}", cardinal(century), pair(rest)),
    }
}

/// The last two digits of a year or a time: "oh five", "thirty".
pub(super) fn pair(number: u64) -> String {
    if number < 10 { format!("oh {}", cardinal(number)) } else { cardinal(number) }
}

/// The digits in `text`, one by one.
pub(super) fn digits(text: &str) -> String {
    text.chars().filter_map(|c| c.to_digit(10)).map(|digit| SMALL[digit as usize]).collect::<Vec<_>>().join(" ")
}

/// Digits one by one, with a breath between groups. A long run is grouped as a phone or card number is.
pub(super) fn digit_groups(text: &str) -> String {
    let runs = text.split(|c: char| !c.is_ascii_digit()).filter(|run| !run.is_empty());
    let say = |run| {
        let groups = groups_of(run);
        let last = groups.len() - 1;
        groups
            .into_iter()
            .enumerate()
            .map(move |(at, it)| if (at, it) == (last, "800") { "eight hundred".into() } else { digits(it) })
    };
    let groups: Vec<String> = runs.flat_map(say).collect();
    format!("{}{}", if text.trim_start_matches('(').starts_with('+') { "plus " } else { "" }, groups.join(", "))
}

/// A run of digits, parted as people read it out. There is at least one group.
pub(super) fn groups_of(mut run: &str) -> Vec<&str> {
    let (mut groups, long) = (Vec::new(), run.len() >= 7);
    while long && run.len() > 4 {
        let size = match run.len() {
            11 if run.starts_with('1') => 1,
            length if length.is_multiple_of(4) => 4,
            _ => 3,
        };
        groups.push(&run[..size]);
        run = &run[size..];
    }
    groups.push(run);
    groups
}

/// The value of `1250` or `1,250`.
pub(super) fn whole(text: &str) -> Option<u64> {
    let grouped = !text.starts_with(',') && text.split(',').skip(1).all(|group| group.len() == 3);
    value(&text.replace(',', "")).filter(|_| grouped)
}

/// A whole number, a decimal or a simple fraction, perhaps with a sign.
pub(super) fn amount(text: &str) -> Option<String> {
    let (sign, text) = match text.split_at_checked(1) {
        Some(("-", rest)) => ("minus ", rest),
        Some(("+", rest)) => ("plus ", rest),
        _ => ("", text),
    };
    let glyph =
        [('½', "1/2"), ('¼', "1/4"), ('¾', "3/4")].iter().find_map(|&(c, part)| Some((text.strip_suffix(c)?, part)));
    let said = match (glyph, text.split_once('.')) {
        (Some(("", part)), _) => fraction(part)?,
        (Some((units, part)), _) => mixed(units, part)?,
        (_, Some(("", decimals))) if is_digits(decimals) => format!("point {}", digits(decimals)),
        (_, Some((units, decimals))) if is_digits(decimals) => {
            format!("{} point {}", cardinal(whole(units)?), digits(decimals))
        }
        _ => whole(text).map(cardinal).or_else(|| fraction(text))?,
    };
    Some(format!("{sign}{said}"))
}

/// `3/4`, and its like up to tenths, and sixteenths.
pub(super) fn fraction(text: &str) -> Option<String> {
    let (above, below) = text.split_once('/')?;
    let (above, below) = (value(above)?, value(below)?);
    if above == 0 || above >= below || (below > 10 && below != 16) || text.starts_with('0') {
        return None;
    }
    let part = match below {
        2 => "half".into(),
        4 => "quarter".into(),
        _ => ordinal(below),
    };
    Some(format!("{} {part}{}", cardinal(above), if above == 1 { "" } else { "s" }))
}

/// `2` and `1/2`, as "two and a half".
pub(super) fn mixed(units: &str, part: &str) -> Option<String> {
    let part = fraction(part)?.replace("one eighth", "an eighth").replace("one ", "a ");
    Some(format!("{} and {part}", cardinal(whole(units)?)))
}
