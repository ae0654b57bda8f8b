//! An agent behind OpenAI's chat completions, so that it can be evaluated with the tools that teams have.

mod conversations;
mod models;
mod refusal;
mod request;
mod wire;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use antiphon_runtime::{Agent, TextReply, TextRequest};
use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::sse::{Event, Sse};
use axum::response::{IntoResponse, Response};
use conversations::Conversations;
use futures_util::{StreamExt, stream};
use refusal::{ChatError, Refusal};
use request::{ChatRequest, Request};
use serde::Serialize;
use tokio::sync::{Semaphore, mpsc};
use utoipa_axum::routes;
use wire::{Arrival, ChatCompletion, Details, Summary, Wire};

use super::{Routes, Scope, Shared, Site};

const PING_EVERY: Duration = Duration::from_secs(2);
/// They take no call's line.
const MOST_AT_ONCE: usize = 128;
/// Pieces of a reply that wait for the client. When it is full, the reply waits.
const QUEUE: usize = 256;
/// How long it waits before it is cancelled.
const READER_PATIENCE: Duration = Duration::from_secs(30);

pub(super) struct Completions {
    conversations: Conversations,
    places: Arc<Semaphore>,
}

impl Default for Completions {
    fn default() -> Self {
        Self { conversations: Conversations::default(), places: Arc::new(Semaphore::new(MOST_AT_ONCE)) }
    }
}

enum Piece {
    Words(String),
    End(Result<Summary, Refusal>),
}

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(complete_chat)).routes(routes!(models::list_models))
}

/// An agent's reply to a conversation, in OpenAI's protocol
///
/// Its tools really run.
#[utoipa::path(post, path = "/v1/chat/completions", request_body = ChatRequest, responses(
    (status = 200, description = "The reply, or with `stream` its chunks and then `[DONE]`", content(
        (ChatCompletion = "application/json"),
        ("text/event-stream"),
    )),
    (status = 401, description = "The token is missing or wrong"),
    (status = 403, description = "The origin is not allowed, or the token may not write"),
    (status = "default", description = "A refusal, in OpenAI's form", body = ChatError),
))]
async fn complete_chat(State(site): Shared, scope: Scope, headers: HeaderMap, body: Body) -> Result<Response, Refusal> {
    let arrival = Arrival::now();
    let mut request = Request::read(body).await?;
    let unknown = |_| Refusal::new(StatusCode::NOT_FOUND, "model_not_found", "no agent has this name; see /v1/models");
    let desk = site.desk(&scope, &request.model).map_err(unknown)?;
    request.model.clone_from(&desk.file.name);
    let agent =
        site.board.agent_at(&desk).map_err(|_| Refusal::unavailable("the agent is not ready, or is overloaded"))?;
    let busy = |_| Refusal::unavailable(format!("{MOST_AT_ONCE} replies are being written already"));
    let place = site.completions.places.clone().try_acquire_owned().map_err(busy)?;

    let (wire, is_streamed) = (Wire::new(&request, arrival), request.stream);
    let traceparent = headers.get("traceparent").and_then(|value| value.to_str().ok()).map(String::from);
    let (sender, pieces) = mpsc::channel(QUEUE);
    // A task of its own, since a tool that has begun to write must finish even if the client leaves.
    let writing = write(site.clone(), agent.clone(), request, traceparent, sender);
    site.board.calls.spawn(async move {
        writing.await;
        drop(place);
    });
    if is_streamed { in_chunks(wire, pieces).await } else { whole(wire, pieces).await }
}

async fn write(
    site: Arc<Site>,
    agent: Arc<Agent>,
    request: Request,
    traceparent: Option<String>,
    pieces: mpsc::Sender<Piece>,
) {
    let earlier = site.completions.conversations.before(&agent, &request);
    let Request { messages, from, max_tokens, .. } = &request;
    let (messages, from, messages_to) = (messages.clone(), from.clone(), Some(site.board.inbox.clone()));
    let asked = TextRequest { messages, from, max_tokens: *max_tokens, traceparent, messages_to };
    let ((sender, mut words), mut text) = (mpsc::channel::<String>(1), String::new());
    let passing = async {
        while let Some(more) = words.recv().await {
            text += &more;
            if pieces.send_timeout(Piece::Words(more), READER_PATIENCE).await.is_err() {
                break;
            }
        }
        drop(words);
    };
    let while_wanted = async {
        tokio::select! {
            () = passing => {}
            () = pieces.closed() => {}
            () = site.board.stopping.cancelled() => {}
        }
    };
    let ((reply, stamps), ()) = tokio::join!(agent.reply_to_text(earlier.as_deref(), asked, sender), while_wanted);
    site.board.metrics.gateway_stages(&request.model, &stamps);
    let summary = reply.map(|TextReply { source, is_cut, usage, tools, step, outcome, then, state }| {
        // After a goodbye, more words begin another call.
        if then.is_none() {
            site.completions.conversations.keep(&agent, &request, &text, Arc::new(state));
        }
        let details = Details { source, tools, step, outcome, then, continued: earlier.is_some() };
        Summary { finish_reason: if is_cut { "length" } else { "stop" }, usage, details }
    });
    if !site.board.stopping.is_cancelled() {
        let _ = pieces.send_timeout(Piece::End(summary.map_err(Refusal::from)), READER_PATIENCE).await;
    }
}

async fn next(pieces: &mut mpsc::Receiver<Piece>) -> Piece {
    pieces.recv().await.unwrap_or_else(|| Piece::End(Err(Refusal::unavailable("the server is stopping"))))
}

async fn whole(mut wire: Wire, mut pieces: mpsc::Receiver<Piece>) -> Result<Response, Refusal> {
    let mut text = String::new();
    loop {
        match next(&mut pieces).await {
            Piece::Words(more) => {
                wire.note_words();
                text += &more;
            }
            Piece::End(summary) => return Ok(Json(wire.whole(text, summary?)).into_response()),
        }
    }
}

fn data(body: impl Serialize) -> Event {
    Event::default().data(serde_json::to_string(&body).unwrap_or_default())
}

/// The headers wait for the first words or the first ping, so that an early failure still gets its status.
async fn in_chunks(mut wire: Wire, mut pieces: mpsc::Receiver<Piece>) -> Result<Response, Refusal> {
    let first = tokio::time::timeout(PING_EVERY, next(&mut pieces)).await.ok();
    if let Some(Piece::End(Err(refusal))) = first {
        return Err(refusal);
    }
    let is_over = |piece: &Option<Piece>| matches!(piece, Some(Piece::End(_)));
    let rest = stream::unfold((pieces, is_over(&first)), move |(mut pieces, has_ended)| async move {
        if has_ended {
            return None;
        }
        let piece = tokio::time::timeout(PING_EVERY, next(&mut pieces)).await.ok();
        let has_ended = is_over(&piece);
        Some((piece, (pieces, has_ended)))
    });
    let events = stream::iter([first]).chain(rest).flat_map(move |piece| {
        stream::iter(match piece {
            None => vec![Event::default().comment("ping")],
            Some(Piece::Words(words)) => vec![data(wire.words(words))],
            Some(Piece::End(Err(refusal))) => vec![data(refusal.body())],
            Some(Piece::End(Ok(summary))) => {
                wire.last_chunks(summary).into_iter().map(data).chain([Event::default().data("[DONE]")]).collect()
            }
        })
    });
    Ok(([("x-accel-buffering", "no")], Sse::new(events.map(Ok::<_, Infallible>))).into_response())
}
