//! Deepgram Listen v1.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{self, Query, WebSocketUpgrade};
use axum::http::HeaderMap;
use axum::response::Response;
use serde_json::{Value, json};

use super::ear::{Ear, Word, pcm, sentence};
use super::socket::{Complaint, Kind, Outbox, Protocol, accept};
use super::{Fields, deepgram_refusal, sample_rate, value};
use crate::mocks::{Interims, State, SttScript};

const INTERIM_EVERY: Duration = Duration::from_millis(100);

pub(super) async fn upgrade(
    extract::State(state): extract::State<Arc<State>>,
    Query(query): Query<Fields>,
    headers: HeaderMap,
    upgrade: WebSocketUpgrade,
) -> Response {
    if let Some(refusal) = deepgram_refusal(&state, &headers, &query) {
        return refusal;
    }
    let (Some(rate), Some("linear16"), Some(model)) =
        (sample_rate(&query), value(&query, "encoding"), value(&query, "model"))
    else {
        return state.malformed("listen needs a model, a sample_rate and encoding=linear16");
    };
    if value(&query, if model.starts_with("nova-3") { "keywords" } else { "keyterm" }).is_some() {
        return state.malformed("only Nova-3 takes keyterm, and it takes no keywords");
    }
    let interims = value(&query, "interim_results") == Some("true");
    accept(state, upgrade, query, Nova { ear: Ear::new(rate), interims, last_interim: Duration::ZERO })
}

struct Nova {
    ear: Ear,
    interims: bool,
    last_interim: Duration,
}

impl Protocol for Nova {
    const IDLE_LIMIT: Duration = Duration::from_secs(10);

    fn server_type(message: &Value) -> Option<&'static str> {
        match message["type"].as_str()? {
            "Results" => Some("deepgram.listen.v1.types:ListenV1Results"),
            "SpeechStarted" => Some("deepgram.listen.v1.types:ListenV1SpeechStarted"),
            _ => None,
        }
    }

    fn on_audio(&mut self, state: &State, bytes: &[u8], out: &mut Outbox) -> Result<(), Complaint> {
        if self.ear.at.is_zero() {
            // An event that a client has no use for.
            out.notice(json!({"type": "SpeechStarted", "channel": [0, 1], "timestamp": 0.0}));
        }
        self.ear.hear(state, &pcm(bytes));
        if self.ear.at >= self.last_interim + INTERIM_EVERY {
            self.interim(&state.script.lock().stt, out);
        }
        Ok(())
    }

    fn on_command(&mut self, state: &State, command: Value, out: &mut Outbox) -> Result<(), Complaint> {
        let name = match command["type"].as_str() {
            Some("Finalize") => {
                state.note(|seen| seen.finalizes += 1);
                let script = state.script.lock().stt.clone();
                if script.interim_delay < script.final_delay {
                    self.interim(&script, out);
                }
                let (start, words) = (self.ear.segment_start, self.ear.finalize(state));
                out.send(Kind::Final, script.final_delay, self.results(start, &words, true));
                "deepgram.listen.v1.types:ListenV1Finalize"
            }
            Some("KeepAlive") => {
                state.note(|seen| seen.keep_alives += 1);
                "deepgram.listen.v1.types:ListenV1KeepAlive"
            }
            Some("CloseStream") => {
                out.close();
                "deepgram.listen.v1.types:ListenV1CloseStream"
            }
            _ => return Err("listen was sent an unknown command"),
        };
        state.typed(name, &command);
        Ok(())
    }

    fn error(&mut self) -> Value {
        json!({"type": "Error", "variant": "Internal", "description": "scripted error"})
    }
}

impl Nova {
    fn interim(&mut self, script: &SttScript, out: &mut Outbox) {
        if self.interims && script.interims != Interims::Off {
            self.last_interim = self.ear.at;
            let results = self.results(self.ear.segment_start, &self.ear.words(script.interims), false);
            out.send(Kind::Interim, script.interim_delay, results);
        }
    }

    fn results(&self, start: Duration, words: &[Word], is_final: bool) -> Value {
        let timed = words.iter().map(|Word { text, start, end }| {
            let bare = text.trim_matches(|c: char| c.is_ascii_punctuation()).to_lowercase();
            let (start, end) = (start.as_secs_f64(), end.as_secs_f64());
            json!({"word": bare, "punctuated_word": text, "start": start, "end": end, "confidence": 0.9})
        });
        let alternative = json!({"transcript": sentence(words), "confidence": 0.9, "words": timed.collect::<Value>()});
        let model = json!({"name": "mock", "version": "1", "arch": "mock"});
        json!({
            "type": "Results",
            "channel_index": [0, 1],
            "start": start.as_secs_f64(),
            "duration": (self.ear.at - start).as_secs_f64(),
            "is_final": is_final,
            "speech_final": false,
            "from_finalize": is_final,
            "channel": {"alternatives": [alternative]},
            "metadata": {"request_id": "1", "model_uuid": "1", "model_info": model},
        })
    }
}
