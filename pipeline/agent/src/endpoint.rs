//! One provider's settings: its address, key, model and `extra` values.

mod watch;

use antiphon_providers::{Endpoint, Extra, Secret};
use url::Url;

use crate::error::Result;
use crate::field::Field;
use crate::section::Section;
use crate::variables;

/// Every key that some provider takes.
pub(crate) const KEYS: &[&str] =
    &["url", "key", "model", "voice", "language", "keyterms", "extra", "regions", "health"];
/// Those that every hosted provider takes.
pub(crate) const HOSTED_KEYS: &[&str] = &["regions", "health"];
/// A user who sets one of these sends the key in their own way.
const KEY_HEADERS: [&str; 5] = ["authorization", "x-api-key", "api-key", "xi-api-key", "x-goog-api-key"];
const MOST_KEYTERMS: usize = 1_000;

/// What a provider takes.
#[derive(Clone, Copy)]
pub(crate) struct Service {
    pub keys: &'static [&'static str],
    /// `None` for an embedded model.
    pub vendor: Option<Vendor>,
}

#[derive(Clone, Copy)]
pub(crate) struct Vendor {
    /// `None` where each user has an address and models of their own.
    pub host: Option<&'static str>,
    /// `ws` or `http`, without the `s` of TLS. `None` for a provider that the program has added.
    pub scheme: Option<&'static str>,
    /// Where its key usually is.
    pub variable: &'static str,
    pub has_body: bool,
}

impl Service {
    pub fn endpoint(&self, section: &Section<'_>) -> Result<Endpoint> {
        let name = |key| {
            let read = if self.vendor.is_some() { Field::optional_text } else { name_or_path };
            section.read(key, read).map(Option::flatten)
        };
        let language = section.read("language", language)?.flatten();
        let mut endpoint = Endpoint { model: name("model")?, voice: name("voice")?, language, ..Endpoint::default() };
        let keyterms = section.read("keyterms", |field| field.items(MOST_KEYTERMS))?.unwrap_or_default();
        endpoint.keyterms = keyterms.iter().map(Field::filled_text).collect::<Result<_>>()?;
        if let Some(vendor) = self.vendor {
            let mut url = section.read("url", |field| vendor.url(field))?.flatten();
            endpoint.watch = vendor.watch(section, &mut url)?;
            if vendor.host.is_none() && vendor.scheme.is_some() && (url.is_none() || endpoint.model.is_none()) {
                let cause =
                    format!("`{}` needs `url` and `model`, since this provider has no usual ones", section.name);
                return Err(section.error(cause));
            }
            endpoint.extra = vendor.extra(section)?;
            let at_vendor = vendor.host.is_some() && url.as_ref().is_none_or(|url| url.host_str() == vendor.host);
            let own_header = |name: &String| KEY_HEADERS.contains(&name.to_lowercase().as_str());
            endpoint.key = vendor.key(section, at_vendor && !endpoint.extra.headers.keys().any(own_header))?;
            endpoint.url = url.map(String::from);
        }
        Ok(endpoint)
    }
}

impl Vendor {
    // A URL can carry a token, so no error repeats it.
    fn url(&self, field: &Field<'_>) -> Result<Option<Url>> {
        let Some(text) = field.optional_text()? else { return Ok(None) };
        let plain = self.scheme.unwrap_or("http");
        let secure = format!("{plain}s");
        let Some((written, _)) = text.split_once("://") else {
            return Err(field.error(format_args!("has no scheme; start it with {secure}:// or {plain}://")));
        };
        let url = Url::parse(&text).map_err(|cause| field.error(format_args!("is not a URL: {cause}")))?;
        let at_vendor = self.host.is_some() && url.host_str() == self.host;
        if self.scheme.is_some() && url.scheme() != secure && (url.scheme() != plain || at_vendor) {
            let meant =
                if at_vendor || url.scheme().ends_with("ps") || url.scheme() == "wss" { &secure } else { plain };
            return Err(field.error(format_args!("cannot start with {written}://; did you mean {meant}://?")));
        }
        if !url.username().is_empty() || url.password().is_some() {
            return Err(field.error("holds a user name or password; put it in `key` or `extra.headers`"));
        }
        Ok(Some(url))
    }

