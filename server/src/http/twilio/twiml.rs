//! What we tell Twilio to do with a call.

use axum::http::header;
use axum::response::{IntoResponse, Response};

/// How long a transfer's target may ring.
pub(super) const RING_SECONDS: u64 = 30;

/// The verbs of a response.
pub(super) struct Twiml(String);

impl Twiml {
    /// When the stream closes, the call ends.
    pub fn connect(url: &str) -> Self {
        Self(format!("<Connect><Stream url=\"{}\"/></Connect><Hangup/>", escaped(url)))
    }

    pub fn busy() -> Self {
        Self("<Reject reason=\"busy\"/>".into())
    }

    pub fn hang_up() -> Self {
        Self("<Hangup/>".into())
    }

    /// Dials a number or a `tel:` or `sip:` URI. `report_to` hears when it is answered, and says what follows it.
    pub fn dial(target: &str, report_to: Option<&str>) -> Option<Self> {
        let (dial, noun) = report_to.map(escaped).map_or_else(Default::default, |url| {
            let dial = format!(" action=\"{url}\" timeout=\"{RING_SECONDS}\"");
            (dial, format!(" statusCallback=\"{url}\" statusCallbackEvent=\"answered\""))
        });
        if target.starts_with("sip:") || target.starts_with("sips:") {
            return Some(Self(format!("<Dial{dial}><Sip{noun}>{}</Sip></Dial>", escaped(target))));
        }
        let mut parts = target.strip_prefix("tel:").unwrap_or(target).split(';');
        let number = dialable(parts.next()?)?;
        let extension = parts.find_map(|part| dialable(part.strip_prefix("ext=")?));
        let keys = extension.map(|extension| format!(" sendDigits=\"ww{extension}\"")).unwrap_or_default();
        Some(Self(format!("<Dial{dial}><Number{keys}{noun}>{number}</Number></Dial>")))
    }

    pub fn document(&self) -> String {
        format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?><Response>{}</Response>", self.0)
    }
}

impl IntoResponse for Twiml {
    fn into_response(self) -> Response {
        ([(header::CONTENT_TYPE, "text/xml")], self.document()).into_response()
    }
}

fn dialable(written: &str) -> Option<String> {
    let number = written.replace(['-', '.', '(', ')', ' '], "");
    (!number.is_empty() && number.chars().all(|c| c.is_ascii_digit() || "+*#".contains(c))).then_some(number)
}

fn escaped(text: &str) -> String {
    let text = text.replace(char::is_control, "");
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
