//! Whole calls over SIP to an agent on OpenAI Realtime.

use antiphon_tests::collector::{Collector, Protocol};
use antiphon_tests::harness::{Antiphon, repository, speech};
use antiphon_tests::mocks::{Fault, Vendors};
use serde_json::{Value, json};

use crate::desk::{
    ANSWER, PITCH, QUESTION, agent, conversations, events, steady_vendors, table, text, words, words_in,
};
use crate::{assert_no_complaints, ms};

const HEARD: &str = "caller audio: What time do you open?";
const SPOKEN: &str = "agent audio: We open at eight on weekdays.";

/// It waits for ever, so a slow machine changes nothing that it says.
fn realtime(vendors: &Vendors, keys: &str, tables: &str) -> Antiphon {
    let patient = "timeout = \"2m\"\n";
    let llm = table("llm", "openai-realtime", vendors);
    let others = ["[stt]", "[tts]"]
        .map(|stage| if tables.contains(stage) { String::new() } else { format!("{stage}\n{patient}") });
    Antiphon::agent(&agent(keys, &format!("{llm}{patient}{}{tables}", others.concat())))
}

fn last_conversation(vendors: &Vendors) -> Vec<String> {
    conversations(&vendors.seen()).pop().unwrap()
}

#[tokio::test]
async fn the_example_greets_answers_from_the_caller_s_audio_and_is_traced_like_any_call() {
    let (vendors, collector) = (steady_vendors().await, Collector::start().await);
    let antiphon = Antiphon::file(repository("examples/speech-to-speech/agent.toml"))
        .env("REALTIME_URL", vendors.url_of("llm", "openai-realtime"))
        .env("OPENAI_API_KEY", Vendors::KEY);
    let server = antiphon.envs(collector.environment(Protocol::Http)).serve().await;
    let (mut call, recited) = (server.dial("speech-to-speech").await, vendors.seen().tts_texts.len());
    assert_eq!(call.reply().await["agent_text"], "Hello, how can I help?");
    assert_eq!(words_in(&call.heard(), PITCH), 5);
    for _ in 0..2 {
        let turn = call.exchange(&words()).await;
        assert_eq!(["caller_text", "agent_text", "source"].map(|key| text(&turn[key])), [QUESTION, ANSWER, "llm"]);
        assert_eq!(words_in(&call.heard(), PITCH), 6);
    }
    assert_eq!(last_conversation(&vendors), ["agent: Hello, how can I help?", HEARD, SPOKEN, HEARD]);
    let seen = vendors.seen();
    let session = &events(&seen, "mock.response")[0]["session"];
    assert!(text(&session["instructions"]).starts_with("You are a helpful assistant"));
    assert_eq!(["input", "output"].map(|way| &session["audio"][way]["format"]["type"]), ["audio/pcmu"; 2]);
    assert_eq!((seen.tts_texts.len(), call.is_unbroken()), (recited, true));

    let record = call.hang_up().await;
    let turn = &record["turns"][2];
    let trace = collector.call(text(&record["id"])).await.trace(text(&turn["trace_id"]));
    assert!((trace.one("turn").milliseconds() - turn["latency_ms"].as_f64().unwrap()).abs() < 1.0);
    for stage in ["stt.finalize", "llm.ttft", "tts.chunk"] {
        assert!(
            trace.stage(stage).attribute("skipped") != true && turn["stages"][stage]["provider"] == "openai-realtime",
            "{turn:#}"
        );
    }
    vendors.until(|seen| seen.open_sockets == 0).await;
    assert_no_complaints(&vendors);
}

#[tokio::test]
async fn words_over_the_agent_truncate_its_speech_to_what_was_heard() {
    // The whole reply is made long before the caller speaks, or is still being made.
    for token_delay in [ms(0), ms(80)] {
        let vendors = steady_vendors().await;
        let long = "We are open from eight in the morning until six. ".repeat(6);
        vendors.update(|script| (script.llm.replies, script.llm.token_delay) = (vec![long.clone()], token_delay));
        let server = realtime(&vendors, "", "").serve().await;
        let mut call = server.dial("agent").await;
        call.say(&words()).await;
        call.hears(ms(1_500)).await;
        vendors.update(|script| {
            (script.stt.hears, script.llm.replies) = (vec!["Wait, and Sunday?".into()], vec![ANSWER.into()]);
            script.tts.pitch = 900.0;
        });
        call.say(&words()).await;
        let record = call.until(|record| record["turns"][1]["finished"] == true).await;

        let (cut, heard) = (&record["turns"][0], call.all_heard().at_pitch(PITCH));
        let played = text(&cut["agent_text"]);
        assert!(cut["interrupted"] == true && long.starts_with(played), "{cut:#}");
        let (recorded, counted) = (played.split(' ').count() as u32, words_in(&call.all_heard(), PITCH));
        assert!(counted < 50 && recorded.abs_diff(counted) <= 2 + counted / 5, "{recorded} words for {counted}");
        let seen = vendors.seen();
        let [truncate] = events(&seen, "conversation.item.truncate")[..] else { panic!("{:#?}", seen.realtime) };
        // The mock's speech begins with 300 ms of silence, which the caller is spared.
        let told = ms(truncate["audio_end_ms"].as_u64().unwrap() - 300);
        assert!(told.abs_diff(heard) <= ms(100), "the model was told of {told:?}, and {heard:?} was heard");
        assert_eq!(last_conversation(&vendors), [HEARD, "agent audio: (truncated)", "caller audio: Wait, and Sunday?"]);
        assert_eq!(words_in(&call.heard(), 900.0), 6);
        assert_no_complaints(&vendors);
    }
}

