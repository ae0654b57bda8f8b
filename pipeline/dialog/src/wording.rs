//! How values are put into English, or handed to `spanish`. A phrase that is matched by `has_any` finds its equivalents
//! in the word list of the call's language.

use antiphon_agent::Filter;
use antiphon_understand::{BadDate, Heard, TimeRange};
use jiff::civil::{Date, DateTime, Time};
use serde_json::Value;

use crate::spanish;

const AT: &str = " at ";
/// In "move Tuesday's visit to Friday", these part what is from what is wanted.
pub(crate) const TOWARDS: [&str; 6] = ["to", "until", "till", "for", "al", "para"];
/// After one of those, these begin a time, where "to move" and "for Mia" do not.
pub(crate) const TIME_OPENERS: [&str; 18] = [
    "next", "the", "this", "a", "an", "any", "some", "sometime", "another", "later", "earlier", "after", "before",
    "early", "late", "around", "el", "la",
];
/// A clause with one of these tells of the past, so its day is no wish.
pub(crate) const LOOKING_BACK: [&str; 6] = ["since", "yesterday", "ago", "last", "woke", "born"];
pub(crate) const JOINTS: [&str; 7] = [AND, " but ", " so ", " because ", " y ", " pero ", " porque "];
pub(crate) const AND: &str = " and ";
/// After a name, these make it somebody else's: "Mia's brother".
const KIN: [&str; 7] = ["twin", "brother", "sister", "sibling", "little", "big", "older"];
const PARENTS: [&str; 6] = ["mom", "mum", "mother", "dad", "father", "grand"];
const OTHER: &str = " other ";
pub(crate) const SIBLINGS: [&str; 5] = ["twin", "brother", "sister", "sibling", "other child"];
pub(crate) const THE_OTHER: [&str; 4] = ["the other one", "the other time", "the other appointment", "the other visit"];
pub(crate) const BOTH: [&str; 4] = ["both", "all of them", "all three", "the two of them"];
/// With one of these, "both" speaks of people.
pub(crate) const PEOPLE: [&str; 7] = ["kids", "children", "twins", "boys", "girls", "sons", "daughters"];
/// These ask for the same again. So does "too", where it ends a clause.
pub(crate) const AS_WELL: [&str; 5] = ["also", "as well", "same for", "same thing for", "same with"];
pub(crate) const TOO: &str = "too";
pub(crate) const PLEASE: &str = "please";
/// After these, "'s" shows no owner.
pub(crate) const PRONOUNS: [&str; 9] = ["that", "it", "he", "she", "there", "here", "what", "who", "let"];
/// "Make it eleven" changes what was just spoken of.
pub(crate) const MAKE: &str = "make";
pub(crate) const SAME_TIME: [&str; 1] = ["same time"];
pub(crate) const LATER: [&str; 5] = ["later", "after that", "too early", "bit early", "little early"];
pub(crate) const EARLIER: [&str; 5] = ["earlier", "before that", "too late", "bit late", "little late"];
pub(crate) const SOONER: [&str; 1] = ["sooner"];
/// Days from the time that was spoken of.
pub(crate) const SHIFTS: [(&str, i8); 13] = [
    ("two weeks later", 14),
    ("back two weeks", 14),
    ("by two weeks", 14),
    ("week earlier", -7),
    ("week later", 7),
    ("back a week", 7),
    ("back one week", 7),
    ("by a week", 7),
    ("by one week", 7),
    ("out a week", 7),
    ("a day later", 1),
    ("back a day", 1),
    ("a day earlier", -1),
];
pub(crate) const YES: &str = "yes";
pub(crate) const KEEP: [&str; 4] = ["keep", "keeping", "still want the", "still need the"];
pub(crate) const NOT: &str = "not";
pub(crate) const BUT: &str = "but";
pub(crate) const FOR: &str = "for";
pub(crate) const WHAT_ABOUT: [&str; 2] = ["what about", "how about"];
/// These ask whether a write was made.
pub(crate) const WAS_IT_DONE: [&str; 7] =
    ["go through", "went through", "gone through", "did you", "did that", "did it", "is it done"];
