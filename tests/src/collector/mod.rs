//! An OTLP collector that keeps what it is sent, for tests to query.

mod receiver;
mod scrape;
mod spans;

use std::sync::Arc;
use std::time::Duration;

pub use receiver::Receiver;
pub use scrape::total;
pub use spans::{STAGES, Span, SpanRef, Spans};
use tokio::sync::watch;

const PATIENCE: Duration = Duration::from_secs(60);

/// How OTLP travels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    /// Protocol buffers in a POST.
    Http,
    /// gRPC.
    Grpc,
}

/// Listens on free loopback ports until it is dropped.
pub struct Collector {
    receiver: Receiver,
    spans: Arc<watch::Sender<Spans>>,
}

impl Collector {
    /// Starts one.
    pub async fn start() -> Self {
        let spans = Arc::new(watch::Sender::new(Spans::default()));
        let kept = spans.clone();
        let receiver = Receiver::on_free_ports(move |batch| kept.send_modify(|spans| spans.0.extend(batch))).await;
        Self { receiver, spans }
    }

    /// The variables that make a server export here.
    pub fn environment(&self, protocol: Protocol) -> Vec<(&'static str, String)> {
        self.receiver.environment(protocol)
    }

    /// What has come so far.
    pub fn spans(&self) -> Spans {
        self.spans.borrow().clone()
    }

    /// What has come by the time that `done` holds. Panics after a minute.
    pub async fn wait_until(&self, what: &str, done: impl FnMut(&Spans) -> bool) -> Spans {
        let mut spans = self.spans.subscribe();
        let found = tokio::time::timeout(PATIENCE, spans.wait_for(done)).await;
        found.unwrap_or_else(|_| panic!("the collector never got {what}")).expect("we hold the sender").clone()
    }

    /// Every span of a call, once it has ended. `call` is the last of them to be sent.
    pub async fn call(&self, call_id: &str) -> Spans {
        let ended = |spans: &Spans| spans.named("call").any(|call| call.attribute("call.id") == call_id);
        self.wait_until(&format!("the `call` span of {call_id}"), ended).await.of_call(call_id)
    }
}
