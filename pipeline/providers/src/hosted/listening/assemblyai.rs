//! AssemblyAI's streaming API, version 3.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use antiphon_audio::SampleRate;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::Instant;
use tokio_tungstenite::tungstenite::Message;
use url::Url;

use super::live::{self, Dialect, Outbox};
use super::uplink::Uplink;
use crate::hosted::service::{Service, Vendor};
use crate::{Endpoint, FailureKind, Provider, ProviderError, ProviderInfo, Stt, SttInput, SttStream, Transcript};

const VENDOR: Vendor = Vendor {
    name: "assemblyai",
    url: "wss://streaming.assemblyai.com/v3/ws",
    model: "universal-streaming-english",
    auth_scheme: "",
    headers: &[],
};
const MULTILINGUAL: &str = "universal-streaming-multilingual";
/// A shorter message closes the stream. What a pause leaves unsent is shorter than the pause, and so holds no speech.
const BATCH: Duration = Duration::from_millis(50);
/// Nothing promises an answer to `ForceEndpoint` when there were no words.
const WAIT_FOR_WORDS: Duration = Duration::from_secs(1);
/// Silence about a longer sound than this is not taken to mean that it had no words: the stream may be dead.
const LONGEST_COUGH: Duration = Duration::from_millis(500);
/// Past this many, the oldest unanswered `ForceEndpoint` is forgotten.
const MAX_UNANSWERED: usize = 64;

/// Speech to text by AssemblyAI.
pub struct AssemblyAi {
    service: Arc<Service>,
    /// Each is a JSON array.
    languages: Option<String>,
    keyterms: Option<String>,
}

impl AssemblyAi {
    /// Checks the settings. Nothing is connected yet.
    pub fn new(mut endpoint: Endpoint) -> Result<Self, ProviderError> {
        let language = super::bare_language(&endpoint);
        if endpoint.language.is_some() && language.as_deref() != Some("en") {
            endpoint.model.get_or_insert_with(|| MULTILINGUAL.into());
        }
        let service = Arc::new(Service::new(&VENDOR, &endpoint)?.or_path("/v3/ws"));
        let keyterms = (!endpoint.keyterms.is_empty()).then(|| Value::from(endpoint.keyterms).to_string());
        let languages =
            language.filter(|_| !service.info.model.ends_with("-english")).map(|one| json!([one]).to_string());
        Ok(Self { service, languages, keyterms })
    }

    fn url(&self, rate: SampleRate) -> Url {
        let rate = rate.hz().to_string();
        let mut query =
            vec![("speech_model", self.service.info.model.as_str()), ("encoding", "pcm_s16le"), ("sample_rate", &rate)];
        query.extend(self.languages.as_deref().map(|languages| ("language_codes", languages)));
        query.extend(self.keyterms.as_deref().map(|terms| ("keyterms_prompt", terms)));
        self.service.url_with(&query)
    }
}

#[async_trait::async_trait]
impl Provider for AssemblyAi {
    fn info(&self) -> &ProviderInfo {
        &self.service.info
    }

    async fn warm(&self) -> Result<(), ProviderError> {
        let proof = live::prove(&self.service, &self.url(SampleRate::WIDE), Turns::new(SampleRate::WIDE)).await;
        // A refusal may be no more than a close.
        proof.map_err(|error| match error.cause.contains(" with 1008 ") && !is_busy(&error.cause) {
            true => ProviderError { kind: FailureKind::Refused, ..error },
            false => error,
        })
    }
}

impl Stt for AssemblyAi {
    fn listen(&self, rate: SampleRate) -> SttStream {
        live::listen(&self.service, self.url(rate), Turns::new(rate))
    }

    fn keeps_pace(&self) -> bool {
        true
    }
}

#[derive(Deserialize)]
struct Turn {
    turn_order: u64,
    end_of_turn: bool,
    /// On some models it lacks the words that may yet change.
    transcript: String,
    #[serde(default)]
    words: Vec<Word>,
}

/// Times are in milliseconds.
#[derive(Deserialize)]
struct Word {
    text: String,
    start: f64,
    end: f64,
}

/// A run of sound, up to the pause at which a final was asked for.
struct Run {
    start: Duration,
    end: Duration,
    asked: Instant,
}

struct Turns {
    uplink: Uplink,
    settled: Duration,
    /// Where the caller last began or went on.
    speech_began: Duration,
    unanswered: VecDeque<Run>,
    /// The number, start and end of the turn that ended last. A formatted copy of it may follow.
    ended: (Option<u64>, Duration, Duration),
    /// The turn after it has shown words.
    has_words: bool,
}

