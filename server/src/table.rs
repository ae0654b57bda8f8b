//! Rows of figures, as aligned text, JSON or CSV.

use std::fmt;
use std::io::Write;

use serde_json::{Map, Value};

/// Each row is an object, and all have the same keys.
pub struct Table(pub Vec<Map<String, Value>>);

impl Table {
    pub fn of(rows: impl IntoIterator<Item = Value>) -> Self {
        Self(rows.into_iter().filter_map(|row| if let Value::Object(row) = row { Some(row) } else { None }).collect())
    }

    pub fn columns(&self) -> impl Iterator<Item = &str> {
        self.0.first().into_iter().flat_map(|row| row.keys().map(String::as_str))
    }
}

/// Text is set left and numbers right. A column with nothing in it is left out.
impl fmt::Display for Table {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut lines = vec![String::new(); self.0.len() + 1];
        for column in self.columns().filter(|&column| self.0.iter().any(|row| !row[column].is_null())) {
            let cells = self.0.iter().map(|row| match &row[column] {
                Value::Null => "-".to_owned(),
                Value::String(text) => text.replace(char::is_control, " "),
                other => other.to_string(),
            });
            let cells: Vec<_> = std::iter::once(column.to_owned()).chain(cells).collect();
            let width = cells.iter().map(|cell| cell.chars().count()).max().unwrap_or(0);
            let is_numeric = self.0.iter().any(|row| row[column].is_number());
            for (line, cell) in lines.iter_mut().zip(cells) {
                *line += &if is_numeric { format!("{cell:>width$}  ") } else { format!("{cell:<width$}  ") };
            }
        }
        lines.iter().try_for_each(|line| writeln!(formatter, "{}", line.trim_end()))
    }
}

/// One sheet, by RFC 4180. Its first column names each row's table, and the columns of other tables are left empty.
pub fn csv(tables: &[(&str, Table)]) -> String {
    let mut columns = Vec::new();
    for column in tables.iter().flat_map(|(_, table)| table.columns()) {
        if !columns.contains(&column) {
            columns.push(column);
        }
    }
    let mut lines = vec![[&["table"], &columns[..]].concat().join(",")];
    for (name, table) in tables {
        for row in &table.0 {
            let fields = columns.iter().map(|&column| row.get(column).map(csv_field).unwrap_or_default());
            lines.push(std::iter::once((*name).to_owned()).chain(fields).collect::<Vec<_>>().join(","));
        }
    }
    lines.join("\r\n") + "\r\n"
}

fn csv_field(value: &Value) -> String {
    let Value::String(text) = value else { return if value.is_null() { String::new() } else { value.to_string() } };
    // A spreadsheet would run it as a formula.
    let guard =
        if text.trim_start().starts_with(['=', '+', '-', '@']) || text.starts_with(['\t', '\r']) { "'" } else { "" };
    if text.contains([',', ';', '"', '\r', '\n', '\t']) {
        format!("\"{guard}{}\"", text.replace('"', "\"\""))
    } else {
        format!("{guard}{text}")
    }
}

pub fn rounded(value: f64, decimals: i32) -> f64 {
    (value * 10f64.powi(decimals)).round() / 10f64.powi(decimals)
}

/// A reader that has gone away, as `head` does, is no failure.
pub fn print(text: &str) -> Result<(), String> {
    match std::io::stdout().write_all(text.as_bytes()).and_then(|()| std::io::stdout().flush()) {
        Err(cause) if cause.kind() != std::io::ErrorKind::BrokenPipe => {
            Err(format!("cannot write the output: {cause}"))
        }
        _ => Ok(()),
    }
}
