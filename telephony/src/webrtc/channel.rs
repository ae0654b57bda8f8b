//! What a browser may say on the data channel.

use serde_json::Value;

const TEXT_LIMIT: usize = 2000;
/// The reply to [`Said::TooLong`].
pub(super) const TOO_LONG: &str = r#"{"type":"error","message":"a message may have at most 2,000 characters"}"#;

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Said {
    Key(char),
    Text(String),
    TooLong,
    Bye,
}

/// `None` for anything else, so that a newer page can talk to an older server.
pub(super) fn read(message: &[u8]) -> Option<Said> {
    let message: Value = serde_json::from_slice(message).ok()?;
    match message["type"].as_str()? {
        "key" => match *message["key"].as_str()?.to_ascii_uppercase().as_bytes() {
            [key @ (b'0'..=b'9' | b'*' | b'#' | b'A'..=b'D')] => Some(Said::Key(key.into())),
            _ => None,
        },
        "text" => match message["text"].as_str()?.trim() {
            "" => None,
            text if text.chars().count() > TEXT_LIMIT => Some(Said::TooLong),
            text => Some(Said::Text(text.into())),
        },
        "bye" => Some(Said::Bye),
        _ => None,
    }
}
