//! The caller speaks over the agent.

use antiphon_core::*;

use crate::simulated::*;

/// A call in which the agent says `REPLY` from 1,280 ms to 3,780 ms.
fn agent_replying() -> Call {
    let mut call = Call::new(Setup::default());
    call.says(0, 1_000, "When do you open?");
    call
}

#[test]
fn t6_the_agent_carries_on_over_a_murmur() {
    for murmur in ["Mm-hm.", "Uh-huh, okay.", "I see."] {
        let mut call = agent_replying();
        call.says(2_000, 2_400, murmur).run();
        assert_eq!((call.heard(), call.requests().len()), (vec![REPLY], 1), "{murmur}");
        assert!(!call.only_turn().0.interrupted);
    }
}

#[test]
fn t6_wait_stops_the_agent() {
    let mut call = agent_replying();
    call.says(2_000, 2_300, "Wait.").run();
    let first_clip = call.line.packets[0].1;
    let last_packet = call.line.packets.iter().rfind(|(_, clip)| *clip == first_clip).unwrap().0;
    assert_eq!(last_packet, 2_120);
    let turns = call.reports();
    assert_eq!(
        (turns[0].interrupted, turns[0].barge_ins[0].resumed, turns[1].caller_text.as_str()),
        (true, false, "Wait.")
    );
}

#[test]
fn t7_a_cough_pauses_the_reply_and_it_resumes_where_it_stopped() {
    let mut call = agent_replying();
    call.says(2_000, 2_200, "").run();
    assert_eq!((call.times_of(&Action::Pause), call.times_of(&Action::Resume)), (vec![2_120], vec![2_480]));
    assert_eq!((call.heard(), call.requests().len()), (vec![REPLY], 1));
    assert_eq!(call.line.packets.len() as u64, 10 * WORD_MS / 20);
    assert!(call.only_turn().0.barge_ins[0].resumed);
}

#[test]
fn a_click_does_not_pause_the_reply() {
    let mut call = agent_replying();
    call.says(2_000, 2_040, "").run();
    assert_eq!((call.times_of(&Action::Pause), call.heard()), (vec![], vec![REPLY]));
}

#[test]
fn noise_that_does_not_end_holds_the_reply_for_two_seconds_at_most() {
    let mut call = agent_replying();
    call.says(2_000, 60_000, "").run();
    assert_eq!((call.times_of(&Action::Resume), call.heard()), (vec![4_120], vec![REPLY]));
}

#[test]
fn t9_history_holds_only_the_words_that_were_played() {
    let mut call = agent_replying();
    call.says(2_150, 3_500, "What about Sunday?").run();
    assert_eq!(call.heard(), ["We open at eight", REPLY]);
    assert_eq!(call.requests()[1], ["When do you open?", "We open at eight", "What about Sunday?"]);
}

#[test]
fn a_partial_with_real_words_cancels_the_reply_before_the_caller_ends() {
    let mut call = agent_replying();
    call.says(2_000, 5_000, "What about Sunday then?").transcript(2_600, (1_060, 2_550), "What about", false).run();
    assert_eq!(call.times_of(&Action::Clear), [2_600]);
}

#[test]
fn a_yes_over_the_end_of_a_question_answers_it() {
    let reply = "Shall I book that for you?".to_owned();
    let mut call = Call::new(Setup { llm: vec![Provider { reply, ..taking(50) }], ..Setup::default() });
    call.says(0, 1_000, "Tuesday is good.").says(2_400, 2_700, "Yes.").run();
    assert_eq!(call.requests()[1].last(), Some(&"Yes."));
}

#[test]
fn a_key_stops_the_reply() {
    let mut call = agent_replying();
    call.at(2_000, Event::Key('#')).run();
    assert_eq!((call.reports()[0].interrupted, call.reports()[1].keys.as_str()), (true, "#"));
}

#[test]
fn hanging_up_reports_what_was_played_and_cancels_the_rest() {
    let mut call = Call::new(Setup { llm: vec![Provider { gap: 200, ..taking(50) }], ..Setup::default() });
    call.says(0, 1_000, "When do you open?").at(1_900, Event::Ended).run();
    let turn = call.only_turn().0;
    assert!(turn.interrupted && REPLY.starts_with(&turn.agent_text) && turn.agent_text.len() < 15, "{turn:?}");
    assert_eq!(call.all(|action| matches!(action, Action::Drop(_)).then_some(())).len(), 1);
}
