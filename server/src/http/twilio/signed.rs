//! Requests that have been shown to come from Twilio.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::extract::ws::WebSocketUpgrade;
use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::StatusCode;
use axum::http::request::Parts;
use url::form_urlencoded;

use super::Twilio;
use super::signature::{Base, Form};
use crate::http::listener::Peer;
use crate::http::{Problem, body};

const FORM_KIB: usize = 64;

/// `None` while the server has no auth token.
type State = Option<Arc<Twilio>>;

/// A webhook's request.
pub(super) struct Hook {
    pub twilio: Arc<Twilio>,
    pub base: Base,
    pub path: String,
    pub query: BTreeMap<String, String>,
    form: Form,
}

/// A request for a stream's WebSocket.
pub(super) struct Upgrade {
    pub twilio: Arc<Twilio>,
    pub base: Base,
    pub socket: WebSocketUpgrade,
}

impl Hook {
    /// Empty if Twilio did not send it.
    pub fn field(&self, name: &str) -> &str {
        self.form.iter().find(|(own, _)| own == name).map_or("", |(_, value)| value)
    }
}

impl FromRequest<State> for Hook {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &State) -> Result<Self, Problem> {
        let (parts, form) = request.into_parts();
        let form = form_urlencoded::parse(&body::read(form, FORM_KIB).await?).into_owned().collect();
        let (twilio, base) = verified(state, &parts, Some(&form))?;
        let query = form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes()).into_owned().collect();
        Ok(Self { twilio, base, path: parts.uri.path().into(), query, form })
    }
}

impl FromRequestParts<State> for Upgrade {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &State) -> Result<Self, Problem> {
        let (twilio, base) = verified(state, parts, None)?;
        let socket = WebSocketUpgrade::from_request_parts(parts, state).await;
        let socket =
            socket.map_err(|_| Problem::bad_request("this is a WebSocket; have the proxy pass `Upgrade` on"))?;
        Ok(Self { twilio, base, socket })
    }
}

fn verified(state: &State, parts: &Parts, form: Option<&Form>) -> Result<(Arc<Twilio>, Base), Problem> {
    let twilio = state.clone().ok_or(Problem::not_found("Twilio is off; start the server with TWILIO_AUTH_TOKEN"))?;
    let by_tls = parts.extensions.get::<Peer>().is_some_and(|peer| peer.by_tls);
    let base = Base::of(twilio.account.public.as_ref(), &parts.headers, by_tls);
    let base = base.ok_or(Problem::bad_request("the request has no valid `Host`"))?;
    if base.is_signed(&twilio.account.token, &parts.uri, &parts.headers, form) {
        return Ok((twilio, base));
    }
    twilio.board.metrics.call_refused("forbidden");
    // Twilio's debugger shows this to the account's owner.
    let url = base.http(parts.uri.path());
    let cause = format!("X-Twilio-Signature does not fit {url}; check TWILIO_AUTH_TOKEN and --twilio-url");
    Err(Problem::new(StatusCode::FORBIDDEN, cause))
}
