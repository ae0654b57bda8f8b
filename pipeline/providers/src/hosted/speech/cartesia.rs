//! Cartesia Sonic. A reply's phrases continue one context, so that they share their intonation, and each is flushed,
//! so that we know where its audio ends.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use antiphon_audio::SampleRate;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::connection::{Protocol, Sockets};
use super::reply::{Reply, fail_waiting, owner, seconds};
use super::{HostedTts, language};
use crate::hosted::service::{Service, Vendor};
use crate::hosted::socket::Incoming;
use crate::{Endpoint, ProviderError};

const VENDOR: Vendor = Vendor {
    name: "cartesia",
    url: "wss://api.cartesia.ai/tts/websocket",
    model: "sonic-3.5",
    auth_scheme: "Bearer",
    headers: &[("cartesia-version", "2026-08-14")],
};
/// The voice in the examples of Cartesia's SDK.
const VOICE: &str = "e07c00bc-4134-4eae-9ea4-1a55fb45746b";
const RATES: &[u32] = &[8_000, 16_000, 22_050, 24_000, 44_100, 48_000];
/// A context expires 1 s after its last audio; this leaves time for the trip there and back.
const CONTEXT_LIFE: Duration = Duration::from_millis(700);

impl HostedTts {
    /// Cartesia's WebSocket API.
    pub fn cartesia(endpoint: Endpoint) -> Result<Self, ProviderError> {
        let service = Arc::new(Service::new(&VENDOR, &endpoint)?);
        let shared = service.clone();
        let dial = move |rate: SampleRate| {
            let mut settings = json!({
                "model_id": shared.info.model,
                // Older versions of the API require `mode`, and newer ones allow it.
                "voice": {"mode": "id", "id": endpoint.voice.as_deref().unwrap_or(VOICE)},
                "output_format": {"container": "raw", "encoding": "pcm_s16le", "sample_rate": rate.hz()},
                "max_buffer_delay_ms": 0,
                "add_timestamps": true,
            });
            if let Some(tag) = &endpoint.language {
                settings["language"] = language(tag).into();
            }
            let settings = shared.body_with(settings);
            (shared.url.clone(), Cartesia { service: shared.clone(), settings, contexts: HashMap::new() })
        };
        Ok(Self::new(service.clone(), Sockets { service, rates: RATES, dial }))
    }
}

#[derive(Clone)]
struct Cartesia {
    service: Arc<Service>,
    /// The fields that are the same in every request.
    settings: Value,
    contexts: HashMap<String, Context>,
}

#[derive(Clone, Default)]
struct Context {
    last_audio: Option<Instant>,
    last_flush: Option<u64>,
    /// A `flush_done` came with no audio before it: most likely an unasked one, but perhaps the oldest phrase's.
    flushed_early: bool,
    /// Where the oldest phrase begins in the context's audio, from whose start the words are timed.
    phrase_start: Duration,
    /// We have said that no more text follows.
    closed: bool,
}

impl Protocol for Cartesia {
    fn requests(&mut self, replies: &mut [Reply]) -> Vec<Value> {
        let left = self.contexts.extract_if(|id, _| owner(replies, id).is_none());
        let mut requests: Vec<_> = left.map(|(id, _)| json!({"context_id": id, "cancel": true})).collect();
        let request = |id: &str, transcript: String| {
            let mut request = self.settings.clone();
            request["context_id"] = id.into();
            request["continue"] = (!transcript.is_empty()).into();
            request["flush"] = (!transcript.is_empty()).into();
            request["transcript"] = transcript.into();
            request
        };
        for reply in replies {
            let last_audio = reply.context.as_ref().and_then(|id| self.contexts.get(id)?.last_audio);
            if !reply.is_in_flight()
                && let Some(expired) =
                    reply.context.take_if(|_| last_audio.is_some_and(|at| at.elapsed() > CONTEXT_LIFE))
            {
                self.contexts.remove(&expired);
            }
            let Some(id) = reply.context.clone().or_else(|| reply.has_unsent().then(|| reply.open_context())) else {
                continue;
            };
            let context = self.contexts.entry(id.clone()).or_default();
            // Pieces are joined as they are sent.
            requests.extend(std::iter::from_fn(|| reply.next_text()).map(|text| request(&id, text + " ")));
            if reply.has_all_its_text() && !std::mem::replace(&mut context.closed, true) {
                requests.push(request(&id, String::new()));
            }
            if reply.is_over() {
                self.contexts.remove(&id);
            }
        }
        requests
    }

    fn hear(&mut self, message: Incoming, replies: &mut [Reply]) {
        let Incoming::Json(message) = message else { return };
        let (kind, id) = (message["type"].as_str(), message["context_id"].as_str().unwrap_or_default());
        if id.is_empty() && kind == Some("error") {
            return fail_waiting(replies, &self.service.reported(&message));
        }
        // A cancelled context goes on sending for a while, and no reply claims it.
        let (Some(context), Some(reply)) = (self.contexts.get_mut(id), owner(replies, id)) else { return };
        match kind {
            Some("chunk") => {
                (context.last_audio, context.flushed_early) = (Some(Instant::now()), false);
                reply.base64_audio(&message["data"]);
            }
            Some("timestamps") => context.time_words(&message["word_timestamps"], reply),
            Some("flush_done") => context.flush_done(message["flush_id"].as_u64(), reply),
            Some("done") => {
                context.done(reply);
                self.contexts.remove(id);
            }
            // A context that has spoken was valid, so it has probably expired.
            Some("error") if context.last_audio.is_some() && reply.start_again() => {}
            Some("error") => reply.fail(self.service.reported(&message)),
            _ => {}
        }
    }
}

impl Context {
    fn time_words(&self, times: &Value, reply: &mut Reply) {
        for (index, word) in times["words"].as_array().into_iter().flatten().enumerate() {
            let edges = times["start"][index].as_f64().zip(times["end"][index].as_f64());
            let middle = edges.and_then(|(start, end)| seconds(start.midpoint(end))?.checked_sub(self.phrase_start));
            word.as_str().zip(middle).into_iter().for_each(|(word, middle)| reply.word(word, middle));
        }
    }

    fn flush_done(&mut self, id: Option<u64>, reply: &mut Reply) {
        let repeated = id.is_some() && id <= self.last_flush;
        self.last_flush = self.last_flush.max(id);
        // The last phrase ends with its context, so that an unasked flush cannot cut it short.
        let is_last = self.closed && reply.waiting() == 1;
        if repeated || !reply.is_in_flight() {
            return;
        }
        if reply.sounded().is_zero() {
            self.flushed_early = true;
        } else if !is_last {
            self.phrase_start += reply.sounded();
            reply.phrase_done();
        }
    }

    fn done(&self, reply: &mut Reply) {
        reply.context = None;
        // It expired as our next phrase was on its way.
        if reply.is_in_flight() && reply.sounded().is_zero() && !self.flushed_early {
            if !reply.start_again() {
                reply.fail_as_silent();
            }
            return;
        }
        while reply.is_in_flight() {
            reply.phrase_done();
        }
    }
}
