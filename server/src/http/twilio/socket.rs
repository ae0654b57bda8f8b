//! A stream's WebSocket.

use std::time::Duration;

use antiphon_telephony::{TwilioMessage, TwilioStart};
use axum::extract::ws::{Message, Utf8Bytes, WebSocket, WebSocketUpgrade};
use axum::response::Response;
use tokio::time::timeout;

const LONGEST_MESSAGE: usize = 64 << 10;
const START_PATIENCE: Duration = Duration::from_secs(10);
/// A socket that takes nothing for this long is dead.
const SEND_PATIENCE: Duration = Duration::from_secs(5);

/// A stream that has started.
pub(super) struct Socket {
    pub start: TwilioStart,
    socket: WebSocket,
}

impl Socket {
    /// Accepts the WebSocket, and hands it to `then` once its stream has started.
    pub fn accept<F>(upgrade: WebSocketUpgrade, then: impl FnOnce(Self) -> F + Send + 'static) -> Response
    where
        F: Future<Output = ()> + Send + 'static,
    {
        upgrade.max_message_size(LONGEST_MESSAGE).max_frame_size(LONGEST_MESSAGE).on_upgrade(|mut socket| async move {
            match timeout(START_PATIENCE, start(&mut socket)).await.unwrap_or(Err("it did not start in 10 s")) {
                Ok(start) => then(Self { start, socket }).await,
                Err(cause) => {
                    tracing::warn!("a stream from Twilio was closed: {cause}");
                    close(socket).await;
                }
            }
        })
    }

    /// `None` once it has closed or broken.
    pub async fn receive(&mut self) -> Option<Utf8Bytes> {
        text(&mut self.socket).await
    }

    /// Says whether it was taken.
    pub async fn send(&mut self, text: String) -> bool {
        matches!(timeout(SEND_PATIENCE, self.socket.send(Message::text(text))).await, Ok(Ok(())))
    }

    /// Twilio goes on to the next verb.
    pub async fn close(self) {
        close(self.socket).await;
    }
}

async fn start(socket: &mut WebSocket) -> Result<TwilioStart, &'static str> {
    loop {
        if let TwilioMessage::Start(start) = TwilioMessage::parse(&text(socket).await.ok_or("it never started")?)? {
            return Ok(start);
        }
    }
}

async fn text(socket: &mut WebSocket) -> Option<Utf8Bytes> {
    loop {
        if let Message::Text(text) = socket.recv().await?.ok()? {
            return Some(text);
        }
    }
}

async fn close(mut socket: WebSocket) {
    let _ = timeout(Duration::from_secs(1), socket.send(Message::Close(None))).await;
}
