//! Flows and tools: writes, holding phrases, sequels, and what a step expects.

use antiphon_core::WriterEvent::{Finished, Then, WantsToWrite, Working};
use antiphon_core::*;

use crate::simulated::*;

fn saying(text: &str) -> WriterEvent {
    WriterEvent::Sentences(text.into())
}

fn flow(events: impl IntoIterator<Item = (u64, WriterEvent)>) -> Setup {
    let script = [(1, WriterEvent::Source(Source::Flow))].into_iter().chain(events).chain([(0, Finished)]).collect();
    Setup { script, acknowledgements: vec!["One moment."], ..Setup::default() }
}

fn booking(write_takes: u64) -> Setup {
    flow([(0, WantsToWrite), (0, Working(ms(5_000))), (write_takes, saying("You are booked."))])
}

fn writes(call: &Call) -> Vec<u64> {
    call.actions.iter().filter(|(.., action)| matches!(action, Action::MayWrite(..))).map(|(time, ..)| *time).collect()
}

#[test]
fn a_flow_s_sentences_are_voiced_whole_and_no_llm_stage_runs() {
    let mut call = Call::new(flow([(0, saying("Dr. Lee has Tuesday, or else Friday, free. Which one?"))]));
    call.says(1_000, 2_000, "I need a visit.").run();
    let spoken = call.all(|action| if let Action::Speak(.., text) = action { Some(text.as_str()) } else { None });
    assert_eq!(spoken, ["Doctor Lee has Tuesday, or else Friday, free.", "Which one?"]);
    let (turn, timing) = call.only_turn();
    assert_eq!((turn.source, verdict(timing), timing.stage(Stage::Ttft).interval), (Source::Flow, Verdict::Met, None));
}

#[test]
fn asking_again_is_not_an_answer() {
    let mut call = Call::new(flow([(0, WriterEvent::Source(Source::Fallback)), (0, saying("Which day was that?"))]));
    call.says(1_000, 2_000, "Blursday.").run();
    assert_eq!(verdict(call.only_turn().1), Verdict::Missed);
}

#[test]
fn a_write_waits_for_700_ms_of_silence_under_a_holding_phrase() {
    let mut call = Call::new(booking(10));
    call.says(1_000, 1_300, "Yes.").run();
    assert_eq!((writes(&call), call.heard()), (vec![2_000], vec!["One moment. You are booked."]));
    assert_eq!(verdict(call.only_turn().1), Verdict::Covered);
}

#[test]
fn a_write_waits_for_the_final_transcript() {
    let mut call = Call::new(Setup { stt: vec![taking(1_500)], ..booking(10) });
    call.says(1_000, 1_300, "Yes.").transcript(1_400, (900, 1_380), "Yes.", false).run();
    assert_eq!(writes(&call), [2_860]);
}

#[test]
fn r1_an_attempt_that_loses_never_writes_even_if_its_reply_had_begun() {
    for opening in [vec![], vec![(0, saying("I will move that visit for you now."))]] {
        let mut call = Call::new(flow(opening.into_iter().chain([(0, WantsToWrite), (0, saying("Done."))])));
        call.says(1_000, 1_300, "Yes.").says(1_950, 2_800, "But not Tuesday.").run_until(3_400);
        assert_eq!((writes(&call), call.requests().len()), (vec![], 2));
    }
}

#[test]
fn a_cough_during_a_write_loses_neither_the_write_nor_its_reply() {
    let mut call = Call::new(booking(1_000));
    call.says(1_000, 1_300, "Yes.").says(2_400, 2_600, "").run();
    assert_eq!((writes(&call).len(), call.requests().len()), (1, 1));
    assert!(call.heard()[0].ends_with("You are booked."));
}

#[test]
fn r4_every_slow_tool_gets_a_holding_phrase_and_outlasts_the_llm_s_timeout() {
    let mut call = Call::new(flow([(0, Working(ms(5_000))), (4_000, saying("It is ready."))]));
    call.says(1_000, 2_000, "Is it ready?").says(9_000, 10_000, "And the other?").run();
    assert_eq!(call.heard(), ["One moment. It is ready.", "One moment. It is ready."]);
    assert!(call.reports().iter().all(|turn| verdict(turn.timing.as_ref().unwrap()) == Verdict::Covered));
}

#[test]
fn r5_the_last_sentence_is_played_before_hanging_up() {
    let mut call = Call::new(flow([(0, saying("Thanks for calling.")), (0, Then(Sequel::HangUp))]));
    call.says(1_000, 2_000, "That is all.").run();
    assert_eq!(call.heard(), ["Thanks for calling."]);
    assert_eq!(call.times_of(&Action::HangUp(HangUpCause::Finished)), [call.line.packets.last().unwrap().0]);
}

