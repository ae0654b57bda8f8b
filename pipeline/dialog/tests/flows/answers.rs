//! How callers answer, and fail to.

use antiphon_dialog::{Fit, Input, Sequel, Source};

use crate::call::Shop;

#[tokio::test]
async fn one_answer_fills_two_steps_and_a_correction_changes_only_what_it_names() {
    let shop = Shop::open().await;
    let mut call = shop.call_about("a flat").await;
    assert_eq!(call.say("next Tuesday at half past three").await, "Tuesday, March 5th at 3:30 PM?");
    assert_eq!(call.say("no, Wednesday").await, "Wednesday, March 6th at 3:30 PM?");
    assert_eq!(call.say("yes, but at four").await, "Wednesday, March 6th at 4 PM?");
    assert_eq!(call.say("sorry, make it Thursday at ten").await, "Thursday, March 7th at 10 AM?");
    assert_eq!(call.say("yes").await, "Booked: a flat. Is there anything else?");
    assert_eq!(shop.repairs(), ["1 2019-03-07T10:00 a flat"]);
    assert_eq!(call.state.outcome().unwrap(), "booked");
    assert_eq!(call.say("no thanks").await, "Thanks for calling. Goodbye.");
    assert_eq!((call.sequel, call.state.outcome()), (Some(Sequel::HangUp), None));
}

#[tokio::test]
async fn a_day_given_with_the_time_replaces_the_one_before() {
    let shop = Shop::open().await;
    let mut call = shop.call_about("a flat").await;
    call.say("Tuesday").await;
    assert_eq!(call.say("actually Wednesday at four").await, "Wednesday, March 6th at 4 PM?");
}

#[tokio::test]
async fn a_side_question_a_repeat_and_a_wait_count_no_miss() {
    let shop = Shop::open().await;
    let mut call = shop.call_about("a flat").await;
    assert_eq!(call.say("what does it cost?").await, "It is free. Which day?");
    assert_eq!(call.say("hold on, let me check").await, "Take your time.");
    assert!(call.state.is_waiting());
    assert_eq!(call.say("could you say that again?").await, "It is free. Which day?");
    assert_eq!(call.say("purple").await, "Sorry, I didn't get that. Which day?");
    assert_eq!(call.say("never mind").await, "Okay, I'll leave that. Is there anything else?");
    assert_eq!(call.state.step(), None);
}

#[tokio::test]
async fn two_misses_bring_the_keypad_and_a_third_brings_a_person() {
    let shop = Shop::open().await;
    let mut call = shop.call_about("a flat").await;
    assert_eq!(call.say("the 31st of February").await, "There is no February 31st. Which day?");
    assert_eq!(*call.line.source.lock(), Some(Source::Fallback));
    assert!(call.say("yesterday").await.starts_with("That day has already passed. Which day? Please type"));
    assert_eq!(call.press("0312").await, "What time?");
    for _ in 0..3 {
        call.say("purple").await;
    }
    assert_eq!(call.sequel, Some(Sequel::Transfer("sip:desk@127.0.0.1".into())));
    assert_eq!(call.send(Input::TransferFailed).await, "Nobody is free. Is there anything else?");
}

#[tokio::test]
async fn a_number_may_come_in_parts_and_guesses_at_one_are_bounded() {
    let shop = Shop::open().await;
    let mut call = shop.call();
    call.press("1").await;
    assert_eq!(call.state.expectation().fit("one two three"), Fit::Unfinished);
    assert!(!call.state.expectation().keys_complete("0") && call.state.expectation().keys_complete("012345"));
    assert_eq!(call.say("one two three").await, "Go on.");
    assert_eq!(call.state.expectation().fit("four five six"), Fit::Complete);
    assert_eq!(call.say("four five six").await, "Your name?");

    let mut call = shop.call();
    for guess in 0..30 {
        call.press("1").await;
        call.say(&format!("{}", 200_000 + guess)).await;
        if call.sequel.is_some() {
            call.send(Input::TransferFailed).await;
        }
    }
    assert!((3..=6).contains(&call.line.runs.lock().len()));
}

