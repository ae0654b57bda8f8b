//! Agents that have been switched off, which stay off after a restart.

use jiff::Timestamp;

use super::Store;
use super::sql::cells;

impl Store {
    pub fn switch_agent(&self, tenant: &str, agent: &str, on: bool) -> Result<(), String> {
        let off = "INSERT INTO agents_off (tenant, agent, since_ms) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING";
        let switched = self.ledger.lock().write(|sql| match on {
            true => sql.run("DELETE FROM agents_off WHERE tenant = $1 AND agent = $2", cells![tenant, agent]),
            false => sql.run(off, cells![tenant, agent, Timestamp::now()]),
        });
        switched.map(drop)
    }

    /// Each one's tenant and name.
    pub fn switched_off(&self) -> Result<Vec<(String, String)>, String> {
        let statement = "SELECT tenant, agent FROM agents_off ORDER BY tenant, agent";
        self.ledger.lock().read(|sql| sql.all(statement, &[], |mut row| Ok((row.text()?, row.text()?))))
    }
}
