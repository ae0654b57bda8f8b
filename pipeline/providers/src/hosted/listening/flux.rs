//! Deepgram Listen v2, which serves Flux: a model that also judges when a turn is over.

use std::sync::Arc;
use std::time::Duration;

use antiphon_audio::SampleRate;
use serde::Deserialize;
use serde_json::Value;
use tokio::time::Instant;
use url::Url;

use super::live::{self, Dialect, Outbox};
use super::uplink::Uplink;
use crate::hosted::service::{Service, Vendor};
use crate::{Endpoint, Provider, ProviderError, ProviderInfo, Stt, SttInput, SttSignal, SttStream, Transcript};

const VENDOR: Vendor = Vendor {
    name: "deepgram-flux",
    url: "wss://api.deepgram.com/v2/listen",
    model: "flux-general-en",
    auth_scheme: "Token",
    headers: &[],
};
const MULTILINGUAL: &str = "flux-general-multi";
/// The length of message that Deepgram advises.
const BATCH: Duration = Duration::from_millis(80);
/// After a pause, Flux has this long to end the turn itself. Forcing at once could cut off the last word, and would
/// part a sentence at every breath.
const GRACE: Duration = Duration::from_millis(150);
/// Flux opens a turn only at a word, so a short one may be over before it does.
const WAIT_FOR_A_TURN: Duration = Duration::from_millis(600);
/// Flux reports on about every 250 ms of audio. Further behind than this, it is working through a backlog.
const USUAL_LAG: Duration = Duration::from_millis(400);

/// Speech to text by Deepgram's Flux.
pub struct DeepgramFlux {
    service: Arc<Service>,
    language_hint: Option<String>,
    keyterms: Vec<String>,
}

impl DeepgramFlux {
    /// Checks the settings. Nothing is connected yet.
    pub fn new(mut endpoint: Endpoint) -> Result<Self, ProviderError> {
        let language = super::bare_language(&endpoint);
        if endpoint.language.is_some() && language.as_deref() != Some("en") {
            endpoint.model.get_or_insert_with(|| MULTILINGUAL.into());
        }
        let service = Arc::new(Service::new(&VENDOR, &endpoint)?.or_path("/v2/listen"));
        // The English model refuses a hint.
        let language_hint = language.filter(|_| !service.info.model.ends_with("-en"));
        Ok(Self { service, language_hint, keyterms: endpoint.keyterms })
    }

    fn url(&self, rate: SampleRate) -> Url {
        let rate = rate.hz().to_string();
        let mut query = vec![
            ("model", self.service.info.model.as_str()),
            ("encoding", "linear16"),
            ("sample_rate", &rate),
            // Under the lowest `eot_threshold`, which it may not exceed.
            ("eager_eot_threshold", "0.4"),
        ];
        query.extend(self.language_hint.as_deref().map(|language| ("language_hint", language)));
        query.extend(self.keyterms.iter().map(|term| ("keyterm", term.as_str())));
        self.service.url_with(&query)
    }
}

#[async_trait::async_trait]
impl Provider for DeepgramFlux {
    fn info(&self) -> &ProviderInfo {
        &self.service.info
    }

    async fn warm(&self) -> Result<(), ProviderError> {
        live::prove(&self.service, &self.url(SampleRate::WIDE), Turns::new(SampleRate::WIDE)).await
    }
}

impl Stt for DeepgramFlux {
    fn listen(&self, rate: SampleRate) -> SttStream {
        live::listen(&self.service, self.url(rate), Turns::new(rate))
    }

    fn keeps_pace(&self) -> bool {
        true
    }
}

#[derive(Deserialize)]
struct TurnInfo {
    event: String,
    audio_window_end: f64,
    /// The whole turn so far.
    transcript: String,
    trigger: Option<String>,
}

/// A pause that no ended turn reaches yet.
struct Pause {
    position: Duration,
    /// When the wait for Flux began.
    since: Instant,
    forced: bool,
}