#[test]
fn r5_talk_does_not_stop_a_transfer_and_the_agent_comes_back_if_it_fails() {
    let transfer = flow([(0, saying("I am putting you through now.")), (0, Then(Sequel::Transfer("200".into())))]);
    let mut call = Call::new(Setup { idle_after: Some(5_000), ..transfer });
    call.says(1_000, 2_000, "A person, please.").says(2_800, 3_300, "Hurry up.").run_until(19_000);
    assert_eq!(call.heard(), ["I am putting you through now."]);
    assert_eq!(call.times_of(&Action::Transfer("200".into())).len(), 1);
    call.at(20_000, Event::TransferFailed).run_until(20_100);
    let after_failure = call.all(|action| if let Action::Ask { input, .. } = action { Some(input) } else { None });
    assert_eq!(after_failure[1].unasked, Some(Unasked::FailedTransfer));
}

fn expecting_six_digits() -> Call {
    let expecting = |said: &str| match said.chars().filter(char::is_ascii_digit).count() {
        0 => Fit::Unknown,
        1..6 => Fit::Unfinished,
        _ => Fit::Complete,
    };
    Call::new(Setup { expecting, ..flow([(0, saying("Thank you."))]) })
}

#[test]
fn t3_expected_digits_are_one_turn_and_are_answered_right_after_the_last() {
    let mut call = expecting_six_digits();
    call.says(1_000, 1_500, "41.").says(2_700, 3_200, "72.").says(4_400, 4_900, "96").run();
    let (turn, timing) = call.only_turn();
    assert_eq!((turn.caller_text.as_str(), verdict(timing)), ("41. 72. 96", Verdict::Met));
}

#[test]
fn the_last_expected_key_needs_no_hash() {
    let mut call = expecting_six_digits();
    (1..=6).for_each(|n| _ = call.at(n * 1_000, Event::Key('7')));
    call.run();
    assert_eq!((call.only_turn().0.keys.as_str(), verdict(call.only_turn().1)), ("777777", Verdict::Met));
}

#[test]
fn a_hash_after_the_last_expected_key_leaves_the_reply_alone() {
    let mut call = expecting_six_digits();
    (1..=6).for_each(|n| _ = call.at(n * 1_000, Event::Key('7')));
    call.at(6_300, Event::Key('#')).run();
    assert_eq!((call.only_turn().0.keys.as_str(), call.only_turn().0.interrupted), ("777777", false));
}

#[test]
fn a_reply_is_cut_short_unless_only_its_last_breath_was_lost() {
    for (key_at, cut_short) in [(2_800, true), (3_450, false)] {
        let mut call = Call::new(flow([(0, saying("Shall I move it then?"))]));
        call.says(1_000, 2_000, "Friday.").at(key_at, Event::Key('1')).run();
        assert_eq!((call.reports()[0].interrupted, call.reports()[0].cut_short), (true, cut_short));
    }
}

#[test]
fn whatever_the_caller_does_a_write_follows_silence_and_the_latest_words() {
    let mut written = 0;
    for seed in 0..400 {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let opening = rng.bool().then(|| (0, saying("I will do that now.")));
        let script = opening.into_iter().chain([(rng.u64(..300), WantsToWrite), (rng.u64(..900), saying("Done."))]);
        let mut call = Call::new(Setup { stt: vec![taking(rng.u64(..900))], ..flow(script) });
        let (mut time, mut speech) = (0, Vec::new());
        for n in 0..rng.usize(1..6) {
            let start = time + rng.u64(100..1_600);
            time = start + rng.u64(150..900);
            speech.push((start, time));
            call.says(start, time, &format!("Take tag{n} please."));
        }
        call.run();
        for (at, _, action) in &call.actions {
            let Action::MayWrite(writer, _) = action else { continue };
            // Speech is known of 30 ms after it begins.
            let latest = speech.iter().rposition(|(start, _)| start + 30 < *at).unwrap();
            let inputs = call.all(|action| match action {
                Action::Ask { attempt, input, .. } if attempt == writer => Some(input),
                _ => None,
            });
            assert!(speech[latest].1 + 700 <= *at, "seed {seed}");
            assert!(inputs[0].words.contains(&format!("tag{latest}")), "seed {seed}");
            written += 1;
        }
    }
    assert!(written > 400);
}
