//! The same tools on SQLite and on PostgreSQL.

use antiphon_postgres::PostgresServer;
use antiphon_tools::{Branch, Toolbox};
use futures_util::future::join_all;
use serde_json::json;

use crate::{Folder, assert_fails, awkward_words, rows, run};

const SCHEMA: &str = "
    CREATE TABLE slots (id INTEGER PRIMARY KEY, start TEXT NOT NULL, price REAL);
    CREATE TABLE visits (slot INTEGER NOT NULL UNIQUE REFERENCES slots, who TEXT NOT NULL, caller TEXT, note TEXT);
    INSERT INTO slots VALUES (1, '2031-05-06T09:00', 20.5), (2, '2031-05-06T10:00', NULL), (3, '2031-05-07T10:00', 30.5);";

const TOOLS: &str = r#"
[tools.free]
arguments.before = { type = "string", default = "9999" }
sql = """SELECT id, start, price FROM slots -- it's ordered; see :below
         WHERE start > :now AND start < :before AND id NOT IN (SELECT slot FROM visits) ORDER BY start"""

[tools.book]
arguments = { slot = "integer", who = "string", note = { optional = true } }
sql = "INSERT INTO visits VALUES (:slot, :who, :caller, :note) RETURNING slot, who"
timeout = "60s"

[tools.move]
arguments = { old = "integer", new = "integer" }
sql = ["DELETE FROM visits WHERE slot = :old", "INSERT INTO visits (slot, who) VALUES (:new, 'moved; :old')"]

[tools.clear]
sql = [{ sql = "DELETE FROM visits", optional = true }]

[tools.visits]
sql = "SELECT * FROM visits ORDER BY slot"

[tools.count_up]
arguments.last = "integer"
sql = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < :last) SELECT i FROM n"

[tools.book_for_ever]
sql = """INSERT INTO visits (slot, who) VALUES (1, 'never');
         WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) AS total FROM n"""
timeout = "300ms"
"#;

struct Shop {
    folder: Folder,
    text: String,
    server: Option<PostgresServer>,
}

impl Shop {
    fn sqlite() -> Self {
        let text = format!("database.schema = \"schema.sql\"\n{TOOLS}");
        Self { folder: Folder::with(&[("schema.sql", SCHEMA)]), text, server: None }
    }

    fn postgres() -> Self {
        let server = PostgresServer::start();
        server.execute(SCHEMA);
        let text = format!("database.url = \"{}\"\n{TOOLS}", server.url());
        Self { folder: Folder::with(&[]), text, server: Some(server) }
    }

    async fn tools(&self) -> Toolbox {
        self.folder.warm(&self.text).await
    }
}

macro_rules! on_both {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            #[tokio::test]
            async fn sqlite() {
                super::$test(super::Shop::sqlite()).await;
            }

            #[tokio::test]
            async fn postgres() {
                super::$test(super::Shop::postgres()).await;
            }
        }
    )*};
}

on_both!(
    reads_and_writes_keep_their_types,
    one_of_twenty_callers_on_two_servers_gets_the_slot,
    a_write_is_whole_or_undone,
    a_callers_words_stay_words,
    a_hung_write_is_undone_and_frees_the_database,
    a_result_is_limited_to_a_thousand_rows,
);

async fn reads_and_writes_keep_their_types(shop: Shop) {
    let tools = shop.tools().await;
    assert_eq!(
        rows(&tools, "free", json!({})).await,
        json!([{"id": 2, "start": "2031-05-06T10:00", "price": null}, {"id": 3, "start": "2031-05-07T10:00", "price": 30.5}])
    );
    assert_eq!(rows(&tools, "book", json!({"slot": "2", "who": "Ada"})).await, json!([{"slot": 2, "who": "Ada"}]));
    let visit = json!({"slot": 2, "who": "Ada", "caller": "+15555550123", "note": null});
    assert_eq!(rows(&tools, "visits", json!({})).await, json!([visit]));
    assert_eq!(run(&tools, "free", json!({"before": "2031-05-07"})).await.keys(), ["empty"]);
}

async fn one_of_twenty_callers_on_two_servers_gets_the_slot(shop: Shop) {
    let servers = [shop.tools().await, shop.tools().await];
    let race = (0..20).map(|caller| run(&servers[caller % 2], "book", json!({"slot": 3, "who": caller})));
    let branches: Vec<_> = join_all(race).await.into_iter().map(|outcome| outcome.branch).collect();
    assert_eq!(branches.iter().filter(|branch| **branch == Branch::Conflict).count(), 19, "{branches:?}");
    let winner = branches.iter().position(|branch| *branch == Branch::Ok).unwrap();
    let visits = rows(&servers[0], "visits", json!({})).await;
    assert_eq!((visits.as_array().unwrap().len(), &visits[0]["who"]), (1, &json!(winner.to_string())));
}

