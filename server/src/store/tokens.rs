//! API tokens, of whose secrets only hashes are kept.

use std::collections::BTreeMap;
use std::io::Write;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Store;
use super::sql::{Done, Row, cells};
use crate::tokens::{NewToken, Token, hash_of};

const COLUMNS: &str = "id, name, tenant, agent, may, created_ms, revoked_ms";
/// Under `--data`, for a server that starts while the database is down.
const COPY: &str = "tokens.json";
const COPY_FORMAT: u32 = 1;

/// The tokens that are in force.
#[derive(Default, Serialize, Deserialize)]
pub struct TokenSet {
    format: u32,
    /// How many tokens have been made, and how many revoked. Both only grow, so they tell when a set is stale.
    pub counts: [usize; 2],
    pub by_hash: BTreeMap<String, Token>,
}

fn token(row: &mut Row) -> Done<Token> {
    Ok(Token {
        id: row.text()?,
        name: row.text()?,
        tenant: row.text_or_null()?,
        agent: row.text_or_null()?,
        may: serde_json::from_value(row.text()?.into())?,
        created_at: Some(row.time()?),
        revoked_at: row.integer_or_null()?.map(Timestamp::from_millisecond).transpose()?,
    })
}

impl Store {
    pub fn add_token(&self, new: &NewToken) -> Result<(), String> {
        let Token { id, name, tenant, agent, may, created_at, .. } = &new.details;
        let statement = "INSERT INTO api_tokens (id, hash, name, tenant, agent, may, created_ms)
                         VALUES ($1, $2, $3, $4, $5, $6, $7)";
        let (hash, may) = (hash_of(&new.token), serde_json::json!(may));
        let cells = cells![id, hash, name, tenant.as_ref(), agent.as_ref(), may.as_str(), *created_at];
        self.write(|sql| sql.run(statement, cells)).map(drop)
    }

    /// One that is revoked already keeps its time. `None` if there is no such one.
    pub fn revoke_token(&self, id: &str) -> Result<Option<Token>, String> {
        let statement =
            format!("UPDATE api_tokens SET revoked_ms = coalesce(revoked_ms, $1) WHERE id = $2 RETURNING {COLUMNS}");
        self.write(|sql| Ok(sql.all(&statement, cells![Timestamp::now(), id], |mut row| token(&mut row))?.pop()))
    }

    /// Oldest first, with those that are revoked.
    pub fn tokens(&self) -> Result<Vec<Token>, String> {
        let statement = format!("SELECT {COLUMNS} FROM api_tokens ORDER BY created_ms, id");
        self.read(|sql| sql.all(&statement, &[], |mut row| token(&mut row)))
    }

    /// `None` if the set with these counts is still the one in force.
    pub fn token_set_unless(&self, known: Option<[usize; 2]>) -> Result<Option<TokenSet>, String> {
        self.read(|sql| {
            let counting = "SELECT count(*), count(revoked_ms) FROM api_tokens";
            let counts = sql.all(counting, &[], |mut row| Ok([row.integer()?, row.integer()?]))?.pop();
            let Some(counts) = counts.filter(|counts| Some(*counts) != known) else { return Ok(None) };
            let statement = format!("SELECT hash, {COLUMNS} FROM api_tokens WHERE revoked_ms IS NULL");
            let by_hash = sql.all(&statement, &[], |mut row| Ok((row.text()?, token(&mut row)?)))?;
            Ok(Some(TokenSet { format: COPY_FORMAT, counts, by_hash: by_hash.into_iter().collect() }))
        })
    }

    pub fn keep_copy_of_tokens(&self, set: &TokenSet) -> Result<(), String> {
        let path = self.folder.join(COPY);
        let replace = || -> Done<()> {
            let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
            file.write_all(&serde_json::to_vec(set)?)?;
            file.as_file().sync_all()?;
            Ok(file.persist(&path).map(drop)?)
        };
        replace().map_err(|cause| format!("cannot write {}: {cause}", path.display()))
    }

    /// `None` if there is no copy. One that cannot be read lets nobody in.
    pub fn copy_of_tokens(&self) -> Option<TokenSet> {
        let read = serde_json::from_slice::<TokenSet>(&std::fs::read(self.folder.join(COPY)).ok()?).ok();
        let unreadable = TokenSet { counts: [usize::MAX; 2], ..TokenSet::default() };
        Some(read.filter(|set| set.format == COPY_FORMAT).unwrap_or(unreadable))
    }
}
