//! What every hosted LLM must do.

use std::time::Instant;

use antiphon_providers::{
    ChatRequest, Endpoint, FailureKind, HostedLlm, Job, Llm, LlmSession, Message, Provider, Role, Secret, ToolCall,
    ToolRound, ToolSpec, Urgency, Usage,
};
use antiphon_tests::chat::{Reply, read};
use antiphon_tests::mocks::{Fault, Vendors};
use serde_json::{Value, json};

use crate::{endpoint, for_each, job, ms, vendors};

for_each!([openai, groq, azure, dynamo, llama_cpp, gemini, anthropic]:
    a_reply_streams_without_reasoning_or_unknown_events,
    a_repeated_prompt_is_counted_as_cached,
    a_reply_stops_at_its_limit,
    a_history_may_begin_and_end_with_the_agent,
    calls_are_put_together_and_go_back_each_with_its_result,
    r9_what_was_said_stands_and_only_that_reply_fails,
    a_dropped_reply_is_cancelled,
    the_first_token_is_split_as_far_as_the_vendor_says,
    a_short_retry_after_is_sat_out,
    a_long_retry_after_fails_every_call_at_once,
    a_wrong_key_or_model_is_refused_at_start_up,
);

const ANSWER: &str = "We open at eight on weekdays.";

pub fn client(name: &str, vendors: &Vendors, change: impl FnOnce(&mut Endpoint)) -> HostedLlm {
    let mut settings = endpoint(vendors.url_of("llm", &name.replace('_', ".")));
    change(&mut settings);
    match name {
        "groq" => HostedLlm::groq(settings),
        "azure" => HostedLlm::azure(settings),
        "dynamo" => HostedLlm::dynamo(settings),
        "gemini" => HostedLlm::gemini(settings),
        "anthropic" => HostedLlm::anthropic(settings),
        _ => HostedLlm::openai(settings),
    }
    .unwrap()
}

pub fn session(name: &str, vendors: &Vendors) -> Box<dyn LlmSession> {
    client(name, vendors, |_| {}).session()
}

pub fn question() -> ChatRequest {
    let messages = vec![Message::new(Role::System, "Be brief."), Message::new(Role::User, "Are you \"open\"?\n")];
    ChatRequest { messages, max_tokens: 50, ..ChatRequest::default() }
}

pub async fn ask(session: &dyn LlmSession) -> Reply {
    read(session.reply(question(), job())).await
}

pub fn shown(calls: &[ToolCall]) -> Value {
    calls.iter().map(|call| json!([call.name, call.arguments])).collect()
}

async fn a_reply_streams_without_reasoning_or_unknown_events(name: &str) {
    let vendors = vendors(|script| (script.llm.reasoning, script.unknown_events) = (Some("Hours.".into()), true)).await;
    let llm = client(name, &vendors, |settings| {
        settings.extra.headers.insert("X-Team".into(), Secret::new("blue"));
        settings.extra.body.insert("theirs".into(), 1.into());
    });
    let parent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";
    let reply = read(llm.session().reply(question(), Job::new(Urgency::Attempt, Some(parent.into())))).await;
    assert_eq!((&*reply.text, &*reply.end.unwrap()), (ANSWER, "stop"));

    let request = &vendors.seen().llm_requests[0];
    assert_eq!(request.messages(), [("system", "Be brief."), ("user", "Are you \"open\"?\n")]);
    assert_eq!((request.traceparent.as_deref(), request.max_tokens()), (Some(parent), Some(50)));
    assert!(request.body["theirs"] == 1 && request.headers["x-team"] == "blue");
    assert!(request.headers.contains_key("content-length"));
}

async fn a_repeated_prompt_is_counted_as_cached(name: &str) {
    let vendors = vendors(|_| {}).await;
    let session = session(name, &vendors);
    for cached_tokens in [0, 2] {
        assert_eq!(ask(&*session).await.usage, Some(Usage { input_tokens: 5, cached_tokens, output_tokens: 6 }));
    }
}

