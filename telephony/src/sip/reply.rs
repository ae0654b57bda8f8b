//! Responses.

use std::hash::{BuildHasher, RandomState};
use std::net::SocketAddr;
use std::sync::LazyLock;
use std::time::Duration;

use rsipstack::sip::headers::make_header;
use rsipstack::sip::prelude::HeadersExt;
use rsipstack::sip::{Header, Request, Response, Version};
use rsipstack::transaction::transaction::Transaction;
use rsipstack::transport::SipConnection;

pub(super) const ALLOW: &str = "INVITE, ACK, CANCEL, BYE, OPTIONS, INFO, UPDATE, NOTIFY";
pub(super) const SUPPORTED: &str = "timer";
pub(super) const PRODUCT: &str = concat!("Antiphon/", env!("CARGO_PKG_VERSION"));
pub(super) const SDP: &str = "application/sdp";
/// A write that takes longer is to a peer that has stopped reading.
pub(super) const WRITE_LIMIT: Duration = Duration::from_secs(2);
const RETRY_AFTER_SECONDS: &str = "5";

/// A response that is not yet tied to its request.
#[derive(Clone, Debug)]
pub(super) struct Reply {
    pub status: u16,
    headers: Vec<Header>,
    body: Vec<u8>,
}

/// Our tag in the dialog that `request` opens. It is the same for every copy of the request (RFC 3261 §8.2.7).
pub(super) fn local_tag(request: &Request) -> String {
    static KEY: LazyLock<RandomState> = LazyLock::new(RandomState::new);
    let sequence = request.cseq_header().and_then(|cseq| cseq.seq()).ok();
    format!("{:016x}", KEY.hash_one((request.header_value("Call-ID"), request.header_value("From"), sequence)))
}

impl Reply {
    pub fn new(status: u16) -> Self {
        Self { status, headers: Vec::new(), body: Vec::new() }
    }

    pub fn busy() -> Self {
        Self::new(503).with("Retry-After", RETRY_AFTER_SECONDS)
    }

    pub fn capabilities() -> Self {
        Self::new(200).with("Allow", ALLOW).with("Accept", SDP).with("Supported", SUPPORTED)
    }

    pub fn with(mut self, name: &str, value: impl Into<String>) -> Self {
        self.headers.push(make_header(name, value.into()));
        self
    }

    /// Names the cause. It must be our own words, not the far end's.
    pub fn because(self, cause: impl std::fmt::Display) -> Self {
        self.with("Warning", format!("399 antiphon \"{cause}\""))
    }

    pub fn with_sdp(self, sdp: String) -> Self {
        Self { body: sdp.into_bytes(), ..self.with("Content-Type", SDP) }
    }

    pub fn to(self, request: &Request) -> Response {
        let tagged = request.to_header().and_then(|to| to.tag()).is_ok_and(|tag| tag.is_some());
        let copied = request.headers.iter().filter_map(|header| match header {
            Header::To(to) if !tagged && self.status > 100 => {
                Some(make_header("To", format!("{};tag={}", to.value(), local_tag(request))))
            }
            Header::Via(_) | Header::From(_) | Header::To(_) | Header::CallId(_) | Header::CSeq(_) => {
                Some(header.clone())
            }
            Header::RecordRoute(_) if self.status == 200 => Some(header.clone()),
            _ => None,
        });
        let closing =
            [make_header("Server", PRODUCT.into()), make_header("Content-Length", self.body.len().to_string())];
        let headers = copied.chain(self.headers).chain(closing).collect::<Vec<_>>().into();
        Response { status_code: self.status.into(), wire_reason: None, version: Version::V2, headers, body: self.body }
    }

    /// Sends it through a transaction, which repeats it as needed. Says whether it left.
    pub async fn send(self, transaction: &mut Transaction) -> bool {
        let response = self.to(&transaction.original);
        matches!(tokio::time::timeout(WRITE_LIMIT, transaction.respond(response)).await, Ok(Ok(())))
    }

    /// Sends it and keeps nothing: a repeated request is judged again (RFC 3261 §8.2.7).
    pub async fn send_statelessly(self, request: &Request, connection: &SipConnection, source: SocketAddr) {
        let _ = connection.send(self.to(request).into(), Some(&source.into())).await;
    }
}
