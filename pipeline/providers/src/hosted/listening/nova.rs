//! Deepgram Listen v1, which serves the Nova models.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use antiphon_audio::SampleRate;
use serde::Deserialize;
use serde_json::Value;
use tokio_tungstenite::tungstenite::Message;
use url::Url;

use super::live::{self, Dialect, Outbox};
use super::uplink::Uplink;
use crate::hosted::service::{Service, Vendor};
use crate::{Endpoint, FailureKind, Provider, ProviderError, ProviderInfo, Stt, SttInput, SttStream, Transcript};

const VENDOR: Vendor = Vendor {
    name: "deepgram",
    url: "wss://api.deepgram.com/v1/listen",
    model: "nova-3",
    auth_scheme: "Token",
    headers: &[],
};
/// Frames that come together share a message, up to this much. None waits for another.
const BATCH: Duration = Duration::from_millis(100);
/// How far short of our own count the answer to a `Finalize` may end, and still be taken to reach it.
const FINALIZE_SLACK: Duration = Duration::from_millis(50);
/// Past this many, the oldest unanswered `Finalize` is forgotten.
const MAX_UNANSWERED: usize = 64;

/// Speech to text by Deepgram's Listen v1 API.
pub struct Deepgram {
    service: Arc<Service>,
    language: Option<String>,
    keyterms: Vec<String>,
}

impl Deepgram {
    /// Checks the settings. Nothing is connected yet.
    pub fn new(endpoint: Endpoint) -> Result<Self, ProviderError> {
        let service = Arc::new(Service::new(&VENDOR, &endpoint)?.or_path("/v1/listen"));
        if service.info.model.starts_with("flux") {
            let cause = "Flux has a protocol of its own; set provider = \"deepgram-flux\"";
            return Err(service.error(FailureKind::Refused, cause));
        }
        Ok(Self { service, language: endpoint.language, keyterms: endpoint.keyterms })
    }

    fn url(&self, rate: SampleRate) -> Url {
        let (rate, model) = (rate.hz().to_string(), self.service.info.model.as_str());
        let mut query = vec![
            ("model", model),
            ("encoding", "linear16"),
            ("sample_rate", &rate),
            ("channels", "1"),
            ("interim_results", "true"),
            ("punctuate", "true"),
            // We hear the pause a network trip before Deepgram can.
            ("endpointing", "false"),
        ];
        query.extend(self.language.as_deref().map(|language| ("language", language)));
        // The models before Nova-3 refuse `keyterm`.
        let is_older = model == "nova" || ["nova-2", "enhanced", "base"].iter().any(|name| model.starts_with(name));
        query.extend(self.keyterms.iter().map(|term| (if is_older { "keywords" } else { "keyterm" }, term.as_str())));
        self.service.url_with(&query)
    }
}

#[async_trait::async_trait]
impl Provider for Deepgram {
    fn info(&self) -> &ProviderInfo {
        &self.service.info
    }

    async fn warm(&self) -> Result<(), ProviderError> {
        live::prove(&self.service, &self.url(SampleRate::WIDE), Segments::new(SampleRate::WIDE)).await
    }
}

impl Stt for Deepgram {
    fn listen(&self, rate: SampleRate) -> SttStream {
        live::listen(&self.service, self.url(rate), Segments::new(rate))
    }

    fn keeps_pace(&self) -> bool {
        true
    }
}

#[derive(Deserialize)]
struct Results {
    start: f64,
    duration: f64,
    is_final: Option<bool>,
    from_finalize: Option<bool>,
    channel: Channel,
}

#[derive(Deserialize)]
struct Channel {
    alternatives: Vec<Alternative>,
}

#[derive(Default, Deserialize)]
struct Alternative {
    transcript: String,
    words: Option<Vec<TimedWord>>,
}

#[derive(Deserialize)]
struct TimedWord {
    word: String,
    punctuated_word: Option<String>,
    start: f64,
    end: f64,
}

/// Keeps Deepgram's times in step with our count of the audio.
struct Segments {
    uplink: Uplink,
    settled: Duration,
    /// The position of each `Finalize` that has had no answer.
    unanswered: VecDeque<Duration>,
}

impl Dialect for Segments {
    const GOODBYE: &'static str = "CloseStream";
    const WELCOME: Option<&'static str> = None;

    fn uplink(&mut self) -> &mut Uplink {
        &mut self.uplink
    }

    fn keep_alive(&self) -> Message {
        live::command("KeepAlive")
    }

    fn on_all_heard(&mut self, out: &mut Outbox) {
        out.messages.extend(self.uplink.flush());
    }

    fn on_input(&mut self, input: SttInput, out: &mut Outbox) {
        match input {
            SttInput::Finalize => {
                self.on_all_heard(out);
                if self.unanswered.len() == MAX_UNANSWERED {
                    self.unanswered.pop_front();
                }
                self.unanswered.push_back(self.uplink.end());
                out.ask_for_a_final("Finalize");
            }
            SttInput::Settled(position) => self.settled = self.settled.max(position),
            _ => {}
        }
    }

    fn on_message(&mut self, service: &Service, message: Value, out: &mut Outbox) -> Result<(), ProviderError> {
        match message["type"].as_str() {
            Some("Results") => self.on_results(live::read(service, message)?, out),
            Some("Error") => return Err(service.reported(&message)),
            _ => {}
        }
        Ok(())
    }
}

impl Segments {
    fn new(rate: SampleRate) -> Self {
        Self { uplink: Uplink::new(rate, BATCH), settled: Duration::ZERO, unanswered: VecDeque::new() }
    }

    fn on_results(&mut self, results: Results, out: &mut Outbox) {
        let start = self.uplink.position(results.start);
        let mut end = self.uplink.position(results.start + results.duration).max(start);
        if results.from_finalize == Some(true) {
            let answered = self.unanswered.iter().take_while(|&&asked| asked <= end + FINALIZE_SLACK).count();
            end = self.unanswered.drain(..answered).fold(end, Duration::max);
        }
        if end < self.settled {
            return;
        }
        let Alternative { transcript: mut text, words } =
            results.channel.alternatives.into_iter().next().unwrap_or_default();
        let words = words.unwrap_or_default();
        // A segment that was never finalized goes on repeating words that have been dealt with.
        let is_new = |word: &&TimedWord| self.uplink.position(word.start.midpoint(word.end)) >= self.settled;
        if !words.iter().all(|word| is_new(&word)) {
            let new = words.iter().filter(is_new).map(|word| word.punctuated_word.as_deref().unwrap_or(&word.word));
            text = new.collect::<Vec<_>>().join(" ");
        }
        let is_final = results.is_final == Some(true);
        out.transcript(Transcript { text, start: start.max(self.settled), end, is_final });
    }
}
