//! The address at which Twilio reached us, and its proof that it was Twilio.

use axum::http::{HeaderMap, Uri};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use ring::hmac;
use url::Url;

pub(super) type Form = Vec<(String, String)>;

/// What our routes' paths follow in the URLs that Twilio is given. It has no `/` at its end.
#[derive(Clone)]
pub(super) struct Base(Url);

impl Base {
    /// Headers are as good as `public` here, since what they say is part of what is signed.
    pub fn of(public: Option<&Url>, headers: &HeaderMap, by_tls: bool) -> Option<Self> {
        let header = |name: &str| Some(headers.get(name)?.to_str().ok()?.split(',').next()?.trim());
        let from_headers = || {
            let is_secure = header("x-forwarded-proto").map_or(by_tls, |scheme| matches!(scheme, "https" | "wss"));
            let scheme = if is_secure { "https" } else { "http" };
            Url::parse(&format!("{scheme}://{}", header("x-forwarded-host").or(header("host"))?)).ok()
        };
        public.cloned().or_else(from_headers).map(Self)
    }

    pub fn http(&self, path: &str) -> String {
        format!("{}{path}", self.0.as_str().trim_end_matches('/'))
    }

    pub fn websocket(&self, path: &str) -> String {
        self.http(path).replacen("http", "ws", 1)
    }

    /// Twilio signs a URL with or without its port, and a WebSocket's by either scheme and at times with a last `/`.
    fn forms(&self, asked: &Uri, is_websocket: bool) -> Vec<String> {
        let Self(url) = self;
        let (host, prefix) = (url.host_str().unwrap_or_default(), url.path().trim_end_matches('/'));
        let path = asked.path_and_query().map_or("", |path| path.as_str());
        let ports = [String::new(), format!(":{}", url.port_or_known_default().unwrap_or_default())];
        let mut forms: Vec<_> =
            ports.iter().map(|port| format!("{}://{host}{port}{prefix}{path}", url.scheme())).collect();
        if is_websocket {
            forms.extend(forms.clone().iter().map(|form| form.replacen("http", "ws", 1)));
            forms.extend(forms.clone().iter().map(|form| format!("{form}/")));
        }
        forms
    }

    /// Whether `X-Twilio-Signature` fits the request. A WebSocket's has no form.
    pub fn is_signed(&self, token: &str, asked: &Uri, headers: &HeaderMap, form: Option<&Form>) -> bool {
        let signature = headers.get("x-twilio-signature").and_then(|text| STANDARD.decode(text).ok());
        let Some(signature) = signature else { return false };
        let mut fields: Vec<_> = form.into_iter().flatten().collect();
        fields.sort();
        fields.dedup();
        let fields: String = fields.iter().flat_map(|(name, value)| [name.as_str(), value]).collect();
        let key = hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, token.as_bytes());
        let fits = |url: String| hmac::verify(&key, (url + &fields).as_bytes(), &signature).is_ok();
        self.forms(asked, form.is_none()).into_iter().any(fits)
    }
}
