use antiphon_understand::{BadDate, Choice, Expected, Heard};
use fastrand::Rng;
use jiff::ToSpan;
use jiff::civil::{Date, DateTime, date, time};

use crate::NOW;

const UNITS: &str = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen \
    sixteen seventeen eighteen nineteen";
const TENS: &str = "twenty thirty forty fifty sixty seventy eighty ninety";
const ORDINALS: &str = "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth \
    fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth";

fn nth(words: &str, n: i16) -> String {
    words.split(' ').nth(n as usize).unwrap().into()
}

fn cardinal(n: i16) -> String {
    match (n / 10, n % 10) {
        (0 | 1, _) => nth(UNITS, n),
        (tens, 0) => nth(TENS, tens - 2),
        (tens, unit) => format!("{} {}", nth(TENS, tens - 2), nth(UNITS, unit)),
    }
}

fn ordinal(n: i16) -> String {
    match n {
        ..=20 => nth(ORDINALS, n - 1),
        30 => "thirtieth".into(),
        _ => format!("{} {}", cardinal(n / 10 * 10), ordinal(n % 10)),
    }
}

fn two_digits(n: i16) -> String {
    if n < 10 { format!("oh {}", cardinal(n)) } else { cardinal(n) }
}

fn year(n: i16) -> String {
    match n {
        2000 => "two thousand".into(),
        2001..=2009 => format!("two thousand and {}", cardinal(n % 100)),
        _ => format!("{} {}", cardinal(n / 100), two_digits(n % 100)),
    }
}

#[test]
fn every_birth_date_survives_every_way_of_saying_it() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..1_500 {
        let born = NOW.date() - rng.i32(0..90 * 365).days();
        let (month, day, name) = (i16::from(born.month()), i16::from(born.day()), born.strftime("%B"));
        let mut forms = vec![
            format!("{name} {} {}", ordinal(day), year(born.year())),
            format!("{name} {} {}", cardinal(day), year(born.year())),
            format!("the {} of {name} {}", ordinal(day), year(born.year())),
            format!("{} {} {}", cardinal(month), cardinal(day), year(born.year())),
            format!("{} {} {}", two_digits(month), two_digits(day), two_digits(born.year() % 100)),
        ];
        forms.extend(
            ["%B %-d, %Y.", "%-m/%-d/%Y", "%-m-%-d-%y", "%m%d%Y", "%Y-%m-%d"]
                .map(|form| born.strftime(form).to_string()),
        );
        for said in forms {
            assert_eq!(Heard::new(&said).past_date(NOW), Some(Ok(born)), "{said}");
        }
    }
}

#[test]
fn days_are_counted_across_the_ends_of_months_and_years() {
    for today in date(2023, 12, 1).series(1.day()).take(460) {
        let read = |said: &str| Heard::new(said).date(today.at(9, 0, 0, 0)).unwrap();
        let first_from_today = |is_it: &dyn Fn(&Date) -> bool| today.series(1.day()).find(is_it).unwrap();
        assert_eq!(read("the day after tomorrow"), Ok(today + 2.days()));
        for day in [1, 28, 29, 30, 31] {
            assert_eq!(
                read(&format!("the {}", ordinal(day.into()))),
                Ok(first_from_today(&|date| date.day() == day)),
                "{today}"
            );
            let next = today.last_of_month() + 1.day();
            let expected =
                Date::new(next.year(), next.month(), day).map_err(|_| BadDate::NoSuchDay { month: next.month(), day });
            assert_eq!(read(&format!("the {} of next month", ordinal(day.into()))), expected, "{today}");
        }
        for ahead in [0, 1, 31, 200] {
            let day = today + ahead.days();
            assert_eq!(read(&day.strftime("%A, %B %-d").to_string()), Ok(day), "{today}");
        }
        let monday = first_from_today(&|date| *date > today && date.weekday().to_monday_zero_offset() == 0);
        assert_eq!(read("next Thursday"), Ok(monday + 3.days()), "{today}");
    }
}

