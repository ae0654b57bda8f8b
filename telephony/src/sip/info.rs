//! Keys sent by SIP INFO.

use crate::media::key_of_event;

pub(super) const CONTENT_TYPES: &str = "application/dtmf-relay, application/dtmf";

#[derive(Debug, PartialEq, Eq)]
pub(super) enum InfoError {
    UnknownType,
    NoKey,
}

/// `None` for an event that is no key, such as a hook flash.
pub(super) fn key(content_type: &str, body: &[u8]) -> Result<Option<char>, InfoError> {
    let body = String::from_utf8_lossy(body);
    let signal = match content_type {
        "application/dtmf" => Some(&*body),
        "application/dtmf-relay" => body.lines().find_map(|line| {
            line.split_once('=').filter(|(name, _)| name.trim().eq_ignore_ascii_case("signal")).map(|(_, value)| value)
        }),
        _ => return Err(InfoError::UnknownType),
    };
    let signal = signal.ok_or(InfoError::NoKey)?.trim().to_ascii_uppercase();
    match (signal.parse(), signal.as_bytes()) {
        (Ok(code), _) => Ok(key_of_event(code)),
        (_, &[key @ (b'*' | b'#' | b'A'..=b'D')]) => Ok(Some(key.into())),
        _ => Err(InfoError::NoKey),
    }
}
