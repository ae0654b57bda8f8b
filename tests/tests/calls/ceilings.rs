//! Each of the six stages is made late, and its ceiling acts: in the API, in the trace and in the audio.
//!
//! A late stage is held for far longer than a test takes, so that a reply can only have come by the ceiling's action.

use std::time::Duration;

use antiphon_tests::collector::{Collector, Protocol};
use antiphon_tests::harness::{Antiphon, Call, Server};
use antiphon_tests::mocks::{Interims, Vendors};
use serde_json::Value;

use crate::desk::{ANSWER, PITCH, QUESTION, agent, ms, number, provider, text, vendors, words, words_in};

const LATE: Duration = Duration::from_secs(40);
const STANDBY_PITCH: f32 = 900.0;

struct Traced {
    primary: Vendors,
    standby: Vendors,
    collector: Collector,
    call: Call,
    _server: Server,
}

impl Traced {
    /// `raced` is the stage that has a standby.
    async fn call(raced: Option<&str>, more: &str, arguments: &[&str]) -> Self {
        let (primary, standby) = (vendors().await, vendors().await);
        standby.update(|script| {
            script.stt.hears = vec!["Are you open on Sunday?".into()];
            script.llm.replies = vec!["Eight, every day.".into()];
            script.tts.pitch = STANDBY_PITCH;
        });
        let standbys = raced.map(|stage| provider(&format!("{stage}.standby"), &standby)).unwrap_or_default();
        let collector = Collector::start().await;
        let antiphon = Antiphon::agent(&(agent("agent", &primary, more) + &standbys));
        let server = antiphon.envs(collector.environment(Protocol::Http)).args(arguments).serve().await;
        Self { primary, standby, collector, call: server.dial("agent").await, _server: server }
    }

    /// Holds one turn, checks that the API and the trace both show `action` on the stage, and gives the turn.
    async fn turn_with(&mut self, stage: &str, action: &str) -> Value {
        let turn = self.call.exchange(&words()).await;
        assert!(self.latency().await < LATE);
        let record = self.call.hang_up().await;
        let recorded = &turn["stages"][stage];
        assert_eq!(recorded["action"], action, "{turn:#}");
        assert!(number(&recorded["duration_ms"]) >= number(&recorded["ceiling_ms"]), "{turn:#}");

        let trace = self.collector.call(text(&record["id"])).await.trace(text(&turn["trace_id"]));
        let span = trace.stage(stage);
        assert_eq!(span.attribute("action"), action);
        assert_eq!(span.attribute("ceiling_ms").as_f64(), recorded["ceiling_ms"].as_f64());
        assert!((span.milliseconds() - number(&recorded["duration_ms"])).abs() < 0.01);
        turn
    }

    async fn latency(&self) -> Duration {
        self.call.first_sound().await.0
    }
}

#[tokio::test]
async fn vad_commits_at_its_ceiling_when_the_words_give_no_evidence() {
    let mut traced = Traced::call(None, "[budget]\nturn = \"2s\"\nvad = \"1500ms\"", &[]).await;
    traced.primary.update(|script| script.stt.hears = vec!["what time do you open".into()]);
    traced.turn_with("vad.silence", "committed").await;
    // Words that read as finished are answered after 1,050 ms.
    assert!(traced.latency().await > ms(1300));
    assert_eq!(words_in(&traced.call.heard(), PITCH), 6);
}

#[tokio::test]
async fn vad_holds_the_turn_of_a_caller_who_is_plainly_unfinished() {
    let mut traced = Traced::call(None, "", &[]).await;
    traced.primary.update(|script| script.stt.hears = vec!["I need a visit and".into()]);
    let turn = traced.turn_with("vad.silence", "held").await;
    assert_eq!((&turn["budget"], &turn["cause"]), (&"held".into(), &"caller".into()));
    assert!(traced.latency().await > ms(1000));
}

#[tokio::test]
async fn stt_races_its_standby() {
    let mut traced = Traced::call(Some("stt"), "", &[]).await;
    traced.primary.update(|script| (script.stt.final_delay, script.stt.interims) = (LATE, Interims::Off));
    let turn = traced.turn_with("stt.finalize", "standby_won").await;
    assert_eq!(turn["caller_text"], "Are you open on Sunday?");
    assert_eq!(words_in(&traced.call.heard(), PITCH), 6);
}

