//! `[transfers]`: the only places that a call may be sent to, and how.

use std::time::Duration;

use super::hours::{ByHours, Period};
use super::scope::Scope;
use crate::error::Result;
use crate::field::Field;
use crate::template::Template;

const KEYS: &[&str] =
    &["to", "description", "method", "caller_id", "headers", "keys", "announce", "accept_key", "ring", "trunk"];
const MAX_HEADERS: usize = 16;
/// The stack writes these itself. So it does those of one letter, which are their short forms.
const OWN_HEADERS: &str = "via from to call-id cseq contact route record-route max-forwards content-length \
    content-type content-encoding refer-to authorization proxy-authorization require supported allow session-expires min-se";

/// A place that a call may be transferred to.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Target {
    /// Its name in the file.
    pub name: String,
    /// What a hosted LLM is told of it.
    pub description: Option<String>,
    /// How the call gets there.
    pub method: TransferMethod,
    /// The number that the person sees.
    pub caller_id: Option<Template>,
    /// SIP headers, by name.
    pub headers: Vec<(String, Template)>,
    /// Sent once the call is answered, to reach an extension.
    pub keys: Option<Template>,
    /// Said to the person before the caller is put through.
    pub announce: Option<Template>,
    /// The person must press this to take the call, which their voicemail cannot.
    pub accept_key: Option<char>,
    /// How long it may ring.
    pub ring: Option<Duration>,
    /// The trunk that carries a bridged call.
    pub trunk: Option<String>,
    to: ByHours<Option<String>>,
}

/// How a call is transferred.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum TransferMethod {
    /// By REFER where that will do, and else by a bridge.
    #[default]
    Auto,
    /// The far end is asked to make the call.
    Refer,
    /// We call the person, and join the two calls.
    Bridge,
}

impl Target {
    /// Its SIP or `tel:` URI in this period. `None` if nobody is there then.
    pub fn uri(&self, period: Period) -> Option<&str> {
        self.to.during(period).as_deref()
    }

    /// Its URIs in all periods.
    pub fn uris(&self) -> impl Iterator<Item = &str> {
        self.to.all().into_iter().filter_map(Option::as_deref)
    }

    pub(super) fn read(name: &str, field: &Field<'_>, scope: &Scope<'_>) -> Result<Self> {
        let to = |field: &Field<'_>| match field.value.is_table() {
            true => ByHours::read(field, scope.has_hours(), Some(None), uri),
            false => uri(field).map(ByHours::always),
        };
        let is_by_hours = |key| field.section().is_ok_and(|section| section.get(key).is_some());
        if !field.value.is_table() || (!is_by_hours("to") && ["open", "closed", "holiday"].into_iter().any(is_by_hours))
        {
            return Ok(Self { name: name.into(), to: to(field)?, ..Self::default() });
        }
        let section = field.section()?.only(KEYS)?;
        let methods =
            [("auto", TransferMethod::Auto), ("refer", TransferMethod::Refer), ("bridge", TransferMethod::Bridge)];
        let target = Self {
            name: name.into(),
            to: section.read("to", to)?.ok_or_else(|| field.error("needs `to`, such as \"sip:desk@pbx.example\""))?,
            description: section.read("description", Field::filled_text)?,
            method: section.read("method", |field| field.choice(&methods))?.unwrap_or_default(),
            caller_id: section.read("caller_id", |field| caller_id(field, scope))?,
            headers: section.read("headers", |field| headers(field, scope))?.unwrap_or_default(),
            keys: section.read("keys", |field| keys(field, scope))?,
            announce: section.read("announce", |field| scope.spoken(field))?,
            accept_key: section.read("accept_key", accept_key)?,
            ring: section.read("ring", |field| field.duration(Duration::from_secs(1)..=Duration::from_secs(120)))?,
            trunk: section.read("trunk", Field::optional_text)?.flatten(),
        };
        let bridged = ["announce", "keys", "accept_key"].into_iter().find_map(|key| section.get(key));
        match bridged.filter(|_| target.method == TransferMethod::Refer) {
            Some(field) => Err(field.error("needs us on the line, which a REFER leaves; use method = \"bridge\"")),
            None => Ok(target),
        }
    }
}

/// Whether this can be sent on a line: a key, or `,` or `w` for a pause.
pub fn is_sendable(key: char) -> bool {
    key.is_ascii_digit() || "*#ABCD,w".contains(key)
}

/// Keys to send, which may hold values.
pub(super) fn keys(field: &Field<'_>, scope: &Scope<'_>) -> Result<Template> {
    let template = scope.template(field)?;
    let is_keys = template.texts().flat_map(str::chars).all(|key| is_sendable(key) || key == ' ');
    match is_keys {
        true => Ok(template),
        false => Err(field.error("may hold the keys 0 to 9, *, # and A to D, and `w` or `,` for a pause")),
    }
}

/// The URI goes into a SIP header as it is.
pub(crate) fn uri(field: &Field<'_>) -> Result<Option<String>> {
    let is_uri = |uri: &String| {
        let plain = uri.len() <= 256 && uri.chars().all(|c| c.is_ascii_graphic() && !"<>\"\\{}".contains(c));
        plain
            && uri
                .split_once(':')
                .is_some_and(|(scheme, rest)| ["sip", "sips", "tel"].contains(&scheme) && !rest.is_empty())
    };
    match field.optional_text()? {
        Some(uri) if !is_uri(&uri) => {
            Err(field.error("must be a URI like \"sip:desk@pbx.example\" or \"tel:+15555550100\""))
        }
        uri => Ok(uri),
    }
}

fn accept_key(field: &Field<'_>) -> Result<char> {
    let key = field.scalar()?.parse::<char>().ok().filter(|&key| key.is_ascii_digit() || "*#".contains(key));
    key.ok_or_else(|| field.error("must be one of the keys 0 to 9, * and #"))
}

fn caller_id(field: &Field<'_>, scope: &Scope<'_>) -> Result<Template> {
    let template = scope.template(field)?;
    let is_number = template.texts().flat_map(str::chars).all(|c| c.is_ascii_digit() || "+-.() ".contains(c));
    match is_number {
        true => Ok(template),
        false => Err(field.error("must be a number like \"+15555550100\", or \"{{caller}}\"")),
    }
}

fn headers(field: &Field<'_>, scope: &Scope<'_>) -> Result<Vec<(String, Template)>> {
    let header = |(name, field): (&str, Field<'_>)| {
        if !matches!(name.len(), 1..=64) || !name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c)) {
            return Err(field.error("is no header's name; use letters, digits and `-`, like X-Reason"));
        }
        if name.len() == 1 || OWN_HEADERS.split_whitespace().any(|own| own.eq_ignore_ascii_case(name)) {
            return Err(field.error("is a header that the server writes itself"));
        }
        let template = scope.template(&field)?;
        if template.texts().any(|text| text.contains(char::is_control)) {
            return Err(field.error("must be one line"));
        }
        Ok((name.to_owned(), template))
    };
    let headers: Vec<_> = field.section()?.fields().map(header).collect::<Result<_>>()?;
    if headers.len() > MAX_HEADERS {
        return Err(field.error(format_args!("may have {MAX_HEADERS} entries at most")));
    }
    Ok(headers)
}
