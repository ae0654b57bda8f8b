//! T13: a child cries, or a television talks, all through the call.

use antiphon_core::*;

use crate::simulated::*;

const OFFER: &str = "Try your keypad.";

fn agent_replying() -> Call {
    let mut call = Call::new(Setup::default());
    call.says(0, 1_000, "When do you open?");
    call
}

fn after_three_false_stops() -> Call {
    let mut call = agent_replying();
    (0..3).for_each(|n| _ = call.says(1_600 + n * 600, 1_800 + n * 600, ""));
    call
}

#[test]
fn after_three_false_stops_the_reply_is_left_to_finish_and_the_keypad_is_offered_once() {
    let mut call = after_three_false_stops();
    call.says(3_500, 3_800, "")
        .says(4_200, 4_500, "")
        .says(8_000, 9_000, "And on Monday?")
        .says(10_000, 10_300, "")
        .run();
    assert_eq!(call.times_of(&Action::Pause).len(), 3);
    assert_eq!(call.heard(), [REPLY, OFFER, REPLY]);
}

#[test]
fn wait_and_keys_still_stop_the_agent() {
    let (mut spoken, mut pressed) = (after_three_false_stops(), after_three_false_stops());
    spoken.says(3_500, 3_800, "Wait, no.").run();
    pressed.at(3_500, Event::Key('#')).run();
    assert!(spoken.reports()[0].interrupted && pressed.reports()[0].interrupted);
}

#[test]
fn other_words_over_the_reply_are_answered_after_it() {
    let mut call = after_three_false_stops();
    call.says(3_400, 4_000, "She is choking.").run();
    let turns: Vec<_> = call.reports().iter().map(|turn| (turn.caller_text.as_str(), turn.interrupted)).collect();
    assert_eq!(turns, [("When do you open?", false), ("", false), ("She is choking.", false)]);
}

#[test]
fn a_television_cuts_three_replies_and_no_more() {
    let mut call = agent_replying();
    (1..8).for_each(|n| _ = call.says(n * 2_000, n * 2_000 + 1_000, "And now the weather."));
    let cut: Vec<_> = call.run().reports().iter().map(|turn| turn.interrupted).collect();
    assert!(cut.len() > 4 && cut[..3] == [true; 3] && !cut[3..].contains(&true), "{cut:?}");
}

#[test]
fn a_turn_ends_when_the_crying_after_it_brings_no_more_words() {
    let mut call = Call::new(Setup::default());
    call.says(0, 60_000, "");
    (1..6).for_each(|n| _ = call.transcript(n * 1_000 + 50, (0, n * 1_000), "When do you open?", false));
    call.transcript(5_100, (0, 5_050), "When do you open?", true).setup.stt[0].delay = NEVER;
    assert_eq!(call.run_until(10_000).heard(), [REPLY]);
    assert_eq!(call.times_of(&Action::EndTurn), [5_050]);
}

#[test]
fn talk_that_never_pauses_is_ended_after_45_seconds() {
    let mut call = Call::new(Setup::default());
    assert_eq!(call.says(0, 600_000, "").run_until(50_000).times_of(&Action::EndTurn), [45_000]);
}

#[test]
fn three_calm_replies_loosen_barge_in_again() {
    let mut call = after_three_false_stops();
    (1..5).for_each(|n| _ = call.says(n * 10_000, n * 10_000 + 1_000, "And on Monday?"));
    call.says(42_000, 42_200, "").run();
    assert_eq!((call.times_of(&Action::Tighten(false)).len(), call.times_of(&Action::Pause).len()), (1, 4));
}

#[test]
fn sound_that_follows_the_start_of_every_reply_does_not_stop_it_for_ever() {
    let mut call = agent_replying();
    (0..9).for_each(|n| _ = call.says(1_450 + n * 600, 1_570 + n * 600, &format!("Echo{n}.")));
    call.run();
    assert_eq!((call.times_of(&Action::Pause).len(), call.heard()[0]), (5, REPLY));
}
