//! A Realtime session, asked as the turn engine would ask it.

use antiphon_audio::SampleRate;
use antiphon_providers::{
    ChatRequest, Endpoint, FailureKind, Job, LlmEvent, LlmSession, Message, OpenAiRealtime, Provider, ProviderError,
    RealtimeCall, Role, ToolCall, ToolRound, ToolSpec, Tts, TtsEvent, Urgency, Usage,
};
use antiphon_tests::mocks::{Fault, Vendors};
use serde_json::json;

use crate::desk::{ANSWER, QUESTION, conversations, events};
use crate::stream::Stream;
use crate::{assert_no_complaints, endpoint, ms, next, vendors};

fn model(vendors: &Vendors) -> OpenAiRealtime {
    OpenAiRealtime::new(endpoint(vendors, "openai-realtime")).unwrap()
}

fn open(vendors: &Vendors, rate: SampleRate) -> (RealtimeCall, Stream) {
    let call = model(vendors).call(rate, Some(rate));
    call.expect(Some(request(&[])));
    let stream = Stream::new(call.listen(), rate);
    (call, stream)
}

/// The caller has the last word, and the speakers alternate.
fn request(said: &[&str]) -> ChatRequest {
    let role = |index: usize| if (said.len() - index) % 2 == 1 { Role::User } else { Role::Assistant };
    let said = said.iter().enumerate().map(|(index, &text)| Message::new(role(index), text));
    let messages = std::iter::once(Message::new(Role::System, "Be brief.")).chain(said).collect();
    let tools =
        vec![ToolSpec { name: "hours".into(), description: "When.".into(), parameters: json!({"type": "object"}) }];
    ChatRequest { messages, max_tokens: 50, tools, ..ChatRequest::default() }
}

#[derive(Debug, Default)]
struct Reply {
    text: String,
    calls: Vec<ToolCall>,
    usage: Usage,
    /// The item and the samples of each speech.
    speeches: Vec<(String, usize)>,
}

async fn ask(call: &RealtimeCall, request: ChatRequest) -> Result<Reply, ProviderError> {
    let (job, mut reply) = (Job::new(Urgency::Committed, None), Reply::default());
    let mut events = call.reply(request, job.clone());
    loop {
        match next(&mut events).await.expect("a reply says how it ends") {
            LlmEvent::Text(token) => reply.text += &token,
            LlmEvent::ToolCall(call) => reply.calls.push(call),
            LlmEvent::Failed(error) => return Err(error),
            LlmEvent::Finished { usage, .. } => {
                let speeches =
                    call.speeches(&job).borrow().iter().map(|it| (it.item.clone(), it.audio.len())).collect();
                return Ok(Reply { usage: usage.unwrap(), speeches, ..reply });
            }
            _ => {}
        }
    }
}

#[tokio::test]
async fn the_answer_begins_before_the_transcript_has_come_and_is_not_made_twice() {
    for rate in [SampleRate::NARROW, SampleRate::WIDE, SampleRate::SUPER_WIDE] {
        let vendors = vendors(|script| script.stt.final_delay = ms(100)).await;
        let (call, mut stream) = open(&vendors, rate);
        stream.say(400);
        vendors.until(|seen| conversations(seen).len() == 1).await;
        let reply = ask(&call, request(&[&stream.words().await.unwrap()])).await.unwrap();
        assert_eq!((reply.text.as_str(), reply.usage.cached_tokens), (ANSWER, 64));
        assert!(rate.duration(reply.speeches[0].1).abs_diff(ms(1_500)) < ms(10), "{reply:?}");
        assert_eq!(conversations(&vendors.seen()), [[format!("caller audio: {QUESTION}")]]);
        assert_no_complaints(&vendors);
    }
}

#[tokio::test]
async fn a_caller_who_goes_on_is_heard_in_one_piece_and_the_lost_answer_is_forgotten_but_billed() {
    let vendors = vendors(|script| script.stt.hears = vec!["Are you open".into(), "on Sunday?".into()]).await;
    let (call, mut stream) = open(&vendors, SampleRate::NARROW);
    stream.say(400);
    stream.words().await.unwrap();
    stream.silence(400);
    stream.say(400);
    let reply = ask(&call, request(&[&stream.words().await.unwrap()])).await.unwrap();
    assert_eq!(conversations(&vendors.seen()).last().unwrap(), &["caller audio: Are you open on Sunday?"]);
    assert_eq!(reply.usage.input_tokens, 200);
    assert_no_complaints(&vendors);
}

#[tokio::test]
async fn a_model_that_waits_to_be_asked_also_gets_the_utterance_in_one_piece() {
    let vendors = vendors(|script| script.stt.hears = vec!["Are you open".into(), "on Sunday?".into()]).await;
    let call = model(&vendors).call(SampleRate::NARROW, Some(SampleRate::NARROW));
    let mut stream = Stream::new(call.listen(), SampleRate::NARROW);
    for _ in 0..2 {
        stream.silence(400);
        stream.say(400);
        stream.words().await.unwrap();
    }
    ask(&call, request(&[&stream.text()])).await.unwrap();
    assert_eq!(conversations(&vendors.seen()), [["caller audio: Are you open on Sunday?"]]);
}

