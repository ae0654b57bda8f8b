//! One streamed reply, from any vendor: its events, its end, and its times.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use reqwest::Response;
use serde_json::Value;
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::calls::{Calls, Fragment};
use crate::hosted::event_stream::{EventStream, whole_body};
use crate::hosted::http_post::media_type;
use crate::hosted::service::{NETWORK_TIMEOUT, Service};
use crate::{FailureKind, LlmEvent, ProviderError, UpstreamTiming, Usage};

/// Usage may follow the finish. The reply's last words wait on it, so it is not waited for long.
const USAGE_WAIT: Duration = Duration::from_millis(100);

/// Knows one vendor's events.
pub(super) trait Reader: Send {
    fn read(&mut self, event: &Value, reply: &mut Reply<'_>) -> Result<(), ProviderError>;
}

pub(super) struct Reply<'a> {
    pub service: &'a Service,
    pub usage: Option<Usage>,
    pub timing: UpstreamTiming,
    reason: Option<String>,
    first_token: Option<Instant>,
    /// `None` until the first call begins.
    calls: Option<Calls>,
    unsent: Vec<LlmEvent>,
}

impl<'a> Reply<'a> {
    pub fn new(service: &'a Service) -> Self {
        let timing = UpstreamTiming::default();
        Self { service, usage: None, timing, reason: None, first_token: None, calls: None, unsent: Vec::new() }
    }

    /// Notes that the model has written something, if only a thought.
    pub fn token(&mut self) {
        self.first_token.get_or_insert_with(Instant::now);
    }

    pub fn text(&mut self, text: &str) {
        if !text.is_empty() {
            self.token();
            self.unsent.push(LlmEvent::Text(text.into()));
        }
    }

    pub fn call(&mut self, fragment: Fragment<'_>) -> Result<(), ProviderError> {
        self.token();
        self.unsent.extend(self.calls.is_none().then_some(LlmEvent::ToolCallBegun));
        let whole = self.calls.get_or_insert_default().read(fragment).map_err(|what| self.service.garbled(what))?;
        self.unsent.extend(whole.map(LlmEvent::ToolCall));
        Ok(())
    }

    pub fn has_calls(&self) -> bool {
        self.calls.is_some()
    }

    /// Ends the reply, for a reason in OpenAI's words where it has one.
    pub fn finish(&mut self, reason: &str) {
        self.reason.get_or_insert_with(|| reason.chars().take(64).collect());
    }

    /// Passes the reply on as events, up to `Finished`. It returns whether the response was read to its end.
    pub async fn relay(
        mut self,
        response: Response,
        mut reader: Box<dyn Reader>,
        stopwatch: &Stopwatch,
        events: &mpsc::Sender<LlmEvent>,
    ) -> Result<bool, ProviderError> {
        let service = self.service;
        let reading = async {
            let mut stream = open(service, response).await?;
            while self.reason.is_none() {
                let Some(data) = stream.next().await? else {
                    let cause = format!("{} ended the stream before the reply was whole", service.host());
                    return Err(service.error(FailureKind::Unavailable, cause));
                };
                self.read(&data, &mut *reader)?;
                for event in std::mem::take(&mut self.unsent) {
                    let _ = events.send(event).await;
                }
            }
            let last_calls = self.calls.take().unwrap_or_default().finish(self.reason.as_deref().unwrap_or_default());
            for call in last_calls.map_err(|what| service.garbled(what))? {
                let _ = events.send(LlmEvent::ToolCall(call)).await;
            }
            Ok(stream)
        };
        let mut stream = tokio::select! {
            stream = reading => stream?,
            () = events.closed() => return Ok(false),
        };
        let first_token = self.first_token.unwrap_or_else(Instant::now);
        // The reply is whole, so nothing that follows can fail it.
        let usage = async {
            while self.usage.is_none()
                && let Ok(Some(data)) = stream.next().await
                && data != b"[DONE]"
            {
                let _ = self.read(&data, &mut *reader);
            }
        };
        let _ = timeout(USAGE_WAIT, usage).await;
        let _ = events.send(LlmEvent::Timing(stopwatch.complete(self.timing, first_token))).await;
        let _ = events.send(LlmEvent::Finished { reason: self.reason.unwrap_or_default(), usage: self.usage }).await;
        let draining = async {
            while stream.next().await?.is_some() {}
            Ok::<_, ProviderError>(())
        };
        Ok(matches!(timeout(Duration::from_secs(1), draining).await, Ok(Ok(()))))
    }

    fn read(&mut self, data: &[u8], reader: &mut dyn Reader) -> Result<(), ProviderError> {
        if data == b"[DONE]" {
            self.finish("stop");
            return Ok(());
        }
        reader.read(&serde_json::from_slice(data).map_err(|_| self.service.garbled("an event that is not JSON"))?, self)
    }
}

async fn open(service: &Service, response: Response) -> Result<EventStream<'_>, ProviderError> {
    if !matches!(&*media_type(&response), "application/json" | "text/html") {
        return Ok(EventStream::new(service, response));
    }
    let body = timeout(NETWORK_TIMEOUT, whole_body(response)).await.unwrap_or_default();
    Err(match serde_json::from_slice::<Value>(&body) {
        Ok(answer) if !answer["error"].is_null() => service.reported(&answer["error"]),
        _ => service.garbled("an answer that is not a stream; check `url`"),
    })
}

/// A count of tokens, or 0.
pub(super) fn count(tokens: &Value) -> u32 {
    tokens.as_u64().and_then(|tokens| tokens.try_into().ok()).unwrap_or(0)
}

/// When a request was made, and when it first and last went to the vendor.
#[derive(Clone)]
pub(super) struct Stopwatch {
    asked: Instant,
    sent: Arc<Mutex<Option<(Instant, Instant)>>>,
    /// Weak, since the connection may hold the request's body for longer than the reply lasts.
    events: mpsc::WeakSender<LlmEvent>,
}

impl Stopwatch {
    pub fn start(events: &mpsc::Sender<LlmEvent>) -> Self {
        Self { asked: Instant::now(), sent: Arc::default(), events: events.downgrade() }
    }

    pub fn stamp(&self) {
        let (now, mut sent) = (Instant::now(), self.sent.lock());
        if let (None, Some(events)) = (*sent, self.events.upgrade()) {
            let _ = events.try_send(LlmEvent::RequestWritten(now));
        }
        *sent = Some((sent.map_or(now, |(first, _)| first), now));
    }

    /// Adds our times to the vendor's. A `Retry-After` that was sat out counts as time in its queue.
    fn complete(&self, theirs: UpstreamTiming, first_token: Instant) -> UpstreamTiming {
        let (first, last) = self.sent.lock().unwrap_or((self.asked, self.asked));
        let held = last - first;
        UpstreamTiming {
            connect: first - self.asked,
            first_token: first_token.saturating_duration_since(first),
            queue: theirs.queue.map(|queue| queue + held),
            at_vendor: theirs.at_vendor.map(|time| time + held),
            prefill: theirs.prefill,
        }
    }
}
