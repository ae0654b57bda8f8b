//! The call page and the dashboard, from the files that are built into the binary.

use std::borrow::Cow;

use axum::http::{HeaderName, Uri, header};
use axum::response::{IntoResponse, Response};
use utoipa_axum::routes;

use super::access::add_headers;
use super::{Problem, Routes};

const FILES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/page.rs"));
const POLICY: &str = "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'";
const HEADERS: [(HeaderName, &str); 5] = [
    (header::CONTENT_SECURITY_POLICY, POLICY),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "same-origin"),
    (header::CACHE_CONTROL, "no-cache"),
    // The files hold no data, and other sites import the calling module.
    (header::ACCESS_CONTROL_ALLOW_ORIGIN, "*"),
];

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(file))
}

/// The call page and the dashboard
#[utoipa::path(get, path = "/", operation_id = "get_page", responses(
    (status = 200, description = "The page", body = String, content_type = "text/html"),
))]
pub(super) async fn file(uri: Uri) -> Result<Response, Problem> {
    let name = Some(uri.path().trim_start_matches('/')).filter(|name| !name.is_empty()).unwrap_or("index.html");
    let content = content(name).ok_or(Problem::not_found("nothing is here; /api/openapi.json lists the routes"))?;
    let media_type = match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        Some("png") => "image/png",
        _ => "text/plain; charset=utf-8",
    };
    let mut response = ([(header::CONTENT_TYPE, media_type)], content).into_response();
    add_headers(&mut response, HEADERS);
    Ok(response)
}

fn content(name: &str) -> Option<Cow<'static, [u8]>> {
    // For work on the page, a debug build can read it from a folder.
    if cfg!(debug_assertions)
        && let Some(folder) = std::env::var_os("ANTIPHON_PAGE_DIR").filter(|_| !name.contains(".."))
    {
        return std::fs::read(std::path::Path::new(&folder).join(name)).ok().map(Cow::Owned);
    }
    FILES.iter().find(|(route, _)| *route == name).map(|(_, content)| Cow::Borrowed(*content))
}
