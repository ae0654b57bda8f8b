//! Messages for the staff: a caller's own, and those about a write that may have happened.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use antiphon_dialog::Message;
use antiphon_providers::LlmEvent;
use antiphon_tools::{Outcome, Row, StandIn, Stub, Tool};
use serde_json::json;

use crate::call::{Call, HOSTED, Shop};

const NOTE: &str = "[flows.note]
    keys = '7'
    steps = [
      { id = 'text', expect = 'text', ask = 'Your message?' },
      { id = 'urgent', expect = 'yes_no', ask = 'Urgent?', yes = \"can't wait\", no = 'can wait', on.no = 'next' },
      { id = 'phone', expect = 'phone', assume = '{{caller}}', ask = 'Your number?' },
      { expect = 'yes_no', hear_all = true, ask = 'On {{phone | spell}}?', on.no.again = 'phone' },
      { say = 'Sending.', message = { text = '{{text}}', call_back = '{{phone}}', urgent = '{{urgent}}' } },
      { say = 'Sent.', outcome = 'message' },
    ]
    [flows.hasty]
    keys = '8'
    steps = { message = { text = 'Call back.', call_back = '{{caller}}' } }";

fn with_inbox(mut call: Call<'_>) -> Call<'_> {
    call.line.inbox = Some(Default::default());
    call
}

fn stored(call: &Call<'_>) -> Vec<(Message, String)> {
    call.line.inbox.as_ref().unwrap().lock().clone()
}

async fn up_to_the_read_back(call: &mut Call<'_>, urgency: &str) {
    call.press("7").await;
    call.say("My brakes {{caller}} squeal").await;
    assert_eq!(call.say(urgency).await, "On 555-555-0123?");
}

#[tokio::test]
async fn a_message_is_stored_with_the_number_that_was_agreed_before_the_caller_is_told() {
    let shop = Shop::with(NOTE, None).await;
    for (urgency, urgent) in [("no, it can't wait", true), ("it can wait", false), ("yes", true), ("no", false)] {
        let mut call = with_inbox(shop.call_with(&[]));
        up_to_the_read_back(&mut call, urgency).await;
        assert_eq!(call.say("no, 555 555 0188").await, "On 555-555-0188?");
        assert_eq!(call.say("yes").await, "Sending. Sent. Is there anything else?");
        let (call_back, text) = (Some("5555550188".into()), "My brakes {{caller}} squeal".into());
        let message = Message { call_back, confirmed: true, name: None, text, urgent, kind: Message::FROM_CALLER };
        assert_eq!(stored(&call), [(message, "Sending.".into())]);
    }
}

#[tokio::test]
async fn a_number_that_was_not_read_back_is_not_called_confirmed() {
    let shop = Shop::with(NOTE, None).await;
    let mut call = with_inbox(shop.call_with(&[]));
    call.press("8").await;
    let (message, _) = &stored(&call)[0];
    assert_eq!((message.call_back.as_deref(), message.confirmed), (Some("+15555550123"), false));
}

#[tokio::test]
async fn a_message_that_was_not_stored_is_not_claimed_and_none_is_stored_before_the_words_settle() {
    let shop = Shop::with(NOTE, None).await;
    let mut call = shop.call_with(&[]);
    up_to_the_read_back(&mut call, "no").await;
    assert_eq!(call.say("yes").await, "Sending. Sorry, that didn't go through. Is there anything else?");
    assert_eq!(call.state.outcome(), None);

    let mut call = with_inbox(shop.call_with(&[]));
    up_to_the_read_back(&mut call, "no").await;
    call.line.unsettled = true;
    assert!(tokio::time::timeout(Duration::from_millis(200), call.say("yes")).await.is_err());
    assert_eq!(stored(&call), []);
}

/// Counts the writes, none of which is answered within its timeout.
#[derive(Default)]
struct Hanging(AtomicUsize);

impl StandIn for Hanging {
    fn covers(&self, tool: &Tool) -> bool {
        tool.writes
    }

    fn answer(&self, _: &Tool, _: &Row) -> Stub {
        self.0.fetch_add(1, Ordering::Relaxed);
        Stub { delay: Duration::MAX, outcome: Outcome::found(Vec::new(), true) }
    }
}

#[tokio::test]
async fn a_write_that_times_out_is_sent_once_and_both_the_caller_and_the_staff_are_told() {
    let file = "tools.book.timeout = '100ms'
        [flows.stubborn]
        keys = '7'
        steps = { id = 'try', call = 'book', with = { customer = 1, start = 'soon', fault = 'bell' }, on.timeout.again = 'try' }";
    let scheduler = Arc::new(Hanging::default());
    let shop = Shop::with(file, Some(scheduler.clone())).await;
    let mut call = with_inbox(shop.call_with(&[]));
    for _ in 0..2 {
        let told =
            "Sorry, I can't tell whether that went through. I've left a message for our staff to check it. Sorry";
        let reply = call.press("7").await;
        assert!(reply.starts_with(told) && reply.matches("can't tell").count() == 1, "{reply}");
    }
    assert_eq!((scheduler.0.load(Ordering::Relaxed), call.line.runs.lock()[0].result.as_str()), (1, "unknown"));
    let [(message, said)] = &stored(&call)[..] else { panic!("{:?}", stored(&call)) };
    assert!(message.text.contains("`book` with customer = 1, start = \"soon\""), "{message:?}");
    assert_eq!((message.kind, message.urgent, said.as_str()), (Message::UNKNOWN_WRITE, true, ""));
    assert_eq!(message.call_back.as_deref(), Some("+15555550123"));
}

#[tokio::test]
async fn the_same_holds_for_a_write_of_the_llms() {
    let file = format!("tools.book = {{ timeout = '100ms', flows_only = false, description = 'Books.' }}\n{HOSTED}");
    let scheduler = Arc::new(Hanging::default());
    let shop = Shop::with(&file, Some(scheduler.clone())).await;
    let mut call = with_inbox(shop.call());
    for _ in 0..2 {
        call.will_call("book", json!({"customer": 1, "start": "soon", "fault": "bell"}));
    }
    call.line.llm.lock().push_back(LlmEvent::Text("I could not confirm it.".into()));
    call.say("fix my bell").await;
    assert_eq!((scheduler.0.load(Ordering::Relaxed), stored(&call).len()), (1, 1));
    assert!(call.line.requests.lock()[1].rounds[0].calls[0].1.contains("The staff have a message"));
}

#[tokio::test]
async fn the_words_for_a_failed_write_are_not_said_of_one_that_may_have_happened() {
    for (branch, is_said) in [("error", false), ("fail", false), ("timeout", true), ("unknown", true)] {
        let file = format!(
            "tools.book.timeout = '100ms'
            [flows.once]
            keys = '7'
            [[flows.once.steps]]
            call = 'book'
            with = {{ customer = 1, start = 'soon', fault = 'bell' }}
            on.{branch}.say = 'My own words.'"
        );
        let shop = Shop::with(&file, Some(Arc::new(Hanging::default()))).await;
        let reply = shop.call_with(&[]).press("7").await;
        assert_eq!((reply.contains("My own words"), reply.contains("can't tell")), (is_said, !is_said), "{reply}");
    }
}