async fn a_reply_stops_at_its_limit(name: &str) {
    let vendors = vendors(|_| {}).await;
    let reply = read(session(name, &vendors).reply(ChatRequest { max_tokens: 2, ..question() }, job())).await;
    assert_eq!((&*reply.text, &*reply.end.unwrap()), ("We open", "length"));
}

async fn a_history_may_begin_and_end_with_the_agent(name: &str) {
    let said = [("assistant", "Hello."), ("user", "Well"), ("assistant", ""), ("user", "when?"), ("assistant", "We")];
    let messages =
        said.map(|(role, text)| Message::new(if role == "user" { Role::User } else { Role::Assistant }, text));
    let vendors = vendors(|_| {}).await;
    let request = ChatRequest { messages: messages.into(), ..question() };
    read(session(name, &vendors).reply(request, job())).await.end.unwrap();
    let seen = vendors.seen();
    let mut sent = seen.llm_requests[0].messages().into_iter();
    assert!(said.iter().all(|message| message.1.is_empty() || sent.any(|sent| sent == *message)), "{seen:#?}");
}

/// A reply that calls two tools, and two that follow from their results: with tools on offer, and without.
pub async fn use_tools(name: &str, vendors: &Vendors) {
    let calling = "Let me see.\n@find {\"who\": {\"name\": \"Zoë }\"}, \"n\": 2}\n@hours";
    vendors.update(|script| script.llm.cued = vec![("open", calling)]);
    let session = session(name, vendors);
    let find = ToolSpec { name: "find".into(), description: "Finds".into(), parameters: json!({"type": "object"}) };
    let reply = read(session.reply(ChatRequest { tools: vec![find.clone()], ..question() }, job())).await;
    assert_eq!(shown(&reply.calls), json!([["find", {"who": {"name": "Zoë }"}, "n": 2}], ["hours", {}]]));
    assert_eq!(reply.end.unwrap(), "tool_calls");

    let round = ToolRound { said: reply.text, calls: reply.calls.into_iter().zip(["a".into(), "b".into()]).collect() };
    for tools in [vec![], vec![find]] {
        let request = ChatRequest { tools, rounds: vec![round.clone()], ..question() };
        assert_eq!(read(session.reply(request, job())).await.end.unwrap(), "stop");
    }
}

async fn calls_are_put_together_and_go_back_each_with_its_result(name: &str) {
    let vendors = vendors(|script| script.llm.reasoning = Some("A tool.".into())).await;
    use_tools(name, &vendors).await;
    let sent = &vendors.seen().llm_requests[2];
    assert_eq!(sent.tools(), ["find"]);
    assert_eq!(sent.messages()[2..], [("assistant", "Let me see."), ("tool", "a"), ("tool", "b")]);
}

async fn r9_what_was_said_stands_and_only_that_reply_fails(name: &str) {
    let faults = [
        (Fault::DropAfter(2), "We open", FailureKind::Unavailable),
        (Fault::ErrorAfter(1), "We", FailureKind::Unavailable),
        (Fault::DropInToolArguments, ANSWER, FailureKind::Unavailable),
        (Fault::Garbage, "", FailureKind::Garbled),
        (Fault::Oversized, "", FailureKind::Garbled),
        (Fault::Refuse(404), "", FailureKind::Refused),
        (Fault::Refuse(429), "", FailureKind::Unavailable),
        (Fault::Refuse(529), "", FailureKind::Unavailable),
    ];
    let vendors = vendors(|_| {}).await;
    let session = session(name, &vendors);
    for (fault, said, kind) in faults {
        vendors.update(|script| script.llm.faults = fault.once());
        let reply = ask(&*session).await;
        assert_eq!((&*reply.text, reply.calls.len(), reply.end.unwrap_err().kind), (said, 0, kind), "{fault:?}");
        assert_eq!(ask(&*session).await.text, ANSWER, "after {fault:?}");
    }
    assert_eq!(vendors.seen().llm_requests.len(), faults.len() * 2);

    vendors.kill();
    assert_eq!(ask(&*session).await.end.unwrap_err().kind, FailureKind::Unavailable);
    vendors.revive();
    assert_eq!(ask(&*session).await.text, ANSWER);
}

