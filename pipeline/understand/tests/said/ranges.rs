use antiphon_understand::{Heard, TimeRange};
use jiff::ToSpan;

use crate::{NOW, check_text};

/// The days of October that it holds, up to the 21st.
fn days(range: &TimeRange) -> String {
    let days = NOW.date().series(1.day()).take(14).filter(|day| range.contains(day.to_datetime(range.from)));
    days.map(|day| day.day().to_string()).collect::<Vec<_>>().join(" ")
}

fn hours(range: &TimeRange) -> String {
    format!("{}-{}", range.from.strftime("%H:%M"), range.until.strftime("%H:%M"))
}

#[test]
fn days_that_would_suit() {
    check_text(
        |heard| Some(heard.time_range(NOW)?.map_or_else(|bad| format!("{bad:?}"), |range| days(&range))),
        &[
            (
                "8 9 10 11 12 13 14 15 16 17 18 19 20 21",
                &["any time", "As soon as possible.", "It doesn't matter.", "mornings"],
            ),
            (
                "9 10 11 12 13 14 16 17 18 19 20 21",
                &[
                    "any day after school but Wednesday",
                    "Anything except Wednesdays.",
                    "not on a Wednesday",
                    "Wednesday doesn't work",
                    "I can't do Wednesday at 3",
                    "any day but not Wednesday",
                ],
            ),
            ("8 9 11 12 15 16 18 19", &["not Monday, Tuesday or Friday", "Monday, Tuesday and Friday are no good"]),
            (
                "13 14 15 16 17 18 19",
                &[
                    "next week",
                    "Sometime next week, please.",
                    "the week of the 15th",
                    "I have Thursday at 3. > the following week",
                    "this week, no, next week",
                    "Move my Friday visit to next week",
                ],
            ),
            ("13 14 15", &["early next week", "between the 13th and the 15th"]),
            (
                "14",
                &[
                    "Tuesday",
                    "next Tuesday at half past three",
                    "Monday, no, Tuesday",
                    "Not Monday, Tuesday.",
                    "I can't do Monday but Tuesday works",
                ],
            ),
            ("9 14", &["Tuesday or Thursday"]),
            ("14 16", &["Tuesday or Thursday next week", "next week, Tuesday or Thursday"]),
            ("14 21", &["Tuesdays", "any Tuesday"]),
            ("8 13 14 15 20 21", &["Monday through Wednesday"]),
            ("11 12", &["this weekend"]),
            ("13 14 15 16 17", &["a weekday next week"]),
            ("18 19 20 21", &["after the 17th", "from the 18th", "the 18th or later", "not before the 18th"]),
            ("8 9 10", &["by Friday", "before Saturday", "within two days"]),
            ("21", &["the end of the month", "late October"]),
            ("Past(2025-10-05)", &["last week"]),
            ("NoSuchDay { month: 2, day: 31 }", &["February 31st in the morning"]),
            ("", &["I need an appointment", "May I book?", "Hello"]),
        ],
    );
}

#[test]
fn hours_that_would_suit() {
    check_text(
        |heard| Some(hours(&heard.time_range(NOW)?.ok()?)),
        &[
            (
                "15:00-23:59",
                &[
                    "any day after school but Wednesday",
                    "after 3",
                    "not before three",
                    "3 pm or later",
                    "I work until 3",
                    "She gets out at three",
                    "any day but after 3",
                ],
            ),
            (
                "00:00-11:59",
                &[
                    "Tuesday morning",
                    "before noon",
                    "not in the afternoon",
                    "afternoon, no, morning",
                    "any day but in the morning",
                ],
            ),
            ("12:00-23:59", &["I can't do mornings", "anything but mornings"]),
            (
                "14:00-16:00",
                &[
                    "between 2 and 4",
                    "from two to four",
                    "2-4 pm",
                    "2 to 4 pm",
                    "after 2 but no later than 4",
                    "around 3",
                ],
            ),
            ("10:00-15:00", &["from ten to three", "between 10 am and 3"]),
            ("15:00-17:59", &["in the afternoon after 3"]),
            ("00:00-23:59", &["Good morning, Tuesday please", "I can't do Wednesday at 3"]),
        ],
    );
}

#[test]
fn a_range_is_passed_to_tools_as_json() {
    let range = Heard::new("next week around 3:30, not on the weekend").time_range(NOW).unwrap().unwrap();
    let expected = serde_json::json!({
        "first_day": "2025-10-13", "last_day": "2025-10-19", "weekdays": [1, 2, 3, 4, 5], "except": [],
        "from": "14:30", "until": "16:30", "near": "15:30",
    });
    assert_eq!(serde_json::to_value(range).unwrap(), expected);
}

#[test]
fn a_year_that_is_said_is_kept() {
    let span = |range: TimeRange| Some(format!("{} {}", range.first_day, range.last_day?));
    check_text(
        |heard| span(heard.time_range(NOW)?.ok()?),
        &[
            ("2026-11-01 2026-11-30", &["next year in November", "November next year", "November of 2026"]),
            ("2025-11-01 2025-11-30", &["in November", "November this year"]),
            (
                "2026-11-02 2026-11-02",
                &[
                    "November 2nd next year",
                    "next year on the 2nd of November",
                    "the first Monday in November of next year",
                    "November 3rd next year, no, the 2nd",
                ],
            ),
        ],
    );
}

#[test]
fn a_time_of_day_that_was_misheard_is_not_taken_for_the_whole_day() {
    check_text(
        |heard| Some(hours(&heard.time_range(NOW)?.ok()?)),
        &[
            ("", &["Next Friday, Arthur School.", "Monday beef or school", "Tuesday, school"]),
            ("00:00-23:59", &["Friday, there is no school", "Monday, she's off school then"]),
            ("15:00-23:59", &["Friday after school", "Friday, school ends then, so after 3"]),
        ],
    );
}

#[test]
fn an_hour_that_is_taken_bounds_those_that_would_suit() {
    check_text(
        |heard| Some(hours(&heard.time_range(NOW)?.ok()?)),
        &[
            ("00:00-14:59", &["I have a meeting at 3 on Monday, so before that"]),
            ("10:00-23:59", &["I can't do 10 am, something after that"]),
            ("", &["that's a bit early"]),
        ],
    );
}
