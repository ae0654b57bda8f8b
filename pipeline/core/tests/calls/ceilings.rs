//! Each ceiling is a timer that acts.

use antiphon_core::*;

use crate::simulated::*;

fn one_turn(setup: Setup) -> Call {
    let mut call = Call::new(setup);
    call.says(0, 1_000, "When do you open?").run();
    call
}

fn action(call: &Call, stage: Stage) -> Option<CeilingAction> {
    call.only_turn().1.stage(stage).action
}

fn embedded(delay: u64) -> Provider {
    Provider { lane: Lane { when: StandbyWhen::Late, embedded: true }, ..taking(delay) }
}

#[test]
fn vad_commits_at_its_ceiling_when_the_words_give_no_evidence() {
    let mut call = Call::new(Setup::default());
    call.says(0, 1_000, "when do you open").run();
    assert_eq!((action(&call, Stage::Vad), call.first_packet()), (Some(CeilingAction::Committed), 1_400));
}

#[test]
fn stt_starts_on_the_partial_but_plays_only_once_the_final_agrees() {
    let mut call = Call::new(Setup { stt: vec![taking(400)], ..Setup::default() });
    call.says(0, 1_000, "When do you open?").transcript(990, (0, 900), "when do you open", false).run();
    assert_eq!(call.only_turn().1.stage(Stage::Dispatch).interval.unwrap().start, Moment(ms(1_180)));
    assert_eq!((action(&call, Stage::Stt), call.first_packet()), (Some(CeilingAction::UsedPartial), 1_460));
}

#[test]
fn stt_races_its_standby() {
    let call = one_turn(Setup { stt: vec![taking(2_000), taking(50)], ..Setup::default() });
    assert_eq!(call.times_of(&Action::RaceRecogniser(1)), [1_180]);
    assert_eq!(
        (action(&call, Stage::Stt), verdict(call.only_turn().1)),
        (Some(CeilingAction::StandbyWon), Verdict::Met)
    );
}

#[test]
fn no_action_competes_for_the_cpu_with_the_late_stage() {
    let (stt, llm) = (vec![embedded(400), embedded(50)], vec![Provider { gap: 100, ..embedded(300) }, embedded(10)]);
    let mut call = Call::new(Setup { stt, llm, tts: vec![embedded(50)], ..Setup::default() });
    call.says(0, 1_000, "When do you open?").transcript(990, (0, 900), "when do you open", false).run();
    assert_eq!(
        [Stage::Stt, Stage::Ttft, Stage::Tts].map(|stage| action(&call, stage)),
        [Some(CeilingAction::Recorded); 3]
    );
    assert_eq!((call.requests().len(), call.times_of(&Action::RaceRecogniser(1))), (1, vec![]));
}

#[test]
fn dispatch_skips_what_is_optional() {
    let call = one_turn(Setup { preparing: 500, ..Setup::default() });
    let dispatch = call.only_turn().1.stage(Stage::Dispatch);
    assert_eq!(
        (dispatch.action, dispatch.interval.unwrap().duration()),
        (Some(CeilingAction::SkippedOptional), ms(10))
    );
}

#[test]
fn ttft_races_the_standby_and_one_answer_is_heard() {
    let standby = Provider { reply: "At eight on weekdays, as ever.".into(), ..taking(50) };
    let call = one_turn(Setup { llm: vec![taking(600), standby], ..Setup::default() });
    assert_eq!(
        (action(&call, Stage::Ttft), call.heard()),
        (Some(CeilingAction::StandbyWon), vec!["At eight on weekdays, as ever."])
    );
    assert_eq!(call.all(|action| if let Action::StopWriter(_, lane) = action { Some(*lane) } else { None }), [0]);
}

#[test]
fn a_standby_for_failures_is_not_raced() {
    let standby = Provider { lane: Lane { when: StandbyWhen::Failed, embedded: false }, ..taking(10) };
    let call = one_turn(Setup { llm: vec![taking(600), standby], ..Setup::default() });
    let timing = call.only_turn().1;
    assert_eq!((action(&call, Stage::Ttft), call.requests().len()), (Some(CeilingAction::Recorded), 1));
    assert_eq!((verdict(timing), timing.culprit(&Budget::default())), (Verdict::Missed, Some(Stage::Ttft)));
}

#[test]
fn races_that_the_primary_wins_are_capped_at_a_tenth() {
    let mut call = Call::new(Setup { llm: vec![taking(200), taking(200)], ..Setup::default() });
    (0..40).for_each(|n| _ = call.says(n * 6_000, n * 6_000 + 1_000, "When do you open?"));
    call.run();
    let raced = call
        .reports()
        .iter()
        .filter(|turn| turn.timing.as_ref().unwrap().stage(Stage::Ttft).action == Some(CeilingAction::Raced))
        .count();
    assert!((4..=5).contains(&raced), "{raced}");
    call.setup.llm[0].delay = 2_000;
    call.says(300_000, 301_000, "And on Sunday?").run();
    let ttft = *call.reports().last().unwrap().timing.as_ref().unwrap().stage(Stage::Ttft);
    assert_eq!((ttft.action, ttft.interval.unwrap().duration()), (Some(CeilingAction::StandbyWon), ms(2 * 140 + 200)));
}