    /// The vendor's usual variable is read only when the key is `required`, so it never goes to another host unasked.
    fn key(&self, section: &Section<'_>, required: bool) -> Result<Option<Secret>> {
        let variable = self.variable;
        let Some(field) = section.get("key") else {
            if !required {
                return Ok(None);
            }
            let key = (section.source.environment)(variable).unwrap_or_default();
            return match key.trim() {
                "" => Err(section.error(format!(
                    "`{}` has no key; set the environment variable {variable}, or add `key`",
                    section.name
                ))),
                key => secret(key).map(Some).ok_or_else(|| section.error(format!("{variable} {NOT_A_KEY}"))),
            };
        };
        let written = field.value.as_str().unwrap_or_default().trim();
        let is_variable =
            |name: &&str| variables::is_usual_name(name) && name.contains('_') && name.to_uppercase() == *name;
        if let Some(name) = written.strip_prefix('$').filter(is_variable) {
            return Err(field.error(format_args!("needs braces to read a variable; did you mean \"${{{name}}}\"?")));
        }
        match field.optional_text()? {
            Some(key) => secret(&key).map(Some).ok_or_else(|| field.error(NOT_A_KEY)),
            None if required => Err(match written.strip_prefix("${").and_then(|rest| rest.split([':', '}']).next()) {
                Some(name) => field.error(format_args!("is empty; set the environment variable {name}")),
                None => field.error(format_args!("is empty; write \"${{{variable}}}\" and set that variable")),
            }),
            None => Ok(None),
        }
    }

    fn extra(&self, section: &Section<'_>) -> Result<Extra> {
        let section = section.section("extra", &["query", "headers", "body"])?;
        let fields = |key| Ok(section.read(key, Field::section)?.iter().flat_map(Section::fields).collect::<Vec<_>>());
        if let Some(body) = section.get("body").filter(|_| !self.has_body) {
            return Err(body.error("has nowhere to go, since this provider's requests have no body; use `extra.query`"));
        }
        let mut extra = Extra::default();
        for (name, field) in fields("query")? {
            for item in field.items(1_000)? {
                extra.query.push((name.into(), item.scalar()?));
            }
        }
        for (name, field) in fields("headers")? {
            // RFC 9110 §5.1 and §5.5.
            if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || "!#$%&'*+-.^_`|~".contains(c)) {
                return Err(field.error("is not a header's name; use letters, digits and `-`"));
            }
            let value = field.scalar()?;
            if !value.trim().chars().all(|c| c == ' ' || c.is_ascii_graphic()) {
                return Err(field.error("must be one line of ASCII"));
            }
            extra.headers.insert(name.into(), Secret::new(value.trim()));
        }
        for (name, field) in fields("body")? {
            extra.body.insert(name.into(), field.json()?);
        }
        Ok(extra)
    }
}

const NOT_A_KEY: &str = "holds a space or a character that no key has; copy the key again";

fn secret(key: &str) -> Option<Secret> {
    key.chars().all(|c| c.is_ascii_graphic()).then(|| Secret::new(key))
}

/// An embedded model's name on the hub, or its path made absolute.
pub(crate) fn name_or_path(field: &Field<'_>) -> Result<Option<String>> {
    let Some(text) = field.optional_text()? else { return Ok(None) };
    let path = field.source.resolve(&text);
    if path.exists() {
        path.into_os_string().into_string().map(Some).map_err(|_| field.error("is in a folder whose name is not UTF-8"))
    } else if text.starts_with(['.', '/', '~']) {
        Err(field
            .error(format_args!("names {}, which does not exist; paths are relative to this file", path.display())))
    } else {
        Ok(Some(text))
    }
}

fn language(field: &Field<'_>) -> Result<Option<String>> {
    let Some(tag) = field.optional_text()? else { return Ok(None) };
    let mut parts = tag.split('-');
    let first = parts.next().unwrap_or_default();
    // `multi` is Deepgram's name for several languages at once.
    let primary = first == "multi" || (matches!(first.len(), 2 | 3) && first.chars().all(|c| c.is_ascii_alphabetic()));
    if primary && parts.all(|part| matches!(part.len(), 1..=8) && part.chars().all(|c| c.is_ascii_alphanumeric())) {
        Ok(Some(tag))
    } else {
        Err(field.error("is not a language tag; write it like \"en\" or \"en-GB\""))
    }
}
