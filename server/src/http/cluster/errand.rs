//! A client's request, as it is passed to another node. It keeps the client's `Host` and credentials, so the other node
//! judges it as this one did, and a node has no rights of its own.

use std::error::Error;

use axum::body::{Body, Bytes};
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, header};
use axum::response::Response;

use crate::cluster::Member;
use crate::http::Problem;
use crate::http::listener::Peer;

/// On a request, the id of the node that it is meant for. On the answer, the id of the node that gave it.
pub(super) const NODE: HeaderName = HeaderName::from_static("antiphon-node");
/// RFC 9110 §7.6.1. The body has been read whole, so there is nothing left to expect.
const FOR_ONE_HOP: [HeaderName; 5] =
    [header::CONNECTION, header::UPGRADE, header::TE, header::TRANSFER_ENCODING, header::EXPECT];

#[derive(Clone)]
pub(super) struct Errand {
    method: Method,
    target: String,
    headers: HeaderMap,
    body: Bytes,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Miss {
    #[error("does not have it")]
    NotThere,
    #[error("did not answer in time")]
    Late,
    #[error("cannot be reached: {0}")]
    Unreachable(String),
    #[error("answered {0}; the nodes must have the same --token, --allow-origin and Twilio settings")]
    Refused(StatusCode),
    #[error("is not the one that answers at its address; it has been restarted, or needs --advertise")]
    Replaced,
}

impl Errand {
    pub(super) fn new(request: &Parts, body: Bytes) -> Self {
        let mut headers = request.headers.clone();
        if !headers.contains_key(header::SEC_WEBSOCKET_KEY) {
            FOR_ONE_HOP.iter().for_each(|name| _ = headers.remove(name));
        }
        if let Some(Ok(client)) =
            request.extensions.get().map(|it: &Peer| HeaderValue::try_from(it.address.to_string()))
        {
            headers.append("x-forwarded-for", client);
        }
        let target = request.uri.path_and_query().map(ToString::to_string).unwrap_or_default();
        Self { method: request.method.clone(), target, headers, body }
    }

    pub(super) async fn send(&self, to: &Member) -> Result<reqwest::Response, Miss> {
        let request = to.client.request(self.method.clone(), format!("{}{}", to.row.url, self.target));
        let answer =
            request.headers(self.headers.clone()).header(NODE, &to.row.id).body(self.body.clone()).send().await?;
        match answer.headers().get(NODE) {
            None => Err(Miss::Refused(answer.status())),
            Some(id) if *id != to.row.id => Err(Miss::Replaced),
            Some(_) if answer.status() == StatusCode::MISDIRECTED_REQUEST => Err(Miss::NotThere),
            Some(_) => Ok(answer),
        }
    }
}

/// The other node's status and headers, for the client.
pub(super) fn head_of(answer: &reqwest::Response) -> Response {
    let mut response = Response::new(Body::empty());
    (*response.status_mut(), *response.headers_mut()) = (answer.status(), answer.headers().clone());
    response.headers_mut().remove(NODE);
    if answer.status() != StatusCode::SWITCHING_PROTOCOLS {
        FOR_ONE_HOP.iter().for_each(|name| _ = response.headers_mut().remove(name));
    }
    response
}

impl From<reqwest::Error> for Miss {
    fn from(error: reqwest::Error) -> Self {
        if error.is_timeout() && !error.is_connect() {
            return Self::Late;
        }
        // The outer errors name the URL, which may hold a secret.
        let causes = std::iter::successors(error.source(), |&cause| cause.source());
        Self::Unreachable(causes.last().map_or("the request failed".into(), ToString::to_string))
    }
}

impl Miss {
    pub(super) fn problem(&self, node: &str) -> Problem {
        let status = if matches!(self, Self::Late) { StatusCode::GATEWAY_TIMEOUT } else { StatusCode::BAD_GATEWAY };
        Problem::new(status, format!("node `{node}`, which has this call, {self}"))
    }
}
