//! The guard in front of the API: it checks the site and the token, and logs reads.

mod keyring;
mod log;
mod rules;
mod scope;
mod session;
mod sites;

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{MatchedPath, Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use futures_util::StreamExt;
use keyring::{Grant, Keyring};
pub(super) use log::Shown;
use log::{Log, Source};
pub(super) use scope::{Scope, hide_others_calls};
use session::Accepted;
pub(super) use session::routes;
use sites::Sites;
use url::Url;

use super::{Problem, Shared, Site, body};
use crate::store::Store;

const CORS: [(HeaderName, &str); 5] = [
    (header::ACCESS_CONTROL_ALLOW_METHODS, "GET, POST, PUT, DELETE"),
    (header::ACCESS_CONTROL_ALLOW_HEADERS, "authorization, content-type, idempotency-key, traceparent, range"),
    (header::ACCESS_CONTROL_EXPOSE_HEADERS, "location, retry-after, idempotent-replayed"),
    (header::ACCESS_CONTROL_MAX_AGE, "600"),
    (header::VARY, "origin"),
];
const PRIVATE: [(HeaderName, &str); 3] = [
    (header::CACHE_CONTROL, "no-store"),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    // Keeps other sites from playing a recording, which needs no CORS.
    (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
];

pub(super) struct Access {
    pub(super) keyring: Arc<Keyring>,
    sites: Sites,
    log: Log,
}

impl Access {
    pub(super) fn start(operator_token: Option<String>, origins: &[Url], store: &Arc<Store>) -> Self {
        let (keyring, log) = (Keyring::start(operator_token, store.clone()), Log::new(store.clone()));
        Self { keyring, sites: Sites(origins.to_vec()), log }
    }

    async fn identify(&self, request: &Parts) -> Result<(Arc<Grant>, Accepted), Problem> {
        if let Some(secret) = bearer(&request.headers)
            && let Some(grant) = self.keyring.find(secret).await
        {
            return Ok((grant, Accepted(Some(secret.into()))));
        }
        for secret in session::secrets_in_cookies(&request.headers) {
            if let Some(grant) = self.keyring.find(secret).await {
                return sites::check_change(request).map(|()| (grant, Accepted(Some(secret.into()))));
            }
        }
        let grant = self.keyring.anonymous()?;
        sites::check_change(request).map(|()| (grant, Accepted(None)))
    }
}

pub(super) async fn guard(State(site): Shared, request: Request, next: Next) -> Result<Response, Problem> {
    site.access.sites.check(request.headers(), site.access.keyring.may_be_open().await)?;
    let origin = request.headers().get(header::ORIGIN).cloned();
    // A preflight never carries the token.
    let mut response = if request.method() == Method::OPTIONS {
        StatusCode::NO_CONTENT.into_response()
    } else {
        let_through(&site, request, next).await.into_response()
    };
    add_headers(&mut response, PRIVATE);
    if let Some(origin) = origin {
        response.headers_mut().insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin);
        add_headers(&mut response, CORS);
    }
    Ok(response)
}

async fn let_through(site: &Site, request: Request, next: Next) -> Result<Response, Problem> {
    let (mut request, body) = request.into_parts();
    let (grant, accepted) = site.access.identify(&request).await?;
    let route = request.extensions.get::<MatchedPath>().map_or("", MatchedPath::as_str).to_owned();
    rules::check(&grant.token, &request.method, &route)?;

    let call_ids = scope::call_in_path(&mut request).await?.into_iter().collect();
    let by_route = rules::logged_as(&request.method, &route).map(|what| Shown { what, call_ids });
    let source = Source::of(&request);
    request.extensions.insert(Scope(grant.clone()));
    request.extensions.insert(accepted);

    let mut response = next.run(Request::from_parts(request, body)).await;
    if let Some(shown) = response.extensions_mut().remove().or(by_route).filter(|_| response.status().is_success()) {
        site.access.log.note(&grant.token, source, shown);
    }
    if body::has_type(response.headers(), "text/event-stream") {
        let revoked = grant.revoked.clone().cancelled_owned();
        response = response.map(|events| Body::from_stream(events.into_data_stream().take_until(revoked)));
    }
    Ok(response)
}

fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = text(headers, header::AUTHORIZATION)?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

fn text(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}

/// An answer that another node gave has them already, and a browser refuses some that come twice.
pub(super) fn add_headers(response: &mut Response, headers: impl IntoIterator<Item = (HeaderName, &'static str)>) {
    for (name, value) in headers {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
}
