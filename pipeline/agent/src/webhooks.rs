//! `[[webhooks]]`: the addresses that are told of an agent's calls and messages.

use std::fmt;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use url::Url;

use crate::error::Result;
use crate::field::Field;
use crate::section::Section;

const MOST_WEBHOOKS: usize = 8;
/// The old and the new, while one replaces the other.
const MOST_SECRETS: usize = 2;
/// Standard Webhooks asks for keys of this many bytes.
const KEY_BYTES: std::ops::RangeInclusive<usize> = 24..=64;
const MAKE_ONE: &str = "`echo whsec_$(openssl rand -base64 32)` makes one";

/// Something that a webhook can be sent for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WebhookEvent {
    /// A call came in, or is being placed.
    CallStarted,
    /// A turn is over.
    Turn,
    /// A call is over.
    CallEnded,
    /// A caller left a message.
    MessageTaken,
}

impl WebhookEvent {
    const ALL: [Self; 4] = [Self::CallStarted, Self::Turn, Self::CallEnded, Self::MessageTaken];

    /// Its name in the agent file and in a webhook's body.
    pub fn name(self) -> &'static str {
        match self {
            Self::CallStarted => "call.started",
            Self::Turn => "call.turn",
            Self::CallEnded => "call.ended",
            Self::MessageTaken => "message.taken",
        }
    }
}

/// One address, and what it is sent.
#[derive(Clone)]
pub struct Webhook {
    /// Where to post. No other of the agent's webhooks has it.
    pub url: Url,
    /// The decoded secrets. Each signs every request.
    pub keys: Vec<Vec<u8>>,
    /// What it wants.
    pub events: Vec<WebhookEvent>,
}

/// The keys are secret, and a URL's path or query may be.
impl fmt::Debug for Webhook {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Webhook").field("host", &self.url.host_str()).finish_non_exhaustive()
    }
}

pub(crate) fn read(top: &Section<'_>) -> Result<Vec<Webhook>> {
    let mut webhooks: Vec<Webhook> = Vec::new();
    for entry in top.read("webhooks", |field| field.items(MOST_WEBHOOKS))?.unwrap_or_default() {
        let section = entry.section()?.only(&["url", "secret", "events"])?;
        let events = section.read("events", events)?.unwrap_or(WebhookEvent::ALL.into());
        let address = section.get("url").ok_or_else(|| section.error("a webhook needs a `url`"))?;
        // An empty one turns the webhook off, so that a variable can.
        let Some(url) = url(&address)? else { continue };
        if webhooks.iter().any(|earlier| earlier.url == url) {
            return Err(address.error("is that of an earlier webhook; list all its `events` there"));
        }
        let secrets = section.read("secret", |field| field.items(MOST_SECRETS))?.unwrap_or_default();
        if secrets.is_empty() {
            return Err(section.error(format!("a webhook needs a `secret` to sign with; {MAKE_ONE}")));
        }
        webhooks.push(Webhook { url, keys: secrets.iter().map(key).collect::<Result<_>>()?, events });
    }
    Ok(webhooks)
}

fn events(field: &Field<'_>) -> Result<Vec<WebhookEvent>> {
    let (known, listed) = (WebhookEvent::ALL.map(|event| (event.name(), event)), field.items(16)?);
    if listed.is_empty() {
        return Err(field.error("is empty; leave it out to get every event"));
    }
    listed.iter().map(|event| event.choice(&known)).collect()
}

// A URL can carry a token, so no error repeats it.
fn url(field: &Field<'_>) -> Result<Option<Url>> {
    let Some(text) = field.optional_text()? else { return Ok(None) };
    match Url::parse(&text) {
        Ok(url) if ["http", "https"].contains(&url.scheme()) => Ok(Some(url)),
        _ => Err(field.error("must be a whole address, such as \"https://example.com/antiphon\"")),
    }
}

fn key(field: &Field<'_>) -> Result<Vec<u8>> {
    let text = field.text()?;
    let key = STANDARD.decode(text.strip_prefix("whsec_").unwrap_or(&text)).ok();
    key.filter(|key| KEY_BYTES.contains(&key.len())).ok_or_else(|| {
        let (least, most) = KEY_BYTES.into_inner();
        field.error(format_args!("must be `whsec_` and {least} to {most} bytes in base64; {MAKE_ONE}"))
    })
}
