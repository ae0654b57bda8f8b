//! The clients for hosted LLMs and voices, against the mocks on real sockets.

mod calls;
mod cartesia;
mod chat_dialects;
mod connections;
mod llm_conformance;
mod openai_tools;
mod sdk_types;
// Only there does `SSL_CERT_FILE` choose whom to trust.
#[cfg(target_os = "linux")]
mod tls;
mod tts_conformance;
mod warming;

use std::time::Duration;

use antiphon_providers::{Endpoint, Job, Secret, Urgency};
use antiphon_tests::mocks::{Script, Vendors};
use tokio::sync::mpsc;

/// Makes a module for each test, which runs it once for each provider.
#[macro_export]
macro_rules! for_each {
    ($providers:tt: $($test:ident),+ $(,)?) => { $(mod $test { $crate::for_each!(@one $test $providers); })+ };
    (@one $test:ident [$($provider:ident),+]) => {
        $(#[tokio::test] async fn $provider() { super::$test(stringify!($provider)).await; })+
    };
}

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
