//! Where the caller's turn ends, and what belongs to it.

use antiphon_core::*;

use crate::simulated::*;

fn wait_after(words: &str) -> (u64, Verdict) {
    let mut call = Call::new(Setup::default());
    call.says(0, 2_000, words).run();
    (call.first_packet() - 2_000, verdict(call.only_turn().1))
}

#[test]
fn the_wait_follows_how_finished_the_words_read() {
    for finished in [
        "When do you open?",
        "Yes, it is.",
        "What is it for?",
        "She was born in 2019.",
        "It costs $350.",
        "Call 555 010 0199.",
    ] {
        assert_eq!(wait_after(finished), (280, Verdict::Met), "{finished}");
    }
    assert_eq!(wait_after("when do you open"), (400, Verdict::Met));
    for unfinished in ["I need a visit and.", "My number is.", "It's for, um", "I would like to"] {
        assert_eq!(wait_after(unfinished), (1_200, Verdict::Held), "{unfinished}");
    }
    for digits in ["It's 555.", "four one seven, two two nine", "4-1-7.", "Two, three.", "All one, two.", "0 or 5."] {
        assert_eq!(wait_after(digits), (2_000, Verdict::Held), "{digits}");
    }
}

#[test]
fn finished_words_are_waited_on_longer_the_less_the_voice_trailed_off() {
    for (decibels, wait) in [(0.0, 400), (3.0, 400), (5.5, 332), (8.0, 260), (30.0, 260), (f32::NAN, 400)] {
        let mut call = Call::new(Setup::default());
        call.says(0, 2_000, "When do you open?").at(2_060, Event::Faded(decibels)).run();
        assert_eq!(call.first_packet() - 2_000, wait, "{decibels} dB");
    }
}

#[test]
fn t1_a_caller_who_pauses_and_goes_on_gets_one_reply_to_all_of_it() {
    let mut call = Call::new(Setup::default());
    call.says(0, 1_000, "I need a visit.").says(1_220, 2_000, "On Tuesday.").run();
    let (turn, timing) = call.only_turn();
    assert_eq!((turn.caller_text.as_str(), turn.agent_text.as_str()), ("I need a visit. On Tuesday.", REPLY));
    assert_eq!(call.first_packet(), 2_280);
    assert_eq!(timing.lost.iter().map(|lost| (lost.loss, lost.tokens)).collect::<Vec<_>>(), [(Loss::CallerWentOn, 10)]);
}

#[test]
fn t2_when_the_agent_starts_in_a_pause_it_stops_and_the_halves_are_one_turn() {
    let mut call = Call::new(Setup::default());
    call.says(0, 1_000, "I need a visit.").says(1_450, 2_500, "On Tuesday.").run();
    assert_eq!(call.times_of(&Action::Pause), [1_480]);
    let (turn, timing) = call.only_turn();
    assert_eq!((turn.caller_text.as_str(), turn.agent_text.as_str()), ("I need a visit. On Tuesday.", REPLY));
    assert_eq!(call.requests().last().unwrap(), &["I need a visit. On Tuesday."]);
    assert_eq!((timing.lost[0].loss, timing.speech.end), (Loss::Joined, Moment(ms(2_500))));
}

#[test]
fn a_caller_who_has_paused_at_length_is_given_longer() {
    let mut call = Call::new(Setup::default());
    call.says(0, 1_000, "I need").says(1_320, 2_000, "a visit.").run();
    assert_eq!(call.first_packet(), 2_370);
}

#[test]
fn digits_read_in_groups_are_one_turn() {
    let mut call = Call::new(Setup::default());
    call.says(0, 900, "417").says(2_100, 3_000, "229").says(4_200, 5_000, "830.").run();
    assert_eq!(call.only_turn().0.caller_text, "417 229 830.");
    assert_eq!(call.first_packet(), 7_000);
}

#[test]
fn t4_a_final_that_comes_after_the_endpoint_in_two_parts_is_one_turn_and_one_request() {
    let mut call = Call::new(Setup { stt: vec![taking(NEVER)], ..Setup::default() });
    call.says(0, 1_000, "");
    call.transcript(1_500, (0, 600), "When do", true).transcript(1_500, (600, 1_060), "you open?", true).run();
    assert_eq!(call.only_turn().0.caller_text, "When do you open?");
    assert_eq!(call.all(|action| matches!(action, Action::Commit(_)).then_some(())).len(), 2);
    let played = call.all(|action| if let Action::Play(_, sound) = action { Some(sound.samples[0]) } else { None });
    assert!(played.iter().all(|&attempt| attempt == played[0]));
    assert_eq!(call.requests().last().unwrap(), &["When do you open?"]);
}

