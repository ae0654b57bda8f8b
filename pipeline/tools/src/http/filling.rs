//! Puts a run's values into a request.

use reqwest::Method;
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderValue};
use serde_json::Value;
use url::form_urlencoded;

use super::set;
use crate::arguments::{Values, as_text};
use crate::path::items;
use crate::{Body, Request, Template, template};

/// The request's own headers replace any of `usual`.
pub(super) fn fill(request: &Request, values: &Values, usual: &[(&str, String)]) -> Result<reqwest::Request, String> {
    let mut url = request.url.url(values)?;
    for (name, value) in pairs(&request.query, values)? {
        url.query_pairs_mut().append_pair(name, &value);
    }
    let method = Method::from_bytes(request.method.as_bytes()).map_err(|error| error.to_string())?;
    let mut filled = reqwest::Request::new(method, url);
    let body = match &request.body {
        Body::None => None,
        Body::Json(body) => {
            Some(("application/json", template::fill_json(&body.0, values)?.unwrap_or(Value::Null).to_string()))
        }
        Body::Form(fields) => Some((
            "application/x-www-form-urlencoded",
            form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs(fields, values)?).finish(),
        )),
    };
    let headers = filled.headers_mut();
    headers.insert(ACCEPT, HeaderValue::from_static("application/json"));
    if let Some((kind, _)) = body {
        headers.insert(CONTENT_TYPE, HeaderValue::from_static(kind));
    }
    usual.iter().try_for_each(|(name, value)| set(headers, name, value))?;
    for (name, template) in &request.headers {
        if let Some(value) = template.value(values)?.as_ref().and_then(as_text) {
            set(headers, name, &value)?;
        }
    }
    *filled.body_mut() = body.map(|(_, body)| body.into());
    Ok(filled)
}

/// The pairs of a query or a form. A list repeats its name, and an absent value is left out.
fn pairs<'a>(fields: &'a [(String, Template)], values: &Values) -> Result<Vec<(&'a str, String)>, String> {
    let mut pairs = Vec::new();
    for (name, template) in fields {
        let value = template.value(values)?.unwrap_or_default();
        pairs.extend(items(&value).iter().filter_map(|item| Some((name.as_str(), as_text(item)?))));
    }
    Ok(pairs)
}
