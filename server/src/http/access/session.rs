//! The cookie that stands in for the header.

use axum::Extension;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::IntoResponse;
use utoipa_axum::routes;

use super::text;
use crate::http::Routes;
use crate::http::listener::Peer;

const COOKIE: &str = "antiphon_token=";

/// The secret that the guard accepted. `None` on a server that asks for none.
#[derive(Clone)]
pub(super) struct Accepted(pub(super) Option<String>);

pub(in crate::http) fn routes() -> Routes {
    Routes::new().routes(routes!(open_session, close_session))
}

pub(super) fn secrets_in_cookies(headers: &HeaderMap) -> Vec<&str> {
    let cookies = text(headers, header::COOKIE).unwrap_or_default().split(';');
    // Each that is unknown costs a look at the database.
    cookies.filter_map(|cookie| cookie.trim().strip_prefix(COOKIE)).take(4).collect()
}

/// Trade the token for a cookie, since `EventSource` and `<audio>` cannot send a header
#[utoipa::path(post, path = "/api/session", responses((status = 204, description = "The cookie is set")))]
async fn open_session(
    Extension(Accepted(secret)): Extension<Accepted>,
    Extension(peer): Extension<Peer>,
    headers: HeaderMap,
) -> impl IntoResponse {
    let by_tls = peer.by_tls || text(&headers, header::ORIGIN).is_some_and(|origin| origin.starts_with("https:"));
    let secure = if by_tls { "; Secure" } else { "" };
    let cookie =
        |secret| [(header::SET_COOKIE, format!("{COOKIE}{secret}; Path=/; HttpOnly; SameSite=Strict{secure}"))];
    (StatusCode::NO_CONTENT, secret.map(cookie), ())
}

/// Have the browser forget the cookie
#[utoipa::path(delete, path = "/api/session", responses((status = 204, description = "The cookie is removed")))]
async fn close_session() -> impl IntoResponse {
    (StatusCode::NO_CONTENT, [(header::SET_COOKIE, format!("{COOKIE}; Path=/; Max-Age=0"))])
}
