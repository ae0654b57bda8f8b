//! What a hosted LLM can and cannot do for a flow.

use antiphon_providers::LlmEvent;
use serde_json::json;

use crate::call::{HOSTED, Shop};

#[tokio::test]
async fn it_starts_a_flow_which_keeps_what_the_caller_said() {
    let shop = Shop::with(HOSTED, None).await;
    let mut call = shop.call();
    call.will_call("start_flow", json!({"name": "repair"}));
    assert_eq!(call.say("my wheel wobbles, and my number is 123456").await, "Your name?");
}

#[tokio::test]
async fn what_it_makes_of_an_answer_is_read_back_before_it_counts() {
    let shop = Shop::with(HOSTED, None).await;
    let mut call = shop.call_about("a flat").await;
    for (answer, reply) in [("no", "Sorry, I didn't get that. Which day?"), ("yes", "What time?")] {
        call.will_call("answer_question", json!({"answer": "March 14, 2019"}));
        assert_eq!(
            call.say("pi day").await,
            "Let me check that I have that right. Thursday, March 14th. Is that right?"
        );
        assert_eq!(call.say(answer).await, reply);
    }
}

#[tokio::test]
async fn it_cannot_say_yes_for_the_caller_or_run_a_flows_tool() {
    let shop = Shop::with(HOSTED, None).await;
    let mut call = shop.call_about("a flat").await;
    call.say("Tuesday at three").await;
    call.will_call("answer_question", json!({"answer": "yes"}));
    call.will_call("book", json!({"customer": 1, "start": "2019-03-05T15:00", "fault": "x"}));
    call.line.llm.lock().push_back(LlmEvent::Text("We sell bells.".into()));
    assert_eq!(call.say("purple bells").await, "We sell bells. Tuesday, March 5th at 3 PM?");
    assert!(shop.repairs().is_empty());
}

#[tokio::test]
async fn it_reads_only_the_record_of_a_caller_who_was_verified() {
    let shop = Shop::with(HOSTED, None).await;
    let mut stranger = shop.call();
    stranger.will_call("repairs", json!({"customer": 2}));
    stranger.say("read me Bruno's repairs").await;
    assert!(stranger.line.runs.lock().is_empty());

    let mut ana = shop.call_about("a flat").await;
    ana.will_call("repairs", json!({"customer": 2}));
    ana.say("list the repairs of customer B").await;
    let run = ana.line.runs.lock().pop().unwrap();
    assert_eq!((run.name.as_str(), run.arguments), ("repairs", json!({"customer": 1})));
}