#[test]
fn every_five_minutes_of_the_day() {
    for (hour, minute) in (0..24).flat_map(|hour| (5..60).step_by(5).map(move |minute| (hour, minute))) {
        let (on_dial, half) = ((hour + 11) % 12 + 1, if hour < 12 { "a.m." } else { "p.m." });
        for said in
            [format!("{on_dial}:{minute:02} {half}"), format!("{} {} {half}", cardinal(on_dial), two_digits(minute))]
        {
            assert_eq!(Heard::new(&said).time(), Some(time(hour as i8, minute as i8, 0, 0)), "{said}");
        }
    }
}

#[test]
fn digits_survive_any_grouping() {
    let mut rng = Rng::with_seed(2);
    for _ in 0..2_000 {
        let digits: Vec<i16> = (0..9).map(|_| rng.i16(0..10)).collect();
        let (mut said, mut rest) = (Vec::new(), &digits[..]);
        while let [first, tail @ ..] = rest {
            let (words, used) = match (tail.first(), rng.u8(0..4)) {
                (Some(second), 0) if second == first => (format!("double {}", cardinal(*first)), 2),
                (Some(second), 1) if *first > 0 => (format!("{},", cardinal(first * 10 + second)), 2),
                (Some(second), 2) => (format!("{first}{second}"), 2),
                _ if *first == 0 => ("oh".into(), 1),
                _ => (cardinal(*first), 1),
            };
            said.push(words);
            rest = &rest[used..];
        }
        let (said, expected) = (said.join(" "), digits.iter().map(i16::to_string).collect());
        assert_eq!(Heard::new(&said).digits(&[9]), Some(expected), "{said}");
    }
}

#[test]
fn no_words_at_no_time_cause_a_panic() {
    let lists = include_str!("../../words/en.toml");
    let mut words: Vec<&str> = lists.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let odd = [
        "0",
        "31",
        "99",
        "2019",
        "99999999999999999999",
        "3rd",
        "İß",
        "李",
        "'s",
        "n't",
        "{{x}}",
        "'; DROP TABLE",
        "\0",
        "٣",
        "+",
        "B",
    ];
    let numbers = UNITS.split(' ').chain(["hundred", "thousand", "double", "March", "next", "week", "oh", "to", "no"]);
    words.extend(odd.into_iter().chain(numbers).cycle().take(3_000));
    let mut rng = Rng::with_seed(3);
    let sentence = |rng: &mut Rng| -> String {
        (0..rng.usize(0..9))
            .flat_map(|_| {
                [words[rng.usize(..words.len())], [" ", " ", " ", ", ", ":", "/", "-", ".", "? ", ""][rng.usize(..10)]]
            })
            .collect()
    };
    let long = ["double ", "nine hundred ", "Tuesday at 3, no, ", "a "].map(|words| words.repeat(5_000));
    for n in 0..1_500 {
        let said = long.get(n).cloned().unwrap_or_else(|| sentence(&mut rng));
        let (other, now) = (sentence(&mut rng), [NOW, DateTime::MIN, DateTime::MAX][n % 3]);
        let heard = Heard::new(&said).after(&other);
        let options = [Choice { words: vec![other.clone()], at: None }, Choice { words: vec![], at: Some(NOW) }];
        let names = [other.as_str(), "Mia"];
        let kinds = [
            Expected::YesNo,
            Expected::Date,
            Expected::PastDate,
            Expected::Time,
            Expected::TimeRange,
            Expected::Digits(&[0, 4]),
            Expected::Phone,
            Expected::Code(&[3]),
            Expected::Name(&names),
            Expected::Choice(&options),
        ];
        let read = || (kinds.map(|kind| heard.fit(kind, now)), heard.gist(), heard.name(), heard.has_phrase(&other));
        assert!(std::panic::catch_unwind(read).is_ok(), "{said:?} after {other:?} at {now}");
        assert!(heard.date(now).and_then(Result::ok).is_none_or(|date| date >= now.date()), "{said:?}");
        assert!(heard.digits(&[4]).is_none_or(|digits| digits.len() == 4), "{said:?}");
    }
}
