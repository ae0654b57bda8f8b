//! Hosted chat models. Each vendor's file says how to ask and how to read; the rest is shared.

mod anthropic;
mod calls;
#[cfg(feature = "fuzzing")]
pub mod fuzzing;
mod gemini;
mod openai;
mod openai_reply;
mod reply;
mod turns;

use std::sync::Arc;

use serde_json::Value;
use tokio::sync::mpsc;
use url::Url;

use self::reply::{Reader, Reply, Stopwatch};
use super::http_pool::{Lease, Pools};
use super::service::Service;
use super::trial::Trial;
use crate::{
    ChatRequest, Job, Llm, LlmEvent, LlmSession, Message, Provider, ProviderError, ProviderInfo, Role, Urgency,
};

/// When it is full, the stream waits for its reader.
const EVENT_QUEUE: usize = 256;

/// One vendor's way of asking.
struct Dialect {
    /// Where requests go.
    url: Url,
    /// Describes the model, or lists them all, at no cost.
    probe_url: Url,
    body: fn(&Service, &ChatRequest) -> Value,
    reader: fn() -> Box<dyn Reader>,
}

/// A chat model behind a vendor's API. Its constructors check the settings, and connect nothing.
pub struct HostedLlm {
    service: Arc<Service>,
    dialect: Arc<Dialect>,
    pools: Pools,
    trial: Trial,
}

impl HostedLlm {
    fn new(service: Service, dialect: Dialect) -> Self {
        let service = Arc::new(service);
        let pools = Pools::new(&service, dialect.probe_url.clone());
        Self { service, dialect: Arc::new(dialect), pools, trial: Trial::default() }
    }

    fn is_named_in(&self, answer: &Value) -> bool {
        let listed = answer["data"].as_array().into_iter().flatten();
        let mut names = listed.chain([answer]).filter_map(|model| model["id"].as_str().or(model["name"].as_str()));
        let bare = |name: &str| name.trim_start_matches("models/").to_owned();
        names.any(|name| bare(name) == bare(&self.service.info.model))
    }
}

#[async_trait::async_trait]
impl Provider for HostedLlm {
    fn info(&self) -> &ProviderInfo {
        &self.service.info
    }

    async fn warm(&self) -> Result<(), ProviderError> {
        if self.is_named_in(&self.pools.reach().await?) {
            return Ok(());
        }
        // Servers answer to aliases, or to any name, so only a request can tell.
        let failure = async {
            let messages = vec![Message::new(Role::User, "Hi")];
            let request = ChatRequest { messages, max_tokens: 16, ..ChatRequest::default() };
            let session = self.session();
            let mut events = session.reply(request, Job::new(Urgency::Partial, None));
            loop {
                if let LlmEvent::Failed(error) = events.recv().await? {
                    return Some(error);
                }
            }
        };
        self.trial.run(failure).await
    }
}

impl Llm for HostedLlm {
    fn session(&self) -> Box<dyn LlmSession> {
        Box::new(Session { service: self.service.clone(), dialect: self.dialect.clone(), lease: self.pools.lease() })
    }
}

struct Session {
    service: Arc<Service>,
    dialect: Arc<Dialect>,
    lease: Result<Lease, ProviderError>,
}

impl LlmSession for Session {
    fn reply(&self, request: ChatRequest, job: Job) -> mpsc::Receiver<LlmEvent> {
        let (events, receiver) = mpsc::channel(EVENT_QUEUE);
        let (service, dialect, stopwatch) = (self.service.clone(), self.dialect.clone(), Stopwatch::start(&events));
        let pool = self.lease.as_ref().map(|lease| Arc::clone(lease)).map_err(Clone::clone);
        crate::spawn_in_call(async move {
            let replying = async {
                let pool = pool?;
                let mut lane = pool.lane();
                let body = (dialect.body)(&service, &request).to_string().into();
                let (url, parent, stamper) = (dialect.url.clone(), job.traceparent.as_deref(), stopwatch.clone());
                let response = tokio::select! {
                    biased;
                    () = events.closed() => return Ok(()),
                    response = lane.post(url, "application/json", body, parent, move || stamper.stamp()) => response?,
                };
                if Reply::new(&service).relay(response, (dialect.reader)(), &stopwatch, &events).await? {
                    lane.kept_open();
                }
                Ok(())
            };
            if let Err(error) = replying.await {
                let _ = events.send(LlmEvent::Failed(error)).await;
            }
        });
        receiver
    }

    fn read_ahead(&self, _messages: Vec<Message>) {
        self.lease.iter().for_each(|lease| lease.expect_request());
    }
}

/// Sets `body[table][key]`, unless the user's `extra.body` has.
fn set_default(body: &mut Value, table: &str, key: &str, value: Value) {
    let table = &mut body[table];
    if (table.is_object() || table.is_null()) && table.get(key).is_none() {
        table[key] = value;
    }
}