#[tokio::test]
async fn stt_answers_the_partial_when_there_is_no_standby() {
    let mut traced = Traced::call(None, "", &[]).await;
    traced.primary.update(|script| {
        (script.stt.final_delay, script.stt.interim_delay, script.stt.interims) = (LATE, ms(500), Interims::Whole);
    });
    assert_eq!(traced.turn_with("stt.finalize", "used_partial").await["caller_text"], QUESTION);
    assert_eq!(words_in(&traced.call.heard(), PITCH), 6);
}

#[tokio::test]
async fn dispatch_skips_what_is_optional() {
    let mut traced = Traced::call(None, "", &["--delay", &format!("dispatch={}", LATE.as_millis())]).await;
    assert_eq!(traced.turn_with("llm.dispatch", "skipped_optional").await["agent_text"], ANSWER);
}

#[tokio::test]
async fn ttft_races_its_standby_and_one_answer_is_heard() {
    let mut traced = Traced::call(Some("llm"), "", &[]).await;
    traced.primary.update(|script| script.llm.first_token_delay = LATE);
    assert_eq!(traced.turn_with("llm.ttft", "standby_won").await["agent_text"], "Eight, every day.");
    assert_eq!(words_in(&traced.call.heard(), PITCH), 3);
    traced.primary.until(|seen| seen.llm_abandoned > 0).await;
    assert_eq!(traced.standby.seen().llm_requests.last().unwrap().messages().last(), Some(&("user", QUESTION)));
}

#[tokio::test]
async fn ttft_with_no_standby_is_recorded_and_an_acknowledgement_comes_first() {
    let more = "acknowledgements = [\"One moment.\"]\n[budget]\nturn = \"1500ms\"";
    let mut traced = Traced::call(None, more, &[]).await;
    traced.primary.update(|script| (script.llm.first_token_delay, script.tts.pitch) = (ms(4000), STANDBY_PITCH));
    let turn = traced.turn_with("llm.ttft", "recorded").await;
    assert_eq!((text(&turn["agent_text"]), text(&turn["cause"])), (&*format!("One moment. {ANSWER}"), "ttft"));
    assert!(number(&turn["latency_ms"]) < number(&turn["answer_ms"]) && turn["budget"] != "met", "{turn:#}");
    // The acknowledgement was stored before the pitch changed.
    assert_eq!([PITCH, STANDBY_PITCH].map(|pitch| words_in(&traced.call.heard(), pitch)), [2, 6]);
}

#[tokio::test]
async fn tts_races_its_standby_and_one_voice_is_heard() {
    let mut traced = Traced::call(Some("tts"), "", &[]).await;
    traced.primary.update(|script| script.tts.first_audio_delay = LATE);
    assert_eq!(traced.turn_with("tts.chunk", "standby_won").await["agent_text"], ANSWER);
    assert_eq!([PITCH, STANDBY_PITCH].map(|pitch| words_in(&traced.call.heard(), pitch)), [0, 6]);
}

#[tokio::test]
async fn tts_sends_the_words_in_hand() {
    let mut traced = Traced::call(None, "", &[]).await;
    traced.primary.update(|script| {
        (script.llm.replies, script.llm.token_delay) = (vec!["Well, at eight.".into()], ms(1500));
    });
    traced.turn_with("tts.chunk", "sent_words_in_hand").await;
    assert_eq!(traced.primary.seen().tts_texts.last_chunk(), Some(&["Well,", "at eight."].map(String::from)));
    assert_eq!(traced.call.heard().stretches().iter().map(|sound| words_in(sound, PITCH)).collect::<Vec<_>>(), [1, 2]);
}

#[tokio::test]
async fn rtp_counts_a_late_packet() {
    let mut traced = Traced::call(None, "", &["--delay", "rtp=600"]).await;
    assert_eq!(traced.turn_with("rtp.packetize", "counted").await["budget"], "missed");
}
