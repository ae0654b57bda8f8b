//! A service's pointer to its next page. Nothing is sent.

use reqwest::header::{HeaderMap, HeaderValue, LINK};
use reqwest::{Method, Request};
use url::Url;

use self::path::Path;

#[path = "../../../pipeline/tools/src/http/link.rs"]
mod link;

#[path = "../../../pipeline/tools/src/http/paging.rs"]
mod paging;

#[allow(dead_code, reason = "the tools use the rest")]
#[path = "../../../pipeline/tools/src/path.rs"]
mod path;

pub(crate) struct Pages {
    next: Option<Path>,
    query: Option<String>,
    most: u32,
}

/// `reply` is taken as a body with a link or a cursor at `path`, and as a `Link` header.
pub(crate) fn turn(path: &str, reply: &str) {
    let first = Url::parse("https://service.invalid/fhir/Slot?page=1").unwrap();
    let headers = HeaderMap::from_iter(HeaderValue::from_str(reply).map(|value| (LINK, value)));
    let (next, body) = (Path::parse(path).ok(), serde_json::from_str(reply).unwrap_or_default());
    for (next, query) in [(None, None), (next.clone(), None), (next, Some("page".into()))] {
        let mut request = Request::new(Method::POST, first.clone());
        let _ = paging::turn(&Pages { next, query, most: 2 }, 1, &mut request, &headers, &body);
        assert_eq!((request.url().scheme(), request.url().origin()), (first.scheme(), first.origin()));
    }
}
