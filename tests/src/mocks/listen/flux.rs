//! Deepgram Listen v2. A turn ends eagerly after a third of the script's `gap`, and for good after all of it.
//!
//! With a word for each length of sound, sound that goes on well past the last word is taken for background noise,
//! and the turn ends eagerly in spite of it.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{self, Query, WebSocketUpgrade};
use axum::http::HeaderMap;
use axum::response::Response;
use serde_json::{Value, json};

use super::ear::{Ear, pcm, sentence};
use super::socket::{Complaint, Kind, Outbox, Protocol, accept};
use super::{Fields, deepgram_refusal, sample_rate, value};
use crate::mocks::{Interims, State};

const UPDATE_EVERY: Duration = Duration::from_millis(240);
const REQUEST: &str = "7c1b0a52-3d4e-4f60-8a71-92b3c4d5e6f7";

pub(super) async fn upgrade(
    extract::State(state): extract::State<Arc<State>>,
    Query(query): Query<Fields>,
    headers: HeaderMap,
    upgrade: WebSocketUpgrade,
) -> Response {
    if let Some(refusal) = deepgram_refusal(&state, &headers, &query) {
        return refusal;
    }
    let number = |name| value(&query, name).map(|text| text.parse().unwrap_or(f64::NAN));
    let (eager, threshold) = (number("eager_eot_threshold"), number("eot_threshold").unwrap_or(0.7));
    let thresholds_fit =
        (0.5..=1.0).contains(&threshold) && eager.is_none_or(|it| (0.3..=threshold.min(0.9)).contains(&it));
    let model_fits = match value(&query, "model") {
        Some("flux-general-en") => value(&query, "language_hint").is_none(),
        model => model == Some("flux-general-multi"),
    };
    let is_of_v1 =
        ["language", "interim_results", "punctuate", "channels"].iter().any(|name| value(&query, name).is_some());
    let (Some(rate), Some("linear16"), true) =
        (sample_rate(&query), value(&query, "encoding"), thresholds_fit && model_fits && !is_of_v1)
    else {
        return state.malformed("Flux was given a query that it does not take");
    };
    let (ear, is_eager) = (Ear::new(rate), eager.is_some());
    accept(
        state,
        upgrade,
        query,
        Flux { ear, is_eager, phase: Phase::Quiet, last_update: Duration::ZERO, turns: 0, sent: 0 },
    )
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Quiet,
    Speaking,
    Eager,
}

struct Flux {
    ear: Ear,
    is_eager: bool,
    phase: Phase,
    last_update: Duration,
    turns: u32,
    sent: u32,
}

impl Protocol for Flux {
    fn server_type(message: &Value) -> Option<&'static str> {
        Some(match message["type"].as_str()? {
            "Connected" => "deepgram.listen.v2.types:ListenV2Connected",
            "TurnInfo" => "deepgram.listen.v2.types:ListenV2TurnInfo",
            "Warning" => "deepgram.listen.v2.types:ListenV2Warning",
            _ => "deepgram.listen.v2.types:ListenV2FatalError",
        })
    }

    fn greet(&mut self, out: &mut Outbox) {
        out.notice(self.numbered(json!({"type": "Connected", "request_id": REQUEST})));
    }

    fn on_audio(&mut self, state: &State, bytes: &[u8], out: &mut Outbox) -> Result<(), Complaint> {
        self.ear.hear(state, &pcm(bytes));
        let (script, words) = (state.script.lock().stt.clone(), self.ear.words(Interims::Whole).len() as u32);
        let is_noise = matches!(script.interims, Interims::WordEvery(each) if self.ear.sound() > each * (words + 3));
        let seems_over = is_noise || self.ear.silence() >= script.gap / 3;
        let (event, phase) = match self.phase {
            Phase::Quiet if words > 0 => ("StartOfTurn", Phase::Speaking),
            Phase::Speaking | Phase::Eager if self.ear.silence() >= script.gap => {
                self.end_turn(state, "model", out);
                return Ok(());
            }
            Phase::Speaking if seems_over && self.is_eager => ("EagerEndOfTurn", Phase::Eager),
            Phase::Eager if !seems_over => ("TurnResumed", Phase::Speaking),
            Phase::Quiet | Phase::Speaking
                if script.interims != Interims::Off && self.ear.at >= self.last_update + UPDATE_EVERY =>
            {
                ("Update", self.phase)
            }
            _ => return Ok(()),
        };
        (self.phase, self.last_update) = (phase, self.ear.at);
        let shown = if phase == Phase::Eager { Interims::Whole } else { script.interims };
        let info = self.turn_info(event, self.ear.segment_start, &sentence(&self.ear.words(shown)));
        out.send(Kind::Interim, script.interim_delay, info);
        Ok(())
    }

    fn on_command(&mut self, state: &State, command: Value, out: &mut Outbox) -> Result<(), Complaint> {
        match command["type"].as_str() {
            Some("ForceEndTurn") => {
                state.typed("deepgram.listen.v2.types:ListenV2ForceEndTurn", &command);
                state.note(|seen| seen.finalizes += 1);
                if self.phase == Phase::Quiet {
                    self.ear.finalize(state);
                    let (code, description) = ("FORCE_END_TURN_NO_ACTIVE_TURN", "No turn is open");
                    let warning =
                        json!({"type": "Warning", "request_id": REQUEST, "code": code, "description": description});
                    out.send(Kind::Final, Duration::ZERO, self.numbered(warning));
                } else {
                    self.end_turn(state, "manual", out);
                }
            }
            Some("CloseStream") => {
                state.typed("deepgram.listen.v2.types:ListenV2CloseStream", &command);
                out.close();
            }
            _ => return Err("Flux was sent a command that it lacks, such as KeepAlive or Finalize"),
        }
        Ok(())
    }

    fn error(&mut self) -> Value {
        self.numbered(json!({"type": "Error", "code": "INTERNAL_SERVER_ERROR", "description": "scripted error"}))
    }
}

impl Flux {
    fn end_turn(&mut self, state: &State, trigger: &str, out: &mut Outbox) {
        let (start, words) = (self.ear.segment_start, self.ear.finalize(state));
        let mut info = self.turn_info("EndOfTurn", start, &sentence(&words));
        info["trigger"] = trigger.into();
        out.send(Kind::Final, state.script.lock().stt.final_delay, info);
        (self.phase, self.turns) = (Phase::Quiet, self.turns + 1);
    }

    fn turn_info(&mut self, event: &str, start: Duration, transcript: &str) -> Value {
        let words = transcript.split_whitespace().map(|word| json!({"word": word, "confidence": 0.9}));
        self.numbered(json!({
            "type": "TurnInfo",
            "request_id": REQUEST,
            "event": event,
            "turn_index": self.turns,
            "audio_window_start": start.as_secs_f64(),
            "audio_window_end": self.ear.at.as_secs_f64(),
            "transcript": transcript,
            "words": words.collect::<Value>(),
            "end_of_turn_confidence": if event.ends_with("EndOfTurn") { 0.8 } else { 0.1 },
        }))
    }

    fn numbered(&mut self, mut message: Value) -> Value {
        message["sequence_id"] = self.sent.into();
        self.sent += 1;
        message
    }
}