async fn a_write_is_whole_or_undone(shop: Shop) {
    let tools = shop.tools().await;
    assert_eq!(run(&tools, "clear", json!({})).await.keys(), ["ok"]);
    for slot in [1, 2] {
        rows(&tools, "book", json!({"slot": slot, "who": "Ada"})).await;
    }
    let before = rows(&tools, "visits", json!({})).await;
    // The new slot is taken; there is no such slot; there is no such visit.
    for (old, new) in [(1, 2), (1, 9), (3, 3)] {
        assert_eq!(run(&tools, "move", json!({"old": old, "new": new})).await.keys(), ["conflict"]);
        assert_eq!(rows(&tools, "visits", json!({})).await, before);
    }
    rows(&tools, "move", json!({"old": 1, "new": 3})).await;
    assert_eq!(rows(&tools, "visits", json!({})).await[1]["who"], "moved; :old");
}

async fn a_callers_words_stay_words(shop: Shop) {
    let tools = shop.tools().await;
    for words in awkward_words() {
        rows(&tools, "book", json!({"slot": 1, "who": words, "note": words})).await;
        let visit = json!({"slot": 1, "who": words, "caller": "+15555550123", "note": words});
        assert_eq!(rows(&tools, "visits", json!({})).await, json!([visit]));
        rows(&tools, "clear", json!({})).await;
    }
}

async fn a_hung_write_is_undone_and_frees_the_database(shop: Shop) {
    let tools = shop.tools().await;
    assert_eq!(run(&tools, "book_for_ever", json!({})).await.branch, Branch::Timeout);
    assert_eq!(rows(&tools, "book", json!({"slot": 1, "who": "Ada"})).await, json!([{"slot": 1, "who": "Ada"}]));
}

async fn a_result_is_limited_to_a_thousand_rows(shop: Shop) {
    let tools = shop.tools().await;
    assert_eq!(rows(&tools, "count_up", json!({"last": 1_000})).await[999], json!({"i": 1_000}));
    assert_fails(&run(&tools, "count_up", json!({"last": 1_001})).await, &["error"], "1,000 rows");
    assert_eq!(rows(&tools, "count_up", json!({"last": 1})).await, json!([{"i": 1}]));
}

#[tokio::test]
async fn postgres_is_reached_again_after_a_restart() {
    let mut shop = Shop::postgres();
    let tools = shop.tools().await;
    let server = shop.server.as_mut().unwrap();
    server.stop();
    let outcome = run(&tools, "book", json!({"slot": 1, "who": "Ada"})).await;
    assert_fails(&outcome, &["error"], "cannot reach PostgreSQL");
    assert!(!format!("{outcome:?} {:?}", tools.toolset()).contains("hunter2"));
    assert!(server.launch());
    rows(&tools, "book", json!({"slot": 1, "who": "Ada"})).await;
}

#[tokio::test]
async fn postgres_checks_tools_at_start_up_converts_its_types_and_keeps_reads_from_writing() {
    let shop = Shop::postgres();
    let server = shop.server.as_ref().unwrap();
    server.execute("CREATE FUNCTION wipe() RETURNS void AS 'DELETE FROM slots' LANGUAGE sql");
    let agent = |query: &str, tool: &str| format!("database.url = \"{}{query}\"\n[tools.it]\n{tool}", server.url());

    let cause = shop.folder.unready(&agent("", "sql = 'SELECT strat FROM slots'")).await;
    assert_eq!(cause, "tool `it`: column \"strat\" does not exist");
    let cause = shop.folder.unready(&agent("?sslmode=require", "sql = 'SELECT 1'")).await;
    assert!(cause.contains("does not support TLS"), "{cause}");

    let sql =
        "SELECT :day::date + 1 AS next, :now::timestamp AS at, NOT :on AS off, 1.50::numeric AS fee, $$:a;$$ AS b";
    let tools =
        shop.folder.warm(&agent("", &format!("arguments = {{ day = 'string', on = 'boolean' }}\nsql = '{sql}'"))).await;
    assert_eq!(
        rows(&tools, "it", json!({"day": "2031-02-28", "on": true})).await,
        json!([{"next": "2031-03-01", "at": "2031-05-06T09:30:00", "off": false, "fee": 1.5, "b": ":a;"}])
    );

    let tools = shop.folder.warm(&agent("", "sql = 'SELECT wipe()'")).await;
    assert_fails(&run(&tools, "it", json!({})).await, &["error"], "read-only");
}
