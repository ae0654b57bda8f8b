//! What a vendor's service sends over HTTP, as a function of bytes, for `fuzz/`. Nothing is sent.

use std::convert::Infallible;
use std::sync::LazyLock;

use reqwest::header::{HeaderMap, HeaderValue, RETRY_AFTER};
use reqwest::{Body, StatusCode};
use tokio::runtime::{Builder, Runtime};
use tokio::sync::mpsc;
use tokio_tungstenite::tungstenite::http;

use super::HostedLlm;
use super::reply::{Reply, Stopwatch};
use crate::Endpoint;
use crate::hosted::hold::Hold;
use crate::hosted::speech::wav::{Start, read_start};

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Builder::new_current_thread().enable_all().build().unwrap());
static DIALECTS: LazyLock<[HostedLlm; 3]> = LazyLock::new(|| {
    let _inside = RUNTIME.enter();
    let endpoint = || Endpoint { url: Some("http://vendor.invalid".into()), ..Endpoint::default() };
    [HostedLlm::openai, HostedLlm::anthropic, HostedLlm::gemini].map(|dialect| dialect(endpoint()).unwrap())
});

/// A reply's server-sent events in each dialect, cut into chunks at each `|`; a WAV header; or a wish that we wait.
pub fn replies(data: &[u8]) {
    assert!(!matches!(read_start(data), Start::Wav(_, start) if start > data.len()));
    let headers = HeaderMap::from_iter(HeaderValue::from_bytes(data).map(|value| (RETRY_AFTER, value)));
    Hold::default().note(StatusCode::TOO_MANY_REQUESTS, &headers, data);

    for llm in &*DIALECTS {
        let chunks: Vec<Result<_, Infallible>> =
            data.split(|&byte| byte == b'|').map(|part| Ok(part.to_vec())).collect();
        let response = http::Response::new(Body::wrap_stream(futures_util::stream::iter(chunks))).into();
        // An event takes more than a byte, so the queue never fills.
        let (events, _unread) = mpsc::channel(data.len() + 8);
        let stopwatch = Stopwatch::start(&events);
        let _ = RUNTIME.block_on(Reply::new(&llm.service).relay(response, (llm.dialect.reader)(), &stopwatch, &events));
    }
}
