use antiphon_understand::Heard;

use crate::check_text;

#[test]
fn digits_of_a_known_length() {
    check_text(
        |heard| heard.digits(&[6]),
        &[
            (
                "407712",
                &[
                    "407712",
                    "four oh double seven one two",
                    "407,712.",
                    "4-0-7-7-1-2",
                    "forty seventy-seven twelve",
                    "Oh, it's 407 712.",
                    "for oh seven seven one to",
                    "407, um, 712",
                    "I have 2 kids and the number is 407712",
                    "407713, no, 407712",
                    "407 713, sorry, 712",
                    "four zero seven and then seven twelve",
                    "40 double 7 12",
                    "4O7712",
                    "407 and the rest is 712",
                ],
            ),
            ("007000", &["double oh seven triple zero", "oh oh seven thousand"]),
            ("", &["40771", "4077123", "I don't have it", "to for"]),
        ],
    );
}

#[test]
fn digits_of_any_length() {
    check_text(
        |heard| heard.digits(&[]),
        &[("770", &["double seven oh", "I want to give you 770 for that"]), ("", &["Oh, I see.", "the 3rd"])],
    );
}

#[test]
fn phone_numbers() {
    check_text(
        Heard::phone,
        &[
            (
                "2025550143",
                &[
                    "(202) 555-0143",
                    "1-202-555-0143",
                    "+1 202 555 0143",
                    "two oh two, triple five, oh one four three",
                    "202.555.0143",
                    "area code 202, and the number is 555-0143",
                    "two zero two five five five zero one forty three",
                ],
            ),
            ("8005550100", &["one eight hundred five five five oh one hundred"]),
            ("+442079460958", &["plus 44 20 7946 0958"]),
            ("", &["555-0143", "1 202 555 014", "202 555 0143 99"]),
        ],
    );
}

#[test]
fn codes() {
    check_text(
        |heard| heard.code(&[]),
        &[
            (
                "B1277",
                &[
                    "B as in boy, one two double seven",
                    "b1277",
                    "It's B-1277.",
                    "bravo 12 77",
                    "D as in boy 1277",
                    "bee one two seven seven",
                    "It's a B 1277",
                ],
            ),
            (
                "XJK402",
                &[
                    "XJK402",
                    "My member ID is XJK 402.",
                    "x-ray juliet kilo four oh two",
                    "X, J, K, 4, 0, 2",
                    "ex jay kay 402",
                ],
            ),
            ("AO12TH", &["A as in apple, O for Oscar, 12 T H", "AO12TH"]),
            ("AB4", &["a b four", "A B for 4, no, A B 4"]),
            ("", &["I don't have a card", "Why are you asking"]),
        ],
    );
    check_text(|heard| heard.code(&[4]), &[("C123", &["see one two three"]), ("", &["B12"])]);
}