#[tokio::test]
async fn a_murmur_neither_stops_the_reply_nor_stays_in_the_conversation() {
    let vendors = steady_vendors().await;
    let long = "We are open from 8 in the morning until 6:30, and it costs $5 on Sunday.";
    vendors.update(|script| script.llm.replies = vec![long.into()]);
    let server = realtime(&vendors, "", "").serve().await;
    let (mut call, recited) = (server.dial("agent").await, vendors.seen().tts_texts.len());
    call.say(&words()).await;
    call.hears(ms(600)).await;
    vendors.update(|script| script.stt.hears = vec!["Mm-hm.".into()]);
    let turn = call.exchange(&speech::recording("digits/1")).await;
    assert!(turn["interrupted"] == false && turn["agent_text"] == long, "{turn:#}");
    assert_eq!((words_in(&call.all_heard(), PITCH), vendors.seen().tts_texts.len()), (16, recited));

    call.press("42#").await;
    call.first_sound().await;
    assert_eq!(last_conversation(&vendors), [HEARD, &format!("agent audio: {long}"), "caller: (keypad: 42#)"]);
    assert_no_complaints(&vendors);
}

#[tokio::test]
async fn tools_read_and_write_once_and_the_model_can_hang_up() {
    let vendors = steady_vendors().await;
    vendors.update(|script| {
        script.llm.cued = vec![
            ("What time", "Let me look.\n@free {\"day\": \"Friday\"}"),
            ("table\":12", "Twelve is free."),
            ("Yes", "@reserve {\"day\": \"Friday\"}"),
            ("\"ok\"", "It is yours. Goodbye.\n@hang_up {}"),
        ];
    });
    let tools = r#"
        [database]
        schema = "schema.sql"
        [tools.free]
        arguments.day = "string"
        sql = "SELECT 12 AS \"table\", :day AS day"
        [tools.reserve]
        arguments.day = "string"
        sql = "INSERT INTO reservations VALUES (:day)"
    "#;
    let antiphon = realtime(&vendors, "", tools);
    std::fs::write(antiphon.folder().join("schema.sql"), "CREATE TABLE reservations (day TEXT);").unwrap();
    let server = antiphon.serve().await;
    let mut call = server.dial("agent").await;
    call.say(&words()).await;
    let record = call.until(|record| record["turns"][0]["finished"] == true).await;
    assert_eq!(record["turns"][0]["agent_text"], "Let me look. Twelve is free.");
    assert_eq!(last_conversation(&vendors)[..3], [HEARD, "agent audio: Let me look.", "call: free"]);

    vendors.update(|script| script.stt.hears = vec!["Yes, please.".into()]);
    call.say(&words()).await;
    let record = call.hung_up().await;
    let turn = &record["turns"][1];
    let ran: Vec<_> = turn["tools"].as_array().unwrap().iter().map(|run| [&run["name"], &run["result"]]).collect();
    assert_eq!(ran, [[&json!("reserve"), &json!("ok")]]);
    assert_eq!([&turn["agent_text"], &record["end_cause"]], ["It is yours. Goodbye.", "agent_hung_up"]);
    assert_eq!(words_in(&call.all_heard(), PITCH), 10);
    assert_no_complaints(&vendors);
}

