//! Gemini's `streamGenerateContent`, with the signatures that Gemini 3 insists on.

use std::sync::Arc;

use axum::Router;
use axum::extract::{self, Path, Request};
use axum::http::HeaderMap;
use axum::response::Response;
use axum::routing::get;
use serde_json::{Value, json};

use super::{Piece, Wire, complete, data, describe, header};
use crate::mocks::{LlmRequest, State, answer, items};

/// "signed", in base64.
const SIGNATURE: &str = "c2lnbmVk";

pub(super) fn routes() -> Router<Arc<State>> {
    let model =
        async |extract::State(state): extract::State<Arc<State>>, Path(model): Path<String>, request: Request| {
            describe(&state, &Gemini::default(), &request, &model, json!({"name": format!("models/{model}")}))
        };
    let chat = async |extract::State(state): extract::State<Arc<State>>, Path(path): Path<String>, request: Request| {
        match path.strip_suffix(":streamGenerateContent").filter(|_| request.uri().query() == Some("alt=sse")) {
            Some(model) => complete(state, Gemini::default(), Some(model.into()), request).await,
            None => state.malformed("Gemini streams events only from :streamGenerateContent?alt=sse"),
        }
    };
    Router::new().route("/v1beta/models/{model}", get(model).post(chat))
}

#[derive(Default)]
struct Gemini {
    has_called: bool,
}

impl Wire for Gemini {
    fn key<'a>(&self, headers: &'a HeaderMap) -> Option<&'a str> {
        header(headers, "x-goog-api-key")
    }

    fn refusal(&self, status: u16, message: &str) -> Response {
        // A wrong key is only a bad argument here.
        let (code, message) = if status == 401 { (400, "API key not valid.") } else { (status, message) };
        answer(code, json!({"error": {"code": code, "message": message, "status": "ERROR"}}))
    }

    fn complaint(&self, request: &LlmRequest, state: &State) -> Option<&'static str> {
        let (body, contents) = (&request.body, items(&request.body["contents"]));
        contents
            .iter()
            .chain(body.get("systemInstruction"))
            .for_each(|turn| state.typed("google.genai.types:Content", turn));
        items(&body["tools"]).iter().for_each(|tool| state.typed("google.genai.types:Tool", tool));
        state.typed("google.genai.types:GenerationConfig", &body["generationConfig"]);
        let having = |turn: &Value, kind| {
            items(&turn["parts"]).iter().filter(|part| part[kind].is_object()).cloned().collect::<Vec<_>>()
        };
        let names =
            |turn: &Value, kind| having(turn, kind).iter().map(|part| part[kind]["name"].clone()).collect::<Vec<_>>();
        let alternate = contents.iter().zip(["user", "model"].iter().cycle()).all(|(turn, role)| turn["role"] == *role);
        let mut first_calls = contents.iter().filter_map(|turn| having(turn, "functionCall").into_iter().next());
        if !alternate || contents.len() % 2 == 0 {
            Some("turns must alternate, from the user's to the user's")
        } else if contents.iter().flat_map(|turn| items(&turn["parts"])).any(|part| part["text"] == "") {
            Some("a text part may not be empty")
        } else if contents.windows(2).any(|pair| names(&pair[0], "functionCall") != names(&pair[1], "functionResponse"))
        {
            Some("the calls of a turn must be followed by all their responses")
        } else if first_calls.any(|call| call["thoughtSignature"] != SIGNATURE) {
            Some("a function call is missing its thought signature")
        } else {
            None
        }
    }

    fn write(&mut self, piece: Piece<'_>, state: &State) -> String {
        let event = |part: Value| json!({"candidates": [{"content": {"role": "model", "parts": [part]}}], "modelVersion": "mock"});
        let event = match piece {
            Piece::Begin(_) | Piece::Call { .. } | Piece::Arguments { .. } => return String::new(),
            Piece::Error => {
                return data(json!({"error": {"code": 500, "message": "scripted error", "status": "INTERNAL"}}));
            }
            Piece::Thought(thought) => event(json!({"text": thought, "thought": true})),
            Piece::Word(word) => event(json!({"text": word})),
            Piece::CallEnd { name, arguments } => {
                let arguments = serde_json::from_str(arguments).unwrap_or(json!({}));
                let mut part = json!({"functionCall": {"name": name, "args": arguments}});
                if !std::mem::replace(&mut self.has_called, true) {
                    part["thoughtSignature"] = SIGNATURE.into();
                }
                event(part)
            }
            Piece::Finish(reason, tokens) => {
                let mut event = event(json!({"text": ""}));
                event["candidates"][0]["finishReason"] = if reason == "length" { "MAX_TOKENS" } else { "STOP" }.into();
                event["usageMetadata"] = json!({
                    "promptTokenCount": tokens.read,
                    "cachedContentTokenCount": tokens.cached,
                    "candidatesTokenCount": tokens.written,
                    "totalTokenCount": tokens.read + tokens.written,
                });
                event
            }
        };
        state.typed("google.genai.types:GenerateContentResponse", &event);
        format!("data: {event}\r\n\r\n")
    }
}
