//! Carries a call to its end, and tells everything that watches calls how it goes.

use std::sync::atomic::{AtomicUsize, Ordering};

use antiphon_audio::Line;
use antiphon_runtime::{CallRecord, Update};
use antiphon_telephony::WebRtcSession;

use super::audience::Audience;
use super::redacted::RedactedCopy;
use super::{Admitted, Switchboard};
use crate::feed::Event;
use crate::webhooks::{self, TurnOfCall};

impl Switchboard {
    /// `connecting` gives the call's line, or the cause of its never having one.
    pub async fn carry(
        &self,
        admitted: Admitted,
        connecting: impl Future<Output = Result<Line, &'static str>>,
        browser: Option<WebRtcSession>,
    ) {
        let Admitted { call, id, stored, logs_text, redacted, lines } = admitted;
        let audience = Audience { feed: &self.feed, feed_has_details: redacted.is_none(), browser };
        let (opening, control) = (call.record().lock().clone(), call.control());
        self.metrics.call_started(&opening);
        self.console.call_started(&opening);
        audience.show(&Event::Call { call: &opening });
        self.webhooks.tell(&webhooks::Event::CallStarted(&stored.lock()));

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
        let line = tokio::select! {
            biased;
            () = self.stopping.cancelled() => Err("server_stopped"),
            () = control.cancelled() => Err("agent_hung_up"),
            line = connecting => line,
        };
        let record = match line {
            Ok(line) => tokio::select! {
                biased;
                record = call.run(line, watch, self.stopping.cancelled()) => record,
                Some(never) = async { Some(redacted.as_ref()?.follow(changed).await) } => match never {},
            },
            Err(cause) => call.abandon(cause),
        };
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
