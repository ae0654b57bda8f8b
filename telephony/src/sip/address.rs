//! The addresses in headers, read from their text. rsipstack takes a `;` in the user for the end of the host.

use std::net::SocketAddr;

use rsipstack::sip::{Auth, Host, HostWithPort, Request, Transport, Uri};

/// The URI in the value of `From`, `To` or the like.
pub(super) fn uri_in(value: &str) -> &str {
    match value.split_once('<') {
        Some((_, rest)) => rest.split('>').next(),
        None => value.split(';').next(),
    }
    .unwrap_or_default()
    .trim()
}

/// The scheme, the user and the host, with no password or parameters.
fn parts(uri: &str) -> (&str, Option<&str>, &str) {
    let (scheme, rest) = uri.split_once(':').unwrap_or(("sip", uri));
    let (user, host) = rest.split_once('@').map_or((None, rest), |(user, host)| (Some(user), host));
    (scheme, user.and_then(|user| user.split([':', ';']).next()), host.split([';', '?']).next().unwrap_or_default())
}

/// The URI as it was written, less its password and parameters.
pub(super) fn bare(uri: &str) -> String {
    let (scheme, user, host) = parts(uri);
    format!("{}:{}{host}", scheme.to_ascii_lowercase(), user.map(|user| format!("{user}@")).unwrap_or_default())
}

/// The user of a `sip:` URI or the number of a `tel:` URI, unescaped. Empty if there is none.
pub(super) fn user_of(uri: &str) -> String {
    match parts(uri) {
        (scheme, None, number) if scheme.eq_ignore_ascii_case("tel") => unescape(number),
        (_, user, _) => unescape(user.unwrap_or_default()),
    }
}

/// The same for the request URI.
pub(super) fn dialled_user(request: &Request) -> String {
    user_of(&for_request(request.uri.clone()).to_string())
}

/// The host and port of a SIP URI, unless they are withheld (RFC 3323) or would not fit a header of ours.
pub(super) fn domain_of(uri: &str) -> Option<String> {
    let (scheme, _, domain) = parts(uri);
    let is_sip = scheme.eq_ignore_ascii_case("sip") || scheme.eq_ignore_ascii_case("sips");
    let plain = !domain.is_empty() && domain.chars().all(|c| c.is_ascii_alphanumeric() || "-._:[]".contains(c));
    (is_sip && plain && !domain.ends_with(".invalid")).then(|| domain.into())
}

/// Makes a URI that was read fit for a request line. rsipstack escapes the user only when it writes one.
pub(super) fn for_request(mut uri: Uri) -> Uri {
    uri.auth = uri.auth.map(|auth| Auth { user: unescape(&auth.user), password: None });
    uri.headers.clear();
    uri
}

pub(super) fn port_of(address: &HostWithPort, transport: Transport) -> u16 {
    address.port.unwrap_or(transport.default_port()).0
}

/// `None` for a name.
pub(super) fn socket_address(address: &HostWithPort, transport: Transport) -> Option<SocketAddr> {
    let Host::IpAddr(ip) = address.host else { return None };
    Some(SocketAddr::new(ip.to_canonical(), port_of(address, transport)))
}

/// A host as a certificate names it: an IPv6 address has no brackets.
pub(super) fn host_name(uri: &Uri) -> String {
    uri.host().to_string().trim_matches(['[', ']']).into()
}

/// A socket bound to `[::]` knows IPv4 peers by their mapped addresses. Nothing else should.
pub(super) fn canonical(address: SocketAddr) -> SocketAddr {
    SocketAddr::new(address.ip().to_canonical(), address.port())
}

/// Undoes `%2B` and the like. Control characters stay escaped.
pub(super) fn unescape(text: &str) -> String {
    let (mut bytes, mut at) = (Vec::new(), 0);
    while let Some(&byte) = text.as_bytes().get(at) {
        let digits = text.get(at + 1..at + 3).filter(|_| byte == b'%');
        let escaped = digits.and_then(|digits| u8::from_str_radix(digits, 16).ok()).filter(|b| !b.is_ascii_control());
        bytes.push(escaped.unwrap_or(byte));
        at += if escaped.is_some() { 3 } else { 1 };
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

/// Escapes all that has a meaning in a URI.
pub(super) fn escape(text: &str) -> String {
    let plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.!~*'+".contains(&byte);
    text.bytes().map(|byte| if plain(byte) { char::from(byte).into() } else { format!("%{byte:02X}") }).collect()
}
