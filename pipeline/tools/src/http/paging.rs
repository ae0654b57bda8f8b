//! Finds a result's next page.

use reqwest::header::{CONTENT_TYPE, HeaderMap, LINK};
use reqwest::{Method, Request};
use serde_json::Value;

use super::link::next_link;
use crate::Pages;
use crate::arguments::as_text;

/// Makes `request`, which gave page `number`, into the request for the next, and says whether there is one.
pub(super) fn turn(
    pages: &Pages,
    number: u32,
    request: &mut Request,
    headers: &HeaderMap,
    body: &Value,
) -> Result<bool, String> {
    let next = match &pages.next {
        Some(path) => path.all(body).into_iter().find_map(as_text),
        None => headers.get_all(LINK).iter().find_map(|links| next_link(links.to_str().ok()?)).map(String::from),
    };
    let Some(next) = next.filter(|next| !next.is_empty()) else { return Ok(false) };
    if number == pages.most {
        return Err(format!("the result has more than {number} pages; narrow the request, or raise `pages.most`"));
    }
    if let Some(cursor) = &pages.query {
        let others: Vec<_> = request.url().query_pairs().into_owned().filter(|(name, _)| name != cursor).collect();
        request.url_mut().query_pairs_mut().clear().extend_pairs(others).append_pair(cursor, &next);
        return Ok(true);
    }
    let url = request.url().join(&next).map_err(|cause| format!("the link to the next page is not a URL: {cause}"))?;
    if url.origin() != request.url().origin() {
        return Err("the next page is at another scheme, host or port, where our credentials must not go".into());
    }
    (*request.url_mut(), *request.method_mut(), *request.body_mut()) = (url, Method::GET, None);
    request.headers_mut().remove(CONTENT_TYPE);
    Ok(true)
}
