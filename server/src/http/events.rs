//! Every call's events, as server-sent events.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::http::request::Parts;
use axum::response::IntoResponse;
use axum::response::sse::{Event, Sse};
use tokio::sync::broadcast;
use tokio::time::{Interval, MissedTickBehavior};
use utoipa_axum::routes;

use super::cluster::{Relay, is_from_a_node};
use super::{Problem, Routes, Scope, Shared};
use crate::feed::{self, Notice};

const PING_EVERY: Duration = Duration::from_secs(2);
const MOST_WATCHERS: usize = 256;

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(watch_events))
}

/// Every call's events, on every node, as they happen
#[utoipa::path(get, path = "/api/events", responses(
    (status = 200, description = "A stream that does not end, with a ping every 2 s", body = feed::Event,
        content_type = "text/event-stream"),
    (status = 503, description = "256 streams are open already"),
))]
async fn watch_events(State(site): Shared, scope: Scope, request: Parts) -> Result<impl IntoResponse, Problem> {
    if site.board.feed.receiver_count() >= MOST_WATCHERS {
        return Err(Problem::unavailable(format!("{MOST_WATCHERS} event streams are open already")));
    }
    let own = site.board.feed.subscribe();
    // Another node asks only for this one's own.
    let others = match site.board.cluster.get().filter(|_| !is_from_a_node(&request.headers)) {
        Some(cluster) => Some(Relay::open(cluster, &request).await),
        None => None,
    };
    let mut pings = tokio::time::interval(PING_EVERY);
    pings.set_missed_tick_behavior(MissedTickBehavior::Skip);
    let events = futures_util::stream::unfold(Watcher { scope, own, others, pings }, async |mut watcher| {
        Some((Ok::<_, Infallible>(watcher.next().await?), watcher))
    });
    Ok(([("x-accel-buffering", "no")], Sse::new(events)))
}

struct Watcher {
    scope: Scope,
    own: broadcast::Receiver<Arc<Notice>>,
    others: Option<Relay>,
    pings: Interval,
}

impl Watcher {
    /// One that has fallen behind is closed, so that it reconnects and reads what it missed.
    async fn next(&mut self) -> Option<Event> {
        let Self { scope, own, others, pings } = self;
        loop {
            tokio::select! {
                notice = own.recv() => {
                    let notice = notice.ok()?;
                    if scope.sees(&notice.tenant) {
                        return Some(Event::default().data(&notice.json));
                    }
                }
                Some(json) = async { Some(others.as_mut()?.next().await) } => return Some(Event::default().data(json?)),
                _ = pings.tick() => return Some(Event::default().comment("ping")),
            }
        }
    }
}
