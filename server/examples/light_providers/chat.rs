//! OpenAI's streamed chat completions. Every reply is new, and is two sentences of 12 and 10 words, a token a word.

use std::convert::Infallible;

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use futures_util::{StreamExt, stream};
use serde::Deserialize;
use tokio::time::{Instant, sleep_until};

use crate::{Shared, count};

const CODE: [&str; 10] = ["amber", "blue", "coral", "green", "grey", "ivory", "olive", "pink", "red", "white"];

#[derive(Deserialize)]
pub struct Request {
    model: serde_json::Value,
    stream_options: Option<StreamOptions>,
}

#[derive(Deserialize)]
struct StreamOptions {
    #[serde(default)]
    include_usage: bool,
}

/// Replies differ by a code in words. A number would be read out in more words the higher it got, and a reply's length
/// is what shows gaps in it.
fn reply(number: u64) -> String {
    let [a, b, c, d, e] = [0, 1, 2, 3, 4].map(|place| CODE[(number / 10u64.pow(place) % 10) as usize]);
    format!(
        "Your {a} {b} form has been passed to the nurse on duty. \
         Please keep the words {c} {d} {e} until we call."
    )
}

pub async fn complete(State(vendors): Shared, Json(request): Json<Request>) -> impl IntoResponse {
    let (began, number) = (Instant::now(), count(&vendors.stats.llm_requests));
    let head =
        format!(r#""id":"chatcmpl-{number}","object":"chat.completion.chunk","created":0,"model":{}"#, request.model);
    let event = |rest: &str| format!("data: {{{head},{rest}}}\n\n");
    let choice = |delta: &str, reason: &str| {
        event(&format!(r#""choices":[{{"index":0,"delta":{{{delta}}},"finish_reason":{reason}}}]"#))
    };
    let token = |(index, word)| match index {
        0 => choice(&format!(r#""role":"assistant","content":"{word}""#), "null"),
        _ => choice(&format!(r#""content":" {word}""#), "null"),
    };
    let mut events: Vec<_> = reply(number).split(' ').enumerate().map(token).collect();

    let (tokens, mut ending) = (events.len(), choice("", r#""stop""#));
    if request.stream_options.is_some_and(|options| options.include_usage) {
        let usage = format!(r#""prompt_tokens":0,"completion_tokens":{tokens},"total_tokens":{tokens}"#);
        ending += &event(&format!(r#""choices":[],"usage":{{{usage}}}"#));
    }
    events[tokens - 1] += &(ending + "data: [DONE]\n\n");

    let paced = stream::iter((0..).zip(events)).then(move |(index, event)| async move {
        sleep_until(began + vendors.args.first_token + vendors.args.next_token * index).await;
        Ok::<_, Infallible>(event)
    });
    ([(CONTENT_TYPE, "text/event-stream")], Body::from_stream(paced))
}
