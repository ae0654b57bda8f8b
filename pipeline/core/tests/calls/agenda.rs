//! What the agent says unasked: the recording notice, and the remarks of whoever controls the call.

use antiphon_core::*;

use crate::simulated::*;

const NOTICE: &str = "This call is recorded so that we can check what was agreed.";
const REMARK: &str = "Your results have just come in.";

fn recorded() -> Call {
    Call::new(Setup { recording_notice: Some(NOTICE), greeting: Some("Hello there."), ..Setup::default() })
}

fn remark(text: &str, interrupts: bool, then: Option<Sequel>) -> Event {
    Event::Say(Remark { text: text.into(), interrupts, then, ..Remark::default() })
}

#[test]
fn nothing_pauses_the_notice_and_a_murmur_or_a_hello_over_it_is_dropped() {
    for words in ["", "Okay.", "Hello?"] {
        let mut call = recorded();
        call.says(500, 1_200, words).at(1_500, remark(REMARK, true, None)).run();
        assert_eq!((call.heard()[0], call.heard().last()), (NOTICE, Some(&REMARK)), "{words}");
        assert!(call.times_of(&Action::Pause).is_empty() && call.requests().is_empty());
        assert_eq!(recorded().says(500, 1_200, words).run().heard(), [NOTICE, "Hello there."]);
    }
}

#[test]
fn what_is_asked_or_pressed_over_the_notice_is_answered_after_it() {
    let (mut asks, mut goes_on, mut presses) = (recorded(), recorded(), recorded());
    asks.says(500, 1_500, "Wait, my son can't breathe.");
    goes_on.says(2_500, 4_500, "Wait, my son can't breathe.");
    presses.at(500, Event::Key('0'));
    for (mut call, input) in [(asks, "can't breathe."), (goes_on, "can't breathe."), (presses, "(keypad: 0)")] {
        assert_eq!(call.run().heard(), [NOTICE, REPLY]);
        assert!(call.requests()[0][1].ends_with(input));
    }
}

#[test]
fn a_remark_waits_until_neither_side_is_talking_and_goes_into_the_history() {
    let mut call = Call::new(Setup::default());
    call.says(0, 1_000, "When do you open?").at(500, remark(REMARK, false, None)).says(9_000, 9_900, "What are they?");
    assert_eq!(call.run().heard(), [REPLY, REMARK, REPLY]);
    assert_eq!(call.requests()[1], ["When do you open?", &format!("{REPLY} {REMARK}"), "What are they?"]);
    assert!(call.reports()[1].source == Source::Prompt && call.reports()[1].timing.is_none());
}

#[test]
fn a_remark_that_interrupts_cuts_a_reply_and_goes_ahead_of_those_that_wait() {
    let mut call = Call::new(Setup::default());
    call.says(0, 1_000, "When do you open?").at(1_900, remark("Also this.", false, None));
    call.at(2_100, remark(REMARK, true, None)).run();
    assert_eq!(call.heard(), ["We open at eight", REMARK, "Also this."]);
}

#[test]
fn a_caller_who_is_interrupted_by_a_remark_is_answered_after_it() {
    for at in [500, 1_150] {
        let mut call = Call::new(Setup::default());
        assert_eq!(
            call.says(0, 1_000, "When do you open?").at(at, remark(REMARK, true, None)).run().heard(),
            [REMARK, REPLY]
        );
    }
}

#[test]
fn a_farewell_is_played_in_full_and_nothing_is_taken_after_it() {
    let mut call = Call::new(Setup::default());
    call.at(100, remark("We must go now.", true, Some(Sequel::HangUp))).at(200, remark(REMARK, true, None));
    assert!(!call.says(400, 800, "Wait, no.").run_until(300).engine.takes_remarks());
    assert_eq!(call.run().heard(), ["We must go now."]);
    assert_eq!(call.times_of(&Action::HangUp(HangUpCause::Finished)).len(), 1);
}

#[test]
fn an_ordered_transfer_follows_what_was_to_be_said_and_the_agent_comes_back_if_it_fails() {
    let mut call = Call::new(Setup::default());
    call.at(100, remark(REMARK, false, None)).at(110, remark("", false, Some(Sequel::Transfer("200".into()))));
    call.at(9_000, Event::TransferFailed).run();
    assert!((1_600..1_700).contains(&call.times_of(&Action::Transfer("200".into()))[0]));
    assert_eq!(call.heard(), [REMARK, REPLY]);
}

#[test]
fn only_so_many_remarks_may_wait() {
    let mut call = Call::new(Setup::default());
    (0..40).for_each(|_| _ = call.at(100, remark(REMARK, false, None)));
    assert!(!call.run_until(100).engine.takes_remarks());
    assert_eq!(call.run().heard().len(), 17);
    assert!(call.engine.takes_remarks());
}

#[test]
fn a_replys_keys_follow_its_words_of_which_it_needs_none() {
    for words in [vec![], vec![(0, WriterEvent::Sentences("One moment.".into()))]] {
        let script = [words.clone(), vec![(0, WriterEvent::Keys("12#".into())), (0, WriterEvent::Finished)]].concat();
        let mut call = Call::new(Setup { script, ..Setup::default() });
        call.says(0, 1_000, "Enter your code.").run();
        assert_eq!(call.heard(), [if words.is_empty() { "" } else { "One moment." }]);
        assert_eq!(call.times_of(&Action::SendKeys("12#".into())), [call.line.packets.last().unwrap().0]);
    }
}
