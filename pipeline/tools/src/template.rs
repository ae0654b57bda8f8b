//! Text with `{{name}}` places for arguments. It is filled in one pass, so braces in a value stay braces.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;
use url::Url;

use crate::arguments::{Values, as_text};
use crate::{Hidden, Path};

/// RFC 3986 §2.3: all but the unreserved characters.
pub(crate) const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// Text with places for arguments.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Template {
    /// The text before each place, and after the last.
    texts: Hidden<Vec<String>>,
    places: Vec<Path>,
}

impl Template {
    /// Reads one. An error completes a sentence that begins with the key's name.
    pub fn parse(mut rest: &str) -> Result<Self, String> {
        let (mut texts, mut places) = (Vec::new(), Vec::new());
        while let Some((text, place)) = rest.split_once("{{") {
            let (name, after) = place.split_once("}}").ok_or("has a `{{` with no `}}`")?;
            texts.push(text.to_owned());
            places.push(
                Path::parse(&name.replacen('|', " |", 1))
                    .map_err(|complaint| format!("has a `{{{{…}}}}` that {complaint}"))?,
            );
            rest = after;
        }
        texts.push(rest.to_owned());
        Ok(Self { texts: Hidden(texts), places })
    }

    /// Reads a URL's, in which no value can choose the host.
    pub fn parse_url(text: &str) -> Result<Self, String> {
        let template = Self::parse(text)?;
        let start = &template.texts.0[0];
        let Some(address) = ["http://", "https://"].iter().find_map(|scheme| start.strip_prefix(scheme)) else {
            return Err("must start with https:// or http://".into());
        };
        if !template.places.is_empty() && !address.trim_start_matches('/').contains(['/', '?']) {
            return Err("has `{{…}}` in its host; arguments may go only in the path and the query".into());
        }
        let url = Url::parse(start).map_err(|cause| format!("is not a URL: {cause}"))?;
        if !url.username().is_empty() || url.password().is_some() {
            return Err("holds a user name or password; put it in `headers.Authorization`".into());
        }
        Ok(template)
    }

    /// The names in its places.
    pub fn names(&self) -> Vec<&str> {
        self.places.iter().map(Path::root).collect()
    }

    /// The places that name a field, as the name and that field.
    pub fn fields(&self) -> impl Iterator<Item = (&str, &str)> {
        self.places.iter().filter_map(|place| Some((place.root(), place.field()?)))
    }

    /// The URL up to its first place.
    pub(crate) fn origin(&self) -> Option<Url> {
        Url::parse(&self.texts.0[0]).ok()
    }

    /// The value itself if the template is one place and nothing else, or else text. `None` if that one value is absent.
    pub(crate) fn value(&self, values: &Values) -> Result<Option<Value>, String> {
        if let [place] = &self.places[..]
            && self.texts.0.iter().all(String::is_empty)
        {
            return values.at(place);
        }
        let mut text = self.texts.0[0].clone();
        for (place, after) in self.places.iter().zip(&self.texts.0[1..]) {
            text += &(values.text_at(place)? + after);
        }
        Ok(Some(text.into()))
    }

    pub(crate) fn url(&self, values: &Values) -> Result<Url, String> {
        let mut url = self.texts.0[0].clone();
        for (place, after) in self.places.iter().zip(&self.texts.0[1..]) {
            let value = values.text_at(place)?;
            // No escape keeps `..` from climbing, and an empty segment names the whole collection.
            if !url.contains('?') && value.chars().all(|c| c == '.') {
                return Err(format!("the argument `{place}` goes in a path, so it cannot be empty or only dots"));
            }
            url.extend(utf8_percent_encode(&value, RESERVED));
            url += after;
        }
        Url::parse(&url).map_err(|cause| format!("the URL is not valid: {cause}"))
    }
}

impl Values {
    fn at(&self, place: &Path) -> Result<Option<Value>, String> {
        self.named.get(place.root()).map_or(Ok(None), |root| place.below(root, &self.zone))
    }

    fn text_at(&self, place: &Path) -> Result<String, String> {
        Ok(self.at(place)?.as_ref().and_then(as_text).unwrap_or_default())
    }
}

/// Fills the strings of a JSON body. An entry whose one value is absent is left out.
pub(crate) fn fill_json(body: &Value, values: &Values) -> Result<Option<Value>, String> {
    let filled = |value| fill_json(value, values).transpose();
    Ok(Some(match body {
        Value::String(text) => return Template::parse(text)?.value(values),
        Value::Array(items) => Value::Array(items.iter().filter_map(filled).collect::<Result<_, _>>()?),
        Value::Object(entries) => {
            let entries = entries.iter().filter_map(|(key, value)| Some(filled(value)?.map(|it| (key.clone(), it))));
            Value::Object(entries.collect::<Result<_, _>>()?)
        }
        other => other.clone(),
    }))
}
