//! The start of a call out: a person, a machine, or nobody.

use antiphon_core::AnsweredBy::{Machine, Person};
use antiphon_core::*;

use crate::simulated::*;

const GREETING: &str = "You've reached Sam. Please leave a message after the tone.";

fn setup() -> Setup {
    let prepare = |engine: Conversation| engine.asking_for_its_opening(true).calling_out(true);
    Setup { prepare, idle_after: Some(10_000), acknowledgements: vec!["One moment."], ..Setup::default() }
}

fn call_out() -> Call {
    Call::new(setup())
}

fn verdicts(call: &Call) -> Vec<AnsweredBy> {
    call.all(|action| if let Action::Recognised(who) = action { Some(*who) } else { None })
}

fn ending(call: &Call) -> Option<HangUpCause> {
    call.all(|action| if let Action::HangUp(cause) = action { Some(*cause) } else { None }).pop()
}

fn last_began(call: &Call) -> u64 {
    call.reports().iter().rev().find_map(|report| report.playout).unwrap().start.0.as_millis() as u64
}

#[track_caller]
fn assert_only_left_the_message(call: &mut Call, between: std::ops::Range<u64>) {
    assert_eq!(call.run().heard(), [VOICEMAIL]);
    assert!(between.contains(&call.first_packet()), "it began at {}", call.first_packet());
    assert_eq!((verdicts(call), ending(call)), (vec![Machine], Some(HangUpCause::VoicemailLeft)));
}

#[test]
fn the_agent_waits_for_hello_and_then_opens_the_call() {
    for hello in ["Hello?", "Hello.", "Yes?", "This is Sam.", "¿Bueno?", "Smith residence."] {
        let mut call = call_out();
        call.says(1_500, 2_300, hello).says(8_000, 9_000, "When do you open?").run_until(15_000);
        assert_eq!((call.heard(), verdicts(&call)), (vec![OPENING, REPLY], vec![Person]), "{hello}");
        assert!((2_900..3_100).contains(&call.first_packet()), "{hello}");
        assert_eq!((&*call.reports()[0].caller_text, call.reports()[0].source), (hello, Source::Prompt));
        assert_eq!(call.requests()[1], [hello, OPENING, "When do you open?"]);
    }
}

#[test]
fn when_nobody_speaks_the_agent_does_and_learns_later_who_is_there() {
    let mut call = call_out();
    assert_eq!(call.run_until(7_000).heard(), [OPENING]);
    assert!((3_000..3_200).contains(&call.first_packet()) && verdicts(&call).is_empty());
    call.says(8_000, 9_000, "Yes, go ahead.").run_until(15_000);
    assert_eq!(verdicts(&call), [Person]);
}

#[test]
fn a_click_or_a_tone_as_the_line_connects_is_neither_a_hello_nor_a_beep() {
    let (mut click, mut tone) = (call_out(), call_out());
    click.says(100, 200, "");
    tone.beeps(100, 400);
    for mut call in [click, tone] {
        call.says(1_400, 2_000, "Hello?").run_until(8_000);
        assert_eq!((call.heard(), verdicts(&call)), (vec![OPENING], vec![Person]));
        assert!(call.first_packet() > 2_000);
    }
}

#[test]
fn a_talkative_person_is_heard_out_and_is_not_taken_for_a_machine() {
    for (words, longest_wait) in [
        ("Yes hi, sorry, I was getting the kids out of the car and the dog got loose.", 2_200),
        ("Good morning, you've reached Maple Dental, this is Amy, how can I help you?", 800),
        ("She's not available right now, would you like to leave a message?", 800),
        ("Sorry, I thought this had gone to voicemail, who is this?", 800),
    ] {
        let mut call = call_out();
        call.says(500, 9_000, words).run_until(16_000);
        assert_eq!((call.heard(), verdicts(&call)), (vec![OPENING], vec![Person]), "{words}");
        assert!((9_000..9_000 + longest_wait).contains(&call.first_packet()), "{words}");
    }
}

#[test]
fn a_second_hello_over_the_opening_does_not_cut_it() {
    let mut call = call_out();
    call.says(500, 1_000, "Hello?").says(1_900, 2_400, "Hello?").run_until(9_000);
    assert_eq!(call.heard(), [OPENING]);
}

