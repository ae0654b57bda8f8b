//! How an SQLite file is made, kept and shared.

use rusqlite::Connection;
use serde_json::json;

use crate::{Folder, rows, run};

const FILES: [(&str, &str); 2] = [
    ("schema.sql", "\u{feff}CREATE TABLE days (day TEXT);\r\n\r\n-- the end\r\n"),
    ("seed.sql", "INSERT INTO days VALUES (date(:today, '+1 day'))"),
];
const AGENT: &str = r#"
database = { schema = "schema.sql", seed = "seed.sql" }
tools.days.sql = "SELECT day FROM days"
tools.add = { sql = "INSERT INTO days VALUES (:today)", timeout = "2s" }
"#;

#[tokio::test]
async fn the_file_is_seeded_once_and_a_write_is_there_for_the_next_process() {
    let folder = Folder::with(&FILES);
    let (first, second) = tokio::join!(folder.warm(AGENT), folder.warm(AGENT));
    rows(&first, "add", json!({})).await;
    let days = json!([{"day": "2031-05-07"}, {"day": "2031-05-06"}]);
    assert_eq!(rows(&second, "days", json!({})).await, days);

    // What a kill would leave: the files as they are, with nothing closed.
    let after = Folder::with(&FILES);
    for name in ["shop.db", "shop.db-wal"] {
        std::fs::copy(folder.0.path().join(name), after.0.path().join(name)).unwrap();
    }
    assert_eq!(rows(&after.warm(AGENT).await, "days", json!({})).await, days);
}

#[tokio::test]
async fn another_programs_lock_times_a_write_out_and_does_not_hold_up_reads() {
    let folder = Folder::with(&FILES);
    let tools = folder.warm(AGENT).await;
    let other = Connection::open(folder.0.path().join("shop.db")).unwrap();
    other.execute_batch("BEGIN IMMEDIATE").unwrap();
    assert_eq!(run(&tools, "add", json!({})).await.branch.to_string(), "timeout");
    assert_eq!(rows(&tools, "days", json!({})).await, json!([{"day": "2031-05-07"}]));
    drop(other);
    rows(&tools, "add", json!({})).await;
    assert_eq!(rows(&tools, "days", json!({})).await.as_array().unwrap().len(), 2);
}

#[tokio::test]
async fn a_file_that_is_missing_damaged_or_out_of_date_is_named_at_start_up() {
    let folder = Folder::with(&[FILES[0], FILES[1], ("notes.db", "These are notes, not a database.")]);
    let using = |file: &str| format!("database.file = \"{file}\"\ntools.days.sql = \"SELECT day FROM days\"");
    let cause = folder.unready(&using("gone.db")).await;
    assert!(cause.contains("gone.db: there is no such file"), "{cause}");
    let cause = folder.unready(&using("notes.db")).await;
    assert!(cause.contains("notes.db") && cause.contains("not a database"), "{cause}");

    Connection::open(folder.0.path().join("shop.db")).unwrap().execute_batch("CREATE TABLE days (date)").unwrap();
    let cause = folder.unready(AGENT).await;
    assert!(
        cause.starts_with("tool `days`: no such column: day") && cause.ends_with("migrate or delete it"),
        "{cause}"
    );
}
