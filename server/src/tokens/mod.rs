//! API tokens: what one allows, and how one is made.

mod command;

pub use command::{Args, run};
use jiff::Timestamp;
use ring::rand::{SystemRandom, generate};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::digest::fingerprint;

/// Tells ours from other secrets, for people and for scanners.
const PREFIX: &str = "aph_";
const LONGEST_NAME: usize = 100;
const LONGEST_IDENTIFIER: usize = 64;

/// What a token may do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Right {
    /// Start a browser's call, and nothing else. It is for a public page.
    Call,
    /// Read calls, recordings, messages and figures, and change nothing.
    Read,
    /// Read, and also place, drive and delete calls.
    Write,
}

/// All that is known of a token but its secret.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Token {
    pub id: String,
    /// Who or what holds it.
    pub name: String,
    /// Null is every tenant.
    pub tenant: Option<String>,
    /// The only agent that it may call.
    pub agent: Option<String>,
    pub may: Right,
    pub created_at: Option<Timestamp>,
    pub revoked_at: Option<Timestamp>,
}

/// A token to be made.
#[derive(Deserialize, ToSchema, clap::Args)]
#[serde(deny_unknown_fields)]
pub struct TokenRequest {
    /// Who or what will hold it. The access log shows this.
    #[schema(min_length = 1, max_length = 100, example = "front desk")]
    name: String,
    /// What it may do.
    #[arg(long)]
    may: Right,
    /// The tenant that it is for, as in the agents' files.
    #[arg(long)]
    #[schema(example = "default")]
    tenant: Option<String>,
    /// In place of a tenant. If it may write too, it is an operator's.
    #[arg(long)]
    #[serde(default)]
    all_tenants: bool,
    /// The only agent that it may call, if all that it may do is call.
    #[arg(long)]
    agent: Option<String>,
}

/// A token that has just been made.
#[derive(Serialize, ToSchema)]
pub struct NewToken {
    #[serde(flatten)]
    pub details: Token,
    /// The secret, which is shown this once.
    pub token: String,
}

impl Token {
    /// What `--token` allows. It is not stored.
    pub fn of_operator(name: &str) -> Self {
        let (id, name) = (name.to_owned(), name.to_owned());
        Self { id, name, tenant: None, agent: None, may: Right::Write, created_at: None, revoked_at: None }
    }
}

impl TokenRequest {
    pub fn mint(self) -> Result<NewToken, String> {
        self.check()?;
        let Self { name, may, tenant, agent, .. } = self;
        let created_at = Timestamp::from_millisecond(Timestamp::now().as_millisecond()).ok();
        let (id, name) = (random_hex::<8>()?, name.trim().to_owned());
        let details = Token { id, name, tenant, agent, may, created_at, revoked_at: None };
        Ok(NewToken { details, token: format!("{PREFIX}{}", random_hex::<32>()?) })
    }

    fn check(&self) -> Result<(), String> {
        let name = self.name.trim();
        let is_identifier = |text: &&String| {
            (1..=LONGEST_IDENTIFIER).contains(&text.len())
                && text.starts_with(|c: char| c.is_ascii_alphanumeric())
                && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        if !(1..=LONGEST_NAME).contains(&name.chars().count()) || name.contains(char::is_control) {
            Err(format!("a token's name must be 1 to {LONGEST_NAME} characters on one line"))
        } else if self.tenant.is_some() == self.all_tenants {
            Err("name the token's tenant, or else ask for all tenants; agents that name none are of `default`".into())
        } else if !self.tenant.iter().chain(&self.agent).all(|text| is_identifier(&text)) {
            Err(format!("a tenant or an agent is named by up to {LONGEST_IDENTIFIER} letters, digits, `-`, `_` or `.`"))
        } else if self.agent.is_some() && self.may != Right::Call {
            Err("only a token that may `call` can be kept to one agent".into())
        } else {
            Ok(())
        }
    }
}

/// What is stored of a secret. A secret is 256 random bits, so it needs no salt and no slow hash.
pub fn hash_of(secret: &str) -> String {
    fingerprint(&secret)
}

/// Whether it has the form of a token that was made here.
pub fn could_be_stored(secret: &str) -> bool {
    secret.starts_with(PREFIX)
}

fn random_hex<const BYTES: usize>() -> Result<String, String> {
    let bytes = generate::<[u8; BYTES]>(&SystemRandom::new()).map_err(|_| "the system gave no random numbers")?;
    Ok(bytes.expose().iter().map(|byte| format!("{byte:02x}")).collect())
}
