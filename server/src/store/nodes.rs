//! The roll of a cluster's nodes.

use jiff::Timestamp;

use super::Store;
use super::sql::{Done, Row, cells};

const COLUMNS: &str = "id, name, url, certificate, version, state, calls, max_calls, started_ms, beats";

/// What a node says of itself at each heartbeat.
#[derive(Clone, Debug, PartialEq)]
pub struct NodeRow {
    /// New at each start.
    pub id: String,
    pub name: String,
    /// Where the other nodes reach its HTTP listener.
    pub url: String,
    /// The fingerprint of its HTTPS certificate.
    pub certificate: Option<String>,
    pub version: String,
    pub state: String,
    pub calls: usize,
    pub max_calls: usize,
    pub started_at: Timestamp,
    pub beats: usize,
}

pub struct Roll {
    /// By name.
    pub nodes: Vec<NodeRow>,
    /// The ids of nodes that have live calls and no row.
    pub absent: Vec<String>,
}

impl Store {
    /// Writes this node's row, and reads everyone's. It blocks.
    pub fn beat(&self, own: &NodeRow) -> Result<Roll, String> {
        let put = format!(
            "INSERT INTO nodes ({COLUMNS}) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)
             ON CONFLICT (id) DO UPDATE SET certificate = excluded.certificate, state = excluded.state,
                                            calls = excluded.calls, beats = excluded.beats"
        );
        let absent = "SELECT DISTINCT node FROM calls
                      WHERE live = 1 AND node IS NOT NULL AND node NOT IN (SELECT id FROM nodes)";
        let NodeRow { id, name, url, certificate, version, state, calls, max_calls, started_at, beats } = own;
        let row = cells![id, name, url, certificate.as_ref(), version, state, *calls, *max_calls, *started_at, *beats];
        self.write(|sql| {
            sql.run(&put, row)?;
            Ok(Roll {
                nodes: sql.all(&format!("SELECT {COLUMNS} FROM nodes ORDER BY name, id"), &[], node)?,
                absent: sql.all(absent, &[], |mut row| row.text())?,
            })
        })
    }

    /// It blocks.
    pub fn strike_node(&self, id: &str) -> Result<(), String> {
        self.write(|sql| sql.run("DELETE FROM nodes WHERE id = $1", cells![id])).map(drop)
    }
}

fn node(mut row: Row) -> Done<NodeRow> {
    Ok(NodeRow {
        id: row.text()?,
        name: row.text()?,
        url: row.text()?,
        certificate: row.text_or_null()?,
        version: row.text()?,
        state: row.text()?,
        calls: row.integer()?,
        max_calls: row.integer()?,
        started_at: row.time()?,
        beats: row.integer()?,
    })
}
