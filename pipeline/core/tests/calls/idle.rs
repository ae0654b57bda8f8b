//! Calls that nobody is on, or that go on too long.

use antiphon_core::*;

use crate::simulated::*;

const PROMPT: &str = "Are you still there?";

fn impatient() -> Call {
    Call::new(Setup { greeting: Some("Hello there."), idle_after: Some(10_000), ..Setup::default() })
}

#[test]
fn t10_noise_does_not_keep_a_call_alive() {
    let (silence, mut steady, mut bursts) = (impatient(), impatient(), impatient());
    steady.says(1_000, 600_000, "");
    (1..600).for_each(|n| _ = bursts.says(n * 1_000, n * 1_000 + 400, ""));
    for mut call in [silence, steady, bursts] {
        call.run();
        assert_eq!(call.heard(), ["Hello there.", PROMPT, "Goodbye now."]);
        assert!(call.reports().iter().all(|turn| turn.source == Source::Prompt && turn.timing.is_none()));
        assert!((21_000..30_000).contains(&call.times_of(&Action::HangUp(HangUpCause::Idle))[0]));
    }
}

#[test]
fn an_answer_to_the_prompt_starts_the_count_again() {
    let mut call = impatient();
    call.says(13_000, 14_000, "Yes, sorry.").run();
    assert_eq!(call.heard(), ["Hello there.", PROMPT, REPLY, PROMPT, "Goodbye now."]);
}

#[test]
fn speech_that_begins_just_before_the_prompt_is_not_talked_over() {
    let mut call = impatient();
    call.says(10_300, 12_000, "When do you open?").run_until(16_000);
    assert_eq!(call.heard(), ["Hello there.", REPLY]);
}

#[test]
fn a_call_on_hold_is_not_idle() {
    let mut call = impatient();
    call.at(2_000, Event::Hold(true)).at(100_000, Event::Hold(false)).run_until(109_000);
    assert_eq!(call.heard(), ["Hello there."]);
    assert_eq!(call.run().heard().len(), 3);
}

#[test]
fn the_longest_call_ends_with_a_goodbye_that_cannot_be_interrupted() {
    let mut call = Call::new(Setup { max_call_length: 2_000, ..Setup::default() });
    call.says(0, 1_000, "When do you open?").says(2_100, 2_400, "Wait.").run();
    assert_eq!(call.heard().last(), Some(&"Goodbye now."));
    assert_eq!(call.times_of(&Action::HangUp(HangUpCause::TooLong)).len(), 1);
}

#[test]
fn a_caller_who_types_is_given_a_minute() {
    let mut call = Call::new(Setup { idle_after: Some(10_000), ..Setup::default() });
    call.at(1_000, Event::Typed("When do you open?".into())).run_until(60_000);
    assert_eq!(call.heard(), [REPLY]);
    assert_eq!(call.run_until(70_000).heard(), [REPLY, "Are you still there?"]);
}

#[test]
fn a_caller_who_has_gone_to_fetch_something_gets_90_seconds() {
    let mut call = impatient();
    call.at(1_000, Event::Waiting(true));
    assert_eq!(call.run_until(90_000).heard(), ["Hello there."]);
    assert_eq!(call.run_until(95_000).heard(), ["Hello there.", PROMPT]);
    assert_eq!(call.run_until(105_000).heard(), ["Hello there.", PROMPT, "Goodbye now."]);
}

#[test]
fn t14_rummaging_while_the_agent_waits_gets_no_reply_and_the_answer_then_does() {
    let mut call = impatient();
    call.at(1_000, Event::Waiting(true));
    (1..16).for_each(|n| _ = call.says(n * 5_000, n * 5_000 + 900, ""));
    call.says(85_000, 87_000, "Here it is.").run_until(95_000);
    assert_eq!(call.heard(), ["Hello there.", REPLY]);
}
