//! Which sites' pages may use the API.

use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderName, StatusCode, header};
use url::{Host, Url};

use super::text;
use crate::http::Problem;

const FETCH_SITE: HeaderName = HeaderName::from_static("sec-fetch-site");

/// Those that `--allow-origin` lets in.
pub(super) struct Sites(pub(super) Vec<Url>);

impl Sites {
    pub(super) fn check(&self, headers: &HeaderMap, needs_no_token: bool) -> Result<(), Problem> {
        let refuse = |site: &str| {
            let cause = format!("{site} is not allowed; start the server with --allow-origin to let a site in");
            Err(Problem::new(StatusCode::FORBIDDEN, cause))
        };
        let host = text(headers, header::HOST).unwrap_or("localhost");
        // With no token, a site that points its own name at our address would pass as our own origin.
        if needs_no_token && !self.is_our_name(host) {
            return refuse(&format!("the host {host}"));
        }
        let Some(origin) = headers.get(header::ORIGIN) else { return Ok(()) };
        let origin = origin.to_str().unwrap_or("null");
        if is_at(origin, host) || self.0.iter().any(|allowed| allowed.origin().ascii_serialization() == origin) {
            Ok(())
        } else {
            refuse(&format!("the origin {origin}"))
        }
    }

    fn is_our_name(&self, host: &str) -> bool {
        Url::parse(&format!("http://{host}")).is_ok_and(|url| match url.host() {
            Some(Host::Domain(name)) => {
                name == "localhost" || self.0.iter().any(|allowed| allowed.domain() == Some(name))
            }
            address => address.is_some(),
        })
    }
}

/// A site is let in so that its visitors can call an agent. To dial out or drive calls, it must send a token itself:
/// a browser adds the cookie unasked, so that proves nothing about the page.
pub(super) fn check_change(request: &Parts) -> Result<(), Problem> {
    let (path, headers) = (request.uri.path(), &request.headers);
    let changes = !request.method.is_safe() && path.starts_with("/api/") && path != "/api/session";
    // The browser's own word holds even behind a proxy that rewrites `Host`.
    let is_foreign = match (text(headers, FETCH_SITE), text(headers, header::ORIGIN)) {
        (Some(site), _) => !["same-origin", "none"].contains(&site),
        (None, Some(origin)) => !is_at(origin, text(headers, header::HOST).unwrap_or_default()),
        (None, None) => false,
    };
    if changes && is_foreign {
        let cause = "another site's page may change things only by sending the server's token as `Authorization`";
        return Err(Problem::new(StatusCode::FORBIDDEN, cause));
    }
    Ok(())
}

fn is_at(origin: &str, host: &str) -> bool {
    origin.split_once("://").is_some_and(|(_, authority)| authority.eq_ignore_ascii_case(host))
}
