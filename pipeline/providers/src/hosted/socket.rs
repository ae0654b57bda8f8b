//! A WebSocket to a service that answers in JSON, and perhaps in audio.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{SinkExt, StreamExt};
use serde_json::Value;
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use tokio_tungstenite::tungstenite::{Error, Message};
use tokio_tungstenite::{Connector, MaybeTlsStream, WebSocketStream, connect_async_tls_with_config};
use url::Url;

use super::service::{MAX_MESSAGE, NETWORK_TIMEOUT, Service};
use crate::{FailureKind, ProviderError};

pub(super) struct Socket {
    stream: WebSocketStream<MaybeTlsStream<TcpStream>>,
    service: Arc<Service>,
}

pub(super) enum Incoming {
    Json(Value),
    Binary(Bytes),
}

impl Socket {
    /// A handshake that is told to come back shortly does so, once.
    pub async fn open(service: &Arc<Service>, url: &Url) -> Result<Self, ProviderError> {
        match Self::handshake(service, url).await {
            Err(_) if service.hold.is_on() && service.hold.is_short() => Self::handshake(service, url).await,
            opened => opened,
        }
    }

    async fn handshake(service: &Arc<Service>, url: &Url) -> Result<Self, ProviderError> {
        service.wait_out_hold().await?;
        let mut request =
            url.as_str().into_client_request().map_err(|cause| service.error(FailureKind::Refused, cause))?;
        request.headers_mut().extend(service.headers.clone());
        // The whole read buffer is zeroed for every read, so the default of 128 KiB is dear for small messages.
        let config = WebSocketConfig::default()
            .read_buffer_size(4 << 10)
            .max_message_size(Some(MAX_MESSAGE))
            .max_frame_size(Some(MAX_MESSAGE));
        let no_delay = true;
        let opening = connect_async_tls_with_config(
            request,
            Some(config),
            no_delay,
            Some(Connector::Rustls(service.tls.clone())),
        );
        match timeout(NETWORK_TIMEOUT, opening).await.map_err(|_| service.timed_out())? {
            Ok((stream, _)) => Ok(Self { stream, service: service.clone() }),
            Err(Error::Http(answer)) => {
                let body = answer.body().as_deref().unwrap_or_default();
                service.hold.note(answer.status(), answer.headers(), body);
                Err(service.rejected(answer.status(), body))
            }
            Err(error) => Err(service.network_fault("cannot reach", &error)),
        }
    }

    /// Writes the messages together.
    pub async fn send(&mut self, messages: impl IntoIterator<Item = Message>) -> Result<(), ProviderError> {
        let writing = async {
            for message in messages {
                self.stream.feed(message).await?;
            }
            self.stream.flush().await
        };
        let written = timeout(NETWORK_TIMEOUT, writing).await.map_err(|_| self.service.timed_out())?;
        written.map_err(|error| self.service.network_fault("lost the connection to", &error))
    }

    /// The next message in JSON. Any end of the stream is an error. It is safe to cancel.
    pub async fn receive(&mut self) -> Result<Value, ProviderError> {
        loop {
            if let Incoming::Json(message) = self.receive_any().await? {
                return Ok(message);
            }
        }
    }

    /// The same, with binary messages too.
    pub async fn receive_any(&mut self) -> Result<Incoming, ProviderError> {
        let service = &self.service;
        let closed = |why: &str| {
            service.error(FailureKind::Unavailable, format_args!("{} closed the stream{why}", service.host()))
        };
        loop {
            return match self.stream.next().await {
                Some(Ok(Message::Text(text))) => serde_json::from_str(&text)
                    .map(Incoming::Json)
                    .map_err(|_| service.garbled("a message that is not JSON")),
                Some(Ok(Message::Binary(bytes))) => Ok(Incoming::Binary(bytes)),
                Some(Ok(Message::Close(Some(frame)))) => Err(closed(&format!(" with {} {}", frame.code, frame.reason))),
                Some(Ok(Message::Close(None))) | None => Err(closed("")),
                Some(Ok(_)) => continue,
                Some(Err(Error::Capacity(_))) => Err(service.garbled("a message of more than 4 MiB")),
                Some(Err(error)) => Err(service.network_fault("lost the connection to", &error)),
            };
        }
    }

    /// Says goodbye, without waiting long on a peer that does not read.
    pub async fn close(mut self) {
        let _ = timeout(Duration::from_secs(1), self.stream.close(None)).await;
    }
}
