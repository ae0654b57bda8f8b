use crate::check_text;

#[test]
fn times_of_day() {
    check_text(
        |heard| heard.time().map(|time| time.strftime("%H:%M").to_string()),
        &[
            (
                "15:30",
                &[
                    "3:30",
                    "3.30",
                    "three thirty",
                    "half past three",
                    "half three",
                    "3:30 p.m.",
                    "330pm",
                    "at 330",
                    "15:30",
                    "3 30 PM",
                    "03:30 PM",
                    "at 3-30",
                    "in the afternoon, 3:30",
                    "next Tuesday at half past three",
                    "Tuesday 330",
                    "at fifteen thirty",
                    "3:30 instead of 4:30",
                    "at 2:30, no, 3:30",
                    "Move my 9 o'clock to 3:30.",
                    "What time? > Three, thirty.",
                ],
            ),
            ("16:15", &["quarter past four in the evening", "a quarter after 4", "four fifteen", "15 minutes past 4"]),
            ("14:50", &["ten to three", "10 minutes before 3"]),
            ("11:45", &["quarter to twelve", "quarter to noon", "a quarter to 12 in the morning", "quarter of 12"]),
            ("12:45", &["quarter to one", "quarter to 1 in the afternoon"]),
            ("12:00", &["noon", "12 noon", "twelve o'clock", "12 pm", "around midday"]),
            ("00:00", &["midnight", "12 a.m."]),
            ("09:05", &["nine oh five", "9:05", "five past nine"]),
            (
                "09:00",
                &[
                    "at nine",
                    "9am",
                    "9 A.M.",
                    "nine in the morning",
                    "around nine-ish",
                    "What time? > Nine.",
                    "Good evening, at 9 please",
                ],
            ),
            ("19:00", &["seven in the evening", "tonight at 7", "at 7 tomorrow evening", "at 6 pm, no, 7"]),
            (
                "16:00",
                &[
                    "at 3, no, 4",
                    "at 3, sorry, make that 4",
                    "at sixteen hundred",
                    "What time? > Do you have one for four?",
                ],
            ),
            ("13:00", &["at one", "What time? > One, please.", "What time? > How about one?"]),
            (
                "",
                &[
                    "three",
                    "I have 3 kids",
                    "at 700 West Avenue",
                    "What time? > The later one.",
                    "What time? > For my 2 boys.",
                    "25:00",
                    "555-123-4567",
                    "March 3",
                    "one two three four",
                    "at 3:75",
                    "the morning one",
                    "Good morning",
                    "I am",
                    "10/14",
                ],
            ),
        ],
    );
}
