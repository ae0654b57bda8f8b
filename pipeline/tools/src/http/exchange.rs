//! One request of a tool, with its token and its further pages.

use std::sync::Arc;

use reqwest::header::{CONTENT_TYPE, HeaderMap};
use reqwest::{Client, Response, StatusCode};
use serde_json::Value;
use tokio::time::{Instant, timeout_at};

use super::{Tokens, filling, paging, read, set};
use crate::arguments::{Values, as_text};
use crate::outcome::{MAX_ROWS, with_causes};
use crate::{Branch, Outcome, Picking, Request};

pub(crate) struct Exchange<'a> {
    pub client: &'a Client,
    pub tokens: Option<&'a Arc<Tokens>>,
    pub request: &'a Request,
    pub values: &'a Values,
    pub writes: bool,
    pub deadline: Instant,
}

/// A 2xx reply.
struct Page {
    status: u16,
    headers: HeaderMap,
    body: Result<Value, Outcome>,
}

impl Exchange<'_> {
    /// The rows of every page. A part of a result could be taken for the whole, so a page that fails, fails it all.
    pub async fn run(&self, headers: &[(&str, String)]) -> Result<Outcome, Outcome> {
        let mut filled = filling::fill(self.request, self.values, headers).map_err(Outcome::error)?;
        let mut rows = Vec::new();
        for number in 1.. {
            let Page { status, headers, body } = self.page(&filled).await?;
            let next = match (&self.request.pages, &body) {
                (Some(pages), Ok(body)) if !self.writes => {
                    paging::turn(pages, number, &mut filled, &headers, body).map_err(Outcome::error)?
                }
                _ => false,
            };
            let outcome = self.request.picking.outcome(body, self.writes, &self.values.zone);
            let outcome = Outcome { status: Some(status), ..outcome };
            if outcome.detail.is_some() {
                return Ok(outcome);
            }
            rows.extend(outcome.rows);
            if rows.len() > MAX_ROWS {
                break;
            }
            if !next {
                return Ok(Outcome { status: Some(status), ..Outcome::found(rows, self.writes) });
            }
        }
        Err(Outcome::too_large())
    }

    async fn page(&self, filled: &reqwest::Request) -> Result<Page, Outcome> {
        let response = self.authorized(filled).await?;
        let (status, headers) = (response.status(), response.headers().clone());
        let failed = |outcome: Outcome, may_have_run: bool| {
            Err(Outcome { status: Some(status.as_u16()), ..outcome }.unsure_if(self.writes && may_have_run))
        };
        if !status.is_success() {
            let outcome =
                Outcome::failed(Branch::Status(status.as_u16()), format_args!("the server answered {status}"));
            // A server can fail after it has written, and RFC 9110 §15.4.4 lets it answer a write with a redirect.
            return failed(outcome, status.is_server_error() || matches!(status.as_u16(), 302 | 303));
        }
        let is_html = headers.get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"text/html"));
        let text = timeout_at(self.deadline, read(response)).await.unwrap_or_else(|_| Err(Outcome::timeout()));
        let is_markup =
            text.as_ref().is_ok_and(|text| text.trim_start_matches('\u{feff}').trim_start().starts_with('<'));
        // A proxy's sign-in or maintenance page may come with a 200, and says nothing of what the service did.
        if is_html && is_markup && (self.request.picking != Picking::default() || !self.request.expect.is_empty()) {
            return failed(Outcome::error("the reply is an HTML page, not JSON"), true);
        }
        let body = text.and_then(|text| self.request.picking.parse(&text));
        for (path, wanted) in &self.request.expect {
            match &body {
                Ok(body) if path.all(body).into_iter().any(|found| as_text(found).as_ref() == Some(wanted)) => {}
                Ok(_) => return failed(Outcome::error(format_args!("the reply's `{path}` is not {wanted}")), true),
                Err(unread) => return failed(unread.clone(), true),
            }
        }
        Ok(Page { status: status.as_u16(), headers, body })
    }

    /// A 401 says that the request was not applied (RFC 9110 §15.5.2), so even a write may go again with a new token.
    async fn authorized(&self, filled: &reqwest::Request) -> Result<Response, Outcome> {
        let Some(tokens) = self.tokens else { return self.send(filled, None).await };
        let token = self.token(tokens, None).await?;
        let response = self.send(filled, Some(&token)).await?;
        if response.status() != StatusCode::UNAUTHORIZED {
            return Ok(response);
        }
        self.send(filled, Some(&self.token(tokens, Some(&token)).await?)).await
    }

    async fn token(&self, tokens: &Arc<Tokens>, refused: Option<&str>) -> Result<Arc<str>, Outcome> {
        let token = timeout_at(self.deadline, tokens.get(refused)).await;
        token
            .map_err(|_| Outcome::failed(Branch::Timeout, "no token came within its `timeout`"))?
            .map_err(Outcome::error)
    }

    async fn send(&self, filled: &reqwest::Request, token: Option<&str>) -> Result<Response, Outcome> {
        let mut request = filled.try_clone().expect("its body is not a stream");
        if let Some(token) = token {
            set(request.headers_mut(), "authorization", &format!("Bearer {token}")).map_err(Outcome::error)?;
        }
        match timeout_at(self.deadline, self.client.execute(request)).await {
            Ok(Ok(response)) => Ok(response),
            Ok(Err(error)) => {
                let sent = !error.is_connect();
                Err(Outcome::error(with_causes(&error.without_url())).unsure_if(self.writes && sent))
            }
            Err(_) => Err(Outcome::timeout().unsure_if(self.writes)),
        }
    }
}
