//! The checks that a message must pass before any state is kept for it (RFC 3261 §8.2).

use std::net::SocketAddr;

use rsipstack::sip::headers::make_header;
use rsipstack::sip::param::Received;
use rsipstack::sip::prelude::{HeadersExt, ToTypedHeader};
use rsipstack::sip::{Header, Method, Param, Request, Scheme, SipMessage, Version};
use rsipstack::transaction::key::{TransactionKey, TransactionRole};
use rsipstack::transport::SipConnection;

use super::framing::{MESSAGE_LIMIT, body_start, declared_length, unfold};
use super::reply::{ALLOW, Reply, SDP, SUPPORTED};
use super::sdp::{Remote, SdpError};
use super::session_timer::Terms;
use super::tidy::tidy;

pub(super) enum Screened {
    /// For the transaction layer.
    Pass(SipMessage),
    /// Sound, and answered with no state kept.
    Answer(Request, Reply),
    /// Wrong, and answered if it says enough to be answered.
    Malformed(Option<(Request, Reply)>),
}

pub(super) fn content_type(request: &Request) -> String {
    let value = request.header_value("Content-Type").unwrap_or_default();
    value.split(';').next().unwrap_or_default().trim().to_ascii_lowercase()
}

pub(super) fn to_tag(request: &Request) -> Option<String> {
    Some(request.to_header().ok()?.tag().ok()??.0)
}

pub(super) fn from_tag(request: &Request) -> Option<String> {
    Some(request.from_header().ok()?.tag().ok()??.0)
}

