//! A synthesiser's word times decide what the caller has heard.

use antiphon_core::*;

use crate::simulated::*;

/// What stands of "We open at eight…" when it is stopped 640 ms in, given the times of its first words.
fn heard(times: &[(usize, u64)]) -> String {
    let interrupted = || {
        let mut call = Call::new(Setup::default());
        call.says(0, 1_000, "When do you open?").says(1_800, 2_100, "Wait.");
        call
    };
    let mut rehearsal = interrupted();
    let spoken = rehearsal.run().all(|action| matches!(action, Action::Speak(..)).then_some(action))[0].clone();
    let (Action::Speak(attempt, lane, _), sent) = (&spoken, rehearsal.times_of(&spoken)[0]) else { unreachable!() };
    let mut call = interrupted();
    for &(letters, middle) in times {
        call.at(sent + 1, Event::Voice(*attempt, *lane, VoiceEvent::Word { letters, middle: ms(middle) }));
    }
    call.run().heard()[0].to_owned()
}

#[test]
fn a_word_is_heard_from_its_middle() {
    assert_eq!(heard(&[(2, 100), (6, 700)]), "We");
    assert_eq!(heard(&[(2, 50), (6, 100), (8, 700)]), "We open");
}

#[test]
fn times_that_stop_short_leave_the_estimate_to_stand() {
    assert_eq!([heard(&[]), heard(&[(2, 100)])], ["We open at"; 2]);
}
