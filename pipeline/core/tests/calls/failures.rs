//! Whatever fails, the caller hears something.

use antiphon_core::*;

use crate::simulated::*;

const APOLOGY: &str = "Sorry, something went wrong.";

fn failing_after(count: usize) -> Provider {
    Provider { fails_after: Some(count), ..taking(50) }
}

fn one_turn(setup: Setup) -> Call {
    let mut call = Call::new(setup);
    call.says(0, 1_000, "When do you open?").run();
    call
}

#[test]
fn r9_what_was_said_before_the_stream_dropped_stands_and_an_apology_follows() {
    let reply = "We open at eight. On Sundays we are closed.".to_owned();
    let mut call = one_turn(Setup { llm: vec![Provider { reply, gap: 45, ..failing_after(8) }], ..Setup::default() });
    let said = call.heard()[0].to_owned();
    assert!(said.starts_with("We open at eight.") && said.ends_with(APOLOGY) && !said.contains("closed"), "{said}");
    call.says(9_000, 10_000, "Hello?").run();
    assert_eq!(call.requests()[1][1], said);
}

/// A stream that holds only half of a tool's arguments has no text, and ends in a failure.
#[test]
fn r9_a_stream_that_drops_before_any_words_ends_in_an_apology_behind_the_gate() {
    let call = one_turn(Setup { llm: vec![failing_after(0)], ..Setup::default() });
    let (turn, timing) = call.only_turn();
    assert_eq!((turn.agent_text.as_str(), turn.source, call.first_packet()), (APOLOGY, Source::Fallback, 1_280));
    assert_eq!(
        (timing.answer, verdict(timing), timing.culprit(&Budget::default())),
        (None, Verdict::Missed, Some(Stage::Ttft))
    );
}

#[test]
fn a_standby_writes_the_reply_when_the_primary_fails_unheard() {
    for tokens in [0, 2, 6] {
        let standby = Provider {
            reply: "At eight, as ever.".into(),
            lane: Lane { when: StandbyWhen::Failed, embedded: true },
            ..taking(50)
        };
        let call = one_turn(Setup { llm: vec![failing_after(tokens), standby], ..Setup::default() });
        assert_eq!(call.heard(), ["At eight, as ever."]);
        assert_eq!(call.only_turn().1.stage(Stage::Ttft).action, Some(CeilingAction::FailedOver));
    }
}

#[test]
fn a_standby_voice_takes_over_in_the_middle_of_a_reply() {
    let llm = vec![Provider { gap: 40, ..taking(50) }];
    let standby = Provider { lane: Lane { when: StandbyWhen::Failed, embedded: false }, ..taking(50) };
    let call = one_turn(Setup { llm, tts: vec![failing_after(1), standby], ..Setup::default() });
    let mut lanes = call.all(|action| if let Action::Play(_, sound) = action { Some(sound.samples[1]) } else { None });
    lanes.dedup();
    assert_eq!((call.heard(), lanes), (vec![REPLY], vec![0, 1]));
}

#[test]
fn each_hard_timeout_ends_in_speech() {
    let stalled = || vec![taking(NEVER)];
    let cases = [
        (Setup { stt: stalled(), ..Setup::default() }, Stage::Stt, "Please say that again."),
        (Setup { llm: stalled(), ..Setup::default() }, Stage::Ttft, APOLOGY),
        (Setup { tts: stalled(), ..Setup::default() }, Stage::Tts, APOLOGY),
    ];
    for (setup, stage, said) in cases {
        let call = one_turn(setup);
        assert_eq!((call.heard(), call.only_turn().1.stage(stage).action), (vec![said], Some(CeilingAction::Failed)));
        assert!((4_000..4_300).contains(&call.first_packet()));
    }
}

#[test]
fn a_recogniser_that_never_finalizes_leaves_its_partial_to_be_answered() {
    let mut call = Call::new(Setup { stt: vec![taking(NEVER)], ..Setup::default() });
    call.says(0, 1_000, "").transcript(900, (0, 800), "when do you open", false).run();
    assert_eq!((call.heard(), call.first_packet()), (vec![REPLY], 4_060));
}

#[test]
fn a_reply_with_nothing_speakable_is_a_failure() {
    let call = one_turn(Setup { llm: vec![Provider { reply: "😀".into(), ..taking(50) }], ..Setup::default() });
    assert_eq!(call.heard(), [APOLOGY]);
}

