//! A hosted service: its address and headers, and its failures put into words that hold no key.

use std::sync::Arc;
use std::time::Duration;

use reqwest::StatusCode;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue, USER_AGENT};
use serde_json::{Map, Value};
use url::{Host, Url};

use super::hold::Hold;
use super::tls;
use crate::{Endpoint, FailureKind, ProviderError, ProviderInfo};

/// How long a connection may take to open, or a write to be taken.
pub(super) const NETWORK_TIMEOUT: Duration = Duration::from_secs(5);
/// The largest message that we read: about a minute of audio in base64.
pub(super) const MAX_MESSAGE: usize = 4 << 20;
const MAX_QUOTED_CHARACTERS: usize = 300;
const ROUTES: [&str; 4] = ["/chat/completions", "/messages", "/audio/speech", "/audio/transcriptions"];
/// The types that OpenAI and Anthropic give to errors that are ours.
const OUR_FAULTS: [&str; 4] = ["invalid_request_error", "authentication_error", "permission_error", "not_found_error"];

/// A vendor's defaults.
pub(super) struct Vendor {
    pub name: &'static str,
    pub url: &'static str,
    pub model: &'static str,
    /// What comes before the key in its header. It may be empty.
    pub auth_scheme: &'static str,
    pub headers: &'static [(&'static str, &'static str)],
}

pub(super) struct Service {
    pub info: ProviderInfo,
    /// With the extra query values.
    pub url: Url,
    pub headers: HeaderMap,
    pub tls: Arc<rustls::ClientConfig>,
    pub hold: Hold,
    extra_body: Map<String, Value>,
    secrets: Vec<String>,
}

impl Service {
    pub fn new(vendor: &Vendor, endpoint: &Endpoint) -> Result<Self, ProviderError> {
        Self::keyed_by(AUTHORIZATION.as_str(), vendor, endpoint)
    }

    /// A service that takes its key in a header of its own.
    pub fn keyed_by(key_header: &str, vendor: &Vendor, endpoint: &Endpoint) -> Result<Self, ProviderError> {
        let refused = |cause: String| ProviderError::new(vendor.name, FailureKind::Refused, cause);
        let mut url = Url::parse(endpoint.url.as_deref().unwrap_or(vendor.url))
            .map_err(|cause| refused(format!("`url` is not a URL: {cause}")))?;
        let secure = vendor.url.split(':').next().unwrap_or_default();
        let plain = secure.strip_suffix('s').unwrap_or(secure);
        if ![secure, plain].contains(&url.scheme()) {
            return Err(refused(format!("`url` must start with {secure}:// or {plain}://")));
        }
        let tls = tls::config(url.scheme() == secure)
            .map_err(|cause| refused(format!("cannot set up TLS: {cause}; install the system's CA certificates")))?;
        for (name, value) in &endpoint.extra.query {
            url.query_pairs_mut().append_pair(name, value);
        }

        let mut headers = HeaderMap::new();
        headers.insert(USER_AGENT, HeaderValue::from_static(concat!("antiphon/", env!("CARGO_PKG_VERSION"))));
        let key = endpoint.key.as_ref().map(|key| format!("{} {}", vendor.auth_scheme, key.expose()));
        let ours = vendor.headers.iter().copied().chain(key.as_deref().map(|key| (key_header, key.trim_start())));
        for (name, value) in ours.chain(endpoint.extra.headers.iter().map(|(name, value)| (&**name, value.expose()))) {
            let (Ok(header), Ok(mut value), true) =
                (HeaderName::try_from(name), HeaderValue::try_from(value), value.is_ascii())
            else {
                return Err(refused(format!("the header {name:?} holds a character that cannot be sent")));
            };
            value.set_sensitive(true);
            headers.insert(header, value);
        }

        let given = endpoint.key.iter().chain(endpoint.extra.headers.values());
        let in_headers = given.flat_map(|secret| secret.expose().split(' ')).filter(|part| part.len() >= 4);
        let in_query = url.query_pairs().map(|(_, value)| value.into_owned()).filter(|value| value.len() >= 12);
        let secrets = in_headers.map(String::from).chain(in_query).collect();
        let model = endpoint.model.as_deref().unwrap_or(vendor.model).into();
        let info = ProviderInfo { name: vendor.name, model, embedded: false };
        let extra_body = endpoint.extra.body.clone();
        Ok(Self { info, url, headers, tls: Arc::new(tls), hold: Hold::default(), extra_body, secrets })
    }

    /// Gives an address that is only a host the API's usual path.
    pub fn or_path(mut self, path: &str) -> Self {
        if self.url.path() == "/" {
            self.url.set_path(path);
        }
        self
    }

