//! OpenAI's chat completions, and the many servers that copy them.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use parking_lot::Mutex;
use reqwest::header::{ACCEPT, CONTENT_LENGTH, CONTENT_TYPE, HeaderValue};
use reqwest::{Body, Response};
use serde_json::json;
use tokio::sync::mpsc;
use tokio::task::AbortHandle;
use url::Url;

use super::http_pool::{HttpPool, Lane};
use super::service::{Service, Vendor};
use super::{openai_reply, openai_tools};
use crate::{
    ChatRequest, Endpoint, Job, Llm, LlmEvent, LlmSession, Message, Provider, ProviderError, ProviderInfo, Role,
};

const VENDOR: Vendor = Vendor {
    name: "openai",
    url: "https://api.openai.com/v1",
    // It does not reason before it answers, so its first token is prompt.
    model: "gpt-4.1-mini",
    auth_scheme: "Bearer",
    headers: &[],
};
/// When it is full, the stream waits for its reader.
const EVENT_QUEUE: usize = 256;

/// A chat model behind an OpenAI-compatible API.
pub struct OpenAiChat {
    service: Arc<Service>,
}

impl OpenAiChat {
    /// Checks the settings. Nothing is connected yet.
    pub fn new(endpoint: Endpoint) -> Result<Self, ProviderError> {
        Ok(Self { service: Arc::new(Service::new(&VENDOR, &endpoint)?) })
    }

    fn pool(&self) -> Result<HttpPool, ProviderError> {
        HttpPool::new(&self.service, route(&self.service, "models"))
    }
}

/// The address of a route. The user's `url` is the API's root, or that of its chat completions.
fn route(service: &Service, route: &str) -> Url {
    let mut url = service.url.clone();
    url.set_path(&format!(
        "{}/{route}",
        service.url.path().trim_end_matches('/').trim_end_matches("/chat/completions")
    ));
    url
}

#[async_trait::async_trait]
impl Provider for OpenAiChat {
    fn info(&self) -> &ProviderInfo {
        &self.service.info
    }

    async fn warm(&self) -> Result<(), ProviderError> {
        let pool = self.pool()?;
        let (status, body) = pool.probe(pool.lane()).await?;
        match status.as_u16() {
            // Some servers have no list of models.
            200..=299 | 400 | 404 | 405 | 501 => Ok(()),
            // A restricted OpenAI key may chat and yet not read the list.
            401 | 403 if String::from_utf8_lossy(&body).contains("api.model.read") => Ok(()),
            _ => Err(self.service.rejected(status, &body)),
        }
    }
}

impl Llm for OpenAiChat {
    fn session(&self) -> Box<dyn LlmSession> {
        let pool = self.pool().map(Arc::new);
        let keeper = pool.clone().ok().map(|pool| tokio::spawn(async move { pool.keep_warm().await }).abort_handle());
        Box::new(Session { service: self.service.clone(), pool, keeper })
    }
}

struct Session {
    service: Arc<Service>,
    pool: Result<Arc<HttpPool>, ProviderError>,
    keeper: Option<AbortHandle>,
}

impl Drop for Session {
    fn drop(&mut self) {
        self.keeper.iter().for_each(AbortHandle::abort);
    }
}

impl LlmSession for Session {
    fn reply(&self, request: ChatRequest, job: Job) -> mpsc::Receiver<LlmEvent> {
        let (events, receiver) = mpsc::channel(EVENT_QUEUE);
        let (service, pool) = (self.service.clone(), self.pool.clone());
        tokio::spawn(async move {
            let replying = async {
                let pool = pool?;
                let mut lane = pool.lane();
                let response = tokio::select! {
                    biased;
                    () = events.closed() => return Ok(()),
                    response = post(&service, &lane, body(&service, &request), &job, &events) => response?,
                };
                if openai_reply::relay(&service, response, &events).await? {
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
        self.pool.iter().for_each(|pool| pool.expect_request());
    }
}

fn body(service: &Service, request: &ChatRequest) -> Bytes {
    let role = |role| match role {
        Role::System => "system",
        Role::User => "user",
        Role::Assistant => "assistant",
    };
    let messages = request.messages.iter().map(|said| json!({"role": role(said.role), "content": said.text}));
    let messages: Vec<_> = messages.chain(request.rounds.iter().flat_map(openai_tools::messages)).collect();
    let mut body = json!({"model": service.info.model, "messages": messages, "stream": true, "stream_options": {"include_usage": true}});
    if !request.tools.is_empty() {
        body["tools"] = request.tools.iter().map(openai_tools::offer).collect();
    }
    if !service.sets("max_tokens") && !service.sets("max_completion_tokens") {
        // OpenAI's newer models refuse the old name, and some other servers ignore the new one.
        let host = service.url.host_str().unwrap_or_default();
        let new_name = host.ends_with(".openai.com") || host.ends_with(".azure.com");
        body[if new_name { "max_completion_tokens" } else { "max_tokens" }] = request.max_tokens.into();
    }
    service.body_with(body).to_string().into()
}

async fn post(
    service: &Service,
    lane: &Lane<'_>,
    body: Bytes,
    job: &Job,
    events: &mpsc::Sender<LlmEvent>,
) -> Result<Response, ProviderError> {
    let unstamped = Arc::new(Mutex::new(Some(events.downgrade())));
    let send = || {
        let (bytes, unstamped) = (body.clone(), unstamped.clone());
        // The body is first read once there is a connection to write it to.
        let stamped = futures_util::stream::once(async move {
            if let Some(events) = unstamped.lock().take().and_then(|events| events.upgrade()) {
                let _ = events.try_send(LlmEvent::RequestWritten(Instant::now()));
            }
            Ok::<_, Infallible>(bytes)
        });
        let mut request = lane
            .client()
            .post(route(service, "chat/completions"))
            .header(CONTENT_TYPE, "application/json")
            .header(CONTENT_LENGTH, body.len())
            .header(ACCEPT, "text/event-stream")
            .body(Body::wrap_stream(stamped));
        if let Some(parent) = job.traceparent.as_deref().and_then(|parent| HeaderValue::try_from(parent).ok()) {
            request = request.header("traceparent", parent);
        }
        request.send()
    };
    let response = match send().await {
        // The server may have closed an idle connection just as we wrote to it.
        Err(error) if !error.is_connect() => send().await,
        response => response,
    };
    response.map_err(|error| service.network_fault("cannot reach", &error.without_url()))
}
