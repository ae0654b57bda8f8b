use antiphon_understand::BadDate;
use jiff::civil::Date;

use crate::{NOW, check_text};

fn shown(date: Result<Date, BadDate>) -> String {
    date.map_or_else(|bad| format!("{bad:?}"), |date| date.to_string())
}

#[test]
fn days_to_come() {
    check_text(
        |heard| heard.date(NOW).map(shown),
        &[
            ("2025-10-08", &["today", "this afternoon", "at 3 this afternoon", "tonight", "this Wednesday", "the 8th"]),
            (
                "2025-10-09",
                &["Tomorrow morning.", "Thursday", "this Thursday", "Thursday of this week", "Thursday's fine"],
            ),
            ("2025-11-03", &["the first Monday in November", "the 1st Monday of next month"]),
            ("2025-10-31", &["the last day of the month", "the last Friday in October"]),
            ("2025-10-10", &["she has soccer on Thursday, so Friday"]),
            ("2025-10-10", &["the day after tomorrow", "in two days", "in a couple of days", "this coming Friday"]),
            (
                "2025-10-14",
                &[
                    "Tuesday",
                    "next Tuesday",
                    "Tuesday next week",
                    "next week on Tuesday",
                    "October 14",
                    "Oct. 14th",
                    "the fourteenth",
                    "14 October",
                    "the 14th of October, 2025",
                    "10/14",
                    "10/14/25",
                    "2025-10-14",
                    "Tuesday the 14th",
                    "on the 14",
                    "Tuesday, October 14th at 3:30",
                    "October 14, 3 pm",
                    "The 14th may be better.",
                    "Which day? > Fourteen.",
                    "I have Tuesday at 3. > Anything later that day?",
                    "I have Monday at 3. > How about the next day?",
                    "at 3:30 October 14",
                    "2's day",
                    "The 14th, if you have room that day",
                    "at 3 October 14th",
                    "Next week is good, maybe Tuesday.",
                ],
            ),
            ("2025-10-15", &["Wednesday", "in a week", "a week from today"]),
            ("2025-10-21", &["a week from Tuesday", "Tuesday after next", "the twenty-first", "October twenty first"]),
            ("2025-11-03", &["the 3rd", "the third", "the third of next month", "November the third"]),
            ("2025-12-20", &["I have December 18th. > What about the 20th?", "I have December 18th. > Saturday?"]),
            ("2026-05-01", &["May 1st", "the first of May", "May first twenty twenty six"]),
        ],
    );
}

#[test]
fn the_correction_wins() {
    check_text(
        |heard| heard.date(NOW).map(shown),
        &[
            (
                "2025-10-10",
                &[
                    "Thursday, no, Friday",
                    "thursday no wait friday",
                    "Friday, not Thursday",
                    "Friday instead of Thursday",
                    "I can't do Thursday, how about Friday?",
                    "Thursday doesn't work. Friday.",
                    "Move it from Thursday to Friday.",
                    "Friday, because Thursday I'm away",
                    "Friday or Monday",
                    "Friday, Thursday is no good",
                    "Why not Friday?",
                ],
            ),
            ("2025-10-17", &["next Thursday, sorry, Friday"]),
            ("2025-12-04", &["December 3rd, I mean the 4th"]),
        ],
    );
}

#[test]
fn impossible_days_say_why() {
    check_text(
        |heard| heard.date(NOW).map(shown),
        &[
            ("NoSuchDay { month: 2, day: 31 }", &["31 February", "February thirty first", "2/31"]),
            ("NoSuchDay { month: 2, day: 29 }", &["February 29th"]),
            ("NoSuchDay { month: 11, day: 31 }", &["the 31st of next month"]),
            ("Past(2025-10-07)", &["yesterday", "October 7th", "Tuesday this week"]),
            ("WrongWeekday(2025-10-15)", &["Tuesday the 15th", "Tuesday, October 15th"]),
        ],
    );
}

#[test]
fn not_every_ordinal_or_month_is_a_day() {
    check_text(
        |heard| heard.date(NOW).map(shown),
        &[(
            "",
            &[
                "May I speak to someone?",
                "the first one",
                "the first available",
                "One second.",
                "on 5th Avenue",
                "She's in 3rd grade.",
                "That's all for today.",
                "How are you today?",
                "Not Tuesday.",
                "555-123-4567",
                "My first name is June.",
                "at 3:30",
                "It's her second visit.",
                "a rating of 4.5",
            ],
        )],
    );
}

#[test]
fn birth_dates() {
    check_text(
        |heard| heard.past_date(NOW).map(shown),
        &[
            (
                "2019-03-04",
                &[
                    "three four nineteen",
                    "March 4th, 2019.",
                    "march fourth twenty nineteen",
                    "the fourth of March two thousand and nineteen",
                    "3/4/19",
                    "03-04-2019",
                    "3, 4, 19.",
                    "3.4.19",
                    "03042019",
                    "030419",
                    "3419",
                    "oh three oh four twenty nineteen",
                    "She was born on March 4, '19.",
                    "2019-03-04",
                    "March for 2019",
                    "March 4th 2018, sorry, 2019",
                    "March 42019",
                    "March 5th, no, the 4th, 2019",
                    "zero three zero four two zero one nine",
                    "March forth, 20 19",
                    "3 4 2,019",
                    "It's Mia, she's 6, March 4th 2019",
                    "March 4th, and the year is 2019",
                    "April, March 4th 2019",
                    "March 4th 2019, April",
                ],
            ),
            ("2019-03-20", &["March twenty two thousand nineteen", "March twenty twenty nineteen", "20/3/2019"]),
            ("2021-12-21", &["twelve twenty one twenty one", "December twenty-first, twenty twenty-one"]),
            ("1985-07-09", &["July ninth nineteen eighty five", "seven nine eighty five"]),
            ("2005-01-02", &["January second oh five", "January 2nd, two thousand five", "one two twenty oh five"]),
            ("2024-06-01", &["June first last year"]),
            ("NoYear", &["March 4th", "three four"]),
            ("Future(2025-12-01)", &["December 1st, 2025"]),
            ("NoSuchDay { month: 2, day: 29 }", &["February 29th, 2019"]),
            ("", &["March 2019", "1112019", "I don't know", "555 123 4567", "2019"]),
        ],
    );
}
