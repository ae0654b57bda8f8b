//! Digest authentication (RFC 3261 §22, RFC 8760): reading its headers, and answering challenges.
//!
//! rsipstack computes the digest. Its typed headers refuse `qop="auth,auth-int"` and `SHA-256`, which carriers send.

use rsipstack::dialog::authenticate::compute_digest;
use rsipstack::sip::headers::auth::{Algorithm, AuthQop};
use rsipstack::sip::headers::make_header;
use rsipstack::sip::typed::tokenizers::AuthTokenizer;
use rsipstack::sip::{Header, Headers, Method, Response};

use super::config::Login;

/// One for a proxy, one for the far end, and one more each for a stale nonce.
const MOST_CHALLENGES: u8 = 4;

/// The parameters of a challenge or of credentials.
pub(super) struct Digest(Vec<(String, String)>);

impl Digest {
    /// Each header of this name that is in the Digest scheme.
    pub fn all_in<'a>(headers: &'a Headers, name: &'a str) -> impl Iterator<Item = Self> + 'a {
        headers.iter().filter(move |header| header.name().eq_ignore_ascii_case(name)).filter_map(|header| {
            let read = AuthTokenizer::parse(header.value()).ok()?;
            let params = read.params.iter().map(|(name, value)| (name.to_ascii_lowercase(), (*value).into()));
            read.scheme.eq_ignore_ascii_case("digest").then(|| Self(params.collect()))
        })
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(given, _)| given == name).map(|(_, value)| value.as_str())
    }

    /// `None` for one that we do not have.
    pub fn algorithm(&self) -> Option<Algorithm> {
        match self.get("algorithm").unwrap_or("MD5").to_ascii_uppercase().as_str() {
            "MD5" => Some(Algorithm::Md5),
            "SHA-256" => Some(Algorithm::Sha256),
            _ => None,
        }
    }

    /// The `response` that proves `login` for this realm and nonce.
    pub fn proof(&self, login: &Login, method: Method, uri: &str, qop: Option<&AuthQop>) -> Option<String> {
        let (realm, nonce) = (self.get("realm")?, self.get("nonce")?);
        Some(compute_digest(&login.user, &login.password, realm, nonce, &method, uri, self.algorithm()?, qop))
    }

    fn can_be_answered(&self) -> bool {
        let offers_auth = |qop: &str| qop.split(',').any(|kind| kind.trim().eq_ignore_ascii_case("auth"));
        let is_whole = self.get("realm").is_some() && self.get("nonce").is_some();
        is_whole && self.algorithm().is_some() && self.get("qop").is_none_or(offers_auth)
    }
}

/// The challenges that one request has met so far.
#[derive(Default)]
pub(super) struct Challenges {
    open: Vec<Challenge>,
    count: u8,
}

struct Challenge {
    answered_in: &'static str,
    digest: Digest,
    uses: u8,
}

impl Challenges {
    /// Whether the response is a challenge that is worth answering. A second from one realm means a wrong password.
    pub fn take(&mut self, response: &Response) -> bool {
        let (asked_in, answered_in) = match response.status_code.code() {
            401 => ("WWW-Authenticate", "Authorization"),
            407 => ("Proxy-Authenticate", "Proxy-Authorization"),
            _ => return false,
        };
        let Some(digest) = Digest::all_in(&response.headers, asked_in).find(Digest::can_be_answered) else {
            return false;
        };
        let same =
            |open: &Challenge| open.answered_in == answered_in && open.digest.get("realm") == digest.get("realm");
        let is_stale = digest.get("stale").is_some_and(|stale| stale.eq_ignore_ascii_case("true"));
        if self.count == MOST_CHALLENGES || self.open.iter().any(same) && !is_stale {
            return false;
        }
        self.count += 1;
        self.open.retain(|open| !same(open));
        self.open.push(Challenge { answered_in, digest, uses: 0 });
        true
    }

    /// The headers for the next try.
    pub fn answers(&mut self, login: Option<&Login>, method: Method, uri: &str) -> Vec<Header> {
        self.open.iter_mut().filter_map(|open| open.answer(login?, method, uri)).collect()
    }
}

impl Challenge {
    fn answer(&mut self, login: &Login, method: Method, uri: &str) -> Option<Header> {
        self.uses = self.uses.saturating_add(1);
        let (digest, cnonce, nc) = (&self.digest, format!("{:016x}", fastrand::u64(..)), self.uses);
        let qop = digest.get("qop").map(|_| AuthQop::Auth { cnonce: cnonce.clone(), nc });
        let proof = digest.proof(login, method, uri, qop.as_ref())?;
        let quoted = [
            ("username", Some(login.user.as_str())),
            ("realm", digest.get("realm")),
            ("nonce", digest.get("nonce")),
            ("uri", Some(uri)),
            ("response", Some(proof.as_str())),
            ("opaque", digest.get("opaque")),
        ];
        let mut params: Vec<_> =
            quoted.iter().filter_map(|&(name, value)| Some(format!("{name}=\"{}\"", value?))).collect();
        params.push(format!("algorithm={}", digest.get("algorithm").unwrap_or("MD5")));
        params.extend(qop.map(|_| format!("qop=auth, nc={nc:08}, cnonce=\"{cnonce}\"")));
        Some(make_header(self.answered_in, format!("Digest {}", params.join(", "))))
    }
}
