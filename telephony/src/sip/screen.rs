//! The checks that a message must pass before any state is kept for it (RFC 3261 §8.2).

use std::net::SocketAddr;

use rsipstack::sip::param::Received;
use rsipstack::sip::prelude::{HeadersExt, ToTypedHeader};
use rsipstack::sip::{Header, Method, Param, Request, Scheme, SipMessage, Version};
use rsipstack::transaction::key::{TransactionKey, TransactionRole};
use rsipstack::transport::SipConnection;

use super::reply::{ALLOW, Reply, SDP};
use super::sdp::{Remote, SdpError};

/// The largest message, body included. An INVITE with video and ICE is about a third of it.
pub(super) const MESSAGE_LIMIT: usize = 16 * 1024;

pub(super) enum Screened {
    /// For the transaction layer.
    Pass(SipMessage),
    /// Sound, and answered with no state kept.
    Answer(Request, Reply),
    /// Wrong, and answered if it says enough to be answered.
    Malformed(Option<(Request, Reply)>),
}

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
fn unfold(head: &[u8]) -> String {
    String::from_utf8_lossy(head).replace("\r\n ", " ").replace("\r\n\t", " ")
}

pub(super) fn content_type(request: &Request) -> String {
    let value = request.header_value("Content-Type").unwrap_or_default();
    value.split(';').next().unwrap_or_default().trim().to_ascii_lowercase()
}

pub(super) fn to_tag(request: &Request) -> Option<String> {
    Some(request.to_header().ok()?.tag().ok()??.0)
}

pub(super) fn screen(bytes: &[u8], source: SocketAddr) -> Screened {
    let Some((head, body)) = body_start(bytes).map(|at| bytes.split_at(at)) else { return Screened::Malformed(None) };
    let text = unfold(head);
    // Some of the text goes back out in headers, where a stray line break would start a new one.
    if text.split("\r\n").any(|line| line.contains(|c: char| c.is_ascii_control() && c != '\t')) {
        return Screened::Malformed(None);
    }
    let (mut request, mut fault) = match SipMessage::try_from(text.as_str()) {
        Ok(SipMessage::Request(request)) => (request, None),
        Ok(SipMessage::Response(response)) => {
            return match TransactionKey::from_response(&response, TransactionRole::Client) {
                Ok(_) => Screened::Pass(response.into()),
                Err(_) => Screened::Malformed(None),
            };
        }
        Err(_) => match bad_request_line(&text) {
            Some((request, reply)) => (request, Some(reply)),
            None => return Screened::Malformed(None),
        },
    };
    if stamp_via(&mut request, source).is_err() {
        return Screened::Malformed(None);
    }
    match declared_length(head).map(|length| length.unwrap_or(body.len())) {
        Ok(length) if length > MESSAGE_LIMIT.saturating_sub(head.len()) || head.len() > MESSAGE_LIMIT => {
            fault = Some(Reply::new(513).because("the limit is 16 KiB"));
        }
        Ok(length) if length <= body.len() => request.body = body[..length].to_vec(),
        _ => fault = Some(Reply::new(400).because("Content-Length does not match the body")),
    }
    match fault.or_else(|| check_form(&request).err()).or_else(|| check_meaning(&request).err()) {
        None => Screened::Pass(request.into()),
        Some(_) if request.method == Method::Ack => Screened::Malformed(None),
        Some(reply) if matches!(reply.status, 400 | 505 | 513) => Screened::Malformed(Some((request, reply))),
        Some(reply) => Screened::Answer(request, reply),
    }
}

/// Reads the headers under a request line that rsipstack refuses, to be able to say what is wrong with it.
fn bad_request_line(text: &str) -> Option<(Request, Reply)> {
    let (line, headers) = text.split_once("\r\n")?;
    let reply = match line.split(' ').collect::<Vec<_>>()[..] {
        [first, ..] if first == "ACK" || first.starts_with("SIP/") => return None,
        [method, _, "SIP/2.0"] if method.parse::<Method>().is_err() => Reply::new(501).with("Allow", ALLOW),
        _ => Reply::new(400).because("malformed request line"),
    };
    Some((Request::try_from(format!("OPTIONS sip:invalid SIP/2.0\r\n{headers}")).ok()?, reply))
}

