//! What may be rung, and the patterns that it is checked against.
//!
//! A target is read strictly and dialled as it was read, so that no way of writing one gets past a pattern.

use std::fmt;
use std::net::Ipv4Addr;

/// The only parameters that cannot send a call to another host.
const PARAMETERS: &[&str] = &["transport=udp", "transport=tcp", "transport=tls", "user=phone"];
const LONGEST: usize = 256;

/// A number, an extension or a SIP address, in its plain form.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CallTarget {
    address: String,
    parameters: String,
}

impl CallTarget {
    /// Reads a number as people write it, or a `tel:`, `sip:` or `sips:` URI.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim();
        let (address, parameters) = text.split_at(text.find(';').unwrap_or(text.len()));
        let parameters = parameters.to_ascii_lowercase();
        let is_plain = text.len() <= LONGEST && parameters.split(';').skip(1).all(|it| PARAMETERS.contains(&it));
        let address = sip_address(address, "").or_else(|| number(text, "")).filter(|_| is_plain)?;
        Some(Self { address, parameters })
    }
}

impl fmt::Display for CallTarget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.address, self.parameters)
    }
}

/// `*` stands for any run of characters within the number, the user, the host or the port, and a number's `X` for a digit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Pattern(String);

impl Pattern {
    pub(super) fn parse(text: &str) -> Option<Self> {
        let pattern = sip_address(text, "*").or_else(|| Some(number(text, "*Xx")?.to_ascii_uppercase()));
        pattern.filter(|pattern| pattern.len() <= LONGEST && pattern.matches('*').count() <= 3).map(Self)
    }

    /// For allowing: the target must be written as the pattern is.
    pub(super) fn matches(&self, target: &CallTarget) -> bool {
        // Anybody can own a name that begins as a network does, such as 10.0.0.other.example.
        let host = parts(&self.0).1;
        let fixed = host.replace(['.', '*'], "");
        let is_network = host.contains('*') && !fixed.is_empty() && fixed.bytes().all(|byte| byte.is_ascii_digit());
        (!is_network || parts(&target.address).1.parse::<Ipv4Addr>().is_ok())
            && matches(self.0.as_bytes(), target.address.as_bytes(), !self.0.contains('@'))
    }

    /// For denying: any other way to write the target that would ring the same phone counts too.
    pub(super) fn catches(&self, target: &CallTarget) -> bool {
        let ((user, host, port), (their_user, their_host, their_port)) = (parts(&self.0), parts(&target.address));
        let fits = |pattern: &str, text: &str| matches(pattern.as_bytes(), text.as_bytes(), host.is_empty());
        let plain_user = |user: &str| {
            number(user, "*X").unwrap_or_else(|| user.to_ascii_lowercase()).trim_start_matches('+').to_owned()
        };
        let plain_host = |host: &str| host.trim_end_matches('.').replace(':', "-");
        let is_tls = target.address.starts_with("sips:") || target.parameters.contains("=tls");
        let their_port = their_port.unwrap_or(if is_tls { "5061" } else { "5060" }).trim_start_matches('0');
        let is_there = !their_host.is_empty()
            && fits(&plain_host(host), &plain_host(their_host))
            && port.is_none_or(|port| fits(port, their_port));
        self.matches(target) || (fits(&plain_user(user), &plain_user(their_user)) && (host.is_empty() || is_there))
    }
}

/// The user, the host and the port. A number is a user with no host.
fn parts(address: &str) -> (&str, &str, Option<&str>) {
    let address = address.split_once(':').map_or(address, |(_scheme, rest)| rest);
    let (user, server) = address.split_once('@').unwrap_or((address, ""));
    match server.rsplit_once(':').filter(|(_, port)| !port.contains(']')) {
        Some((host, port)) => (user, host, Some(port)),
        None => (user, server, None),
    }
}

fn matches(pattern: &[u8], text: &[u8], is_number: bool) -> bool {
    match (pattern, text) {
        ([b'*', rest @ ..], _) => {
            let longest = text.iter().position(|byte| b"@:".contains(byte)).unwrap_or(text.len());
            (0..=longest).any(|taken| matches(rest, &text[taken..], is_number))
        }
        ([wanted, rest @ ..], [next, after @ ..]) => {
            let fits = wanted == next || (is_number && *wanted == b'X' && next.is_ascii_digit());
            fits && matches(rest, after, is_number)
        }
        _ => pattern.is_empty() && text.is_empty(),
    }
}

/// RFC 3966 §5.1.1: visual separators are no part of a number.
pub(super) fn number(text: &str, wildcards: &str) -> Option<String> {
    let text = text.get(..4).filter(|scheme| scheme.eq_ignore_ascii_case("tel:")).map_or(text, |_| &text[4..]);
    let number: String = text.chars().filter(|&c| !" \u{a0}-.()".contains(c)).collect();
    let digits = number.strip_prefix('+').unwrap_or(&number);
    let is_number =
        matches!(digits.len(), 1..=32) && digits.chars().all(|c| c.is_ascii_digit() || wildcards.contains(c));
    is_number.then_some(number)
}

fn sip_address(text: &str, wildcards: &str) -> Option<String> {
    let (scheme, rest) = text.split_once(':')?;
    let (scheme, (user, host)) = (scheme.to_ascii_lowercase(), rest.split_once('@')?);
    let is_made_of = |part: &str, marks: &str| {
        !part.is_empty()
            && part.chars().all(|c| c.is_ascii_alphanumeric() || marks.contains(c) || wildcards.contains(c))
    };
    let is_address = matches!(&*scheme, "sip" | "sips") && is_made_of(user, "+-_.") && is_made_of(host, "-.:[]");
    // A carrier reads past the punctuation in a number, so a pattern must too.
    let user = number(user, wildcards).filter(|_| user.starts_with('+')).unwrap_or_else(|| user.into());
    is_address.then(|| format!("{scheme}:{user}@{}", host.to_ascii_lowercase()))
}