#[tokio::test]
async fn the_model_is_asked_once_and_before_its_transcript_comes_even_with_tools() {
    let vendors = steady_vendors().await;
    let server =
        realtime(&vendors, "prompt = \"Be brief.\"\ntransfers.desk = \"sip:desk@127.0.0.1\"", "").serve().await;
    let mut call = server.dial("agent").await;
    vendors.update(|script| script.stt.final_delay = ms(3_000));
    call.say(&speech::recording("digits/1")).await;
    let seen = vendors.until(|seen| !conversations(seen).is_empty()).await;
    assert_eq!(call.record().await["turns"], json!([]));
    assert_eq!(events(&seen, "mock.response")[0]["session"]["tools"].as_array().unwrap().len(), 2);
    assert_eq!(call.reply().await["agent_text"], ANSWER);
    // The instructions hold the time, so the turn of a minute costs one more.
    let seen = vendors.seen();
    let mut briefs: Vec<&Value> =
        events(&seen, "mock.response").iter().map(|it| &it["session"]["instructions"]).collect();
    briefs.dedup();
    assert_eq!(conversations(&seen).len(), seen.finalizes + briefs.len() - 1, "{:#?}", seen.realtime);
}

#[tokio::test]
async fn a_rule_s_words_are_said_in_the_model_s_voice_and_it_is_told_of_them() {
    let vendors = steady_vendors().await;
    let server =
        realtime(&vendors, "rules.address = { keys = \"1\", say = \"We are on Mill Lane.\" }", "").serve().await;
    let mut call = server.dial("agent").await;
    call.press("1").await;
    assert_eq!((text(&call.reply().await["source"]), words_in(&call.all_heard(), PITCH)), ("rule", 5));
    assert_eq!(call.exchange(&words()).await["agent_text"], ANSWER);
    assert_eq!(conversations(&vendors.seen()), [["caller: (keypad: 1)", "agent: We are on Mill Lane.", HEARD]]);
    assert_no_complaints(&vendors);
}

#[tokio::test]
async fn a_late_model_is_raced_at_the_ceiling_and_later_learns_what_its_standby_said() {
    let (vendors, standby) = (steady_vendors().await, steady_vendors().await);
    standby.update(|script| script.llm.replies = vec!["At nine.".into()]);
    let server = realtime(&vendors, "", &table("llm.standby", "openai", &standby)).serve().await;
    let mut call = server.dial("agent").await;
    vendors.update(|script| script.llm.faults = Fault::Stall.always());
    let turn = call.exchange(&words()).await;
    assert_eq!([&turn["agent_text"], &turn["stages"]["llm.ttft"]["action"]], ["At nine.", "standby_won"]);
    assert_eq!(words_in(&call.heard(), PITCH), 2);

    vendors.update(|script| script.llm.faults = Default::default());
    standby.update(|script| script.llm.faults = Fault::Stall.always());
    assert_eq!(call.exchange(&words()).await["agent_text"], ANSWER);
    assert_eq!(last_conversation(&vendors), [HEARD, "agent: At nine.", HEARD]);
    assert_no_complaints(&vendors);
}

#[tokio::test]
async fn a_new_session_is_told_the_call_so_far_and_with_none_the_caller_hears_an_apology() {
    let vendors = steady_vendors().await;
    let server = realtime(&vendors, "fallback.apology = \"Say again?\"", "").serve().await;
    let mut call = server.dial("agent").await;
    call.exchange(&words()).await;
    vendors.cut_sockets();
    assert_eq!(call.exchange(&words()).await["agent_text"], ANSWER);
    assert_eq!(last_conversation(&vendors), [&format!("caller: {QUESTION}"), &format!("agent: {ANSWER}"), HEARD]);

    vendors.kill();
    call.press("1#").await;
    assert_eq!((text(&call.reply().await["source"]), words_in(&call.all_heard(), PITCH)), ("fallback", 6 + 6 + 2));
    assert_no_complaints(&vendors);
}

#[tokio::test]
async fn with_another_recogniser_and_voice_the_model_reads_and_writes() {
    let vendors = steady_vendors().await;
    let stages = [table("stt", "deepgram", &vendors), table("tts", "cartesia", &vendors)].concat();
    let antiphon = realtime(&vendors, "", &stages);
    let server = antiphon.serve().await;
    let mut call = server.dial("agent").await;
    assert_eq!(call.exchange(&words()).await["agent_text"], ANSWER);
    assert_eq!((last_conversation(&vendors), words_in(&call.heard(), PITCH)), (vec![format!("caller: {QUESTION}")], 6));
    assert_eq!(events(&vendors.seen(), "mock.response")[0]["session"]["output_modalities"], json!(["text"]));
}

#[tokio::test]
async fn the_same_agent_can_be_typed_to() {
    let vendors = steady_vendors().await;
    let exit = realtime(&vendors, "", "").args(["--json"]).run("chat", "Hello?\nAnd Sunday?\n").await;
    assert_eq!(exit.stdout.matches(ANSWER).count(), 2, "{exit:?}");
    assert_eq!(last_conversation(&vendors), ["caller: Hello?", &format!("agent: {ANSWER}"), "caller: And Sunday?"]);
    assert_no_complaints(&vendors);
}
