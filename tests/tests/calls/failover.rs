//! Providers are killed in the middle of calls.

use antiphon_tests::collector::{Collector, Protocol};
use antiphon_tests::harness::{Antiphon, Call, Server};
use antiphon_tests::mocks::{Fault, Faults, Interims, Vendors};
use serde_json::Value;

use crate::desk::{ANSWER, PITCH, QUESTION, agent, desk, gauge_reaches, ms, provider, text, vendors, words, words_in};

const STANDBY_PITCH: f32 = 900.0;
const LAST_WORDS: &str = "[fallback]\napology = \"So sorry.\"\ngive_up = \"Call back later.\"";

/// One stage's primary is on mocks of its own. Its standby, and the other stages, are on `others`.
struct Doomed {
    primary: Vendors,
    others: Vendors,
    call: Call,
    _server: Server,
}

impl Doomed {
    /// `standby` stands in for the table of a standby that is only for failures, so that no race hides the fault.
    async fn call(stage: &str, standby: Option<&str>) -> Self {
        let (primary, others) = (vendors().await, vendors().await);
        others.update(|script| script.tts.pitch = if stage == "tts" { STANDBY_PITCH } else { PITCH });
        let file = agent("agent", &others, "").replace(&provider(stage, &others), &provider(stage, &primary));
        let on_the_mocks = provider(&format!("{stage}.standby"), &others) + "when = \"failed\"\n";
        let server = Antiphon::agent(&(file + standby.unwrap_or(&on_the_mocks))).serve().await;
        let mut call = server.dial("agent").await;
        assert_eq!(call.exchange(&words()).await["agent_text"], ANSWER);
        Self { primary, others, call, _server: server }
    }

    /// Kills the recogniser when it has had the first half of what the caller says.
    async fn speak_while_it_dies(&mut self) -> Value {
        self.primary.update(|script| script.stt.interims = Interims::Off);
        let (speech, before) = (words(), self.primary.seen().stt_audio);
        let killing = async {
            self.primary.until(|seen| seen.stt_audio >= before + ms(600)).await;
            self.primary.kill();
        };
        tokio::join!(self.call.exchange(&speech), killing).0
    }

    async fn goes_on(mut self, stage: &str) {
        assert_eq!(self.call.exchange(&words()).await["agent_text"], ANSWER);
        let record = self.call.hang_up().await;
        assert_eq!(record["end_cause"], "caller_hung_up");
        assert!(record["turns"].as_array().unwrap().iter().all(|turn| turn["source"] == "llm"), "{record:#}");
        let mut providers = record["providers"].as_array().unwrap().iter();
        assert!(providers.any(|provider| provider["stage"] == stage && provider["errors"] != 0), "{record:#}");
    }
}

#[tokio::test]
async fn a_recogniser_that_is_killed_mid_sentence_loses_none_of_it() {
    let mut doomed = Doomed::call("stt", None).await;
    let turn = doomed.speak_while_it_dies().await;
    assert_eq!([&turn["caller_text"], &turn["agent_text"]], [QUESTION, ANSWER]);
    doomed.goes_on("stt").await;
}

/// The mocks only tell sound from silence, so it takes a real model to show that the first word was replayed.
#[tokio::test]
async fn the_embedded_recogniser_hears_the_words_from_before_the_kill() {
    let mut doomed = Doomed::call("stt", Some("[[stt.standby]]\nprovider = \"local\"\nwhen = \"failed\"\n")).await;
    let heard = text(&doomed.speak_while_it_dies().await["caller_text"]).to_lowercase();
    assert!(heard.contains("hello") && heard.contains("world"), "{heard}");
    doomed.goes_on("stt").await;
}

#[tokio::test]
async fn an_llm_that_is_killed_with_the_request_in_hand_leaves_it_to_the_standby() {
    let mut doomed = Doomed::call("llm", None).await;
    doomed.primary.update(|script| script.llm.faults = Fault::Stall.always());
    let before = doomed.primary.seen().llm_requests.len();
    doomed.call.say(&words()).await;
    doomed.primary.until(|seen| seen.llm_requests.len() > before).await;
    doomed.primary.kill();
    let turn = doomed.call.reply().await;
    assert_eq!([&turn["agent_text"], &turn["stages"]["llm.ttft"]["action"]], [ANSWER, "failed_over"]);
    let asked = doomed.others.seen().llm_requests.pop().unwrap();
    assert!(asked.messages().ends_with(&[("user", QUESTION), ("assistant", ANSWER), ("user", QUESTION)]));
    doomed.goes_on("llm").await;
}

#[tokio::test]
async fn a_voice_that_is_killed_mid_word_is_followed_by_the_standbys() {
    let mut doomed = Doomed::call("tts", None).await;
    doomed.primary.update(|script| script.tts.chunk_delay = ms(40_000));
    doomed.call.say(&words()).await;
    doomed.call.first_sound().await;
    doomed.primary.kill();
    assert_eq!(doomed.call.reply().await["agent_text"], ANSWER);
    assert_eq!([PITCH, STANDBY_PITCH].map(|pitch| words_in(&doomed.call.heard(), pitch)), [1, 6]);
    doomed.goes_on("tts").await;
}

#[tokio::test]
async fn p2_a_voice_that_takes_text_and_sends_nothing_is_raced_in_every_turn() {
    let (primary, standby) = (vendors().await, vendors().await);
    standby.update(|script| script.tts.pitch = STANDBY_PITCH);
    let server = Antiphon::agent(&(agent("agent", &primary, "") + &provider("tts.standby", &standby))).serve().await;
    primary.update(|script| script.tts.faults = Fault::Stall.always());
    let mut call = server.dial("agent").await;
    for _ in 0..2 {
        assert_eq!(call.exchange(&words()).await["stages"]["tts.chunk"]["action"], "standby_won");
        assert_eq!([PITCH, STANDBY_PITCH].map(|pitch| words_in(&call.heard(), pitch)), [0, 6]);
    }
}

