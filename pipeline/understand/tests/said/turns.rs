use antiphon_understand::{Expected, Fit};

use crate::{NOW, check};

#[track_caller]
fn fits(expected: Expected<'_>, complete: &[&str], unfinished: &[&str], unknown: &[&str]) {
    check(
        |heard| heard.fit(expected, NOW),
        &[(Fit::Complete, complete), (Fit::Unfinished, unfinished), (Fit::Unknown, unknown)],
    );
}

#[test]
fn digits_are_whole_at_their_length() {
    fits(
        Expected::Digits(&[6]),
        &["407 712", "four oh seven seven one to"],
        &["407.", "my number is", "407 71 double"],
        &["", "4077123", "I don't have it"],
    );
    fits(Expected::Digits(&[4, 6]), &["407712"], &["40771"], &["4077"]);
    fits(Expected::Phone, &["202 555 0143"], &["202-555", "1 202 555 014"], &["Why?"]);
    fits(Expected::Code(&[3]), &["B as in boy 12"], &["B as in", "B 1"], &[]);
}

#[test]
fn a_birth_date_is_whole_with_its_year() {
    fits(
        Expected::PastDate,
        &["March 4th, 2019.", "March fourth twenty nineteen", "3/4/18"],
        &["March", "March 4th.", "three four", "the fourth of", "She was born"],
        &["March fourth nineteen", "March fourth twenty", "March fourth two thousand", "March 2019"],
    );
}

#[test]
fn answers_days_and_times() {
    fits(
        Expected::YesNo,
        &["Yes.", "Yes it is", "No.", "Say that again", "go for it"],
        &["Yes, but", "Yes, um", "No, I mean"],
        &["Where is it?"],
    );
    fits(Expected::Date, &["Tuesday"], &["next", "October", "Tuesday the"], &["October twenty"]);
    fits(Expected::Time, &["3:30", "three pm"], &["half past", "at"], &["three"]);
    fits(
        Expected::TimeRange,
        &["Tuesday morning", "any time", "any time on Tuesday"],
        &["Tuesday at", "any day but"],
        &["Tuesday"],
    );
    fits(Expected::Name(&["Sarah"]), &["Sarah", "S A R A H"], &["S A", "Her name is"], &["Robert"]);
    fits(Expected::Text, &[], &["Tell her that I called and"], &["Tell her that I called"]);
}
