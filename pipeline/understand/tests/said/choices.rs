use antiphon_understand::{Choice, Pick};
use jiff::civil::date;

use crate::{NOW, check};

fn labelled(labels: &[&str]) -> Vec<Choice> {
    labels.iter().map(|words| Choice { words: words.split('/').map(String::from).collect(), at: None }).collect()
}

#[test]
fn slots_by_place_day_time_or_doctor() {
    let mut slots = labelled(&[
        "Tuesday, October 14th at 9 AM with Dr. Patel",
        "Thursday, October 16th at 3:30 PM with Dr. Okafor",
    ]);
    for with_times in [false, true] {
        if with_times {
            slots[0].at = Some(date(2025, 10, 14).at(9, 0, 0, 0));
            slots[1].at = Some(date(2025, 10, 16).at(15, 30, 0, 0));
        }
        check(
            |heard| heard.choice(&slots, NOW),
            &[
                (
                    Pick::One(0),
                    &[
                        "The first one.",
                        "first",
                        "Tuesday",
                        "the 14th",
                        "nine",
                        "the 9 o'clock",
                        "the morning one",
                        "The earlier one, please.",
                        "option one",
                        "One.",
                        "with Dr. Patel",
                        "doctor Patell",
                        "Not Thursday.",
                        "Either is fine.",
                        "Thursday, no, Tuesday",
                        "Move my Tuesday visit to Friday",
                        "I'll take Tuesday at 9.",
                        "Tuesday, I can't do Thursday",
                    ],
                ),
                (
                    Pick::One(1),
                    &[
                        "the second",
                        "The 2nd one.",
                        "the last one",
                        "number two",
                        "2",
                        "the later one",
                        "3.30",
                        "three thirty",
                        "the three",
                        "Thursday afternoon works",
                        "not the first one",
                        "The first one doesn't work.",
                        "the first, sorry, the second",
                        "330",
                    ],
                ),
                (Pick::Several(vec![0, 1]), &["Yes.", "both", "next week"]),
                (
                    Pick::Neither,
                    &[
                        "Neither.",
                        "No.",
                        "Do you have anything later?",
                        "Friday",
                        "Tuesday at 3:30",
                        "at 4",
                        "None of those work.",
                        "Not Tuesday or Thursday",
                        "What about the 20th?",
                        "Anything else on Tuesday?",
                    ],
                ),
                (Pick::Unclear, &["Hmm.", "Where do I park?", "One second.", "I don't know"]),
            ],
        );
    }
}

#[test]
fn a_lone_offer_takes_yes_or_no() {
    check(
        |heard| heard.choice(&labelled(&["Tuesday at 9 AM"]), NOW),
        &[
            (Pick::One(0), &["Yes.", "That works.", "Tuesday is fine"]),
            (
                Pick::Neither,
                &["No.", "Yes, but at ten.", "Tuesday doesn't work", "Later.", "Can we do Tuesday but later?"],
            ),
        ],
    );
}

#[test]
fn options_by_their_words() {
    let kinds =
        labelled(&["a checkup/physical/well visit", "a sick visit/fever/not feeling well", "a flu shot/vaccine"]);
    check(
        |heard| heard.choice(&kinds, NOW),
        &[
            (
                Pick::One(0),
                &["A checkup.", "just a check-up", "her yearly physical", "a well visit", "a check up, not a flu shot"],
            ),
            (
                Pick::One(1),
                &["She's sick.", "He is not feeling well", "the middle one", "She has a fever since Tuesday"],
            ),
            (Pick::One(2), &["flu shots", "vaccines", "the third", "a flew shot"]),
            (Pick::Several(vec![0, 2]), &["a checkup and a flu shot"]),
            (Pick::Unclear, &["a haircut", "Well, um."]),
        ],
    );
}
