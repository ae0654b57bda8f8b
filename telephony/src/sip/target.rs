//! Whom a call or a transfer goes to and what it carries, as people write them. None of it can leave its header.

use rsipstack::sip::headers::make_header;
use rsipstack::sip::uri::ParamsExt;
use rsipstack::sip::{Host, Scheme, Transport, Uri};

use super::address::{escape, for_request, unescape};

const TARGET_LIMIT: usize = 512;
const MOST_HEADERS: usize = 16;
const VALUE_LIMIT: usize = 512;
/// The headers that make a request what it is.
const RESERVED: &str = "via from to call-id cseq contact route record-route max-forwards allow supported require \
    proxy-require authorization proxy-authorization session-expires min-se refer-to referred-by user-agent event";
pub(super) const IDENTITY: &str = "P-Asserted-Identity";

fn made_of(text: &str, marks: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || marks.contains(c))
}

/// A number or an extension as the user of a URI.
pub(super) fn user_for(written: &str) -> Option<String> {
    let undecorated = |number: &str| number.replace([' ', '-', '.', '(', ')'], "");
    let user = if written.contains(char::is_alphabetic) { written.trim().into() } else { undecorated(written) };
    (made_of(&user, "+*#-_.") && user.len() <= TARGET_LIMIT).then(|| user.replace('#', "%23"))
}

/// The URI for a target. A number or an extension is dialled at `domain`.
pub(super) fn target_uri(target: &str, domain: &str) -> Option<String> {
    let target = Some(target.trim()).filter(|target| target.len() <= TARGET_LIMIT)?;
    match target.split_once(':').map(|(scheme, rest)| (scheme.to_ascii_lowercase(), rest)) {
        Some((scheme, rest)) if matches!(&*scheme, "sip" | "sips" | "tel") => {
            let rest = if scheme == "tel" { rest.replace(' ', "") } else { rest.into() };
            made_of(&rest, "-_.!~*'()%&=+$,;?/:@[]").then(|| format!("{scheme}:{rest}"))
        }
        _ if target.contains('@') && !target.contains("://") => target_uri(&format!("sip:{target}"), domain),
        _ => Some(format!("sip:{}@{domain}", user_for(target)?)),
    }
}

/// A `sip:` or `sips:` URI that we can send to.
pub(super) fn sip_uri(text: &str) -> Result<Uri, &'static str> {
    const EXPECTED: &str = "expected an address such as sip:agent@127.0.0.1:5060";
    let fits_a_header = text.len() <= TARGET_LIMIT && made_of(text, "-_.!~*'()%&=+$,;?/:@[]");
    let uri = text.parse::<Uri>().ok().filter(|_| fits_a_header).ok_or(EXPECTED)?;
    let has_host = !matches!(uri.host(), Host::Domain(name) if !made_of(&name.0, "-._"));
    match (&uri.scheme, uri.transport()) {
        _ if !has_host || uri.host_with_port.port.is_some_and(|port| port.0 == 0) => Err(EXPECTED),
        _ if uri.auth.as_ref().is_some_and(|auth| auth.password.is_some()) => Err("an address may not hold a password"),
        (Some(Scheme::Sip), None | Some(Transport::Udp | Transport::Tcp | Transport::Tls))
        | (Some(Scheme::Sips), None | Some(Transport::Tcp | Transport::Tls)) => Ok(for_request(uri)),
        (Some(Scheme::Sip | Scheme::Sips), _) => Err("only UDP, TCP and TLS can be dialled"),
        _ => Err(EXPECTED),
    }
}

/// Checks the headers that a user adds to a request. A line break or other control character becomes a space.
pub(super) fn extra_headers(headers: &[(String, String)]) -> Result<Vec<(String, String)>, String> {
    if headers.len() > MOST_HEADERS {
        return Err(format!("a call may carry {MOST_HEADERS} headers at most"));
    }
    let check = |(name, value): &(String, String)| {
        let known_as = make_header(name, String::new()).name().to_ascii_lowercase();
        if !made_of(name, "-_.") || name.len() > 64 {
            Err(format!("{name:?} is no name for a header"))
        } else if known_as.starts_with("content-") || RESERVED.split(' ').any(|reserved| reserved == known_as) {
            Err(format!("the header {name} cannot be set"))
        } else if value.len() > VALUE_LIMIT {
            Err(format!("the header {name} may be {VALUE_LIMIT} bytes at most"))
        } else {
            Ok((name.clone(), value.replace(char::is_control, " ").trim().into()))
        }
    };
    headers.iter().map(check).collect()
}

/// What a REFER says.
pub(super) struct Referral {
    /// For `Refer-To`, with the headers that the new call is to carry (RFC 3261 §19.1.1).
    pub uri: String,
    /// The `X-` headers again, since some carriers copy them from the REFER itself.
    pub headers: Vec<(String, String)>,
}

impl Referral {
    /// Reads `TARGET` or `TARGET?NAME=VALUE&...`, whose values are percent-encoded.
    pub fn read(text: &str, domain: &str) -> Option<Self> {
        let (target, query) = text.split_once('?').unwrap_or((text, ""));
        let pairs = query.split('&').filter(|pair| !pair.is_empty()).map(|pair| {
            let (name, value) = pair.split_once('=')?;
            let value = unescape(value);
            let caller = target_uri(&value, domain).filter(|_| name.eq_ignore_ascii_case(IDENTITY));
            Some((name.to_owned(), caller.map_or(value, |uri| format!("<{uri}>"))))
        });
        let mut headers = extra_headers(&pairs.collect::<Option<Vec<_>>>()?).ok()?;
        let mut uri = target_uri(target, domain)?;
        if let Some(number) = uri.strip_prefix("tel:").filter(|_| !headers.is_empty()) {
            // RFC 3261 §19.1.6: only a SIP URI has headers.
            uri = format!("sip:{number}@{domain};user=phone");
        }
        for (index, (name, value)) in headers.iter().enumerate() {
            uri += &format!("{}{name}={}", if index == 0 { '?' } else { '&' }, escape(value));
        }
        headers.retain(|(name, _)| name.to_ascii_lowercase().starts_with("x-"));
        Some(Self { uri, headers })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn targets_are_taken_as_people_write_them() {
        for (written, uri) in [
            ("200", "sip:200@pbx"),
            (" +1 (555) 555-0100 ", "sip:+15555550100@pbx"),
            ("*72#", "sip:*72%23@pbx"),
            ("front-desk", "sip:front-desk@pbx"),
            ("desk@example.com", "sip:desk@example.com"),
            ("SIP:desk@[::1]:5070;transport=tcp", "sip:desk@[::1]:5070;transport=tcp"),
            ("tel:+1 555-0100", "tel:+1555-0100"),
        ] {
            assert_eq!(target_uri(written, "pbx").as_deref(), Some(uri));
        }
    }

    #[test]
    fn a_target_cannot_leave_its_header() {
        for target in ["", "sip:", "http://x", "sip:a@b>;x", "200\r\nVia: x", "sip:a@b\r\nVia:x", "é", &"1".repeat(513)]
        {
            assert_eq!(target_uri(target, "pbx"), None, "{target}");
        }
    }
}