    /// The address of a route. The user's `url` is the API's root, or one of its routes.
    pub fn route(&self, route: &str) -> Url {
        let path = self.url.path().trim_end_matches('/');
        let mut url = self.url.clone();
        url.set_path(ROUTES.iter().find_map(|known| path.strip_suffix(known)).unwrap_or(path));
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(route.split('/'));
        }
        url
    }

    /// The address, with those of `ours` that the user has not set.
    pub fn url_with(&self, ours: &[(&str, &str)]) -> Url {
        let mut url = self.url.clone();
        for (name, value) in ours.iter().filter(|(name, _)| self.url.query_pairs().all(|(set, _)| set != *name)) {
            url.query_pairs_mut().append_pair(name, value);
        }
        url
    }

    /// A request's body: `ours`, under the user's extra fields.
    pub fn body_with(&self, mut ours: Value) -> Value {
        if let Some(fields) = ours.as_object_mut() {
            fields.extend(self.extra_body.clone());
        }
        ours
    }

    pub fn sets(&self, body_field: &str) -> bool {
        self.extra_body.contains_key(body_field)
    }

    pub fn is_loopback(&self) -> bool {
        match self.url.host() {
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            host => host == Some(Host::Domain("localhost")),
        }
    }

    /// An error on one short line. Servers repeat what they were sent, so keys are taken out.
    pub fn error(&self, kind: FailureKind, cause: impl ToString) -> ProviderError {
        let cause = self.secrets.iter().fold(cause.to_string(), |cause, secret| cause.replace(secret, "***"));
        let words: Vec<_> =
            cause.split(|c: char| c.is_whitespace() || c.is_control()).filter(|w| !w.is_empty()).collect();
        ProviderError::new(
            self.info.name,
            kind,
            words.join(" ").chars().take(MAX_QUOTED_CHARACTERS).collect::<String>(),
        )
    }

    pub fn garbled(&self, what: &str) -> ProviderError {
        self.error(FailureKind::Garbled, format_args!("{} sent {what}", self.host()))
    }

    /// A fault of the network, by its innermost cause: the outer ones repeat the URL, which may hold a token.
    pub fn network_fault(&self, doing: &str, mut error: &dyn std::error::Error) -> ProviderError {
        while let Some(inner) = error.source() {
            error = inner;
        }
        self.error(FailureKind::Unavailable, format_args!("{doing} {}: {error}", self.host()))
    }

    pub fn timed_out(&self) -> ProviderError {
        self.error(FailureKind::Unavailable, format_args!("{} did not answer in {NETWORK_TIMEOUT:?}", self.host()))
    }

    /// An HTTP status that is not the one we wanted.
    pub fn rejected(&self, status: StatusCode, body: &[u8]) -> ProviderError {
        let said = serde_json::from_slice(body).ok().as_ref().and_then(complaint).map(|said| format!(": {said}"));
        let detail = match (status.as_u16(), said) {
            // This body often shows a part of the key.
            (401, _) | (403, None) => "; check the key".into(),
            (_, Some(said)) => said,
            (200..=399 | 404 | 405, None) => "; check `url`".into(),
            _ => String::new(),
        };
        self.error(kind_of(status.as_u16().into()), format_args!("{} answered {status}{detail}", self.host()))
    }

    /// Waits for as long as the service has asked, or fails at once if that is too long for a caller.
    pub async fn wait_out_hold(&self) -> Result<(), ProviderError> {
        let left = self.hold.left();
        if !self.hold.is_short() {
            let cause = format!("{} is busy, and asked us to wait another {:.0?}", self.host(), left);
            return Err(self.error(FailureKind::Unavailable, cause));
        } else if !left.is_zero() {
            tokio::time::sleep(left).await;
        }
        Ok(())
    }

    /// An error that came inside a stream.
    pub fn reported(&self, error: &Value) -> ProviderError {
        let status =
            ["status_code", "code"].iter().find_map(|name| error[name].as_u64()).filter(|s| (400..600).contains(s));
        let invalid = OUR_FAULTS.iter().any(|kind| error["type"] == *kind);
        let kind = status.map_or(if invalid { FailureKind::Refused } else { FailureKind::Unavailable }, kind_of);
        let said = complaint(error).unwrap_or("no reason was given");
        self.error(kind, format_args!("{} reported an error: {said}", self.host()))
    }

    pub fn host(&self) -> &str {
        &self.url[url::Position::BeforeHost..url::Position::AfterPort]
    }
}

fn kind_of(status: u64) -> FailureKind {
    if matches!(status, 408 | 429 | 500..) { FailureKind::Unavailable } else { FailureKind::Refused }
}

/// The sentence in an error, wherever this vendor puts it.
fn complaint(error: &Value) -> Option<&str> {
    let error = error.get(0).unwrap_or(error);
    let names = ["error", "description", "message", "err_msg", "detail", "title"];
    error.as_str().filter(|text| !text.is_empty()).or_else(|| names.iter().find_map(|name| complaint(error.get(name)?)))
}
