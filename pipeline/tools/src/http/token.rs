//! OAuth2 client credentials (RFC 6749 §4.4). Every call of an agent shares one token, and one request for the next.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use parking_lot::Mutex;
use percent_encoding::utf8_percent_encode;
use reqwest::Client;
use reqwest::header::{ACCEPT, CONTENT_TYPE};
use serde_json::Value;
use tokio::time::{Instant, timeout};
use url::{Url, form_urlencoded};

use crate::Grant;
use crate::arguments::as_text;
use crate::outcome::with_causes;
use crate::template::RESERVED;

const PATIENCE: Duration = Duration::from_secs(15);
/// A token is replaced in the last quarter of its life, but no earlier than this before its end.
const MOST_AHEAD: Duration = Duration::from_secs(60);
/// Also the life of a token whose issuer names none. A 401 ends any token sooner.
const LONGEST_LIFE: Duration = Duration::from_secs(86_400);
/// RFC 6749 §5.2. Nothing else of a refusal is repeated, since an issuer may quote what it was sent.
const ERRORS: [&str; 6] = [
    "invalid_request",
    "invalid_client",
    "invalid_grant",
    "unauthorized_client",
    "unsupported_grant_type",
    "invalid_scope",
];

type Fetch = Shared<BoxFuture<'static, Result<Arc<str>, String>>>;

pub(crate) struct Tokens {
    service: String,
    grant: Grant,
    url: Url,
    client: Client,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    held: Option<Token>,
    fetch: Option<Fetch>,
}

struct Token {
    text: Arc<str>,
    ageing: Instant,
    expires: Instant,
}

impl Token {
    fn new(text: &str, asked: Instant, expires_in: &Value) -> Self {
        // Some issuers write the number as text.
        let life = as_text(expires_in).and_then(|text| Duration::try_from_secs_f64(text.parse().ok()?).ok());
        let life = life.map_or(LONGEST_LIFE, |life| life.min(LONGEST_LIFE));
        Self { text: text.into(), ageing: asked + life - MOST_AHEAD.min(life / 4), expires: asked + life }
    }
}

impl Tokens {
    pub fn new(service: &str, grant: Grant) -> Result<Arc<Self>, String> {
        let url = grant.url.0.parse().map_err(|cause| format!("`token_url` is not a URL: {cause}"))?;
        Ok(Arc::new(Self {
            service: service.into(),
            client: super::client(&url)?,
            url,
            grant,
            state: Mutex::default(),
        }))
    }

    /// Starts to fetch the first token, so that no caller waits for it.
    pub fn warm(self: &Arc<Self>) {
        let mut state = self.state.lock();
        if state.held.is_none() {
            drop(self.join_fetch(&mut state));
        }
    }

    /// A token that has not expired, and is newer than the one that was just `refused`.
    pub async fn get(self: &Arc<Self>, refused: Option<&str>) -> Result<Arc<str>, String> {
        let fetch = {
            let (mut state, now) = (self.state.lock(), Instant::now());
            state.held.take_if(|held| held.expires <= now || Some(&*held.text) == refused);
            match state.held.as_ref().map(|held| (held.text.clone(), held.ageing <= now)) {
                Some((text, is_ageing)) => {
                    if is_ageing {
                        drop(self.join_fetch(&mut state));
                    }
                    return Ok(text);
                }
                None => self.join_fetch(&mut state),
            }
        };
        fetch.await
    }

    /// It runs on a task of its own, so that it outlives the reply that asked for it.
    fn join_fetch(self: &Arc<Self>, state: &mut State) -> Fetch {
        let start = || {
            let task = tokio::spawn(self.clone().replace());
            task.map(|ended| ended.unwrap_or_else(|error| Err(error.to_string()))).boxed().shared()
        };
        state.fetch.get_or_insert_with(start).clone()
    }

    async fn replace(self: Arc<Self>) -> Result<Arc<str>, String> {
        let issued = timeout(PATIENCE, self.ask()).await.unwrap_or_else(|_| Err("it did not answer in 15 s".into()));
        let mut state = self.state.lock();
        state.fetch = None;
        match issued {
            Ok(token) => Ok(state.held.insert(token).text.clone()),
            Err(cause) => {
                let cause = format!("no token came from `services.{}.token_url`: {cause}", self.service);
                tracing::warn!("{cause}");
                Err(cause)
            }
        }
    }

    async fn ask(&self) -> Result<Token, String> {
        let asked = Instant::now();
        let response = self.request().send().await.map_err(|error| with_causes(&error.without_url()))?;
        let status = response.status();
        let body = super::read(response).await.map_err(|unread| unread.detail.unwrap_or_default())?;
        let body: Value = serde_json::from_str(body.trim_start_matches('\u{feff}')).unwrap_or_default();
        let text = body["access_token"].as_str().filter(|text| status.is_success() && !text.is_empty());
        let Some(text) = text else {
            return Err(match ERRORS.iter().find(|error| body["error"] == **error) {
                Some(error) => format!("it answered {status}, {error}; check `client_id`, `client_secret` and `scope`"),
                None => format!("it answered {status}, with no `access_token`"),
            });
        };
        Ok(Token::new(text, asked, &body["expires_in"]))
    }

    fn request(&self) -> reqwest::RequestBuilder {
        let Grant { client_id, client_secret, in_form, form, .. } = &self.grant;
        let mut request = self.client.post(self.url.clone()).header(ACCEPT, "application/json");
        let mut body = form_urlencoded::Serializer::new(String::new());
        body.append_pair("grant_type", "client_credentials").extend_pairs(&form.0);
        if *in_form {
            body.append_pair("client_id", client_id).append_pair("client_secret", &client_secret.0);
        } else {
            // RFC 6749 §2.3.1: each is escaped before the two are joined.
            let [user, password] = [client_id, &client_secret.0].map(|text| utf8_percent_encode(text, RESERVED));
            request = request.basic_auth(user, Some(password));
        }
        request.header(CONTENT_TYPE, "application/x-www-form-urlencoded").body(body.finish())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_token_is_replaced_ahead_of_its_end_whatever_life_it_is_given() {
        let asked = Instant::now();
        let day = [86_340, 86_400];
        let lives = [
            (json!(3_600), [3_540, 3_600]),
            (json!("8"), [6, 8]),
            (json!(null), day),
            (json!(-1), day),
            (json!(1e18), day),
        ];
        for (life, seconds) in lives {
            let token = Token::new("t", asked, &life);
            assert_eq!([token.ageing, token.expires].map(|at| (at - asked).as_secs()), seconds, "{life}");
        }
    }
}
