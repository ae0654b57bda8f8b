//! A reply from an LLM client, read to its end.

use std::time::Duration;

use antiphon_providers::{LlmEvent, ProviderError, ToolCall, UpstreamTiming, Usage};
use tokio::sync::mpsc;

/// Everything that a reply held.
#[derive(Debug)]
pub struct Reply {
    /// Its words.
    pub text: String,
    /// Its tool calls.
    pub calls: Vec<ToolCall>,
    /// Its tokens.
    pub usage: Option<Usage>,
    /// Its times.
    pub timing: Option<UpstreamTiming>,
    /// Its finish reason, or its failure.
    pub end: Result<String, ProviderError>,
}

/// Reads a reply, and panics if its events are out of order or it hangs.
pub async fn read(mut events: mpsc::Receiver<LlmEvent>) -> Reply {
    let mut next =
        async || tokio::time::timeout(Duration::from_secs(120), events.recv()).await.expect("the client hangs");
    let (mut text, mut calls, mut timing) = (String::new(), Vec::new(), None);
    let (mut written, mut calling) = (false, false);
    let (end, usage) = loop {
        match next().await {
            Some(LlmEvent::RequestWritten(_)) if !written => written = true,
            Some(LlmEvent::Text(token)) if written && !token.is_empty() => text += &token,
            Some(LlmEvent::ToolCallBegun) if written && !calling => calling = true,
            Some(LlmEvent::ToolCall(call)) if calling => calls.push(call),
            Some(LlmEvent::Timing(times)) if timing.is_none() => timing = Some(times),
            Some(LlmEvent::Finished { reason, usage }) if timing.is_some() => break (Ok(reason), usage),
            Some(LlmEvent::Failed(error)) => break (Err(error), None),
            other => panic!("{other:?} is out of order"),
        }
    };
    assert!(next().await.is_none(), "an event follows the end");
    Reply { text, calls, usage, timing, end }
}
