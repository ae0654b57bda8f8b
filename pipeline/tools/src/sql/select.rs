//! A SELECT over the rows of a tool's earlier steps, on a database in memory that lasts for that one statement.

use rusqlite::{Connection, params_from_iter};
use serde_json::Value;
use tokio::time::Instant;

use super::sqlite::{bind, describe, query, to_sql, work_until};
use super::{Statement, creation};
use crate::{Outcome, Row};

/// SQL has no type for JSON, so a column says by its name that its text is to be read as JSON.
const JSON_SUFFIX: &str = "_json";
/// The one column of a step that keeps its rows whole.
const WHOLE: &str = "row";

/// What a step gave.
#[derive(Clone, Debug)]
pub struct Table {
    /// The step's id.
    pub name: String,
    /// `None` where rows are kept whole.
    pub columns: Option<Vec<String>>,
    /// Its rows.
    pub rows: Vec<Row>,
}

impl Statement {
    /// The columns that it selects from these tables, or why it cannot.
    pub fn columns_from(&self, tables: &[Table]) -> Result<Vec<String>, String> {
        creation::columns(&database(tables).map_err(|error| describe(&error))?, self)
    }
}

pub(crate) async fn select(statement: Statement, tables: Vec<Table>, values: Row, deadline: Instant) -> Outcome {
    // On a task of its own, so that it is interrupted at the deadline even if the reply has been dropped.
    let selecting = tokio::spawn(async move {
        let connection = Connection::open_in_memory()?;
        let interrupt = connection.get_interrupt_handle();
        let work = move || {
            fill(&connection, &tables)?;
            let mut prepared = connection.prepare(&statement.text)?;
            bind(&mut prepared, &values)?;
            query(&mut prepared)?.into_iter().map(with_json).collect::<Result<Vec<Row>, Outcome>>()
        };
        work_until(deadline, interrupt, work).await.map_err(Outcome::error)?
    });
    match selecting.await {
        Ok(Ok(rows)) => Outcome::found(rows, false),
        Ok(Err(failure)) => failure,
        Err(error) => Outcome::error(error),
    }
}

fn database(tables: &[Table]) -> rusqlite::Result<Connection> {
    let connection = Connection::open_in_memory()?;
    fill(&connection, tables).map(|()| connection)
}

fn fill(connection: &Connection, tables: &[Table]) -> rusqlite::Result<()> {
    let quoted = |name: &str| format!("\"{}\"", name.replace('"', "\"\""));
    for Table { name, columns, rows } in tables {
        let names = columns.as_ref().map_or(vec![quoted(WHOLE)], |names| names.iter().map(|n| quoted(n)).collect());
        connection.execute(&format!("CREATE TABLE {} ({})", quoted(name), names.join(", ")), [])?;
        let places = vec!["?"; names.len()].join(", ");
        let mut insert = connection.prepare(&format!("INSERT INTO {} VALUES ({places})", quoted(name)))?;
        for row in rows {
            match columns {
                Some(names) => insert.execute(params_from_iter(names.iter().map(|name| to_sql(row.get(name))))),
                None => insert.execute([Value::from(row.clone()).to_string()]),
            }?;
        }
    }
    Ok(())
}

fn with_json(mut row: Row) -> Result<Row, Outcome> {
    for (name, value) in row.iter_mut().filter(|(name, _)| name.ends_with(JSON_SUFFIX)) {
        if let Value::String(text) = value {
            *value = serde_json::from_str(text).map_err(|_| Outcome::error(format_args!("`{name}` is not JSON")))?;
        }
    }
    Ok(row)
}