#[tokio::test]
async fn p4_an_llm_that_stalls_on_a_tools_result_leaves_the_turn_to_the_standby() {
    let (primary, standby) = (vendors().await, vendors().await);
    let tool = format!("[tools.hours]\ndescription = \"Opening hours\"\nurl = \"{}/hours\"", standby.llm_url());
    // Only the silence after the tool may bring the standby in, not a race.
    let more = format!("[budget]\nturn = \"6s\"\n{tool}");
    let server = Antiphon::agent(&(agent("agent", &primary, &more) + &provider("llm.standby", &standby))).serve().await;
    primary.update(|script| {
        (script.llm.replies, script.llm.faults) = (vec!["@hours {}".into()], Fault::Stall.always().after(1));
    });
    let mut call = server.dial("agent").await;
    call.press("#").await;
    let turn = call.reply().await;
    assert_eq!([&turn["agent_text"], &turn["stages"]["llm.ttft"]["action"]], [ANSWER, "failed_over"]);
    assert!(primary.seen().llm_requests.len() == 2 && server.stderr().contains("openai: it went silent"));
}

#[tokio::test]
async fn p5_errors_that_are_spread_over_a_call_never_end_it() {
    let (vendors, antiphon) = desk(LAST_WORDS).await;
    let server = antiphon.serve().await;
    let mut call = server.dial("agent").await;
    for fails in [true, true, false, true, true, false] {
        vendors
            .update(|script| script.llm.faults = if fails { Fault::Refuse(500).always() } else { Faults::default() });
        call.press("1#").await;
        assert_eq!(call.reply().await["agent_text"], if fails { "So sorry." } else { ANSWER });
    }
    assert_eq!(call.hang_up().await["end_cause"], "caller_hung_up");
}

/// Kills a primary and a standby of every stage, and has the caller hear two apologies and speak a third time.
async fn with_all_dead(more: &str) -> (Server, Call) {
    let (primary, standby) = (vendors().await, vendors().await);
    let standbys = ["stt", "llm", "tts"].map(|stage| provider(&format!("{stage}.standby"), &standby)).concat();
    let file = agent("agent", &primary, more).replacen("timeout = \"2m\"", "timeout = \"1s\"", 1) + &standbys;
    let server = Antiphon::agent(&file).serve().await;
    let mut call = server.dial("agent").await;
    primary.kill();
    standby.kill();
    gauge_reaches(&server, "breaker_open", "stage=\"stt\"", 2.0).await;
    // Keys reach the LLM without the STT.
    call.press("1#").await;
    let (first, second) = (call.reply().await, call.exchange(&words()).await);
    for turn in [first, second] {
        assert_eq!([&turn["agent_text"], &turn["source"], &turn["fault"]], ["So sorry.", "fallback", "vendor"]);
    }
    assert_eq!(words_in(&call.all_heard(), PITCH), 4);
    call.say(&words()).await;
    (server, call)
}

#[tokio::test]
async fn p6_with_every_provider_dead_the_caller_hears_the_apology_and_then_a_goodbye() {
    let (_server, mut call) = with_all_dead(LAST_WORDS).await;
    let record = call.hung_up().await;
    assert_eq!([&record["end_cause"], &record["turns"][2]["agent_text"]], ["provider_failed", "Call back later."]);
    assert_eq!(words_in(&call.heard(), PITCH), 3);
}

#[tokio::test]
async fn p6_or_is_put_through_to_a_person() {
    let more =
        format!("transfers.desk = \"sip:desk@pbx.test\"\n{LAST_WORDS}\ntransfer = \"desk\"\nhand_over = \"Hold on.\"");
    let (_server, mut call) = with_all_dead(&more).await;
    assert_eq!(call.transfer("200 OK").await, "sip:desk@pbx.test");
    let record = call.hung_up().await;
    assert_eq!([&record["end_cause"], &record["turns"][2]["agent_text"]], ["transferred", "Hold on."]);
    assert_eq!(words_in(&call.all_heard(), PITCH), 6);
}

#[tokio::test]
async fn p7_a_caller_who_hangs_up_during_a_reconnect_leaves_nothing_behind() {
    let (collector, (vendors, antiphon)) = (Collector::start().await, desk("").await);
    let server = antiphon.envs(collector.environment(Protocol::Http)).serve().await;
    let mut call = server.dial("agent").await;
    call.exchange(&words()).await;
    vendors.kill();
    call.say(&words()).await;
    let record = call.hang_up().await;
    gauge_reaches(&server, "calls_active", "", 0.0).await;
    let spans = collector.call(text(&record["id"])).await;
    let named = spans.0.iter().flat_map(|span| span.parent.iter().chain(&span.links));
    assert!(named.into_iter().all(|&other| spans.get(other).is_some()));
    assert_eq!(spans.named("turn").count(), record["turns"].as_array().unwrap().len());

    let connections = |vendors: &Vendors| {
        let seen = vendors.seen();
        (seen.stt_streams.len(), seen.llm_connections, seen.tts_connections)
    };
    let before = connections(&vendors);
    vendors.revive();
    // A task that was still reconnecting would try again within this time.
    tokio::time::sleep(ms(4_000)).await;
    assert_eq!(connections(&vendors), before);
}
