//! The clients for hosted models, against the mocks on real sockets.

mod cartesia;
mod deepgram;
mod openai;
mod openai_dialects;
mod openai_tools;
mod warming;

use std::time::Duration;

use antiphon_providers::{Endpoint, Job, Secret, Urgency};
use antiphon_tests::mocks::{Script, Vendors};
use tokio::sync::mpsc;

async fn vendors(change: impl FnOnce(&mut Script)) -> Vendors {
    let mut script = Script::default();
    change(&mut script);
    Vendors::start(script).await
}

fn endpoint(url: String) -> Endpoint {
    Endpoint { url: Some(url), key: Some(Secret::new(Vendors::KEY)), ..Endpoint::default() }
}

fn job() -> Job {
    Job::new(Urgency::Committed, None)
}

fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

/// The next event. A client that hangs fails the test.
async fn next<T>(events: &mut mpsc::Receiver<T>) -> Option<T> {
    tokio::time::timeout(Duration::from_secs(30), events.recv()).await.expect("the client hangs")
}
