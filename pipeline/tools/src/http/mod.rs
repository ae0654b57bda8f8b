//! HTTP tools.

mod exchange;
mod filling;
pub(crate) mod link;
mod paging;
mod token;

pub(crate) use exchange::Exchange;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, Response, redirect};
pub(crate) use token::Tokens;
use url::Url;

use crate::outcome::{MAX_BYTES, with_causes};
use crate::{Outcome, tls};

/// A client for one origin. It follows no redirect, which would take a key in a header to another host.
pub(crate) fn client(origin: &Url) -> Result<Client, String> {
    let builder = Client::builder()
        .tls_backend_preconfigured(tls::config(origin.scheme() == "https")?)
        .redirect(redirect::Policy::none())
        .user_agent(concat!("antiphon/", env!("CARGO_PKG_VERSION")));
    let builder = if origin.host_str().is_some_and(tls::is_loopback) { builder.no_proxy() } else { builder };
    builder.build().map_err(|error| with_causes(&error))
}

pub(crate) fn set(headers: &mut HeaderMap, name: &str, value: &str) -> Result<(), String> {
    // A header has no escape for a line break.
    let line = value.replace(char::is_control, " ");
    let header = HeaderName::try_from(name).ok().zip(HeaderValue::from_bytes(line.trim().as_bytes()).ok());
    let (name, mut value) = header.ok_or_else(|| format!("`{name}` is not a valid header"))?;
    value.set_sensitive(name == "authorization");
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