impl Dialect for Turns {
    const GOODBYE: &'static str = "Terminate";
    const WELCOME: Option<&'static str> = Some("Begin");

    fn uplink(&mut self) -> &mut Uplink {
        &mut self.uplink
    }

    fn keep_alive(&self) -> Message {
        live::command("KeepAlive")
    }

    fn on_input(&mut self, input: SttInput, out: &mut Outbox) {
        match input {
            SttInput::SpeechBegan(position) => self.speech_began = position,
            SttInput::Finalize => {
                if self.unanswered.len() == MAX_UNANSWERED {
                    self.unanswered.pop_front();
                }
                let (start, end) = (self.speech_began, self.uplink.end());
                self.unanswered.push_back(Run { start, end, asked: Instant::now() });
                out.ask_for_a_final("ForceEndpoint");
            }
            SttInput::Settled(position) => {
                self.settled = self.settled.max(position);
                self.unanswered.retain(|run| run.start >= position);
            }
            _ => {}
        }
    }

    fn on_message(&mut self, service: &Service, message: Value, out: &mut Outbox) -> Result<(), ProviderError> {
        match message["type"].as_str() {
            Some("Turn") => self.on_turn(live::read(service, message)?, out),
            Some("Error") | None if message.get("error").is_some() => return Err(failure(service, &message)),
            _ => {}
        }
        Ok(())
    }

    fn deadline(&self) -> Option<Instant> {
        let is_slight = !self.has_words && self.unanswered.iter().all(|run| run.end <= run.start + LONGEST_COUGH);
        self.unanswered.back().filter(|_| is_slight).map(|run| run.asked + WAIT_FOR_WORDS)
    }

    fn on_deadline(&mut self, out: &mut Outbox) {
        let start = self.ended.2.max(self.settled);
        let end = self.unanswered.drain(..).map(|run| run.end).fold(start, Duration::max);
        out.transcript(Transcript { text: String::new(), start, end, is_final: true });
    }
}

impl Turns {
    fn new(rate: SampleRate) -> Self {
        Self {
            uplink: Uplink::new(rate, BATCH),
            settled: Duration::ZERO,
            speech_began: Duration::ZERO,
            unanswered: VecDeque::new(),
            ended: Default::default(),
            has_words: false,
        }
    }

    fn on_turn(&mut self, turn: Turn, out: &mut Outbox) {
        let is_a_copy = self.ended.0 == Some(turn.turn_order);
        // It would replace what has been heard of the next turn.
        if is_a_copy && self.has_words {
            return;
        }
        let (start, mut end) = (if is_a_copy { self.ended.1 } else { self.ended.2 }, self.ended.2);
        let last_word = turn.words.last().map(|word| self.uplink.position(word.end / 1e3));
        if !is_a_copy {
            end = end.max(last_word.unwrap_or_default());
            self.has_words = !turn.end_of_turn && last_word.is_some();
        }
        if turn.end_of_turn && !is_a_copy {
            // A turn does not say how far it has heard. It answers each pause whose sound its words reach into.
            let reached = last_word.map(|last| self.unanswered.iter().take_while(|run| run.start < last).count());
            let answered = reached.unwrap_or(self.unanswered.len().min(1));
            end = self.unanswered.drain(..answered).map(|run| run.end).fold(end, Duration::max);
            self.ended = (Some(turn.turn_order), start, end);
        }
        let is_new = |word: &&Word| self.uplink.position(word.start.midpoint(word.end) / 1e3) >= self.settled;
        let new: Vec<_> = turn.words.iter().filter(is_new).map(|word| word.text.as_str()).collect();
        let is_whole = new.len() == turn.words.len() && (turn.end_of_turn || new.is_empty());
        let text = if is_whole { turn.transcript } else { new.join(" ") };
        if end >= self.settled {
            out.transcript(Transcript { text, start: start.max(self.settled), end, is_final: turn.end_of_turn });
        }
    }
}

/// Too many new streams have the same code as a wrong key.
fn is_busy(reason: &str) -> bool {
    reason.to_lowercase().contains("too many")
}

/// The handshake succeeds whatever the key. A refusal comes after it, with the code that the stream will close with.
fn failure(service: &Service, error: &Value) -> ProviderError {
    let is_refusal =
        matches!(error["error_code"].as_u64(), Some(1008 | 3006)) && !error["error"].as_str().is_some_and(is_busy);
    let mut failure = service.reported(error);
    failure.kind = if is_refusal { FailureKind::Refused } else { FailureKind::Unavailable };
    failure
}
