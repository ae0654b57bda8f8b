//! Sentences as callers say them and recognizers write them, and what each must be read as.

mod answers;
mod choices;
mod dates;
mod names;
mod properties;
mod ranges;
mod spanish;
mod strings;
mod times;
mod turns;

use std::fmt::Debug;

use antiphon_understand::Heard;
use jiff::civil::{DateTime, date};

/// A Wednesday.
const NOW: DateTime = date(2025, 10, 8).at(9, 0, 0, 0);

/// Each case is what must be read, and the sentences that mean it. `ASKED > SAID` gives the question too.
#[track_caller]
fn check<T: Debug + PartialEq>(read: impl Fn(&Heard) -> T, cases: &[(T, &[&str])]) {
    let mut wrong = Vec::new();
    for (expected, sentences) in cases {
        for sentence in *sentences {
            let heard = sentence
                .split_once(" > ")
                .map_or_else(|| Heard::new(sentence), |(asked, said)| Heard::new(said).after(asked));
            let found = read(&heard);
            if found != *expected {
                wrong.push(format!("{sentence:?} gave {found:?}, not {expected:?}"));
            }
        }
    }
    assert!(wrong.is_empty(), "\n{}", wrong.join("\n"));
}

/// The same, for results that are shortest as text. "" is none.
#[track_caller]
fn check_text(read: impl Fn(&Heard) -> Option<String>, cases: &[(&str, &[&str])]) {
    let cases: Vec<_> = cases.iter().map(|(expected, sentences)| (expected.to_string(), *sentences)).collect();
    check(|heard| read(heard).unwrap_or_default(), &cases);
}
