//! What comes over HTTP and WebSockets.

use std::collections::BTreeMap;

use crate::http::{HeaderMap, HeaderName};
use crate::json;
use crate::signature::Base;

/// What a browser, Twilio or a client of the API sends.
pub fn web(data: &[u8]) {
    #[derive(serde::Deserialize)]
    #[serde(deny_unknown_fields)]
    #[expect(dead_code, reason = "it has a field of each kind that the API's bodies have")]
    struct Body {
        to: String,
        interrupt: Option<bool>,
        limit: Option<u32>,
        messages: Option<Vec<Body>>,
        variables: Option<BTreeMap<String, String>>,
    }
    antiphon_telephony::fuzzing::browser(data);
    let text = String::from_utf8_lossy(data);
    let _ = antiphon_telephony::TwilioMessage::parse(&text);
    let _ = json::parse::<Body>(data);
    check_signature(&text);
}

/// A path, and then headers.
fn check_signature(request: &str) -> Option<()> {
    let header = |line: &str| {
        let (name, value) = line.split_once(": ")?;
        Some((name.parse::<HeaderName>().ok()?, value.parse().ok()?))
    };
    let headers: HeaderMap = request.lines().filter_map(header).collect();
    let (base, path) = (Base::of(None, &headers, false)?, request.lines().next()?.parse().ok()?);
    assert!(base.websocket("/").starts_with("ws") && !base.is_signed("token", &path, &headers, None));
    Some(())
}