/// `secure` says that it came over TLS.
pub(super) fn screen(bytes: &[u8], source: SocketAddr, secure: bool) -> Screened {
    let Some((head, body)) = body_start(bytes).map(|at| bytes.split_at(at)) else { return Screened::Malformed(None) };
    let text = tidy(&unfold(head));
    // Some of the text goes back out in headers, where a stray line break would start a new one.
    if text.split("\r\n").any(|line| line.contains(|c: char| c.is_ascii_control() && c != '\t')) {
        return Screened::Malformed(None);
    }
    let (mut request, mut fault) = match SipMessage::try_from(text.as_str()) {
        Ok(SipMessage::Request(request)) => (request, None),
        Ok(SipMessage::Response(mut response)) => {
            let length = declared_length(head).ok().flatten().unwrap_or(body.len());
            response.body = body.get(..length).unwrap_or(body).to_vec();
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
    bring_up_to_date(&mut request, source);
    match declared_length(head).map(|length| length.unwrap_or(body.len())) {
        Ok(length) if length > MESSAGE_LIMIT.saturating_sub(head.len()) || head.len() > MESSAGE_LIMIT => {
            fault = Some(Reply::new(513).because("the limit is 16 KiB"));
        }
        Ok(length) if length <= body.len() => request.body = body[..length].to_vec(),
        _ => fault = Some(Reply::new(400).because("Content-Length does not match the body")),
    }
    match fault.or_else(|| check_form(&request).err()).or_else(|| check_meaning(&request, secure).err()) {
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

/// RFC 2543 had no need of a tag in `From` or of `Contact`, and rsipstack and our dialogs have.
fn bring_up_to_date(request: &mut Request, source: SocketAddr) {
    if let Ok(from) = request.from_header_mut()
        && from.tag().is_ok_and(|tag| tag.is_none())
    {
        from.replace(format!("{};tag=2543", from.value()));
    }
    if request.method == Method::Invite && to_tag(request).is_none() && request.contact_header().is_err() {
        request.headers.push(make_header("Contact", format!("<sip:{source}>")));
    }
}

/// Whether each quote in a header's value is closed.
fn is_balanced(value: &str) -> bool {
    value.replace("\\\\", "").replace("\\\"", "").matches('"').count().is_multiple_of(2)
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
    for name in ["From", "To"] {
        require(request.header_value(name).is_none_or(|value| is_balanced(&value)), "a quote is not closed")?;
    }
    let from = request.from_header().and_then(|from| from.typed());
    require(from.is_ok_and(|from| from.tag().is_some()), "From is missing or malformed")?;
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

fn check_meaning(request: &Request, secure: bool) -> Result<(), Reply> {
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
        Some(Scheme::Sips) if secure => {}
        Some(Scheme::Other(scheme)) if scheme.eq_ignore_ascii_case("tel") => {}
        Some(_) => return Err(Reply::new(416)),
        // rsipstack knows a scheme only if it is all letters.
        None if request.uri.to_string().contains("://") => return Err(Reply::new(416)),
        None => return Err(Reply::new(400).because("the request URI has no scheme")),
    }
    let required = request.headers.iter().filter(|header| matches!(header, Header::Require(_))).map(Header::value);
    let required = required.flat_map(|list| list.split(',')).map(str::trim);
    let required: Vec<_> = required.filter(|tag| !tag.is_empty() && !tag.eq_ignore_ascii_case(SUPPORTED)).collect();
    if !required.is_empty() {
        return Err(Reply::new(420).with("Unsupported", required.join(", ")));
    }
    match request.method {
        Method::Options if !in_dialog => Err(Reply::capabilities()),
        Method::Invite if !accepts_sdp(request) => Err(Reply::new(406).because("the answer would be SDP")),
        Method::Invite | Method::Update => Terms::check(request).and(offer_in(request, Remote::parse).map(drop)),
        _ => Ok(()),
    }
}

/// RFC 3261 §20.1: with no `Accept`, SDP is taken for granted.
fn accepts_sdp(request: &Request) -> bool {
    let lists = request.headers.iter().filter(|header| matches!(header, Header::Accept(_)));
    let lists: Vec<_> = lists.map(|header| header.value().to_ascii_lowercase()).collect();
    lists.is_empty() || lists.iter().any(|list| list.contains(SDP) || list.contains("/*"))
}

/// The SDP that a request carries, if any, or the response that refuses it.
pub(super) fn offer_in(
    request: &Request,
    read: impl FnOnce(&[u8]) -> Result<Remote, SdpError>,
) -> Result<Option<Remote>, Reply> {
    if request.body.is_empty() {
        return Ok(None);
    }
    let encoding = request.header_value("Content-Encoding");
    if content_type(request) != SDP || encoding.is_some_and(|encoding| !encoding.eq_ignore_ascii_case("identity")) {
        return Err(Reply::new(415).with("Accept", SDP).with("Accept-Encoding", "identity"));
    }
    read(&request.body).map(Some).map_err(|error| match error {
        SdpError::Malformed(_) => Reply::new(400).because(error),
        _ => Reply::new(488).because(error),
    })
}

/// Puts any bytes through all that reads a message.
#[cfg(feature = "fuzzing")]
pub(super) fn fuzz(bytes: &[u8]) {
    use super::{IncomingCall, digest, framing, gate, session_timer, transfer};

    let (now, source) = (std::time::Instant::now(), SocketAddr::from(([127, 0, 0, 1], 5060)));
    let login: super::Login = "ann:secret".parse().unwrap();
    assert!(!matches!(framing::next_frame(bytes), framing::Frame::Message(length) if length > bytes.len()));
    let (mut timer, mut challenges) = (session_timer::SessionTimer::default(), digest::Challenges::default());
    let (request, reply) = match screen(bytes, source, true) {
        Screened::Pass(SipMessage::Response(response)) => {
            challenges.take(&response);
            challenges.answers(Some(&login), Method::Invite, "sip:a@b");
            timer.lengthen(&response);
            return timer.granted(now, &response);
        }
        Screened::Pass(SipMessage::Request(request)) => {
            gate::Gate::new(now, vec![], vec![login]).judge(now, &request, source.ip());
            let (call, _) = IncomingCall::new(&request, source, &[]);
            let header = |name| call.header(name).unwrap_or_default();
            transfer::News::read(&header("Event"), &header("Subscription-State"), &request.body);
            let reply = timer.accept(now, &request, Reply::new(200));
            (request, reply)
        }
        Screened::Answer(request, reply) | Screened::Malformed(Some((request, reply))) => (request, reply),
        Screened::Malformed(None) => return,
    };
    assert!(reply.to(&request).headers.iter().all(|header| !header.value().contains(['\r', '\n'])));
}
