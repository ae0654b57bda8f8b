//! A call follows the agent's breakers, and tells them how each request went.

use antiphon_core::Outcome::*;
use antiphon_core::*;

use crate::simulated::*;

fn one_turn(setup: Setup, lineups: &[(Stage, &[usize])]) -> Call {
    let mut call = Call::new(setup);
    for (stage, lineup) in lineups {
        call.engine.set_standing(*stage, Standing { lineup: lineup.to_vec(), ..Standing::default() });
    }
    call.says(0, 1_000, "When do you open?").run();
    call
}

fn asked(call: &Call) -> Vec<usize> {
    call.all(|action| if let Action::Ask { lane, .. } = action { Some(*lane) } else { None })
}

fn outcomes(call: &mut Call, stage: Stage) -> Vec<(usize, Outcome)> {
    call.stopwatch.trials().filter(|trial| trial.stage == stage).map(|trial| (trial.lane, trial.outcome)).collect()
}

fn failing() -> Provider {
    Provider { fails_after: Some(0), ..taking(5) }
}

#[test]
fn a_primary_whose_breaker_is_open_is_not_asked_and_costs_no_time() {
    let stalled = || vec![taking(NEVER), taking(50)];
    let lineups: [(_, &[_]); 2] = [(Stage::Ttft, &[1, 0]), (Stage::Tts, &[1, 0])];
    let call = one_turn(Setup { llm: stalled(), tts: stalled(), ..Setup::default() }, &lineups);
    assert_eq!((asked(&call), call.heard(), call.first_packet()), (vec![1], vec![REPLY], 1_280));
    assert!(!call.actions.iter().any(|(.., action)| matches!(action, Action::Speak(_, 0, _))));
}

#[test]
fn it_is_still_the_last_resort() {
    for standby in [failing(), taking(NEVER), Provider { fails_after: Some(2), ..taking(5) }] {
        let call = one_turn(Setup { llm: vec![taking(50), standby], ..Setup::default() }, &[(Stage::Ttft, &[1, 0])]);
        assert_eq!((asked(&call), call.heard()), (vec![1, 0], vec![REPLY]));
    }
}

#[test]
fn p4_when_the_standby_that_is_raced_fails_the_next_is_raced_at_once() {
    let three = || vec![taking(NEVER), failing(), taking(50)];
    let call = one_turn(Setup { llm: three(), tts: three(), ..Setup::default() }, &[]);
    assert_eq!((asked(&call), call.heard()), (vec![0, 1, 2], vec![REPLY]));
    assert!(call.first_packet() < 1_600, "{}", call.first_packet());
}

#[test]
fn p4_with_every_fifth_request_stalled_no_turn_takes_700_ms() {
    let (llm, hundred) = (vec![Provider { gap: 5, ..taking(100) }; 2], || vec![taking(100)]);
    let mut call = Call::new(Setup { stt: hundred(), llm, tts: hundred(), ..Setup::default() });
    for n in 0..40 {
        call.setup.llm[0].delay = if n % 5 == 4 { 5_000 } else { 100 };
        call.says(n * 8_000, n * 8_000 + 1_000, "When do you open?").run_until(n * 8_000 + 7_999);
    }
    let slowest = call.reports().iter().map(|turn| turn.timing.as_ref().unwrap().answer_latency().unwrap()).max();
    assert!(call.heard() == [REPLY; 40] && slowest.unwrap() < ms(700), "{slowest:?}");
}

#[test]
fn one_vain_race_does_not_slow_the_next_while_the_agent_is_within_its_cap() {
    for (may_race_freely, expected) in [(false, 2 * 140 + 50), (true, 140 + 50)] {
        let mut call = Call::new(Setup { llm: vec![taking(160), taking(50)], ..Setup::default() });
        call.engine.set_standing(Stage::Ttft, Standing { may_race_freely, ..Standing::default() });
        call.says(0, 1_000, "When do you open?").run();
        call.setup.llm[0].delay = 5_000;
        call.says(9_000, 10_000, "And on Sunday?").run();
        assert_eq!(call.reports()[1].timing.as_ref().unwrap().placed(Stage::Ttft).duration(), ms(expected));
    }
}

#[test]
fn each_request_is_timed_from_its_own_start_whoever_wins() {
    let cases = [
        (vec![taking(50)], vec![(0, FirstByte(ms(50))), (0, Whole)]),
        (vec![taking(160), taking(90)], vec![(0, FirstByte(ms(160))), (1, Spare), (0, Whole)]),
        (vec![taking(900), taking(50)], vec![(1, FirstByte(ms(50))), (0, Outrun(ms(190))), (1, Whole)]),
        (vec![failing(), taking(50)], vec![(0, Failed), (1, FirstByte(ms(50))), (1, Whole)]),
        (vec![Provider { fails_after: Some(2), ..taking(50) }], vec![(0, FirstByte(ms(50))), (0, Failed)]),
        (vec![taking(NEVER)], vec![(0, Failed)]),
    ];
    for (llm, expected) in cases {
        assert_eq!(outcomes(&mut one_turn(Setup { llm, ..Setup::default() }, &[]), Stage::Ttft), expected);
    }
}

#[test]
fn recognisers_and_voices_are_timed_too() {
    let mut call = one_turn(Setup { stt: vec![taking(900), taking(50)], ..Setup::default() }, &[]);
    assert_eq!(outcomes(&mut call, Stage::Stt), [(1, FirstByte(ms(50))), (0, Outrun(ms(170))), (1, Whole)]);
    let mut call = one_turn(Setup { stt: vec![taking(NEVER)], ..Setup::default() }, &[]);
    assert_eq!(outcomes(&mut call, Stage::Stt), [(0, Failed)]);
    let mut call = one_turn(Setup { tts: vec![failing(), taking(50)], ..Setup::default() }, &[]);
    assert_eq!(outcomes(&mut call, Stage::Tts), [(0, Failed), (1, FirstByte(ms(50))), (1, Whole)]);
}

#[test]
fn a_flows_reply_and_a_cancelled_request_say_nothing_of_the_llm() {
    let script = vec![(5, WriterEvent::Sentences("Hello.".into())), (0, WriterEvent::Failed)];
    assert_eq!(outcomes(&mut one_turn(Setup { script, ..Setup::default() }, &[]), Stage::Ttft), []);
    let mut call = Call::new(Setup { llm: vec![taking(900)], ..Setup::default() });
    call.says(0, 1_000, "When do you open?").at(1_200, Event::Ended).run();
    assert_eq!((asked(&call), outcomes(&mut call, Stage::Ttft)), (vec![0], vec![]));
}
