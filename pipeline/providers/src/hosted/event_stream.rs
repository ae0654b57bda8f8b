//! The `data:` lines of a stream of server-sent events.

use reqwest::Response;

use super::service::{MAX_MESSAGE, Service};
use crate::ProviderError;

/// Far more than any reply, so that a server that never stops does not hold a call's memory.
const MAX_STREAM: usize = 64 << 20;

pub(super) struct EventStream<'a> {
    service: &'a Service,
    response: Response,
    buffer: Vec<u8>,
    /// Where the next line starts, and how far its end has been looked for.
    start: usize,
    searched: usize,
    received: usize,
    ended: bool,
    /// The event that is being read has a name.
    named: bool,
}

impl<'a> EventStream<'a> {
    pub fn new(service: &'a Service, response: Response) -> Self {
        Self { service, response, buffer: Vec::new(), start: 0, searched: 0, received: 0, ended: false, named: false }
    }

    /// The next line of data, or `None` at the end. Chat servers put each event on one line. It is safe to cancel.
    pub async fn next(&mut self) -> Result<Option<Vec<u8>>, ProviderError> {
        loop {
            while let Some(length) = self.buffer[self.searched..].iter().position(|byte| matches!(byte, b'\n' | b'\r'))
            {
                let line = &self.buffer[self.start..self.searched + length];
                self.searched += length + 1;
                self.start = self.searched;
                let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
                self.named |= line.strip_prefix(b"event:").is_some_and(|name| name.trim_ascii() != b"message");
                if let Some(data) = line.strip_prefix(b"data:").map(<[u8]>::trim_ascii).filter(|data| !data.is_empty())
                    // Every named event that we know holds an object; a proxy's `ping` may hold anything.
                    && (!std::mem::take(&mut self.named) || data.starts_with(b"{") || data == b"[DONE]")
                {
                    return Ok(Some(data.to_vec()));
                }
            }
            if self.ended {
                return Ok(None);
            }
            self.buffer.drain(..std::mem::take(&mut self.start));
            self.searched = self.buffer.len();
            if self.buffer.len() > MAX_MESSAGE || self.received > MAX_STREAM {
                return Err(self.service.garbled("a line of more than 4 MiB, or a reply of more than 64 MiB"));
            }
            let lost =
                |error: reqwest::Error| self.service.network_fault("lost the connection to", &error.without_url());
            let chunk = self.response.chunk().await.map_err(lost)?;
            self.ended = chunk.is_none();
            // The last line may have no line break of its own.
            let bytes = chunk.as_deref().unwrap_or(b"\n");
            self.received += bytes.len();
            self.buffer.extend_from_slice(bytes);
        }
    }
}

/// As much of a body as arrives, up to the limit of one message.
pub(super) async fn whole_body(mut response: Response) -> Vec<u8> {
    let mut body = Vec::new();
    while body.len() < MAX_MESSAGE
        && let Ok(Some(chunk)) = response.chunk().await
    {
        body.extend_from_slice(&chunk);
    }
    body
}
