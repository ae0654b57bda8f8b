//! The flags that turn Twilio on, and the one request that we make of its API.

use std::time::Duration;

use reqwest::header::CONTENT_TYPE;
use reqwest::redirect::Policy;
use tokio::sync::OnceCell;
use url::{Url, form_urlencoded};

use super::twiml::Twiml;

const PATIENCE: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
#[command(next_help_heading = "Twilio")]
pub struct TwilioArgs {
    /// The account's auth token. It turns on the routes under /twilio.
    #[arg(long, value_name = "TOKEN", env = "TWILIO_AUTH_TOKEN", hide_env_values = true)]
    twilio_token: Option<String>,
    /// Where Twilio reaches this server, such as `https://voice.example` [default: from each request's headers].
    #[arg(long, value_name = "URL", env = "ANTIPHON_TWILIO_URL", value_parser = base_url)]
    twilio_url: Option<Url>,
    /// Twilio's API, for transfers. Another region has another address.
    #[arg(long, value_name = "URL", default_value = "https://api.twilio.com", value_parser = base_url)]
    twilio_api: Url,
}

fn base_url(text: &str) -> Result<Url, &'static str> {
    let is_plain = |url: &Url| url.query().is_none() && url.fragment().is_none() && url.username().is_empty();
    let url = Url::parse(text.trim()).ok().filter(|url| ["http", "https"].contains(&url.scheme()) && is_plain(url));
    let url = url.ok_or("write a whole address with no query, such as https://voice.example")?;
    if url.path().contains("/twilio/voice") { Err("leave out /twilio/voice, which is added for you") } else { Ok(url) }
}

pub(super) struct Account {
    pub token: String,
    pub public: Option<Url>,
    api: Url,
    client: OnceCell<reqwest::Client>,
}

/// Why a call may not have been given its new TwiML.
pub(super) enum UpdateError {
    /// It was not, and this status says why.
    Refused(u16),
    /// It may have been.
    Unsure,
}

impl Account {
    pub fn new(args: &TwilioArgs) -> Option<Self> {
        let token = args.twilio_token.as_deref().map(str::trim).filter(|token| !token.is_empty())?.to_owned();
        Some(Self { token, public: args.twilio_url.clone(), api: args.twilio_api.clone(), client: OnceCell::new() })
    }

    /// Has a live call leave its stream and follow `twiml`. It is never sent twice, which would ring twice.
    pub async fn update(&self, account: &str, call: &str, twiml: &Twiml) -> Result<(), UpdateError> {
        let url =
            format!("{}/2010-04-01/Accounts/{account}/Calls/{call}.json", self.api.as_str().trim_end_matches('/'));
        let form = form_urlencoded::Serializer::new(String::new()).append_pair("Twiml", &twiml.document()).finish();
        let sending = async {
            let client = self.client.get_or_try_init(|| async { self.new_client() }).await?;
            let request = client.post(url).basic_auth(account, Some(&self.token));
            request.header(CONTENT_TYPE, "application/x-www-form-urlencoded").body(form).send().await
        };
        let response = sending.await.map_err(|error| {
            let never_left = error.is_connect() || error.is_builder();
            tracing::warn!("Twilio's API was not heard from: {}", error.without_url());
            if never_left { UpdateError::Refused(503) } else { UpdateError::Unsure }
        })?;
        let status = response.status();
        if status.is_success() {
            return Ok(());
        }
        let code = response.json::<serde_json::Value>().await.ok().and_then(|body| body["code"].as_u64());
        let code = code.map(|code| format!(" (its error {code})")).unwrap_or_default();
        tracing::warn!("Twilio's API answered a transfer with {status}{code}");
        Err(if status.is_server_error() { UpdateError::Unsure } else { UpdateError::Refused(status.as_u16()) })
    }

    fn new_client(&self) -> reqwest::Result<reqwest::Client> {
        let builder = reqwest::Client::builder().timeout(PATIENCE).redirect(Policy::none());
        // Plain HTTP is for a mock, and the token must not cross a proxy in the clear.
        if self.api.scheme() == "http" { builder.no_proxy() } else { builder }.build()
    }
}
