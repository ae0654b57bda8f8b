//! The reply is prepared during the wait, behind the gate.

use antiphon_core::*;

use crate::simulated::*;

#[test]
fn the_reply_is_ready_before_the_commit_and_leaves_at_it() {
    let mut call = Call::new(Setup::default());
    call.says(0, 1_000, "When do you open?").run();
    let timing = call.only_turn().1;
    let from_last_sample = |stage| {
        let interval = timing.stage(stage).interval.unwrap();
        ((interval.start - timing.speech.end).as_millis(), (interval.end - timing.speech.end).as_millis())
    };
    let stages = Stage::ALL.map(from_last_sample);
    let ready = stages[4].1;
    assert_eq!(stages, [(0, 280), (60, 110), (110, 110), (110, 160), (160, ready), (280, 280)]);
    assert!((220..=240).contains(&ready));
    let winner = timing.winner.as_ref().unwrap();
    assert_eq!((winner.speculative, winner.saved.as_millis()), (true, ready - 60));
    assert!(timing.stages.iter().all(|stage| stage.action.is_none()));
}

#[test]
fn a_final_that_differs_only_in_case_and_punctuation_keeps_the_attempt() {
    let mut call = Call::new(Setup { stt: vec![taking(100)], ..Setup::default() });
    call.says(0, 1_000, "When do you open?").transcript(1_070, (0, 1_000), "when do you open", false).run();
    assert_eq!((call.requests().len(), call.only_turn().0.caller_text.as_str()), (1, "When do you open?"));
}

#[test]
fn a_final_with_other_words_cancels_the_attempt() {
    let mut call = Call::new(Setup { stt: vec![taking(100)], ..Setup::default() });
    call.says(0, 1_000, "When do you close?").transcript(1_070, (0, 1_000), "when do you clothes", false).run();
    assert_eq!(call.requests(), [["when do you clothes"], ["When do you close?"]]);
    assert_eq!(call.only_turn().1.lost[0].loss, Loss::TranscriptChanged);
}

#[test]
fn a_stable_partial_that_reads_as_finished_starts_an_attempt_at_the_pause() {
    let mut call = Call::new(Setup { stt: vec![taking(110)], ..Setup::default() });
    call.says(0, 1_000, "When do you open?");
    call.transcript(850, (0, 800), "When do you open?", false)
        .transcript(1_010, (0, 950), "When do you open?", false)
        .run();
    assert_eq!(call.only_turn().1.stage(Stage::Dispatch).interval.unwrap().start, Moment(ms(1_060)));
    assert_eq!(call.requests().len(), 1);
}

#[test]
fn attempts_in_one_turn_are_capped() {
    let mut call = Call::new(Setup::default());
    (0..12).for_each(|n| _ = call.says(n * 500, n * 500 + 300, &format!("And then word{n}.")));
    call.run();
    assert_eq!((call.requests().len(), call.heard()), (9, vec![REPLY]));
}

#[test]
fn a_node_that_sheds_speculation_asks_only_after_the_commit() {
    let mut call = Call::new(Setup::default());
    call.at(0, Event::MaySpeculate(false)).says(0, 1_000, "When do you open?").run();
    let timing = call.only_turn().1;
    assert_eq!(timing.stage(Stage::Dispatch).interval.unwrap().start, Moment(ms(1_280)));
    assert_eq!(timing.winner.as_ref().map(|winner| (winner.speculative, winner.saved)), Some((false, ms(0))));
}

#[test]
fn partials_are_read_ahead_and_the_tts_starts_while_the_llm_writes() {
    let mut call = Call::new(Setup { llm: vec![Provider { gap: 30, ..taking(50) }], ..Setup::default() });
    call.says(0, 1_000, "When do you open?").transcript(600, (0, 550), "When do", false).run();
    assert_eq!(
        call.all(|action| if let Action::ReadAhead(said) = action { Some(&said[0].text) } else { None })[0],
        "When do"
    );
    let first = call.all(|action| if let Action::Speak(.., text) = action { Some(text) } else { None })[0];
    assert!((3..=5).contains(&first.split(' ').count()), "{first}");
    let timing = call.only_turn().1;
    assert!(timing.stage(Stage::Tts).interval.unwrap().end < timing.winner.as_ref().unwrap().stream.end);
}

#[test]
fn r6_to_r8_only_speakable_words_reach_the_tts() {
    let reply = "**Sure!** 😀 Dr. Lee charges $3.50 for 3.5 mg.".to_owned();
    let mut call = Call::new(Setup { llm: vec![Provider { reply, ..taking(50) }], ..Setup::default() });
    call.says(0, 1_000, "How much?").run();
    let phrases =
        call.all(|action| if let Action::Speak(.., text) = action { Some(text.to_lowercase()) } else { None });
    assert!(phrases.iter().all(|phrase| !phrase.contains(['*', '😀', '$', '3'])), "{phrases:?}");
    for whole in ["doctor lee", "three dollars and fifty cents", "three point five milligrams"] {
        assert!(phrases.iter().any(|phrase| phrase.contains(whole)), "{whole} in {phrases:?}");
    }
    assert_eq!(call.heard(), ["Sure! Dr. Lee charges $3.50 for 3.5 mg."]);
}
