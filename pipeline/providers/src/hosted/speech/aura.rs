//! Deepgram Aura. Its audio names no context, so a socket voices one phrase at a time.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use antiphon_audio::SampleRate;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::HostedTts;
use super::connection::{Protocol, Sockets};
use super::reply::{Reply, fail_waiting, owner};
use crate::hosted::service::{Service, Vendor};
use crate::hosted::socket::Incoming;
use crate::{Endpoint, FailureKind, ProviderError};

const VENDOR: Vendor = Vendor {
    name: "deepgram",
    url: "wss://api.deepgram.com/v1/speak",
    model: "aura-2-thalia-en",
    auth_scheme: "Token",
    headers: &[],
};
const RATES: &[u32] = &[8_000, 16_000, 24_000, 32_000, 48_000];
/// A minute, and a margin for the trip.
const WINDOW: Duration = Duration::from_secs(62);
/// What a socket may send in a window. It is replaced at three quarters of either.
const MOST_FLUSHES: usize = 20;
const MOST_CHARACTERS: usize = 2_400;
const LONGEST_TEXT: usize = 2_000;
/// Deepgram closes a socket after an hour.
const OLD_AGE: Duration = Duration::from_secs(55 * 60);

impl HostedTts {
    /// Deepgram's Aura, whose model is its voice.
    pub fn aura(mut endpoint: Endpoint) -> Result<Self, ProviderError> {
        endpoint.model = endpoint.voice.take().or(endpoint.model);
        let service = Arc::new(Service::new(&VENDOR, &endpoint)?.or_path("/v1/speak"));
        let shared = service.clone();
        let dial = move |rate: SampleRate| {
            let hz = rate.hz().to_string();
            let url = shared.url_with(&[("model", &shared.info.model), ("encoding", "linear16"), ("sample_rate", &hz)]);
            (
                url,
                Aura {
                    service: shared.clone(),
                    voicing: None,
                    uncleared: 0,
                    sent: VecDeque::new(),
                    full: false,
                    opened: None,
                },
            )
        };
        Ok(Self::new(service.clone(), Sockets { service, rates: RATES, dial }))
    }
}

#[derive(Clone)]
struct Aura {
    service: Arc<Service>,
    /// The context of the reply whose phrase is in flight.
    voicing: Option<String>,
    /// Until each `Clear` has its `Cleared`, what comes is a cancelled reply's.
    uncleared: usize,
    /// The time and length of each phrase in the window.
    sent: VecDeque<(Instant, usize)>,
    /// The next phrase does not fit in the window.
    full: bool,
    opened: Option<Instant>,
}

impl Aura {
    fn characters(&self) -> usize {
        self.sent.iter().map(|(_, length)| length).sum()
    }
}

impl Protocol for Aura {
    fn requests(&mut self, replies: &mut [Reply]) -> Vec<Value> {
        let mut requests = Vec::new();
        self.opened.get_or_insert_with(Instant::now);
        self.sent.retain(|(at, _)| at.elapsed() < WINDOW);
        if self.voicing.take_if(|id| owner(replies, id).is_none()).is_some() {
            self.uncleared += 1;
            requests.push(json!({"type": "Clear"}));
        }
        let waiting = replies.iter_mut().filter(|reply| reply.has_unsent());
        let Some(reply) = waiting.min_by_key(|reply| std::cmp::Reverse(reply.job.urgency())) else { return requests };
        let length = reply.next_length();
        self.full = self.sent.len() >= MOST_FLUSHES || self.characters() + length > MOST_CHARACTERS;
        if length > LONGEST_TEXT {
            reply.fail(self.service.error(FailureKind::Refused, "Aura takes no phrase of over 2,000 characters"));
        } else if self.voicing.is_none()
            && !self.full
            && let Some(text) = reply.next_text()
        {
            self.voicing = Some(reply.open_context());
            self.sent.push_back((Instant::now(), length));
            requests.extend([json!({"type": "Speak", "text": text}), json!({"type": "Flush"})]);
        }
        requests
    }

    fn hear(&mut self, message: Incoming, replies: &mut [Reply]) {
        let reply = self.voicing.as_deref().filter(|_| self.uncleared == 0).and_then(|id| owner(replies, id));
        let message = match message {
            Incoming::Binary(audio) => return reply.into_iter().for_each(|reply| reply.audio(&audio)),
            Incoming::Json(message) => message,
        };
        match (message["type"].as_str(), reply) {
            (Some("Flushed"), Some(reply)) => {
                self.voicing = None;
                reply.context_done();
            }
            (Some("Cleared"), _) => self.uncleared = self.uncleared.saturating_sub(1),
            (Some("Error"), _) => fail_waiting(replies, &self.service.reported(&message)),
            _ => {}
        }
    }

    fn is_worn(&self) -> bool {
        self.full
            || self.sent.len() * 4 >= MOST_FLUSHES * 3
            || self.characters() * 4 >= MOST_CHARACTERS * 3
            || self.uncleared > 1
            || self.opened.is_some_and(|at| at.elapsed() > OLD_AGE)
    }
}
