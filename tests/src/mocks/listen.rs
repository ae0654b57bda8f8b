//! Deepgram Listen v1.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use antiphon_audio::{SampleRate, first_audible};
use axum::extract::ws::{Message, WebSocket};
use axum::extract::{self, Query, WebSocketUpgrade};
use axum::http::HeaderMap;
use axum::response::Response;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep_until};

use super::{Fault, Interims, State, SttScript, refusal};

const INTERIM_EVERY: Duration = Duration::from_millis(100);
const IDLE_LIMIT: Duration = Duration::from_secs(10);

pub(super) async fn upgrade(
    extract::State(state): extract::State<Arc<State>>,
    Query(query): Query<Vec<(String, String)>>,
    headers: HeaderMap,
    upgrade: WebSocketUpgrade,
) -> Response {
    if let Some(refusal) = state.unauthorized(&headers, "Token") {
        return refusal;
    }
    if let Some(status) = state.script.lock().stt.faults.take_refusal() {
        return refusal(status, "scripted refusal");
    }
    let value = |name: &str| query.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str());
    let rate = value("sample_rate").and_then(|hz| SampleRate::new(hz.parse().ok()?));
    let (Some(rate), Some("linear16"), Some(_)) = (rate, value("encoding"), value("model")) else {
        return state.malformed("listen needs a model, a sample_rate and encoding=linear16");
    };
    let ear = Ear { interims: value("interim_results") == Some("true"), ..Ear::default() };
    upgrade.on_upgrade(move |socket| async move {
        state.note(|seen| {
            seen.stt_streams.push(query);
            seen.open_sockets += 1;
        });
        tokio::select! {
            () = state.cut.notified() => {}
            _ = serve(&state, socket, rate, ear) => {}
        }
        state.note(|seen| seen.open_sockets -= 1);
    })
}

/// Returns when the connection is to be cut.
async fn serve(state: &State, mut socket: WebSocket, rate: SampleRate, mut ear: Ear) -> Option<()> {
    let mut outbox: VecDeque<(Instant, Value)> = VecDeque::new();
    let (mut fault, mut sent) = (None, 0);
    let mut idle_at = Instant::now() + IDLE_LIMIT;
    loop {
        while let Some((_, results)) = outbox.pop_front_if(|(due, _)| *due <= Instant::now()) {
            let text = match fault {
                Some(Fault::Stall) => continue,
                Some(Fault::DropAfter(count)) if sent >= count => return None,
                Some(Fault::Refuse(_)) => return None,
                Some(Fault::ErrorAfter(count)) if sent >= count => {
                    json!({"type": "Error", "variant": "Internal", "description": "scripted error"}).to_string()
                }
                _ => fault.and_then(Fault::rubbish).unwrap_or_else(|| results.to_string()),
            };
            socket.send(Message::text(text)).await.ok()?;
            sent += 1;
        }
        let message = tokio::select! {
            message = socket.recv() => message?.ok()?,
            () = sleep_until(outbox.front().map_or(idle_at, |(due, _)| *due)) => {
                if Instant::now() >= idle_at {
                    return None;
                }
                continue;
            }
        };
        let (script, now) = (state.script.lock().stt.clone(), Instant::now());
        idle_at = now + IDLE_LIMIT;
        let interims = ear.interims && script.interims != Interims::Off;
        match message {
            Message::Binary(bytes) if !bytes.is_empty() && bytes.len().is_multiple_of(2) => {
                if ear.at.is_zero() {
                    fault = state.script.lock().stt.faults.take();
                    // An event that a client has no use for.
                    let started = json!({"type": "SpeechStarted", "channel": [0, 1], "timestamp": 0.0});
                    socket.send(Message::text(started.to_string())).await.ok()?;
                }
                let samples: Vec<_> = bytes.as_chunks().0.iter().copied().map(i16::from_le_bytes).collect();
                state.note(|seen| seen.stt_audio += rate.duration(samples.len()));
                ear.hear(&script, rate.duration(samples.len()), first_audible(rate, &samples).is_some());
                if interims && ear.at >= ear.last_interim + INTERIM_EVERY {
                    outbox.push_back((now + script.interim_delay, ear.interim(&script)));
                }
            }
            Message::Text(text) => match serde_json::from_str::<Value>(&text).unwrap_or_default()["type"].as_str() {
                Some("Finalize") => {
                    state.note(|seen| seen.finalizes += 1);
                    let due = now + script.final_delay;
                    if interims && script.interim_delay < script.final_delay {
                        outbox.push_back((now + script.interim_delay, ear.interim(&script)));
                    }
                    outbox.retain(|(other, results)| *other <= due || results["is_final"] == true);
                    outbox.push_back((due, ear.finalize()));
                }
                Some("KeepAlive") => state.note(|seen| seen.keep_alives += 1),
                Some("CloseStream") => return socket.send(Message::Close(None)).await.ok(),
                _ => drop(state.malformed("listen was sent an unknown command")),
            },
            Message::Binary(_) => drop(state.malformed("listen was sent audio that is empty or ends inside a sample")),
            _ => {}
        }
    }
}

