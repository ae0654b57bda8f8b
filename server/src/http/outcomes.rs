//! What a period's calls came to.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use axum::Json;
use axum::extract::rejection::QueryRejection;
use axum::extract::{Query as Parameters, State};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::calls::{given, start_of};
use super::{Problem, Routes, Scope, Shared};
use crate::store::{Ending, Query};

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(count))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Period {
    /// An agent's name.
    agent: Option<String>,
    /// How far back to count, in seconds.
    #[param(default = 86400, maximum = 2147483647)]
    window: Option<u32>,
}

/// Counts over every call of the period that has ended. In each list, the commonest comes first.
#[derive(Serialize, ToSchema)]
struct Outcomes {
    calls: usize,
    /// By the last outcome that each call reached.
    outcomes: Vec<Count>,
    /// The calls that reached none, by why they ended.
    without_outcome: Vec<Count>,
    /// By the step whose question the caller never got past.
    gave_up_at: Vec<Count>,
    /// Calls out, by why they ended.
    calls_out: Vec<Count>,
}

#[derive(Serialize, ToSchema)]
struct Count {
    name: String,
    calls: usize,
}

/// Count calls by their outcome, by the step at which the caller gave up, and by how calls out ended.
#[utoipa::path(get, path = "/api/outcomes", operation_id = "count_outcomes", params(Period),
    responses((status = 200, description = "The counts", body = Outcomes)))]
async fn count(
    State(site): Shared,
    scope: Scope,
    parameters: Result<Parameters<Period>, QueryRejection>,
) -> Result<Json<Outcomes>, Problem> {
    let Period { agent, window } = parameters?.0;
    let query = Query { tenant: scope.tenant(), agent: given(agent), since: start_of(window), ..Query::default() };
    let endings = site.blocking(move |board| board.store.endings(&query)).await?;
    Ok(Json(Outcomes {
        calls: endings.iter().map(|ending| ending.calls).sum(),
        outcomes: ranked(&endings, |ending| ending.outcome.as_ref()),
        without_outcome: ranked(&endings, |ending| ending.outcome.is_none().then_some(&ending.end_cause)),
        gave_up_at: ranked(&endings, |ending| ending.gave_up_at.as_ref()),
        calls_out: ranked(&endings, |ending| (ending.direction == "out").then_some(&ending.end_cause)),
    }))
}

fn ranked(endings: &[Ending], name: fn(&Ending) -> Option<&String>) -> Vec<Count> {
    let mut calls = BTreeMap::new();
    for (name, ending) in endings.iter().filter_map(|ending| Some((name(ending)?, ending))) {
        *calls.entry(name.clone()).or_default() += ending.calls;
    }
    let mut counts: Vec<_> = calls.into_iter().map(|(name, calls)| Count { name, calls }).collect();
    counts.sort_by_key(|count| Reverse(count.calls));
    counts
}