/// Words that say no more than whom a task is for.
pub(crate) const AROUND_A_NAME: &str = "and too now also no not nope yes yeah okay ok oh um uh sorry actually wait i we \
    d s ll m meant mean said it its is was this that the a an one other another same thing for of with to at as well \
    please thanks thank you instead rather then next what how about can could would do like need want let lets my our her \
    his their son daughter child kid twin brother sister sibling appointment visit name called wrong so just";
/// The caller is going for something, and will be back.
pub(crate) const FETCHING: [&str; 16] = [
    "let me find",
    "let me get my",
    "let me get the",
    "let me get it",
    "let me grab",
    "let me look for",
    "let me look it up",
    "let me go get",
    "let me go find",
    "let me check my",
    "let me check the",
    "go get my",
    "need to grab",
    "have to find my",
    "need to find my",
    "still looking",
];
pub(crate) const HESITATIONS: [&str; 8] = ["um", "uh", "oh", "okay", "ok", "sorry", "please", "hmm"];
pub(crate) const IT: &str = "it";
pub(crate) const YES_NO: [&str; 2] = ["Yes.", "No."];
pub(crate) const PLACES: [&str; 3] = ["The first one.", "The second one.", "The third one."];

/// Whether any of these phrases was said, and not denied.
pub(crate) fn has_any(words: &str, phrases: &[&str]) -> bool {
    let heard = Heard::new(words);
    phrases.iter().any(|phrase| heard.has_phrase(phrase))
}

/// The words, parted at punctuation and at "and". A mark stays with its clause.
pub(crate) fn clauses(words: &str) -> Vec<&str> {
    let parts = words.split_inclusive([',', '.', '?', '!', ';']).flat_map(|part| part.split(AND));
    parts.filter(|part| part.contains(char::is_alphanumeric)).collect()
}

/// Whether the words join two things with "and".
pub(crate) fn has_and(words: &str) -> bool {
    words.to_lowercase().contains(if spanish::is_spoken() { spanish::AND } else { AND })
}

/// The words, in which "Mia's brother" no longer names Mia.
pub(crate) fn without_kin(words: &str) -> String {
    if spanish::is_spoken() {
        return spanish::without_kin(&words.replace('’', "'"));
    }
    // "Mia's mom" calls about Mia, unless she goes on to speak of "her brother".
    let parents = PARENTS.iter().filter(|_| SIBLINGS.iter().chain(&[OTHER]).any(|sibling| words.contains(sibling)));
    KIN.iter().chain(parents).fold(words.replace('’', "'"), |words, kin| words.replace(&format!("'s {kin}"), kin))
}

/// A value as it is said. Text in the form of an ISO date or time is said as one.
pub(crate) fn value(value: &Value, filter: Option<Filter>, today: Date) -> String {
    let text = match value {
        Value::Null => return String::new(),
        Value::Bool(true) if spanish::is_spoken() => return "sí".into(),
        Value::Bool(on) => return if *on { "yes" } else { "no" }.into(),
        Value::Array(items) => {
            let items = items.iter().map(|item| self::value(item, filter, today)).collect();
            return if spanish::is_spoken() { spanish::list(items, "y") } else { list(items, "and") };
        }
        Value::Object(row) => {
            return row.values().next().map(|first| self::value(first, filter, today)).unwrap_or_default();
        }
        Value::Number(number) => number.to_string(),
        Value::String(text) => text.clone(),
    };
    let (day, clock) = match moment(&text) {
        Some(at) => (Some(at.date()), Some(at.time())),
        None => (Date::strptime("%Y-%m-%d", &text).ok(), text.parse().ok().filter(|_| text.find(':') == Some(2))),
    };
    match (filter, day, clock) {
        (Some(Filter::Spell), ..) => spelled(&text),
        _ if spanish::is_spoken() => spanish::moment(filter, day, clock, today).unwrap_or(text),
        (Some(Filter::Day), Some(day), _) => day.strftime("%A").to_string(),
        (Some(Filter::Time), _, Some(clock)) | (_, None, Some(clock)) => time(clock),
        (Some(Filter::Date), Some(day), _) | (_, Some(day), None) => date(day, today),
        (_, Some(day), Some(clock)) => format!("{}{AT}{}", date(day, today), time(clock)),
        (_, None, None) => text,
    }
}

/// The wall-clock time in an ISO date and time. An offset is left aside.
pub(crate) fn moment(text: &str) -> Option<DateTime> {
    let has_both = text.len() >= 16 && text.as_bytes()[4] == b'-';
    has_both.then(|| text.trim_end_matches('Z').parse().ok()).flatten()
}

