//! The requests that we send, and their transactions.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use rsipstack::sip::headers::make_header;
use rsipstack::sip::{Header, Method, Param, Request, Response, SipMessage, Uri, Version};
use rsipstack::transaction::key::{TransactionKey, TransactionRole};
use rsipstack::transaction::transaction::Transaction;
use tokio::time::timeout;

use super::config::Login;
use super::digest::Challenges;
use super::flow::Flow;
use super::reply::{PRODUCT, WRITE_LIMIT};
use super::stack::Stack;

/// A request, less what changes with each try.
#[derive(Clone)]
pub(super) struct Draft {
    pub method: Method,
    pub uri: Uri,
    pub headers: Vec<Header>,
    pub body: Vec<u8>,
}

/// Our CSeq numbers under one Call-ID. Clones share them.
#[derive(Clone, Default)]
pub(super) struct Sequence(Arc<AtomicU32>);

impl Sequence {
    pub fn after(last: u32) -> Self {
        Self(Arc::new(last.into()))
    }

    pub fn next(&self) -> u32 {
        self.0.fetch_add(1, Ordering::Relaxed) + 1
    }
}

/// A request had no response from the far end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum Unanswered {
    #[error("the connection was closed")]
    Closed,
    #[error("no answer from the far end")]
    TimedOut,
}

/// The status of an outcome, with RFC 3261 §8.1.3.1's stand-ins for none.
pub(super) fn status_of(outcome: &Result<Response, Unanswered>) -> u16 {
    match outcome {
        Ok(response) => response.status_code.code(),
        Err(Unanswered::Closed) => 503,
        Err(Unanswered::TimedOut) => 408,
    }
}

/// A Call-ID or a tag.
pub(super) fn random_id() -> String {
    format!("{:032x}", fastrand::u128(..))
}

impl Draft {
    pub fn new(method: Method, mut uri: Uri, headers: Vec<Header>) -> Self {
        // rsipstack writes `transport=TLS`, which not every peer knows.
        for param in &mut uri.params {
            if let Param::Transport(transport) = param {
                *param = Param::Other("transport".into(), Some(transport.to_string().to_ascii_lowercase().into()));
            }
        }
        Self { method, uri, headers, body: Vec::new() }
    }

    pub fn with(mut self, name: &str, value: impl Into<String>) -> Self {
        self.headers.push(make_header(name, value.into()));
        self
    }

    pub fn with_sdp(self, sdp: String) -> Self {
        Self { body: sdp.into_bytes(), ..self.with("Content-Type", super::reply::SDP) }
    }

    pub fn compose(&self, stack: &Stack, flow: &Flow, sequence: u32, credentials: Vec<Header>) -> Request {
        let (transport, local, branch) = (flow.transport, stack.signalling_address(flow), fastrand::u64(..));
        // RFC 5923: the peer may send its own requests over this connection.
        let alias = if flow.dialled().is_some() { ";alias" } else { "" };
        let mut headers = vec![
            make_header("Via", format!("SIP/2.0/{transport} {local};branch=z9hG4bK{branch:016x};rport{alias}")),
            make_header("Max-Forwards", "70".into()),
        ];
        headers.extend(self.headers.iter().cloned().chain(credentials));
        headers.push(make_header("CSeq", format!("{sequence} {}", self.method)));
        headers.push(make_header("User-Agent", PRODUCT.into()));
        headers.push(make_header("Content-Length", self.body.len().to_string()));
        let Self { method, uri, body, .. } = self.clone();
        Request { method, uri, version: Version::V2, headers: headers.into(), body }
    }
}

/// A client transaction.
pub(super) struct Sent {
    transaction: Transaction,
    flow: Flow,
}

impl Sent {
    pub async fn begin(stack: &Stack, flow: &Flow, request: Request) -> Result<Self, Unanswered> {
        let key = TransactionKey::from_request(&request, TransactionRole::Client).map_err(|_| Unanswered::Closed)?;
        let mut transaction =
            Transaction::new_client(key, request, stack.endpoint.clone(), Some(flow.connection.clone()));
        transaction.destination = Some(flow.destination().into());
        match timeout(WRITE_LIMIT, transaction.send()).await {
            Ok(Ok(())) => Ok(Self { transaction, flow: flow.clone() }),
            _ => Err(Unanswered::Closed),
        }
    }

    pub fn request(&self) -> &Request {
        &self.transaction.original
    }

    /// The next response, provisional or final.
    pub async fn response(&mut self) -> Result<Response, Unanswered> {
        loop {
            tokio::select! {
                biased;
                message = self.transaction.receive() => match message {
                    Some(SipMessage::Response(response)) => return Ok(response),
                    Some(SipMessage::Request(_)) => {}
                    None => return Err(Unanswered::TimedOut),
                },
                () = self.flow.closed() => return Err(Unanswered::Closed),
            }
        }
    }

    /// After 32 s with none, rsipstack makes up a 408.
    pub async fn final_response(&mut self) -> Result<Response, Unanswered> {
        loop {
            let response = self.response().await?;
            if response.status_code.code() >= 200 {
                return Ok(response);
            }
        }
    }
}

/// Sends a request with CSeq `first`, answers its challenges if there is a login, and gives the final response.
pub(super) async fn exchange(
    stack: &Stack,
    flow: &Flow,
    draft: &Draft,
    (first, sequence): (u32, &Sequence),
    login: Option<&Login>,
) -> Result<Response, Unanswered> {
    let (mut challenges, mut number) = (Challenges::default(), first);
    loop {
        let credentials = challenges.answers(login, draft.method, &draft.uri.to_string());
        let mut sent = Sent::begin(stack, flow, draft.compose(stack, flow, number, credentials)).await?;
        let response = sent.final_response().await?;
        if login.is_none() || !challenges.take(&response) {
            return Ok(response);
        }
        number = sequence.next();
    }
}
