//! ElevenLabs' multi-context WebSocket. Nothing marks where a flush ends, so each phrase has a context of its own.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use antiphon_audio::SampleRate;
use serde_json::{Value, json};

use super::connection::{Protocol, Sockets};
use super::reply::{Reply, fail_waiting, owner, seconds};
use super::{HostedTts, language};
use crate::hosted::service::{Service, Vendor};
use crate::hosted::socket::Incoming;
use crate::{Endpoint, FailureKind, ProviderError};

const VENDOR: Vendor = Vendor {
    name: "elevenlabs",
    url: "wss://api.elevenlabs.io/v1/text-to-speech",
    model: "eleven_flash_v2_5",
    auth_scheme: "",
    headers: &[],
};
const ROUTE: &str = "multi-stream-input";
/// The voice in the examples of ElevenLabs' SDK.
const VOICE: &str = "JBFqnCBsd6RMkjVDRZzb";
const RATES: &[u32] = &[8_000, 16_000, 22_050, 24_000, 44_100];
/// One more closes the whole socket.
const MOST_CONTEXTS: usize = 5;
/// Found in the codes of the errors that our settings cause.
const OUR_FAULTS: [&str; 8] =
    ["invalid", "auth", "api_key", "not_found", "not_exist", "unsupported", "permission", "not_allowed"];

impl HostedTts {
    /// ElevenLabs' WebSocket API.
    pub fn elevenlabs(endpoint: Endpoint) -> Result<Self, ProviderError> {
        let mut service = Service::keyed_by("xi-api-key", &VENDOR, &endpoint)?.or_path("/v1/text-to-speech");
        if !service.url.path().ends_with(ROUTE) {
            service.url = service.route(&format!("{}/{ROUTE}", endpoint.voice.as_deref().unwrap_or(VOICE)));
        }
        let (service, language) = (Arc::new(service), endpoint.language.as_deref().map(language));
        let shared = service.clone();
        let dial = move |rate: SampleRate| {
            let format = format!("pcm_{}", rate.hz());
            let mut query = vec![
                ("model_id", &*shared.info.model),
                ("output_format", &format),
                ("auto_mode", "true"),
                ("sync_alignment", "true"),
                ("inactivity_timeout", "180"),
            ];
            query.extend(language.as_deref().map(|language| ("language_code", language)));
            (shared.url_with(&query), ElevenLabs { service: shared.clone(), contexts: HashMap::new(), abandoned: 0 })
        };
        Ok(Self::new(service.clone(), Sockets { service, rates: RATES, dial }))
    }
}

#[derive(Clone)]
struct ElevenLabs {
    service: Arc<Service>,
    /// Closing a context does not cancel it, so it takes a place until it is final, whether or not it is wanted.
    contexts: HashMap<String, Word>,
    abandoned: usize,
}

/// The word that is being spelt out. It may span chunks.
#[derive(Clone, Default)]
struct Word {
    text: String,
    start: Duration,
    end: Duration,
}

impl Protocol for ElevenLabs {
    fn requests(&mut self, replies: &mut [Reply]) -> Vec<Value> {
        self.abandoned = self.contexts.keys().filter(|id| owner(replies, id).is_none()).count();
        replies.sort_by_key(|reply| std::cmp::Reverse(reply.job.urgency()));
        let mut requests = Vec::new();
        for reply in replies.iter_mut().filter(|reply| !reply.is_in_flight()) {
            if self.contexts.len() < MOST_CONTEXTS
                && let Some(text) = reply.next_text()
            {
                let id = reply.open_context();
                requests.extend([
                    // Settings are taken only in a context's first message.
                    self.service.body_with(json!({"context_id": id, "text": " "})),
                    json!({"context_id": id, "text": text + " ", "flush": true}),
                    json!({"context_id": id, "close_context": true}),
                ]);
                self.contexts.insert(id, Word::default());
            }
        }
        requests
    }

    fn hear(&mut self, message: Incoming, replies: &mut [Reply]) {
        let Incoming::Json(message) = message else { return };
        let field = |camel, snake| message.get(camel).unwrap_or(&message[snake]);
        let id = field("contextId", "context_id").as_str().unwrap_or_default();
        let (is_final, error) = (*field("isFinal", "is_final") == true, self.error(&message));
        match (error.as_ref(), self.contexts.get_mut(id).zip(owner(replies, id))) {
            (Some(error), Some((_, reply))) => reply.fail(error.clone()),
            (Some(error), None) if id.is_empty() => fail_waiting(replies, error),
            (None, Some((word, reply))) => {
                word.spell(&message["alignment"], reply);
                if !message["audio"].is_null() {
                    reply.base64_audio(&message["audio"]);
                }
                if is_final {
                    word.finish(reply);
                    reply.context_done();
                }
            }
            _ => {}
        }
        if is_final {
            self.contexts.remove(id);
        }
    }

    fn is_worn(&self) -> bool {
        self.abandoned >= MOST_CONTEXTS - 1
    }
}

impl ElevenLabs {
    fn error(&self, message: &Value) -> Option<ProviderError> {
        let code = message["error"].as_str()?;
        let is_ours = OUR_FAULTS.iter().any(|fault| code.contains(fault));
        // What is said of a key may show a part of it.
        let said = if code.contains("key") { "check the key" } else { message["message"].as_str().unwrap_or_default() };
        let kind = if is_ours { FailureKind::Refused } else { FailureKind::Unavailable };
        Some(self.service.error(kind, format_args!("{} reported {code}: {said}", self.service.host())))
    }
}

impl Word {
    /// Takes the times of a chunk's characters, which count from the chunk's start.
    fn spell(&mut self, alignment: &Value, reply: &mut Reply) {
        let chunk_start = reply.sounded();
        for (index, character) in alignment["chars"].as_array().into_iter().flatten().enumerate() {
            let time = |name| seconds(alignment[name][index].as_f64()? / 1e3);
            let (start, length) = (time("charStartTimesMs"), time("charDurationsMs"));
            match (character.as_str().filter(|text| !text.trim().is_empty()), start) {
                (Some(character), Some(start)) if self.text.len() < 256 => {
                    if self.text.is_empty() {
                        self.start = chunk_start + start;
                    }
                    self.text += character;
                    self.end = chunk_start + start + length.unwrap_or_default();
                }
                _ => self.finish(reply),
            }
        }
    }

    fn finish(&mut self, reply: &mut Reply) {
        let Self { text, start, end } = std::mem::take(self);
        reply.word(&text, (start + end) / 2);
    }
}
