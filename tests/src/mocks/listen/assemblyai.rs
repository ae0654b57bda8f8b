//! AssemblyAI's streaming API, version 3. It says nothing about sound that has no words, even when it is asked.

use std::sync::Arc;
use std::time::Duration;

use antiphon_audio::SampleRate;
use axum::extract::{self, Query, WebSocketUpgrade};
use axum::http::HeaderMap;
use axum::response::Response;
use serde_json::{Value, json};

use super::ear::{Ear, Word, pcm, sentence};
use super::socket::{Complaint, Kind, Outbox, Protocol, accept};
use super::{Fields, is_unknown, sample_rate, scripted_refusal, value};
use crate::mocks::{Interims, State, Vendors};

const INTERIM_EVERY: Duration = Duration::from_millis(100);

pub(super) async fn upgrade(
    extract::State(state): extract::State<Arc<State>>,
    Query(query): Query<Fields>,
    headers: HeaderMap,
    upgrade: WebSocketUpgrade,
) -> Response {
    if let Some(refusal) = scripted_refusal(&state) {
        return refusal;
    }
    let terms_fit =
        value(&query, "keyterms_prompt").is_none_or(|terms| serde_json::from_str::<Vec<String>>(terms).is_ok());
    let (Some(rate), Some("pcm_s16le"), Some(model), true) =
        (sample_rate(&query), value(&query, "encoding"), value(&query, "speech_model"), terms_fit)
    else {
        return state.malformed("AssemblyAI needs a speech_model, a sample_rate, pcm_s16le, and key terms in JSON");
    };
    let key = headers.get("authorization").and_then(|key| key.to_str().ok()).unwrap_or_default();
    let refusal = match key {
        Vendors::KEY => is_unknown(model).then(|| error(3006, &format!("Invalid speech_model: {model}"))),
        _ => Some(error(1008, &format!("Unauthorized Connection: {key}"))),
    };
    let formats = value(&query, "format_turns") == Some("true");
    let ear = Ear::new(rate);
    accept(state, upgrade, query, Assembly { ear, rate, refusal, formats, last_interim: Duration::ZERO, turns: 0 })
}

fn error(code: u16, text: &str) -> Value {
    json!({"type": "Error", "error_code": code, "error": text})
}

struct Assembly {
    ear: Ear,
    rate: SampleRate,
    /// It comes after the handshake.
    refusal: Option<Value>,
    /// Each turn ends twice, the first time in lower case.
    formats: bool,
    last_interim: Duration,
    turns: u32,
}

impl Protocol for Assembly {
    fn server_type(_: &Value) -> Option<&'static str> {
        Some("assemblyai.streaming.v3.models:EventMessage")
    }

    fn greet(&mut self, out: &mut Outbox) {
        match self.refusal.take() {
            Some(refusal) => {
                out.notice(refusal);
                out.close();
            }
            None => out.notice(json!({"type": "Begin", "id": "session-1", "expires_at": 2_000_000_000})),
        }
    }

    fn on_audio(&mut self, state: &State, bytes: &[u8], out: &mut Outbox) -> Result<(), Complaint> {
        let samples = pcm(bytes);
        if !(50..=1_000).contains(&self.rate.duration(samples.len()).as_millis()) {
            return Err("AssemblyAI takes 50 to 1,000 ms of audio in a message");
        }
        self.ear.hear(state, &samples);
        let script = state.script.lock().stt.clone();
        let words = self.ear.words(script.interims);
        if script.interims != Interims::Off && !words.is_empty() && self.ear.at >= self.last_interim + INTERIM_EVERY {
            self.last_interim = self.ear.at;
            out.send(Kind::Interim, script.interim_delay, self.turn(&words, false, false));
        }
        Ok(())
    }

    fn on_command(&mut self, state: &State, command: Value, out: &mut Outbox) -> Result<(), Complaint> {
        state.typed("assemblyai.streaming.v3.models:OperationMessage", &command);
        match command["type"].as_str() {
            Some("ForceEndpoint") => {
                state.note(|seen| seen.finalizes += 1);
                self.end_turn(state, out);
            }
            Some("KeepAlive") => state.note(|seen| seen.keep_alives += 1),
            Some("Terminate") => {
                let seconds = self.ear.at.as_secs();
                out.notice(json!({"type": "Termination", "audio_duration_seconds": seconds, "session_duration_seconds": seconds}));
                out.close();
            }
            _ => return Err("AssemblyAI was sent an unknown command"),
        }
        Ok(())
    }

    fn error(&mut self) -> Value {
        error(3005, "scripted error")
    }
}

impl Assembly {
    fn end_turn(&mut self, state: &State, out: &mut Outbox) {
        let (words, delay) = (self.ear.finalize(state), state.script.lock().stt.final_delay);
        if words.is_empty() {
            return;
        }
        if self.formats {
            let plain = |word: &Word| Word { text: word.text.trim_end_matches(['.', '?']).to_lowercase(), ..*word };
            out.send(Kind::Final, delay, self.turn(&words.iter().map(plain).collect::<Vec<_>>(), true, false));
        }
        out.send(Kind::Final, delay, self.turn(&words, true, self.formats));
        self.turns += 1;
    }

    /// Until the turn ends, its last word may change, and is left out of `transcript`.
    fn turn(&self, words: &[Word], is_over: bool, is_formatted: bool) -> Value {
        let sure = words.len() - usize::from(!is_over);
        let timed = words.iter().enumerate().map(|(index, Word { text, start, end })| {
            let (start, end) = (start.as_millis() as u64, end.as_millis() as u64);
            json!({"text": text, "start": start, "end": end, "confidence": 0.9, "word_is_final": index < sure})
        });
        json!({
            "type": "Turn",
            "turn_order": self.turns,
            "turn_is_formatted": is_formatted,
            "end_of_turn": is_over,
            "transcript": sentence(&words[..sure]),
            "end_of_turn_confidence": if is_over { 0.9 } else { 0.1 },
            "words": timed.collect::<Value>(),
        })
    }
}