/// Gives each stretch of sound its sentence. Times are lengths of audio.
#[derive(Default)]
struct Ear {
    interims: bool,
    at: Duration,
    segment_start: Duration,
    last_interim: Duration,
    last_sound: Option<Duration>,
    stretches: usize,
    /// The stretches that no final has covered. The last may still be sounding.
    open: Vec<Stretch>,
}

struct Stretch {
    sentence: String,
    start: Duration,
    end: Duration,
}

impl Ear {
    fn hear(&mut self, script: &SttScript, length: Duration, sound: bool) {
        let start = self.at;
        self.at += length;
        if !sound {
            return;
        }
        if self.last_sound.replace(self.at).is_none_or(|last| start - last >= script.gap) {
            let sentence = script.hears.iter().cycle().nth(self.stretches).cloned().unwrap_or_default();
            self.stretches += 1;
            self.open.push(Stretch { sentence, start, end: start });
        }
        if let Some(stretch) = self.open.last_mut() {
            stretch.end = self.at;
        }
    }

    fn interim(&mut self, script: &SttScript) -> Value {
        self.last_interim = self.at;
        self.results(script.interims, false)
    }

    fn finalize(&mut self) -> Value {
        let results = self.results(Interims::Whole, true);
        self.open.clear();
        self.segment_start = self.at;
        results
    }

    fn results(&self, shown: Interims, is_final: bool) -> Value {
        let mut words = Vec::new();
        for Stretch { sentence, start, end } in &self.open {
            let (sentence, count) = match shown {
                Interims::WordEvery(each) => {
                    (sentence.trim_end_matches(['.', '?', '!']), (*end - *start).div_duration_f64(each).ceil() as usize)
                }
                _ => (sentence.as_str(), usize::MAX),
            };
            let said: Vec<_> = sentence.split_whitespace().take(count).collect();
            let time = |index: usize| (*start + (*end - *start) * index as u32 / said.len() as u32).as_secs_f64();
            words.extend(said.iter().enumerate().map(|(index, word)| {
                let bare = word.trim_matches(|c: char| c.is_ascii_punctuation()).to_lowercase();
                json!({"word": bare, "punctuated_word": word, "start": time(index), "end": time(index + 1), "confidence": 0.9})
            }));
        }
        let transcript = words.iter().filter_map(|word| word["punctuated_word"].as_str()).collect::<Vec<_>>().join(" ");
        json!({
            "type": "Results",
            "channel_index": [0, 1],
            "start": self.segment_start.as_secs_f64(),
            "duration": (self.at - self.segment_start).as_secs_f64(),
            "is_final": is_final,
            "speech_final": false,
            "from_finalize": is_final,
            "channel": {"alternatives": [{"transcript": transcript, "confidence": 0.9, "words": words}]},
            "metadata": {"request_id": "1", "model_uuid": "1", "model_info": {"name": "mock", "version": "1", "arch": "mock"}},
        })
    }
}
