use antiphon_understand::{Heard, Pick};

use crate::{check, check_text};

#[test]
fn a_name_is_found_by_its_sound() {
    check(
        |heard| heard.name_among(&["Mia", "Maya", "Aiden", "Zoë", "Catherine", "Mary Jane"]),
        &[
            (
                Pick::One(0),
                &[
                    "Mia",
                    "It's for my daughter Mia.",
                    "Mia's",
                    "M-I-A",
                    "Maya, no, Mia",
                    "Mia, not Maya",
                    "Me a",
                    "Meah",
                ],
            ),
            (Pick::One(1), &["Maya.", "M as in Mary, A, Y, A", "Maia"]),
            (Pick::One(2), &["Aidan", "Her name is Ayden", "Aden"]),
            (Pick::One(3), &["Zoey", "zoe"]),
            (Pick::One(4), &["Kathryn", "Katherine"]),
            (Pick::One(5), &["Mary-Jane", "Maryjane"]),
            (Pick::Several(vec![0, 2]), &["Mia and Aiden"]),
            (Pick::Unclear, &["Robert", "Emma", "my son", "I don't know", "", "李"]),
        ],
    );
}

#[test]
fn names_that_sound_the_same_must_be_spelled() {
    check(
        |heard| heard.name_among(&["Sara", "Sarah"]),
        &[
            (Pick::Several(vec![0, 1]), &["Sarah", "Sara"]),
            (Pick::One(0), &["S A R A"]),
            (Pick::One(1), &["Sarah, S-A-R-A-H."]),
        ],
    );
}

#[test]
fn a_different_name_is_not_taken_for_the_only_one() {
    for (said, name) in
        [("Emma", "Amy"), ("Nora", "Noah"), ("Leo", "Liam"), ("No", "Noah"), ("Mila", "Mia"), ("John", "Jack")]
    {
        assert_eq!(Heard::new(said).name_among(&[name]), Pick::Unclear, "{said} for {name}");
    }
}

#[test]
fn a_name_with_no_list() {
    check_text(
        Heard::name,
        &[
            ("Anna", &["Her name is Anna.", "anna", "A, double N, A", "Hannah, sorry, Anna"]),
            ("Pat O'Neil", &["This is Pat O'Neil"]),
            ("", &["Um.", "Could you repeat that?"]),
        ],
    );
}

#[test]
fn spelled_letters_may_be_taken_for_those_that_sound_like_them() {
    check(
        |heard| heard.name_among(&["Ben", "Vera", "Nina", "Mina", "Stephen"]),
        &[
            (Pick::One(0), &["D, E, N", "B-E-M"]),
            (Pick::One(1), &["B, E, R, A"]),
            (Pick::One(2), &["N, I, N, A"]),
            (Pick::One(4), &["F-T-E-P-A-E-M"]),
            (Pick::Unclear, &["K, E, N", "D, E, M", "S, A, R, A"]),
        ],
    );
}

#[test]
fn a_name_between_two_others_picks_neither() {
    assert_eq!(Heard::new("Hayden").name_among(&["Aiden", "Jayden"]), Pick::Several(vec![0, 1]));
}
