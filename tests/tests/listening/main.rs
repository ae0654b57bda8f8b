//! The hosted recognisers and the speech-to-speech model: each client against its mock, and whole calls through them.

mod conformance;
mod desk;
mod dialects;
mod outages;
mod realtime;
mod speech_to_speech;
mod stream;

use std::panic::AssertUnwindSafe;
use std::time::Duration;

use antiphon_providers::{Endpoint, Secret};
use antiphon_tests::mocks::{Script, Vendors};
use futures_util::FutureExt;
use futures_util::future::join_all;
use tokio::sync::mpsc;

/// Every provider that can fill the `stt` stage.
const PROVIDERS: [&str; 5] = ["deepgram", "deepgram-flux", "assemblyai", "openai", "openai-realtime"];

/// Runs a check on each provider at once, and names those that fail it.
async fn for_each<F: Future<Output = ()>>(providers: &[&'static str], check: impl Fn(&'static str) -> F) {
    let outcomes = join_all(providers.iter().map(|&provider| AssertUnwindSafe(check(provider)).catch_unwind())).await;
    let failed: Vec<_> =
        providers.iter().zip(outcomes).filter(|(_, outcome)| outcome.is_err()).map(|(provider, _)| provider).collect();
    assert!(failed.is_empty(), "it failed on {failed:?}");
}

async fn vendors(change: impl FnOnce(&mut Script)) -> Vendors {
    let mut script = Script::default();
    change(&mut script);
    Vendors::start(script).await
}

fn endpoint(vendors: &Vendors, provider: &str) -> Endpoint {
    Endpoint { url: Some(vendors.url_of("stt", provider)), key: Some(Secret::new(Vendors::KEY)), ..Endpoint::default() }
}

const fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

/// The next event. A client that hangs fails the test.
async fn next<T>(events: &mut mpsc::Receiver<T>) -> Option<T> {
    tokio::time::timeout(Duration::from_secs(30), events.recv()).await.expect("the client hangs")
}

#[track_caller]
fn assert_no_complaints(vendors: &Vendors) {
    assert_eq!(vendors.seen().complaints, [""; 0]);
}