#[test]
fn three_failures_in_a_row_end_the_call_and_a_success_resets_the_count() {
    let mut call = Call::new(Setup::default());
    for (n, fails) in (0..).zip([true, true, false, true, true, true]) {
        call.setup.llm[0].fails_after = fails.then_some(0);
        call.says(n * 8_000, n * 8_000 + 1_000, "Hello?").run();
    }
    assert_eq!(call.heard(), [APOLOGY, APOLOGY, REPLY, APOLOGY, APOLOGY, "Please call back later."]);
    assert_eq!(call.times_of(&Action::HangUp(HangUpCause::Failures)), [call.line.packets.last().unwrap().0]);
}

fn given_up_with_a_rescue() -> Call {
    let mut call = Call::new(Setup { llm: vec![failing_after(0)], rescue: Some("sip:desk"), ..Setup::default() });
    (0..3).for_each(|n| _ = call.says(n * 8_000, n * 8_000 + 1_000, "Hello?"));
    call.run();
    call
}

#[test]
fn p6_the_last_apology_is_followed_by_a_transfer_where_there_is_a_target() {
    let call = given_up_with_a_rescue();
    assert_eq!(call.heard(), [APOLOGY, APOLOGY, "I will put you through."]);
    assert_eq!(call.times_of(&Action::Transfer("sip:desk".into())), [call.line.packets.last().unwrap().0]);
    assert!(call.times_of(&Action::HangUp(HangUpCause::Failures)).is_empty());
}

#[test]
fn p6_if_that_transfer_fails_the_agent_says_goodbye() {
    let mut call = given_up_with_a_rescue();
    call.at(30_000, Event::TransferFailed).run();
    assert_eq!(call.heard()[3..], ["Please call back later."]);
    assert_eq!(call.times_of(&Action::HangUp(HangUpCause::Failures)), [call.line.packets.last().unwrap().0]);
}

#[test]
fn p6_a_caller_is_not_asked_to_speak_up_when_every_recogniser_is_down() {
    let mut call = Call::new(Setup { stt: vec![taking(NEVER)], ..Setup::default() });
    call.engine.set_standing(Stage::Stt, Standing { all_down: true, ..Standing::default() });
    assert_eq!(call.says(0, 1_000, "Hello?").run().heard(), [APOLOGY]);
    assert_eq!(call.first_packet(), 2_060);
}

#[test]
fn p2_a_voice_that_goes_silent_in_the_middle_of_a_reply_is_replaced_within_a_second() {
    let llm = vec![Provider { gap: 40, ..taking(50) }];
    let mut call = Call::new(Setup { llm, tts: vec![taking(20), taking(50)], ..Setup::default() });
    call.says(0, 1_000, "When do you open?").run_until(1_350);
    call.setup.tts[0].delay = NEVER;
    call.run();
    let mut lanes = call.all(|action| if let Action::Play(_, sound) = action { Some(sound.samples[1]) } else { None });
    lanes.dedup();
    let longest_gap = call.line.packets.windows(2).map(|pair| pair[1].0 - pair[0].0).max().unwrap();
    assert_eq!((call.heard(), lanes), (vec![REPLY], vec![0, 1]));
    assert!(longest_gap <= 1_100, "{longest_gap}");
}

#[test]
fn p4_an_llm_that_stalls_after_its_first_token_is_replaced_in_a_second_and_blamed() {
    let call = one_turn(Setup { llm: vec![Provider { gap: NEVER, ..taking(50) }, taking(50)], ..Setup::default() });
    let timing = call.only_turn().1;
    assert_eq!((call.heard(), timing.culprit(&Budget::default())), (vec![REPLY], Some(Stage::Ttft)));
    assert!((2_160..2_400).contains(&call.first_packet()), "{}", call.first_packet());
}

#[test]
fn p4_so_is_one_that_stalls_on_a_tools_result_however_long_the_tool_took() {
    let script =
        vec![(0, WriterEvent::Prepared), (50, WriterEvent::Working(ms(5_000))), (2_000, WriterEvent::Prepared)];
    let mut call = Call::new(Setup { llm: vec![taking(50); 2], script, ..Setup::default() });
    call.says(0, 1_000, "When do you open?").run_until(3_500);
    call.setup.script.clear();
    call.run();
    let is_the_standbys = |(.., action): &&(u64, usize, Action)| matches!(action, Action::Ask { lane: 1, .. });
    assert_eq!((call.actions.iter().find(is_the_standbys).unwrap().0, call.heard()), (4_160, vec![REPLY]));
}
