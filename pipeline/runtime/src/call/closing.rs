//! What is left of a call once the conversation is over: a bridge perhaps, the hang-up, and the record.

use std::time::Duration;

use antiphon_audio::{EndCause, Ending, Line};
use tokio::sync::mpsc;

use super::control::Order;
use super::journal::Journal;
use super::mouth::Mouth;
use super::replay_file::ReplayFile;
use super::transfer::bridge;
use super::{ControlError, Delivery, Running};
use crate::CallRecord;

/// How long a transport may take to close after we hang up.
const CLOSING: Duration = Duration::from_secs(5);
const LONGEST_BRIDGE: Duration = Duration::from_secs(4 * 3_600);

/// A call without its providers.
struct Remains {
    line: Line,
    journal: Journal,
    mouth: Mouth,
    replay: Option<ReplayFile>,
    orders: mpsc::Receiver<Order>,
}

impl Running {
    /// `ending` is the line's, if it has closed. `stop` is polled only if it has not resolved.
    pub(super) async fn close(
        mut self,
        mut ending: Option<Ending>,
        inbox: mpsc::Receiver<Delivery>,
        stop: impl Future<Output = &'static str>,
    ) -> CallRecord {
        let (mut our_cause, person) = (self.our_cause, self.person.take());
        self.end_transfers(ending.as_ref().is_some_and(|ending| ending.cause == EndCause::Transferred));
        if our_cause.is_some() {
            tokio::time::sleep_until(self.keys_until.into()).await;
            ending = hang_up(&mut self.line).await;
        }
        self.finish_writing(inbox).await;
        let mut remains = self.remains();
        if let Some(person) = person.filter(|_| our_cause.is_none()) {
            (our_cause, ending) = remains.bridge_to(person, stop).await;
        }
        remains.file(our_cause.unwrap_or(name_of(ending.as_ref())), ending).await
    }

    /// A caller may hang up while their booking is being written. It is finished, and goes on the record.
    async fn finish_writing(&mut self, mut inbox: mpsc::Receiver<Delivery>) {
        let mut written = std::pin::pin!(self.writers.drafts.written());
        loop {
            tokio::select! {
                biased;
                Some(delivery) = inbox.recv() => {
                    if let Delivery::Ran { turn, attempt, run } = delivery {
                        self.journal.on_tool(turn, attempt, run);
                    }
                }
                () = &mut written => return,
            }
        }
    }

    fn remains(self) -> Remains {
        let Self { line, mut journal, mouth, orders, writers, conversation, .. } = self;
        journal.on_last_state(&writers.drafts.current());
        Remains { line, journal, mouth, replay: conversation.close(), orders }
    }
}

impl Remains {
    async fn bridge_to(
        &mut self,
        mut person: Line,
        stop: impl Future<Output = &'static str>,
    ) -> (Option<&'static str>, Option<Ending>) {
        // What the two say to each other is not the agent's to keep.
        self.mouth.stop_recording();
        let refuse_orders = async {
            while let Some((_, reply)) = self.orders.recv().await {
                let _ = reply.send(Err(ControlError::Busy));
            }
            std::future::pending().await
        };
        let (cause, ending) = tokio::select! {
            ending = bridge(&mut self.line, &mut person) => ("transferred", ending),
            () = tokio::time::sleep(LONGEST_BRIDGE) => ("too_long", None),
            cause = stop => (cause, None),
            never = refuse_orders => never,
        };
        drop(person);
        (Some(cause), if ending.is_some() { ending } else { hang_up(&mut self.line).await })
    }

    async fn file(self, cause: &str, ending: Option<Ending>) -> CallRecord {
        drop(self.orders);
        if self.line.overflowed() > 0 {
            tracing::warn!("a call fell behind its line, and {} events were dropped", self.line.overflowed());
        }
        let recorded = self.mouth.close().await;
        if let Some(replay) = self.replay {
            replay.finish().await;
        }
        self.journal.record.lock().recorded &= recorded;
        self.journal.close(cause, ending.map(|ending| ending.quality))
    }
}

async fn hang_up(line: &mut Line) -> Option<Ending> {
    line.hang_up();
    // The transport may have gone without a word, and been found out already.
    if line.ending.is_terminated() {
        return None;
    }
    tokio::time::timeout(CLOSING, &mut line.ending).await.ok()?.ok()
}

fn name_of(ending: Option<&Ending>) -> &'static str {
    match ending.map(|ending| ending.cause) {
        Some(EndCause::CallerHungUp) => "caller_hung_up",
        Some(EndCause::AgentHungUp) => "agent_hung_up",
        Some(EndCause::Transferred) => "transferred",
        Some(EndCause::MediaTimeout) => "media_timeout",
        Some(EndCause::Panicked) => "internal_error",
        Some(EndCause::TransportFailed) | None => "transport_failed",
    }
}
