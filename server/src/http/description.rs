//! The OpenAPI description. Each route brings its own entry and schemas, and this adds what they all share.

use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use serde_json::{Value, json};
use utoipa::OpenApi;
use utoipa::openapi::OpenApi as Document;
use utoipa_axum::routes;

use super::{Problem, Routes, Shared};

#[derive(OpenApi)]
#[openapi(info(title = "Antiphon"), components(schemas(Problem, crate::webhooks::Body)))]
struct Base;

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(get_description))
}

/// This description
#[utoipa::path(get, path = "/api/openapi.json", responses((status = 200, description = "OpenAPI 3.1", body = Object)))]
async fn get_description(State(site): Shared) -> impl IntoResponse {
    ([(header::CONTENT_TYPE, "application/json")], site.description.clone())
}

/// `guarded` holds the routes that need the token, if the server has one.
pub(super) fn write(guarded: Document, open: Document) -> String {
    let needs_token: Vec<_> = guarded.paths.paths.keys().cloned().collect();
    let mut document = json!(Base::openapi().merge_from(guarded).merge_from(open));
    for (path, item) in document["paths"].as_object_mut().into_iter().flatten() {
        for operation in item.as_object_mut().into_iter().flat_map(|item| item.values_mut()) {
            operation["security"] = if needs_token.contains(path) { json!([{}, {"token": []}]) } else { json!([]) };
            describe_errors(&mut operation["responses"]);
        }
    }
    document["components"]["securitySchemes"] = json!({"token": {"type": "http", "scheme": "bearer"}});
    document["webhooks"] = json!({"event": {"post": webhook()}});
    format!("{document:#}\n")
}

fn json_of(schema: &str) -> Value {
    json!({"application/json": {"schema": {"$ref": format!("#/components/schemas/{schema}")}}})
}

/// Any route can refuse, and a refusal is a [`Problem`] unless its entry says otherwise.
fn describe_errors(responses: &mut Value) {
    let Some(responses) = responses.as_object_mut() else { return };
    responses.entry("default").or_insert(json!({"description": "A refusal"}));
    let errors = responses.iter_mut().filter(|(status, _)| status.starts_with(['4', '5']) || *status == "default");
    for (_, response) in errors.filter(|(_, response)| response.get("content").is_none()) {
        response["content"] = json_of("Problem");
    }
}

fn webhook() -> Value {
    let headers = [
        ("webhook-id", "The same for every attempt at one event."),
        ("webhook-timestamp", "The Unix time of this attempt."),
        ("webhook-signature", "`v1,` and the HMAC-SHA256 of `id.timestamp.body` in base64, for each secret."),
    ];
    let headers = headers.map(|(name, description)| {
        json!({"name": name, "in": "header", "required": true, "description": description, "schema": {"type": "string"}})
    });
    json!({
        "summary": "An event, for each of an agent's `[[webhooks]]`, signed as Standard Webhooks lays down",
        "operationId": "receive_event",
        "parameters": headers,
        "requestBody": {"required": true, "content": json_of("WebhookBody")},
        "responses": {
            "2XX": {"description": "It was received"},
            "410": {"description": "It is not wanted, and is not sent again"},
            "default": {"description": "It is sent again later"},
        },
    })
}
