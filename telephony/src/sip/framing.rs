//! Where a message ends.

/// The largest message, body included. An INVITE with video and ICE is about a third of it.
pub(super) const MESSAGE_LIMIT: usize = 16 * 1024;
/// RFC 5626 §4.4.1.
pub(super) const PING: &[u8] = b"\r\n\r\n";
pub(super) const PONG: &[u8] = b"\r\n";

/// Where the headers end and the body begins.
pub(super) fn body_start(bytes: &[u8]) -> Option<usize> {
    bytes.windows(4).position(|window| window == b"\r\n\r\n").map(|at| at + 4)
}

/// The Content-Length of a header block: `Ok(None)` if it has none.
pub(super) fn declared_length(head: &[u8]) -> Result<Option<usize>, std::num::ParseIntError> {
    let head = unfold(head);
    let is_length = |name: &str| name.eq_ignore_ascii_case("content-length") || name.eq_ignore_ascii_case("l");
    let mut fields = head.lines().skip(1).filter_map(|line| line.split_once(':'));
    fields.find(|(name, _)| is_length(name.trim())).map(|(_, value)| value.trim().parse()).transpose()
}

/// Phones put Latin-1 in display names, and rsipstack stops reading at a line that is not UTF-8.
pub(super) fn unfold(head: &[u8]) -> String {
    String::from_utf8_lossy(head).replace("\r\n ", " ").replace("\r\n\t", " ")
}

/// What lies at the start of a stream's unread bytes.
pub(super) enum Frame {
    Incomplete,
    Blank(usize),
    Message(usize),
    /// A message that is too large or of no known length, so that nothing after it can be found.
    Unbounded,
}

pub(super) fn next_frame(bytes: &[u8]) -> Frame {
    if let Some(blank) = [PING, PONG].into_iter().find(|blank| bytes.starts_with(blank)) {
        return Frame::Blank(blank.len());
    }
    let Some(head) = body_start(bytes) else {
        return if bytes.len() > MESSAGE_LIMIT { Frame::Unbounded } else { Frame::Incomplete };
    };
    match declared_length(&bytes[..head]).map(|length| head.saturating_add(length.unwrap_or(0))) {
        Ok(length) if length > MESSAGE_LIMIT => Frame::Unbounded,
        Ok(length) if length <= bytes.len() => Frame::Message(length),
        Ok(_) => Frame::Incomplete,
        Err(_) => Frame::Unbounded,
    }
}
