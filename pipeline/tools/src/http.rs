//! HTTP tools.

use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, Method, Response, redirect};
use serde_json::Value;
use tokio::time::{Instant, timeout_at};
use url::{Url, form_urlencoded};

use crate::arguments::as_text;
use crate::outcome::{MAX_BYTES, with_causes};
use crate::{Body, Branch, Outcome, Request, Row, Template, template, tls};

/// A client for one origin. It follows no redirect, which would take a key in a header to another host.
pub(crate) fn client(origin: &Url) -> Result<Client, String> {
    let builder = Client::builder()
        .tls_backend_preconfigured(tls::config(origin.scheme() == "https")?)
        .redirect(redirect::Policy::none())
        .user_agent(concat!("antiphon/", env!("CARGO_PKG_VERSION")));
    let builder = if origin.host_str().is_some_and(tls::is_loopback) { builder.no_proxy() } else { builder };
    builder.build().map_err(|error| with_causes(&error))
}

pub(crate) async fn send(
    client: &Client,
    request: &Request,
    values: &Row,
    writes: bool,
    traceparent: Option<&str>,
    deadline: Instant,
) -> Outcome {
    let filled = match fill(request, values, writes, traceparent) {
        Ok(filled) => filled,
        Err(cause) => return Outcome::error(cause),
    };
    let response = match timeout_at(deadline, client.execute(filled)).await {
        Ok(Ok(response)) => response,
        Ok(Err(error)) => {
            let sent = !error.is_connect();
            return Outcome::error(with_causes(&error.without_url())).unsure_if(writes && sent);
        }
        Err(_) => return Outcome::timeout().unsure_if(writes),
    };
    let status = response.status();
    let outcome = match Branch::of_status(status.as_u16()) {
        Branch::Ok => {
            let body = timeout_at(deadline, read(response)).await.unwrap_or_else(|_| Err(Outcome::timeout()));
            request.picking.outcome(body.and_then(|body| request.picking.parse(&body)), writes)
        }
        // A server can fail after it has written, and RFC 9110 §15.4.4 lets it answer a write with a redirect.
        branch => Outcome::failed(branch, format_args!("the server answered {status}"))
            .unsure_if(writes && (status.is_server_error() || matches!(status.as_u16(), 302 | 303))),
    };
    Outcome { status: Some(status.as_u16()), ..outcome }
}

fn fill(request: &Request, values: &Row, writes: bool, traceparent: Option<&str>) -> Result<reqwest::Request, String> {
    let mut url = request.url.url(values)?;
    for (name, value) in pairs(&request.query, values) {
        url.query_pairs_mut().append_pair(name, &value);
    }
    let method = Method::from_bytes(request.method.as_bytes()).map_err(|error| error.to_string())?;
    let mut filled = reqwest::Request::new(method, url);
    let body = match &request.body {
        Body::None => None,
        Body::Json(body) => {
            Some(("application/json", template::fill_json(&body.0, values).unwrap_or_default().to_string()))
        }
        Body::Form(fields) => Some((
            "application/x-www-form-urlencoded",
            form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs(fields, values)).finish(),
        )),
    };
    let headers = filled.headers_mut();
    headers.insert(ACCEPT, HeaderValue::from_static("application/json"));
    if let Some((kind, _)) = body {
        headers.insert(CONTENT_TYPE, HeaderValue::from_static(kind));
    }
    if let Some(key) = values.get("idempotency_key").and_then(Value::as_str).filter(|_| writes) {
        set(headers, "idempotency-key", key)?;
    }
    if let Some(parent) = traceparent {
        set(headers, "traceparent", parent)?;
    }
    for (name, template) in &request.headers {
        if let Some(value) = template.value(values).as_ref().and_then(as_text) {
            set(headers, name, &value)?;
        }
    }
    *filled.body_mut() = body.map(|(_, body)| body.into());
    Ok(filled)
}

/// The pairs of a query or a form. A list repeats its name, and an absent value is left out.
fn pairs<'a>(fields: &'a [(String, Template)], values: &'a Row) -> impl Iterator<Item = (&'a str, String)> {
    fields.iter().flat_map(|(name, template)| {
        let items = match template.value(values) {
            Some(Value::Array(items)) => items,
            one => Vec::from_iter(one),
        };
        items.into_iter().filter_map(|item| Some((name.as_str(), as_text(&item)?)))
    })
}

pub(crate) fn set(headers: &mut HeaderMap, name: &str, value: &str) -> Result<(), String> {
    // A header has no escape for a line break.
    let line = value.replace(char::is_control, " ");
    let header = HeaderName::try_from(name).ok().zip(HeaderValue::from_bytes(line.trim().as_bytes()).ok());
    let (name, value) = header.ok_or_else(|| format!("`{name}` is not a valid header"))?;
    headers.insert(name, value);
    Ok(())
}

async fn read(mut response: Response) -> Result<String, Outcome> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(|error| Outcome::error(with_causes(&error.without_url())))? {
        if body.len() + chunk.len() > MAX_BYTES {
            return Err(Outcome::too_large());
        }
        body.extend(chunk);
    }
    Ok(String::from_utf8_lossy(&body).into_owned())
}