struct Turns {
    uplink: Uplink,
    /// Where the last turn ended, or what is settled if that is later.
    start: Duration,
    heard: Duration,
    /// The count of words in the turn that is open.
    open: Option<usize>,
    /// Those of them that are settled. Flux need not give word times, so they are counted.
    settled_words: usize,
    pause: Option<Pause>,
}

impl Dialect for Turns {
    const GOODBYE: &'static str = "CloseStream";
    const WELCOME: Option<&'static str> = Some("Connected");

    fn uplink(&mut self) -> &mut Uplink {
        &mut self.uplink
    }

    fn on_input(&mut self, input: SttInput, out: &mut Outbox) {
        match input {
            SttInput::Finalize => {
                out.messages.extend(self.uplink.flush());
                self.pause = Some(Pause { position: self.uplink.end(), since: Instant::now(), forced: false });
            }
            SttInput::SpeechBegan(_) => self.pause = None,
            SttInput::Settled(position) => {
                self.start = self.start.max(position);
                self.settled_words = self.open.unwrap_or(0);
            }
            _ => {}
        }
    }

    fn on_message(&mut self, service: &Service, message: Value, out: &mut Outbox) -> Result<(), ProviderError> {
        match message["type"].as_str() {
            Some("TurnInfo") => self.on_turn(live::read(service, message)?, out),
            Some("Warning") if message["code"] == "FORCE_END_TURN_NO_ACTIVE_TURN" => {
                if let Some(Pause { position, .. }) = self.pause.take_if(|pause| pause.forced) {
                    let (start, end) = (self.start, position.max(self.start));
                    out.transcript(Transcript { text: String::new(), start, end, is_final: true });
                }
            }
            Some("Error") => return Err(service.reported(&message)),
            _ => {}
        }
        Ok(())
    }

    fn deadline(&self) -> Option<Instant> {
        let pause = self.pause.as_ref().filter(|pause| !pause.forced)?;
        Some(pause.since + if self.open.is_some() && !self.is_behind() { GRACE } else { WAIT_FOR_A_TURN })
    }

    fn on_deadline(&mut self, out: &mut Outbox) {
        self.pause.iter_mut().for_each(|pause| pause.forced = true);
        out.ask_for_a_final("ForceEndTurn");
    }
}

impl Turns {
    fn new(rate: SampleRate) -> Self {
        let (start, heard) = (Duration::ZERO, Duration::ZERO);
        Self { uplink: Uplink::new(rate, BATCH), start, heard, open: None, settled_words: 0, pause: None }
    }

    fn is_behind(&self) -> bool {
        self.pause.as_ref().is_some_and(|pause| self.heard + USUAL_LAG < pause.position)
    }

    fn on_turn(&mut self, turn: TurnInfo, out: &mut Outbox) {
        self.heard = self.uplink.position(turn.audio_window_end);
        let (is_over, is_behind) = (turn.event == "EndOfTurn", self.is_behind());
        let mut end = self.heard.max(self.start);
        match &mut self.pause {
            Some(pause) if is_behind => (pause.since, pause.forced) = (Instant::now(), pause.forced && !is_over),
            Some(pause) if is_over && (end >= pause.position || turn.trigger.as_deref() == Some("manual")) => {
                end = end.max(pause.position);
                self.pause = None;
            }
            _ => {}
        }
        if turn.event == "Update" && self.open.is_none() && turn.transcript.is_empty() {
            return;
        }
        if matches!(turn.event.as_str(), "StartOfTurn" | "TurnResumed") {
            out.signal(SttSignal::TurnResumed);
        }
        let words: Vec<_> = turn.transcript.split_whitespace().collect();
        let text = words.get(self.settled_words..).unwrap_or_default().join(" ");
        // Unless the turn resumes, its final text is the eager one.
        let is_final = is_over || turn.event == "EagerEndOfTurn";
        let has_words = !text.is_empty();
        out.transcript(Transcript { text, start: self.start, end, is_final });
        if is_final && has_words && turn.trigger.as_deref() != Some("manual") {
            out.signal(SttSignal::TurnEnded(end));
        }
        self.open = (!is_over).then_some(words.len());
        if is_over {
            (self.start, self.settled_words) = (end, 0);
        }
    }
}