#[tokio::test]
async fn the_conversation_is_edited_to_be_the_history_and_every_event_passes_the_sdk() {
    let vendors = vendors(|script| script.llm.cued = vec![("keypad", "One moment.\n@hours {\"day\": 7}")]).await;
    let (call, mut stream) = open(&vendors, SampleRate::NARROW);
    stream.say(400);
    stream.words().await.unwrap();
    let first = ask(&call, request(&["Hello.", QUESTION])).await.unwrap();
    stream.settle();
    call.cut(first.speeches[0].0.clone(), ms(700));

    let mut second = request(&["Hello.", QUESTION, "We open", "(keypad: 7)"]);
    let Reply { text: said, calls, .. } = ask(&call, second.clone()).await.unwrap();
    assert_eq!((calls[0].name.as_str(), &calls[0].arguments["day"]), ("hours", &json!(7)));
    second.rounds.push(ToolRound { said, calls: vec![(calls[0].clone(), "closed".into())] });
    ask(&call, second).await.unwrap();
    let expected = [
        "agent: Hello.",
        "caller audio: What time do you open?",
        "agent audio: (truncated)",
        "caller: (keypad: 7)",
        "agent audio: One moment.",
        "call: hours",
        "result: closed",
    ];
    assert_eq!(conversations(&vendors.seen()).last().unwrap(), &expected);

    // The oldest exchange has been compacted away, and tool calls are no part of a history.
    ask(&call, request(&["(keypad: 7)", &format!("One moment. {ANSWER}"), "Thanks"])).await.unwrap();
    let expected = [expected[3], expected[4], "agent audio: We open at eight on weekdays.", "caller: Thanks"];
    assert_eq!(conversations(&vendors.seen()).last().unwrap(), &expected);

    let recital = Tts::session(&model(&vendors), SampleRate::SUPER_WIDE);
    let mut utterance = recital.speak(Job::new(Urgency::Committed, None));
    utterance.phrases.send("Good morning.".into()).await.unwrap();
    let mut samples = 0;
    while let Some(TtsEvent::Audio(audio)) = next(&mut utterance.events).await {
        samples += audio.len();
    }
    assert_eq!(SampleRate::SUPER_WIDE.duration(samples), ms(700));
    assert_no_complaints(&vendors);
    vendors.check_against_sdks().await;
}

#[tokio::test]
async fn a_reply_that_is_dropped_is_cancelled_before_the_next_is_asked_for() {
    let vendors = vendors(|script| script.llm.faults = Fault::Stall.once()).await;
    let (call, _stream) = open(&vendors, SampleRate::NARROW);
    let stalled = call.reply(request(&["Hello?"]), Job::new(Urgency::Attempt, None));
    vendors.until(|seen| conversations(seen).len() == 1).await;
    drop(stalled);
    assert_eq!(ask(&call, request(&[QUESTION])).await.unwrap().text, ANSWER);
    let seen = vendors.seen();
    assert_eq!((events(&seen, "response.cancel").len(), conversations(&seen)[1].len()), (1, 1));
    assert_no_complaints(&vendors);
}

#[tokio::test]
async fn a_fault_fails_that_reply_and_the_next_has_the_whole_history() {
    let faults = [
        (Fault::DropAfter(2), FailureKind::Unavailable),
        (Fault::ErrorAfter(2), FailureKind::Unavailable),
        (Fault::DropInToolArguments, FailureKind::Unavailable),
        (Fault::Garbage, FailureKind::Garbled),
        (Fault::Oversized, FailureKind::Garbled),
    ];
    for (fault, kind) in faults {
        let vendors = vendors(|script| {
            (script.llm.faults, script.llm.cued) = (fault.once(), vec![("Book", "Right away.\n@hours {}")]);
        })
        .await;
        let (call, _stream) = open(&vendors, SampleRate::NARROW);
        assert_eq!(ask(&call, request(&["Book it"])).await.unwrap_err().kind, kind, "{fault:?}");
        assert_eq!(ask(&call, request(&["Book it", "Sorry.", "Again"])).await.unwrap().text, ANSWER);
        assert_eq!(conversations(&vendors.seen())[1], ["caller: Book it", "agent: Sorry.", "caller: Again"]);
        assert_no_complaints(&vendors);
    }
}

#[tokio::test]
async fn a_request_whose_socket_drops_before_any_word_is_sent_again() {
    let vendors = vendors(|script| script.llm.faults = Fault::DropAfter(0).once()).await;
    let (call, _stream) = open(&vendors, SampleRate::NARROW);
    assert_eq!(ask(&call, request(&[QUESTION])).await.unwrap().text, ANSWER);
    assert_eq!(vendors.seen().stt_streams.len(), 2);
}

#[tokio::test]
async fn start_up_refuses_a_wrong_voice_and_extra_settings_join_ours() {
    let vendors = vendors(|_| {}).await;
    let mut settings = Endpoint { voice: Some(Vendors::NO_SUCH.into()), ..endpoint(&vendors, "openai-realtime") };
    settings.extra.body.insert("audio".into(), json!({"output": {"speed": 1.2}}));
    assert_eq!(OpenAiRealtime::new(settings).unwrap().warm().await.unwrap_err().kind, FailureKind::Refused);
    let output = &vendors.seen().realtime[0]["session"]["audio"]["output"];
    assert_eq!((&output["speed"], &output["format"]["rate"]), (&json!(1.2), &json!(24_000)));
}