#[test]
fn an_opening_that_is_talked_over_from_its_start_is_begun_again() {
    let mut call = call_out();
    call.says(500, 1_500, "Hang on.").says(2_400, 5_000, "Put that down, Leo. Sorry, go ahead.").run_until(12_000);
    assert_eq!((call.heard().len(), call.heard()[1], verdicts(&call)), (2, OPENING, vec![Person]));
    assert!(call.reports()[0].author.is_none() && call.reports()[1].author.is_some());
}

#[test]
fn the_message_follows_the_beep_whatever_the_greeting_says() {
    for words in [GREETING, "Deje su mensaje después del tono.", "It's Sam, you know what to do.", "Ich bin weg.", ""]
    {
        for gap in [200, 1_500] {
            let mut call = call_out();
            call.says(500, 5_000, words).beeps(5_000 + gap, 5_400 + gap);
            assert_only_left_the_message(&mut call, 5_400 + gap..6_100 + gap);
        }
    }
}

#[test]
fn pauses_in_a_greeting_are_waited_out() {
    let mut call = call_out();
    call.says(500, 1_900, "The person at extension").says(2_700, 4_000, "1234").says(5_000, 6_000, "is unavailable.");
    call.says(8_500, 10_000, "Or press five.").beeps(12_500, 13_000);
    assert_only_left_the_message(&mut call, 13_000..13_700);
    assert_eq!(call.reports()[0].caller_text, "The person at extension 1234 is unavailable. Or press five.");
}

#[test]
fn a_machine_with_no_beep_gets_the_message_after_a_silence() {
    for words in [GREETING, "Sorry, we can't come to the phone."] {
        assert_only_left_the_message(call_out().says(500, 5_000, words), 8_500..8_700);
    }
}

#[test]
fn a_machine_with_only_a_beep_gets_the_message() {
    assert_only_left_the_message(call_out().beeps(800, 1_300), 2_800..3_000);
}

#[test]
fn with_no_recogniser_the_length_of_the_greeting_decides() {
    let deaf = || Call::new(Setup { stt: vec![taking(NEVER)], ..setup() });
    assert_only_left_the_message(deaf().says(500, 6_000, GREETING), 9_000..9_700);
    assert_only_left_the_message(deaf().says(500, 6_000, GREETING).beeps(6_300, 6_700), 6_700..7_400);
    assert_eq!(verdicts(deaf().says(500, 1_100, "Hello?").run_until(8_000)), [Person]);
}

#[test]
fn a_message_that_came_too_early_is_said_again_after_the_beep() {
    let (mut late_beep, mut more_words) = (call_out(), call_out());
    late_beep.says(500, 5_000, GREETING).beeps(9_000, 9_400);
    more_words.says(500, 5_000, GREETING).says(8_700, 9_400, "Or press five.").beeps(11_000, 11_400);
    for (mut call, beep) in [(late_beep, 9_400), (more_words, 11_400)] {
        assert_eq!(call.run().heard().last(), Some(&VOICEMAIL));
        assert!((beep..beep + 700).contains(&last_began(&call)), "{}", last_began(&call));
    }
}

#[test]
fn a_machine_that_passes_for_a_person_is_found_out_by_its_words_or_its_beep() {
    for rest in ["Just kidding, please leave your name.", "Gotcha, I am out."] {
        let mut call = call_out();
        call.says(500, 1_000, "Hello?").says(4_500, 6_000, rest).beeps(7_000, 7_400).run();
        assert_eq!((verdicts(&call), call.heard().last()), (vec![Person, Machine], Some(&VOICEMAIL)));
        assert!((7_400..8_100).contains(&last_began(&call)));
        assert_eq!(call.requests().len(), if rest.contains("leave") { 2 } else { 3 });
    }
}

#[test]
fn somebody_who_picks_up_during_their_greeting_gets_the_opening() {
    let mut call = call_out();
    call.says(500, 5_000, GREETING).says(6_000, 7_000, "Wait, I'm here, hello?").run_until(12_000);
    assert_eq!((call.heard(), verdicts(&call)), (vec![OPENING], vec![Machine, Person]));
}

#[test]
fn a_beep_in_a_persons_kitchen_or_a_turn_of_phrase_does_not_end_their_call() {
    let (mut listening, mut talking, mut cross) = (call_out(), call_out(), call_out());
    listening.beeps(6_000, 6_400);
    talking.beeps(4_200, 4_500).says(4_700, 5_500, "Yes, go ahead.");
    cross.says(5_000, 7_000, "Is this an answering machine? Please leave me alone.");
    for mut call in [listening, talking, cross] {
        call.says(500, 1_000, "Hello?").run_until(12_000);
        assert_eq!((verdicts(&call), ending(&call)), (vec![Person], None));
    }
}

