//! The agents, as OpenAI lists models.

use axum::Json;
use axum::extract::State;
use serde::Serialize;
use utoipa::ToSchema;

use crate::http::{Scope, Shared};

#[derive(Serialize, ToSchema)]
pub(super) struct ModelList {
    object: &'static str,
    #[schema(inline)]
    data: Vec<Model>,
}

#[derive(Serialize, ToSchema)]
struct Model {
    /// The agent's name.
    id: String,
    object: &'static str,
    created: i64,
    /// Its tenant.
    owned_by: String,
}

/// The agents, as OpenAI lists models
#[utoipa::path(get, path = "/v1/models", responses((status = 200, description = "The list", body = ModelList)))]
pub(super) async fn list_models(State(site): Shared, scope: Scope) -> Json<ModelList> {
    let desks = site.desks(&scope);
    let files = desks.iter().map(|desk| &desk.file);
    let models =
        files.map(|file| Model { id: file.name.clone(), object: "model", created: 0, owned_by: file.tenant.clone() });
    Json(ModelList { object: "list", data: models.collect() })
}
