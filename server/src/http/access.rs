//! Who may use the API: the token, and the sites whose pages may call it.

use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use subtle::ConstantTimeEq;
use url::{Host, Url};
use utoipa_axum::routes;

use super::{Problem, Routes, Shared};

const COOKIE: &str = "antiphon_token=";
const FETCH_SITE: HeaderName = HeaderName::from_static("sec-fetch-site");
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
    token: Option<String>,
    origins: Vec<Url>,
}

impl Access {
    pub(super) fn new(token: Option<String>, origins: &[Url]) -> Self {
        Self { token, origins: origins.to_vec() }
    }

    fn check_site(&self, headers: &HeaderMap) -> Result<(), Problem> {
        let refuse = |site: &str| {
            let cause = format!("{site} is not allowed; start the server with --allow-origin to let a site in");
            Err(Problem::new(StatusCode::FORBIDDEN, cause))
        };
        let host = text(headers, header::HOST).unwrap_or("localhost");
        // With no token, a site that points its own name at our address would pass as our own origin.
        if self.token.is_none() && !self.is_our_name(host) {
            return refuse(&format!("the host {host}"));
        }
        let Some(origin) = headers.get(header::ORIGIN) else { return Ok(()) };
        let origin = origin.to_str().unwrap_or("null");
        if is_at(origin, host) || self.origins.iter().any(|allowed| allowed.origin().ascii_serialization() == origin) {
            Ok(())
        } else {
            refuse(&format!("the origin {origin}"))
        }
    }

    /// A site is let in so that its visitors can call an agent. To dial out or drive calls, it needs a token.
    fn check_change(&self, request: &Request) -> Result<(), Problem> {
        let (path, headers) = (request.uri().path(), request.headers());
        let changes = !request.method().is_safe() && path.starts_with("/api/") && path != "/api/session";
        // The browser's own word holds even behind a proxy that rewrites `Host`.
        let is_foreign = match (text(headers, FETCH_SITE), text(headers, header::ORIGIN)) {
            (Some(site), _) => !["same-origin", "none"].contains(&site),
            (None, Some(origin)) => !is_at(origin, text(headers, header::HOST).unwrap_or_default()),
            (None, None) => false,
        };
        // A browser adds the cookie unasked, so it proves nothing about the page.
        if changes && is_foreign && !bearer(headers).is_some_and(|offered| self.is_token(offered)) {
            let cause = "another site's page may change things only by sending the server's token as `Authorization`";
            return Err(Problem::new(StatusCode::FORBIDDEN, cause));
        }
        Ok(())
    }

    fn is_our_name(&self, host: &str) -> bool {
        Url::parse(&format!("http://{host}")).is_ok_and(|url| match url.host() {
            Some(Host::Domain(name)) => {
                name == "localhost" || self.origins.iter().any(|allowed| allowed.domain() == Some(name))
            }
            address => address.is_some(),
        })
    }

    fn is_token(&self, offered: &str) -> bool {
        self.token.as_ref().is_some_and(|token| offered.as_bytes().ct_eq(token.as_bytes()).into())
    }

    fn check_token(&self, headers: &HeaderMap) -> Result<(), Problem> {
        let cookies = text(headers, header::COOKIE).unwrap_or_default().split(';');
        let cookies = cookies.filter_map(|cookie| cookie.trim().strip_prefix(COOKIE));
        let mut offered = bearer(headers).into_iter().chain(cookies);
        if self.token.is_none() || offered.any(|offered| self.is_token(offered)) {
            Ok(())
        } else {
            Err(Problem::new(
                StatusCode::UNAUTHORIZED,
                "the token is missing or wrong; send `Authorization: Bearer TOKEN`",
            ))
        }
    }
}

fn is_at(origin: &str, host: &str) -> bool {
    origin.split_once("://").is_some_and(|(_, authority)| authority.eq_ignore_ascii_case(host))
}

fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = text(headers, header::AUTHORIZATION)?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

fn text(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}

pub(super) fn add_headers(response: &mut Response, headers: impl IntoIterator<Item = (HeaderName, &'static str)>) {
    response.headers_mut().extend(headers.into_iter().map(|(name, value)| (name, HeaderValue::from_static(value))));
}

pub(super) async fn guard(State(site): Shared, request: Request, next: Next) -> Result<Response, Problem> {
    site.access.check_site(request.headers())?;
    let origin = request.headers().get(header::ORIGIN).cloned();
    let verdict = site.access.check_token(request.headers()).and_then(|()| site.access.check_change(&request));
    let mut response = match verdict {
        // A preflight never carries the token.
        _ if request.method() == Method::OPTIONS => StatusCode::NO_CONTENT.into_response(),
        Ok(()) => next.run(request).await,
        Err(problem) => problem.into_response(),
    };
    add_headers(&mut response, PRIVATE);
    if let Some(origin) = origin {
        response.headers_mut().insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin);
        add_headers(&mut response, CORS);
    }
    Ok(response)
}

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(open_session))
}

/// Trade the token for a cookie, since `EventSource` and `<audio>` cannot send a header
#[utoipa::path(post, path = "/api/session", responses((status = 204, description = "The cookie is set")))]
async fn open_session(State(site): Shared, headers: HeaderMap) -> impl IntoResponse {
    let by_tls = text(&headers, header::ORIGIN).is_some_and(|origin| origin.starts_with("https:"));
    let secure = if by_tls { "; Secure" } else { "" };
    let cookie = |token| [(header::SET_COOKIE, format!("{COOKIE}{token}; Path=/; HttpOnly; SameSite=Strict{secure}"))];
    (StatusCode::NO_CONTENT, site.access.token.as_ref().map(cookie), ())
}