#[tokio::test]
async fn what_a_flow_gave_is_checked_before_a_second_task() {
    let shop = Shop::open().await;
    let mut call = shop.call_about("a flat").await;
    call.say("Tuesday at three").await;
    call.say("yes").await;
    assert_eq!(call.press("1").await, "Is it Ana again?");
    assert_eq!(call.say("no, it's Bruno").await, "What is wrong?");
    for words in ["a bell", "Tuesday at four", "yes"] {
        call.say(words).await;
    }
    assert_eq!(shop.repairs(), ["1 2019-03-05T15:00 a flat", "2 2019-03-05T16:00 a bell"]);
}

#[tokio::test]
async fn an_urgent_rule_wins_over_a_yes_and_closes_the_question() {
    let shop = Shop::open().await;
    let mut call = shop.call_about("a flat").await;
    call.say("Tuesday at three").await;
    assert_eq!(call.say("yes, oh no, there's a fire").await, "Leave the building.");
    call.say("yes").await;
    assert!(shop.repairs().is_empty());
}

#[tokio::test]
async fn the_zero_key_transfers_at_any_step_and_the_step_is_open_after_a_failure() {
    let shop = Shop::open().await;
    let mut call = shop.call_about("a flat").await;
    assert_eq!(call.press("0").await, "Transferring.");
    assert_eq!(call.send(Input::TransferFailed).await, "Nobody is free. Which day?");
}

#[tokio::test]
async fn what_matches_nothing_gets_an_offer_then_the_keypad_then_a_person() {
    let shop = Shop::open().await;
    let mut call = shop.call();
    for reply in ["I book repairs.", "Press 1.", "Transferring."] {
        assert_eq!(call.say("the price of eggs").await, reply);
    }
    assert!(call.line.requests.lock().is_empty());
}

#[tokio::test]
async fn a_stray_word_that_cuts_a_question_off_is_no_miss() {
    let shop = Shop::open().await;
    let mut call = shop.call_about("a flat").await;
    call.say("Tuesday").await;
    call.state.cut_short();
    assert_eq!(call.say("Peas.").await, "What time?");
    assert_eq!(call.say("Peas.").await, "Sorry, I didn't get that. What time?");
}

#[tokio::test]
async fn a_yes_that_asks_for_a_second_person_writes_only_for_the_first() {
    let shop = Shop::open().await;
    let mut call = shop.call_about("a flat").await;
    call.say("Tuesday at three").await;
    assert_eq!(call.say("yes, and one for Bruno too").await, "Booked: a flat. Now for the next one. What is wrong?");
    assert_eq!(shop.repairs(), ["1 2019-03-05T15:00 a flat"]);
    for words in ["a bell", "Tuesday at four"] {
        call.say(words).await;
    }
    assert_eq!(call.say("yes").await, "Booked: a bell. Is there anything else?");
    assert_eq!(shop.repairs()[1], "2 2019-03-05T16:00 a bell");
}

#[tokio::test]
async fn a_time_that_has_passed_today_is_asked_again() {
    let shop = Shop::open().await;
    let mut call = shop.call_about("a flat").await;
    assert_eq!(call.say("today at eight in the morning").await, "That time has already passed. What time?");
    assert_eq!(call.say("ten").await, "Friday, March 1st at 10 AM?");
    assert!(call.say("no, at 7 am").await.starts_with("That time has already passed."));
}

#[tokio::test]
async fn flows_that_go_round_are_stopped() {
    assert_eq!(Shop::open().await.call().press("9").await, "Sorry, I can't finish that on this call.");
}

#[tokio::test]
async fn only_whole_fixed_sentences_are_stored() {
    let more = "[flows.a]\nkeys = '2'\nsteps = [{ say = 'Hello. It is {{today}} now. Welcome. At {{now}}. Bye.' }]";
    let stored = Shop::with(more, None).await.stored_phrases();
    assert!(["Hello.", "Welcome.", "Bye.", "Which day?"].iter().all(|text| stored.contains(&text.to_string())));
    assert!(!stored.iter().any(|text| text.contains("It is {") || text.starts_with("now") || text.starts_with('.')));
}

#[tokio::test]
async fn a_suggestion_that_was_not_answered_is_not_made_twice_running() {
    let shop = Shop::with("flows.repair = { cues = 'fix', suggest = 'A repair?' }", None).await;
    let mut call = shop.call();
    assert_eq!(call.say("fix Bruno's").await, "A repair?");
    assert_eq!(call.say("fix Bruno's").await, "Press 1.");
}