/// Options as a choice. A day is named once for all its times.
pub(crate) fn options(labels: &[&str]) -> String {
    if spanish::is_spoken() {
        return spanish::options(labels);
    }
    let day = |at: usize| labels[at].split_once(AT).map(|(day, _)| day);
    let short = labels.iter().enumerate().map(|(at, label)| match label.split_once(AT) {
        Some((_, time)) if at > 0 && day(at) == day(at - 1) => time.to_owned(),
        _ => (*label).to_owned(),
    });
    list(short.collect(), "or")
}

pub(crate) fn range(range: &TimeRange, today: Date) -> String {
    if spanish::is_spoken() {
        return spanish::range(range, today);
    }
    let mut parts = vec![match range.last_day {
        Some(last) if last == range.first_day => date(last, today),
        Some(last) => format!("from {} to {}", date(range.first_day, today), date(last, today)),
        None if range.first_day > today => format!("from {}", date(range.first_day, today)),
        None => "any day".into(),
    }];
    if range.weekdays.len() < 7 && range.last_day != Some(range.first_day) {
        parts.push(format!("on a {}", list(range.weekdays.iter().map(|day| format!("{day:?}")).collect(), "or")));
    }
    parts.extend(range.except.iter().map(|&day| format!("not {}", date(day, today))));
    parts.extend(match (range.near, range.from > Time::MIN, range.until < Time::constant(23, 59, 0, 0)) {
        (Some(near), ..) => Some(format!("around {}", time(near))),
        (_, true, true) => Some(format!("between {} and {}", time(range.from), time(range.until))),
        (_, true, false) => Some(format!("from {}", time(range.from))),
        (_, false, true) => Some(format!("by {}", time(range.until))),
        (_, false, false) => None,
    });
    parts.join(", ")
}

pub(crate) fn past_time() -> &'static str {
    if spanish::is_spoken() { spanish::PAST_TIME } else { "That time has already passed." }
}

/// What is wrong with a date, as a sentence.
pub(crate) fn bad_date(bad: BadDate) -> String {
    match bad {
        _ if spanish::is_spoken() => spanish::bad_date(bad),
        BadDate::NoSuchDay { month, day } => match Date::new(2000, month, 1) {
            Ok(first) => format!("There is no {} {}.", first.strftime("%B"), ordinal(day)),
            Err(_) => "There is no such date.".into(),
        },
        BadDate::Past(_) => "That day has already passed.".into(),
        BadDate::Future(_) => "That date is still in the future.".into(),
        BadDate::NoYear => "I need the year too.".into(),
        BadDate::WrongWeekday(day) => format!("{} is a {}.", month_and_day(day), day.strftime("%A")),
    }
}

fn date(day: Date, today: Date) -> String {
    match (day - today).get_days() {
        0..=300 => format!("{}, {}", day.strftime("%A"), month_and_day(day)),
        _ => format!("{}, {}", month_and_day(day), day.year()),
    }
}

fn month_and_day(day: Date) -> String {
    format!("{} {}", day.strftime("%B"), ordinal(day.day()))
}

fn ordinal(day: i8) -> String {
    let ending = match (day % 10, day / 10) {
        (_, 1) => "th",
        (1, _) => "st",
        (2, _) => "nd",
        (3, _) => "rd",
        _ => "th",
    };
    format!("{day}{ending}")
}

fn time(clock: Time) -> String {
    clock.strftime(if clock.minute() == 0 { "%-I %p" } else { "%-I:%M %p" }).to_string()
}

/// A phone number keeps its usual groups. Commas keep a voice from reading "A" as the article.
fn spelled(text: &str) -> String {
    let characters: Vec<_> = text.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_uppercase).collect();
    if characters.len() == 10 && characters.iter().all(char::is_ascii_digit) {
        let digits = String::from_iter(characters);
        return format!("{}-{}-{}", &digits[..3], &digits[3..6], &digits[6..]);
    }
    characters.iter().map(char::to_string).collect::<Vec<_>>().join(", ")
}

fn list(mut items: Vec<String>, joint: &str) -> String {
    let last = items.pop().unwrap_or_default();
    if items.is_empty() { last } else { format!("{}, {joint} {last}", items.join(", ")) }
}
