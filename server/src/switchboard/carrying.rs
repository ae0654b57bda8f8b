//! Carries a call to its end, and tells everything that watches calls how it goes.

use std::panic::AssertUnwindSafe;
use std::sync::atomic::{AtomicUsize, Ordering};

use antiphon_audio::Line;
use antiphon_runtime::{CallRecord, Update};
use antiphon_telephony::WebRtcSession;
use futures_util::FutureExt;
use jiff::Timestamp;
use parking_lot::Mutex;
use tracing::Instrument;

use super::audience::Audience;
use super::redacted::RedactedCopy;
use super::{Admitted, Switchboard};
use crate::feed::Event;
use crate::telemetry::CallScope;
use crate::webhooks::{self, TurnOfCall};

/// The end cause of a call that has panicked.
const PANICKED: &str = "internal_error";

impl Switchboard {
    /// `connecting` gives the call's line, or the cause of its never having one.
    pub async fn carry(
        &self,
        admitted: Admitted,
        connecting: impl Future<Output = Result<Line, &'static str>>,
        browser: Option<WebRtcSession>,
    ) {
        let span = CallScope::span(&admitted.call.record().lock(), admitted.call.control(), admitted.logs_text);
        self.carry_in_scope(admitted, connecting, browser).instrument(span).await;
    }

    async fn carry_in_scope(
        &self,
        admitted: Admitted,
        connecting: impl Future<Output = Result<Line, &'static str>>,
        browser: Option<WebRtcSession>,
    ) {
        let Admitted { call, id, stored, logs_text, redacted, lines, tracked: _tracked } = admitted;
        let tenant = stored.lock().tenant.clone();
        let audience = Audience { feed: &self.feed, tenant, feed_has_details: redacted.is_none(), browser };
        let (own, control) = (call.record(), call.control());
        let opening = own.lock().clone();
        self.metrics.call_started(&opening);

        // Webhooks are read off the record that is stored, so they are redacted if it is.
        let turns_told = AtomicUsize::new(0);
        let changed = || {
            self.tell_new_turns(&stored.lock(), &turns_told);
            self.store.changed(&id);
        };
        let watch = |update: Update| {
            audience.show(&Event::of(&id, &update));
            match update {
                Update::Answering(turn) => self.console.turn(&opening, turn, logs_text),
                Update::Finished(turn) => {
                    self.metrics.turn_finished(&opening.agent, turn);
                    redacted.as_ref().map_or_else(changed, RedactedCopy::mark_stale);
                }
                _ => {}
            }
        };
        let whole_call = async {
            self.console.call_started(&opening);
            audience.show(&Event::Call { call: &opening });
            self.webhooks.tell(&webhooks::Event::CallStarted(&stored.lock()));
            let line = tokio::select! {
                biased;
                () = self.stopping.cancelled() => Err("server_stopped"),
                cause = control.cancelled() => Err(cause),
                line = connecting => line,
            };
            match line {
                Ok(line) => tokio::select! {
                    biased;
                    record = call.run(line, watch, self.stopping.cancelled()) => record,
                    Some(never) = async { Some(redacted.as_ref()?.follow(changed).await) } => match never {},
                },
                Err(cause) => call.abandon(cause),
            }
        };
        // A panic drops the call's line, which hangs up.
        let record = AssertUnwindSafe(whole_call).catch_unwind().await.unwrap_or_else(|_| end_after_panic(&own));
        if record.end_cause.as_deref() == Some(PANICKED) {
            tracing::error!("the call was ended after a panic, and no other call is touched");
        }
        drop(lines);
        self.controls.lock().remove(&id);
        if let Some(redacted) = &redacted {
            redacted.refresh().await;
        }
        changed();
        self.metrics.call_ended(&record);
        self.console.call_ended(&record);
        audience.show_end(record);
    }

    fn tell_new_turns(&self, call: &CallRecord, told: &AtomicUsize) {
        let over = call.turns.iter().rposition(|turn| turn.finished).map_or(0, |last| last + 1);
        for turn in call.turns.iter().take(over).skip(told.fetch_max(over, Ordering::Relaxed)) {
            self.webhooks.tell(&webhooks::Event::Turn(TurnOfCall::new(call, turn)));
        }
    }
}

fn end_after_panic(record: &Mutex<CallRecord>) -> CallRecord {
    let mut record = record.lock();
    if record.ended_at.is_none() {
        record.end(Timestamp::now(), PANICKED);
    }
    record.clone()
}
