//! `antiphon tokens`: makes, lists and revokes tokens in the store, whether or not a server runs.

use std::path::PathBuf;

use serde_json::json;

use super::{Token, TokenRequest};
use crate::failure::Failure;
use crate::store::{Location, Store};
use crate::table::{Table, print};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Make a token, and print it. It cannot be shown again.
    Create {
        #[command(flatten)]
        request: TokenRequest,
        #[command(flatten)]
        place: Place,
    },
    /// List the tokens, with no secrets.
    List {
        /// Print JSON.
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        place: Place,
    },
    /// Revoke a token. Running servers refuse it within two seconds.
    Revoke {
        /// Its id, from `antiphon tokens list`.
        id: String,
        #[command(flatten)]
        place: Place,
    },
}

#[derive(clap::Args)]
struct Place {
    /// The server's folder.
    #[arg(long, value_name = "DIR", default_value = "data", env = "ANTIPHON_DATA")]
    data: PathBuf,
    #[command(flatten)]
    database: Location,
}

impl Place {
    fn with_store<T>(&self, work: impl FnOnce(&Store) -> Result<T, String>) -> Result<T, String> {
        tokio::task::block_in_place(|| {
            let store = self.database.open(&self.data)?;
            let result = work(&store);
            store.close();
            result
        })
    }
}

pub fn run(args: Args) -> Result<(), Failure> {
    let output = match args.action {
        Action::Create { request, place } => {
            let new = request.mint().map_err(Failure::Usage)?;
            place.with_store(|store| store.add_token(&new))?;
            eprintln!("Made the token with the id {}. Keep it now: only its hash is stored.", new.details.id);
            format!("{}\n", new.token)
        }
        Action::List { json, place } => match place.with_store(Store::tokens)? {
            tokens if json => format!("{:#}\n", json!({"tokens": tokens})),
            tokens if tokens.is_empty() => "There are no tokens. `antiphon tokens create` makes one.\n".into(),
            tokens => Table::of(tokens.iter().map(row)).to_string(),
        },
        Action::Revoke { id, place } => {
            let unknown = || Failure::Usage("no token has this id; see `antiphon tokens list`".into());
            let token = place.with_store(|store| store.revoke_token(id.trim()))?.ok_or_else(unknown)?;
            format!("Revoked `{}`.\n", token.name)
        }
    };
    Ok(print(&output)?)
}

fn row(token: &Token) -> serde_json::Value {
    let [created, revoked] = [token.created_at, token.revoked_at].map(|time| time.map(|time| format!("{time:.0}")));
    let Token { id, name, tenant, agent, may, .. } = token;
    let tenant = tenant.as_deref().unwrap_or("(all)");
    json!({"id": id, "name": name, "tenant": tenant, "agent": agent, "may": may, "created": created, "revoked": revoked})
}