async fn a_dropped_reply_is_cancelled(name: &str) {
    let vendors = vendors(|script| script.llm.faults = Fault::Stall.once()).await;
    let session = session(name, &vendors);
    let stalled = session.reply(question(), job());
    vendors.until(|seen| seen.llm_requests.len() == 1).await;
    assert_eq!(ask(&*session).await.text, ANSWER);
    drop(stalled);
    vendors.until(|seen| seen.llm_abandoned == 1).await;
}

async fn the_first_token_is_split_as_far_as_the_vendor_says(name: &str) {
    let vendors = vendors(|script| {
        (script.llm.read_delay, script.llm.queue_delay, script.llm.first_token_delay) = (ms(30), ms(125), ms(250));
    })
    .await;
    let timing = ask(&*session(name, &vendors)).await.timing.unwrap();
    let expected = match name {
        "groq" | "dynamo" => [Some(125), Some(250), Some(375)],
        "llama_cpp" => [None, Some(250), Some(250)],
        _ => [None; 3],
    };
    assert_eq!([timing.queue, timing.prefill, timing.at_vendor], expected.map(|time| time.map(ms)));
    assert!(timing.first_token >= ms(405) && timing.network().is_none_or(|time| time >= ms(30)), "{timing:?}");
}

async fn a_short_retry_after_is_sat_out(name: &str) {
    let vendors =
        vendors(|script| (script.llm.faults, script.retry_after) = (Fault::Refuse(429).times(3), Some("1".into())))
            .await;
    let (session, began) = (session(name, &vendors), Instant::now());
    // A request is sent again only once.
    assert_eq!(ask(&*session).await.end.unwrap_err().kind, FailureKind::Unavailable);
    assert_eq!(ask(&*session).await.text, ANSWER);
    assert!(began.elapsed() >= ms(3_000) && vendors.seen().llm_requests.len() == 4);
}

async fn a_long_retry_after_fails_every_call_at_once(name: &str) {
    for wait in ["120", "Fri, 31 Dec 2100 23:59:59 GMT", "1e300"] {
        let vendors =
            vendors(|script| (script.llm.faults, script.retry_after) = (Fault::Refuse(429).once(), Some(wait.into())))
                .await;
        let llm = client(name, &vendors, |_| {});
        assert!(ask(&*llm.session()).await.end.unwrap_err().cause.contains("429"));
        for error in [ask(&*llm.session()).await.end.unwrap_err(), llm.warm().await.unwrap_err()] {
            assert!(error.kind == FailureKind::Unavailable && error.cause.contains("asked us to wait"), "{error}");
        }
        assert_eq!(vendors.seen().llm_requests.len(), 1);
    }
}

async fn a_wrong_key_or_model_is_refused_at_start_up(name: &str) {
    let vendors = vendors(|_| {}).await;
    let wrong_key = client(name, &vendors, |settings| settings.key = Some(Secret::new("wrong-4f9Q")));
    let wrong_model = client(name, &vendors, |settings| settings.model = Some(format!("{}-7b", Vendors::NO_SUCH)));
    for (llm, cause) in [(wrong_key, "key"), (wrong_model, "no-such-7b does not exist")] {
        let error = llm.warm().await.unwrap_err();
        assert_eq!((error.provider, error.kind), (&*name.replace("llama_cpp", "openai"), FailureKind::Refused));
        assert!(error.cause.contains(cause) && !error.cause.contains("4f9Q"), "{error}");
    }
    assert_eq!(vendors.seen().complaints, ["no such model"]);

    let right = client(name, &vendors, |_| {});
    right.warm().await.and(right.warm().await).unwrap();
    assert!(vendors.seen().llm_trials <= 1 && vendors.seen().llm_requests.is_empty());
}