/// Makes the top Via name the true source, so that responses go there and nowhere else (RFC 3581).
fn stamp_via(request: &mut Request, source: SocketAddr) -> Result<(), rsipstack::sip::Error> {
    request.via_header_mut()?.update_first_value(|via| {
        let mut via = via.typed()?;
        let stamp = via.rport().is_some() || *via.sent_by() != source.into();
        via.params.retain(|param| !matches!(param, Param::Received(_) | Param::Rport(_)));
        if stamp {
            via = via.with_received(Received::new(source.ip().to_string())).with_rport(Some(source.port()));
        }
        Ok(via.into())
    })
}

/// The source that [`stamp_via`] wrote.
pub(super) fn source_of(request: &Request) -> Option<SocketAddr> {
    let (_, source) = SipConnection::parse_target_from_via(&request.top_via_header().ok()?).ok()?;
    source.try_into().ok()
}

fn check_form(request: &Request) -> Result<(), Reply> {
    let require = |holds: bool, cause| if holds { Ok(()) } else { Err(Reply::new(400).because(cause)) };
    if request.version != Version::V2 {
        return Err(Reply::new(505));
    }
    for name in ["From", "To", "Call-ID", "CSeq", "Content-Length"] {
        let count = request.headers.iter().filter(|header| header.name() == name).count();
        require(count <= 1, "a header that may appear once is repeated")?;
    }
    let from = request.from_header().and_then(|from| from.typed());
    require(from.is_ok_and(|from| from.tag().is_some()), "From is missing, malformed or has no tag")?;
    require(request.to_header().and_then(|to| to.typed()).is_ok(), "To is missing or malformed")?;
    require(request.call_id_header().is_ok_and(|id| !id.value().is_empty()), "Call-ID is missing")?;
    let cseq = request.cseq_header().and_then(|cseq| cseq.typed());
    require(cseq.is_ok_and(|cseq| cseq.method == request.method), "CSeq is missing, malformed or for another method")?;
    require(TransactionKey::from_request(request, TransactionRole::Server).is_ok(), "Via or From is malformed")?;
    if request.method == Method::Invite && to_tag(request).is_none() {
        require(request.contact_header().and_then(|c| c.typed()).is_ok(), "Contact is missing or malformed")?;
        require(request.typed_record_route_headers().is_ok(), "Record-Route is malformed")?;
    }
    Ok(())
}

fn check_meaning(request: &Request) -> Result<(), Reply> {
    let in_dialog = to_tag(request).is_some();
    match request.method {
        Method::Ack | Method::Cancel => return Ok(()),
        Method::Invite | Method::Options => {}
        Method::Bye | Method::Info | Method::Update | Method::Notify if in_dialog => {}
        Method::Bye | Method::Info | Method::Update | Method::Notify => return Err(Reply::new(481)),
        _ => return Err(Reply::new(405).with("Allow", ALLOW)),
    }
    match &request.uri.scheme {
        Some(Scheme::Sip) => {}
        Some(Scheme::Other(scheme)) if scheme.eq_ignore_ascii_case("tel") => {}
        Some(_) => return Err(Reply::new(416)),
        None => return Err(Reply::new(400).because("the request URI has no scheme")),
    }
    let required = request.headers.iter().filter(|header| matches!(header, Header::Require(_))).map(Header::value);
    let required: Vec<_> = required.filter(|extensions| !extensions.is_empty()).collect();
    if !required.is_empty() {
        return Err(Reply::new(420).with("Unsupported", required.join(", ")));
    }
    match request.method {
        Method::Options if !in_dialog => Err(Reply::capabilities()),
        Method::Invite | Method::Update => offer_in(request).map(drop),
        _ => Ok(()),
    }
}

/// The SDP that a request carries, if any, or the response that refuses it.
pub(super) fn offer_in(request: &Request) -> Result<Option<Remote>, Reply> {
    if request.body.is_empty() {
        return Ok(None);
    }
    let encoding = request.header_value("Content-Encoding");
    if content_type(request) != SDP || encoding.is_some_and(|encoding| !encoding.eq_ignore_ascii_case("identity")) {
        return Err(Reply::new(415).with("Accept", SDP).with("Accept-Encoding", "identity"));
    }
    Remote::parse(&request.body).map(Some).map_err(|error| match error {
        SdpError::Malformed(_) => Reply::new(400).because(error),
        SdpError::NothingInCommon => Reply::new(488).because(error),
    })
}
