//! Text with `{{name}}` places for arguments. It is filled in one pass, so braces in a value stay braces.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;
use url::Url;

use crate::arguments::as_text;
use crate::{Hidden, Row};

/// RFC 3986 §2.3: all but the unreserved characters.
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// Text with places for arguments.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Template {
    /// The text before each place, and after the last.
    texts: Hidden<Vec<String>>,
    names: Vec<String>,
}

impl Template {
    /// Reads one. An error completes a sentence that begins with the key's name.
    pub fn parse(mut rest: &str) -> Result<Self, String> {
        let (mut texts, mut names) = (Vec::new(), Vec::new());
        while let Some((text, place)) = rest.split_once("{{") {
            let (name, after) = place.split_once("}}").ok_or("has a `{{` with no `}}`")?;
            texts.push(text.to_owned());
            names.push(name.trim().to_owned());
            rest = after;
        }
        texts.push(rest.to_owned());
        Ok(Self { texts: Hidden(texts), names })
    }

    /// Reads a URL's, in which no value can choose the host.
    pub fn parse_url(text: &str) -> Result<Self, String> {
        let template = Self::parse(text)?;
        let start = &template.texts.0[0];
        let Some(address) = ["http://", "https://"].iter().find_map(|scheme| start.strip_prefix(scheme)) else {
            return Err("must start with https:// or http://".into());
        };
        if !template.names.is_empty() && !address.trim_start_matches('/').contains(['/', '?']) {
            return Err("has `{{…}}` in its host; arguments may go only in the path and the query".into());
        }
        let url = Url::parse(start).map_err(|cause| format!("is not a URL: {cause}"))?;
        if !url.username().is_empty() || url.password().is_some() {
            return Err("holds a user name or password; put it in `headers.Authorization`".into());
        }
        Ok(template)
    }

    /// The names in its places.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// The URL up to its first place.
    pub(crate) fn origin(&self) -> Option<Url> {
        Url::parse(&self.texts.0[0]).ok()
    }

    /// The value itself if the template is one place and nothing else, or else text. `None` if that one value is absent.
    pub(crate) fn value(&self, values: &Row) -> Option<Value> {
        if let [name] = &self.names[..]
            && self.texts.0.iter().all(String::is_empty)
        {
            return values.get(name).cloned();
        }
        let filled = self.places(values).map(|(_, value, after)| value + after);
        Some(std::iter::once(self.texts.0[0].clone()).chain(filled).collect::<String>().into())
    }

    pub(crate) fn url(&self, values: &Row) -> Result<Url, String> {
        let mut url = self.texts.0[0].clone();
        for (name, value, after) in self.places(values) {
            // No escape keeps `..` from climbing, and an empty segment names the whole collection.
            if !url.contains('?') && value.chars().all(|c| c == '.') {
                return Err(format!("the argument `{name}` goes in a path, so it cannot be empty or only dots"));
            }
            url.extend(utf8_percent_encode(&value, RESERVED));
            url += after;
        }
        Url::parse(&url).map_err(|cause| format!("the URL is not valid: {cause}"))
    }

    /// Each place's name and value, and the text after it.
    fn places(&self, values: &Row) -> impl Iterator<Item = (&str, String, &str)> {
        self.names.iter().zip(&self.texts.0[1..]).map(|(name, after)| {
            (name.as_str(), values.get(name).and_then(as_text).unwrap_or_default(), after.as_str())
        })
    }
}

/// Fills the strings of a JSON body. An entry whose one value is absent is left out.
pub(crate) fn fill_json(body: &Value, values: &Row) -> Option<Value> {
    match body {
        Value::String(text) => Template::parse(text).ok()?.value(values),
        Value::Array(items) => Some(items.iter().filter_map(|item| fill_json(item, values)).collect()),
        Value::Object(entries) => Some(Value::Object(
            entries.iter().filter_map(|(key, value)| Some((key.clone(), fill_json(value, values)?))).collect(),
        )),
        other => Some(other.clone()),
    }
}