#[test]
fn tts_sends_the_words_in_hand() {
    let call = one_turn(Setup { llm: vec![Provider { gap: 100, ..taking(50) }], ..Setup::default() });
    let first = call.actions.iter().find(|(.., action)| matches!(action, Action::Speak(..))).unwrap();
    assert!(matches!(first, (1_310, _, Action::Speak(.., text)) if text == "We"), "{first:?}");
    assert_eq!((action(&call, Stage::Tts), call.heard()), (Some(CeilingAction::SentWordsInHand), vec![REPLY]));
}

#[test]
fn tts_races_its_standby_and_one_voice_is_heard() {
    let call = one_turn(Setup { tts: vec![taking(700), taking(50)], ..Setup::default() });
    assert_eq!((action(&call, Stage::Tts), call.heard()), (Some(CeilingAction::StandbyWon), vec![REPLY]));
    let lanes = call.all(|action| if let Action::Play(_, sound) = action { Some(sound.samples[1]) } else { None });
    assert!(lanes.iter().all(|&lane| lane == 1));
}

#[test]
fn rtp_counts_a_late_packet() {
    let mut call = Call::new(Setup::default());
    call.line.free_at = 1_330;
    call.says(0, 1_000, "When do you open?").run();
    assert_eq!(action(&call, Stage::Rtp), Some(CeilingAction::Counted));
}

#[test]
fn late_packets_shed_speculation_then_calls_and_the_node_recovers() {
    let (mut overload, mut seen) = (Overload::default(), vec![]);
    for packet in 0..1_750 {
        let late = packet % if (250..750).contains(&packet) { 15 } else { 25 } == 0;
        seen.push(overload.count(Moment(ms(packet * 20)), late));
    }
    seen.dedup();
    use Shedding::*;
    assert_eq!(seen, [Nothing, Speculation, NewCalls, Speculation, Nothing]);
}

fn slow_with_acknowledgements() -> Setup {
    Setup { llm: vec![taking(900)], acknowledgements: vec!["One moment.", "Let me see."], ..Setup::default() }
}

#[test]
fn an_acknowledgement_covers_a_late_answer_and_never_counts_as_one() {
    let mut call = one_turn(slow_with_acknowledgements());
    let (turn, timing) = call.only_turn();
    assert_eq!((timing.latency(), verdict(timing)), (Some(ms(480)), Verdict::Covered));
    assert!(timing.answer_latency().unwrap() > ms(1_000));
    assert_eq!((turn.agent_text.clone(), timing.stage(Stage::Rtp).action), (format!("One moment. {REPLY}"), None));
    call.says(9_000, 10_000, "Thanks.").run();
    assert_eq!(call.requests()[1][1], REPLY);
}

#[test]
fn acknowledgements_vary_and_stay_out_of_most_turns() {
    let mut call = Call::new(slow_with_acknowledgements());
    (0..9).for_each(|n| _ = call.says(n * 8_000, n * 8_000 + 1_000, "When do you open?"));
    call.run();
    let played =
        call.all(|action| if let Action::PlayStored(_, Stored::Acknowledgement(n)) = action { Some(*n) } else { None });
    assert_eq!(played, [0, 1, 0, 1]);
}

#[test]
fn no_acknowledgement_plays_in_a_held_turn_or_for_a_noise() {
    let mut call = Call::new(slow_with_acknowledgements());
    call.says(0, 500, "").says(3_000, 4_000, "I need a visit and").run();
    assert_eq!(call.heard(), [REPLY]);
}

#[test]
fn speech_stops_an_acknowledgement_and_the_turn_goes_on() {
    let mut call = Call::new(slow_with_acknowledgements());
    call.says(0, 1_000, "When do you open?").says(1_600, 2_200, "On Sunday?").run();
    assert_eq!(
        (call.times_of(&Action::Clear), call.only_turn().0.caller_text.as_str()),
        (vec![1_630], "When do you open? On Sunday?")
    );
}

#[test]
fn a_budget_scales_with_its_turn_and_must_fit_it() {
    assert_eq!(Budget::scaled_to(ms(500), ms(60)), Budget::default());
    assert!((100..5_000).step_by(7).all(|turn| Budget::scaled_to(ms(turn), ms(60)).check().is_ok()));
    assert_eq!(Budget { ttft: ms(141), ..Budget::default() }.check().unwrap_err().needed, ms(501));
    assert_eq!(Budget { vad: ms(490), ..Budget::default() }.check().unwrap_err().needed, ms(510));
}
