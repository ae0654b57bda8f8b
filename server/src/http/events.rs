//! Every call's events, as server-sent events.

use std::convert::Infallible;
use std::time::Duration;

use axum::extract::State;
use axum::response::IntoResponse;
use axum::response::sse::{Event, Sse};
use utoipa_axum::routes;

use super::{Problem, Routes, Shared};
use crate::feed;

const PING_EVERY: Duration = Duration::from_secs(2);
const MOST_WATCHERS: usize = 256;

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(watch_events))
}

/// Every call's events, as they happen
#[utoipa::path(get, path = "/api/events", responses(
    (status = 200, description = "A stream that does not end, with a ping every 2 s", body = feed::Event,
        content_type = "text/event-stream"),
    (status = 503, description = "256 streams are open already"),
))]
async fn watch_events(State(site): Shared) -> Result<impl IntoResponse, Problem> {
    if site.board.feed.receiver_count() >= MOST_WATCHERS {
        return Err(Problem::unavailable(format!("{MOST_WATCHERS} event streams are open already")));
    }
    let mut pings = tokio::time::interval(PING_EVERY);
    pings.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Skip);
    let events = futures_util::stream::unfold((site.board.feed.subscribe(), pings), async |(mut feed, mut pings)| {
        let event = tokio::select! {
            // One that has fallen behind is closed, so that it reconnects and reads what it missed.
            json = feed.recv() => Event::default().data(&*json.ok()?),
            _ = pings.tick() => Event::default().comment("ping"),
        };
        Some((Ok::<_, Infallible>(event), (feed, pings)))
    });
    Ok(([("x-accel-buffering", "no")], Sse::new(events)))
}