#[test]
fn a_beep_later_in_a_conversation_changes_nothing() {
    let mut call = call_out();
    call.says(500, 1_000, "Hello?");
    (1..=3).for_each(|n| _ = call.says(n * 5_000, n * 5_000 + 900, "When do you open?"));
    call.beeps(20_000, 20_400).run_until(25_000);
    assert_eq!((verdicts(&call), ending(&call)), (vec![Person], None));
    assert!(!call.engine.listens_for_a_beep());
}

#[test]
fn a_machine_hears_nothing_if_it_is_full_or_endless_or_there_is_no_message() {
    let (mut full, mut dead, mut endless) = (call_out(), call_out(), call_out());
    let mut no_message =
        Call::new(Setup { prepare: |engine| engine.calling_out(false), greeting: Some("Hi."), ..setup() });
    full.says(500, 4_000, "Sorry, the mailbox is full.");
    dead.beeps(100, 400).says(500, 4_000, "The number that you dialed is not in service.");
    (0..40).for_each(|n| _ = endless.says(n * 4_000, n * 4_000 + 3_000, &format!("For office {n}, press one.")));
    no_message.says(500, 5_000, GREETING).beeps(5_300, 5_700);
    for mut call in [full, dead, endless, no_message] {
        assert_eq!((ending(call.run()), verdicts(&call)), (Some(HangUpCause::Machine), vec![Machine]));
        assert!(call.line.packets.is_empty() && !call.reports()[0].caller_text.is_empty());
    }
}

#[test]
fn a_message_that_cannot_be_voiced_is_not_said_to_have_been_left() {
    let mut call = Call::new(Setup { tts: vec![Provider { fails_after: Some(0), ..taking(50) }], ..setup() });
    call.says(500, 5_000, GREETING).beeps(5_300, 5_700).run();
    assert_eq!((call.heard(), ending(&call)), (vec![""], Some(HangUpCause::Failures)));
}

#[test]
fn only_a_person_hears_the_recording_notice() {
    let recorded = || Call::new(Setup { recording_notice: Some("This call is recorded."), ..setup() });
    assert_eq!(recorded().says(500, 1_000, "Hello?").run_until(9_000).heard(), ["This call is recorded.", OPENING]);
    assert_only_left_the_message(recorded().says(500, 5_000, GREETING).beeps(5_300, 5_700), 5_700..6_400);
}

#[test]
fn whatever_is_heard_the_call_ends_and_nothing_follows_a_whole_message() {
    let words = ["Hello?", GREETING, "", "Yes.", "I'm not available.", "Wait, and", "The mailbox is full."];
    for seed in 0..500 {
        let (mut random, mut call, mut at) = (fastrand::Rng::with_seed(seed), call_out(), 0);
        for _ in 0..random.usize(0..8) {
            let start = at + random.u64(100..5_000);
            at = start + random.u64(100..4_000);
            match random.u8(0..6) {
                0 => call.beeps(start, at),
                1 => call.at(start, Event::Key('1')),
                2 => call.at(
                    start,
                    Event::Say(Remark { text: "Note this.".into(), interrupts: seed % 2 == 0, ..Remark::default() }),
                ),
                _ => call.says(start, at, words[random.usize(..words.len())]),
            };
        }
        assert!(ending(call.run()).is_some(), "seed {seed}");
        let whole = call.reports().iter().any(|report| report.agent_text == VOICEMAIL && !report.interrupted);
        assert_eq!(whole, ending(&call) == Some(HangUpCause::VoicemailLeft), "seed {seed}");
    }
}

#[test]
fn somebody_rung_for_a_transfer_may_finish_their_greeting_but_not_for_ever() {
    let at = |time| Moment(ms(time));
    let mut hello = Hello::after(at(1_000));
    assert_eq!(hello.over(), at(2_500));
    hello.on_speech();
    assert_eq!(hello.over(), at(6_000));
    hello.on_pause(at(3_000));
    assert_eq!(hello.over(), at(3_500));
    hello.on_pause(at(5_900));
    assert_eq!(hello.over(), at(6_000));
}