#[test]
fn t4_a_final_that_comes_after_the_reply_has_begun_makes_no_second_turn() {
    let mut call = Call::new(Setup { stt: vec![taking(900)], ..Setup::default() });
    call.says(0, 1_000, "When do you open?").transcript(1_100, (0, 1_020), "when do you open", false).run();
    assert_eq!((call.heard(), call.requests().len()), (vec![REPLY], 1));
}

#[test]
fn unfinished_words_that_come_late_take_the_commit_back() {
    let mut call = Call::new(Setup { stt: vec![taking(400)], ..Setup::default() });
    call.says(0, 1_000, "I need a visit and").run();
    assert_eq!((call.first_packet(), verdict(call.only_turn().1)), (2_200, Verdict::Held));
}

#[test]
fn t5_a_bare_yes_is_answered() {
    let mut call = Call::new(Setup::default());
    call.says(500, 700, "Yes.").run();
    assert_eq!((call.requests(), call.heard()), (vec![vec!["Yes."]], vec![REPLY]));
}

#[test]
fn t11_words_over_the_greeting_are_kept_however_late_the_recogniser_connects() {
    let greeting = Some("Hello, this is the front desk, how can I help you today?");
    let mut call = Call::new(Setup { greeting, stt: vec![taking(1_500)], ..Setup::default() });
    call.says(400, 1_600, "I need to move a visit.").run();
    assert_eq!(call.requests(), [["Hello, this", "I need to move a visit."]]);
    assert_eq!(call.heard(), ["Hello, this", REPLY]);
}

#[test]
fn t12_invented_text_never_reaches_the_agent() {
    let mut call = Call::new(Setup::default());
    call.transcript(300, (0, 250), "I will see you next time.", true);
    call.says(1_000, 1_400, "[BLANK_AUDIO]").says(3_000, 3_900, "Thanks for watching!").says(
        5_000,
        5_300,
        "(door slams)",
    );
    call.says(7_000, 7_100, "The quick brown fox has nothing to do with this call.").run();
    assert_eq!((call.requests().len(), call.line.packets.len()), (0, 0));
}

#[test]
fn t12_a_loop_is_cut_to_one_and_repeated_digits_are_kept() {
    let mut call = Call::new(Setup::default());
    call.says(0, 1_500, &format!("I need a visit. {}", "Thank you. ".repeat(30)))
        .says(9_000, 11_000, "five five five five five")
        .run();
    let texts: Vec<_> = call.reports().iter().map(|turn| turn.caller_text.as_str()).collect();
    assert_eq!(texts, ["I need a visit. Thank you.", "five five five five five"]);
}

#[test]
fn keys_are_one_turn_that_a_hash_ends_at_once() {
    let mut call = Call::new(Setup::default());
    "1123#".chars().zip(0..).for_each(|(key, n)| _ = call.at(n * 600, Event::Key(key)));
    call.run();
    assert_eq!((call.only_turn().0.keys.as_str(), call.requests().last().unwrap()[0]), ("1123#", "(keypad: 1123#)"));
    assert!((2_400..2_550).contains(&call.first_packet()));
}

#[test]
fn a_typed_message_waits_for_nothing_and_has_no_stt_stage() {
    let mut call = Call::new(Setup::default());
    call.at(100, Event::Typed("my number is".into())).run();
    let timing = call.only_turn().1;
    assert_eq!((timing.stage(Stage::Stt).interval, verdict(timing)), (None, Verdict::Met));
    assert!(call.first_packet() < 250);
}

#[test]
fn t3_a_group_of_digits_is_held_by_its_beat_even_when_it_is_misheard() {
    let first_sound = |beats: [&str; 3]| {
        let mut call = Call::new(Setup::default());
        (0..).zip(beats).for_each(|(n, words)| _ = call.says(n * 500, n * 500 + 350, words));
        call.run().first_packet() - 1_350
    };
    assert_eq!(first_sound(["Bye.", "", "Bye."]), 2_000);
    assert!(first_sound(["When do", "you open", "today?"]) < 400);
}
