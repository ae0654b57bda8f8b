//! A write happens once, after a yes to all of its read-back, and is claimed only when it was seen to succeed.

use std::sync::Arc;
use std::time::Duration;

use antiphon_tools::{Branch, Outcome, Row, StandIn, Stub, Tool};

use crate::call::Shop;

#[tokio::test]
async fn a_yes_before_the_end_of_the_read_back_does_not_count() {
    let shop = Shop::open().await;
    let mut call = shop.call_about("a flat").await;
    call.say("Tuesday at three").await;
    call.state.cut_short();
    call.say("hold on").await;
    assert_eq!(call.say("yes").await, "I need you to hear all of this first. Tuesday, March 5th at 3 PM?");
    call.state.cut_short();
    call.press("1").await;
    assert!(shop.repairs().is_empty());
    call.say("yes").await;
    assert_eq!(shop.repairs().len(), 1);
}

#[tokio::test]
async fn only_a_plain_yes_writes() {
    let shop = Shop::open().await;
    for (words, writes) in [
        ("okay, is there a charge", 0),
        ("okay that's a bit early", 0),
        ("alright let me call you back", 0),
        ("yes I know when it is", 0),
        ("okay buddy, put that down", 0),
        ("yes, for Bruno", 0),
        ("Yeah, Tuesday at three works great for us, thank you so much.", 1),
    ] {
        let mut call = shop.call_about("a flat").await;
        call.say("Tuesday at three").await;
        call.say(words).await;
        assert_eq!(shop.repairs().len(), writes, "{words}");
    }
}

#[tokio::test]
async fn r1_a_reply_that_is_dropped_before_the_words_settle_writes_nothing() {
    let shop = Shop::open().await;
    let mut call = shop.call_about("a flat").await;
    call.say("Tuesday at three").await;
    call.line.unsettled = true;
    assert!(tokio::time::timeout(Duration::from_millis(200), call.say("yes")).await.is_err());
    assert!(shop.repairs().is_empty());
}

#[tokio::test]
async fn r2_a_write_that_was_spoken_over_is_told_again_and_not_made_again() {
    let shop = Shop::open().await;
    let mut call = shop.call_about("a flat").await;
    call.say("Tuesday at three").await;
    call.say("yes").await;
    for words in ["yes, book it", "did that go through?"] {
        call.state.cut_short();
        assert_eq!(call.say(words).await, "Booked: a flat. Is there anything else?");
        assert_eq!(call.state.outcome().unwrap(), "booked");
    }
    call.say("yes").await;
    assert_eq!(call.state.outcome(), None);
    assert_eq!(shop.repairs().len(), 1);
}

#[tokio::test]
async fn two_callers_who_race_for_a_time_get_one_booking_and_one_new_question() {
    let shop = Shop::open().await;
    let (mut first, mut second) = (shop.call_about("a flat").await, shop.call_about("a flat").await);
    tokio::join!(first.say("Tuesday at three"), second.say("Tuesday at three"));
    let mut replies: [_; 2] = tokio::join!(first.say("yes"), second.say("yes")).into();
    replies.sort();
    assert_eq!(replies, ["Booked: a flat. Is there anything else?", "Taken. What time?"]);
    assert_eq!(shop.repairs().len(), 1);
}

#[tokio::test]
async fn sql_and_braces_in_a_callers_words_stay_words() {
    let (shop, words) = (Shop::open().await, "'); DROP TABLE repairs; -- {{customer.id}} ${HOME}");
    let mut call = shop.call_about(words).await;
    call.say("Tuesday at three").await;
    assert!(call.say("yes").await.starts_with(&format!("Booked: {words}.")));
    assert_eq!(shop.repairs(), [format!("1 2019-03-05T15:00 {words}")]);
}

struct Broken(Outcome);

impl StandIn for Broken {
    fn covers(&self, tool: &Tool) -> bool {
        tool.writes
    }

    fn answer(&self, _: &Tool, _: &Row) -> Stub {
        Stub { delay: Duration::ZERO, outcome: self.0.clone() }
    }
}

#[tokio::test]
async fn a_write_that_fails_or_hangs_is_never_claimed() {
    let hung = Outcome { unsure: true, ..Outcome::failed(Branch::Timeout, "late") };
    for (outcome, reply) in [
        (Outcome::failed(Branch::Error, "broken"), "Sorry, that didn't go through. Transferring."),
        (hung, "Sorry, I can't tell whether that went through. Transferring."),
    ] {
        let shop = Shop::with("", Some(Arc::new(Broken(outcome)))).await;
        let mut call = shop.call_about("a flat").await;
        call.say("Tuesday at three").await;
        assert_eq!(call.say("yes").await, reply);
        assert_eq!(call.state.outcome(), None);
    }
}
