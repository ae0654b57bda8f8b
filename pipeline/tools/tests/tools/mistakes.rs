//! What `antiphon check` says about tools.

use antiphon_tools::{Statement, Template};

use crate::Folder;

#[test]
fn a_mistake_is_named_with_its_line_and_a_remedy() {
    let folder = Folder::with(&[("schema.sql", "CREATE TABLE days (day TEXT);")]);
    let mistakes = [
        ("sql = 'SELECT dya FROM days'", "does not fit the schema: no such column: dya"),
        ("sql = 'SELECT day FROM days WHERE day = :day'", "add arguments.day = \"string\""),
        ("sql = 'SELECT day FROM days WHERE day = :tooday'", "did you mean `today`?"),
        ("sql = \"SELECT '{{day}}'\"", "write an argument as `:name`"),
        ("sql = 'SELECT ?'", "must be named like `:day`"),
        ("sql = 'DROP TABLE days'", "cannot run `DROP`"),
        ("sql = \"SELECT 'open\"", "never closed"),
        ("sql = 'SELECT day, day FROM days'", "rename one with AS"),
        ("sql = 'DELETE FROM days', writes = false", "the tool's SQL writes"),
        ("sql = 'SELECT 1', arguments.day = 'string'", "is never used; write `:day`"),
        ("sql = 'SELECT :day', arguments.day = 'strng'", "did you mean `string`?"),
        ("sql = 'SELECT :day', arguments.day.patern = 'a'", "pattern`?"),
        ("sql = 'SELECT :day', arguments.day.pattern = '('", "not a valid JSON Schema"),
        ("sql = 'SELECT :now', arguments.now = 'string'", "given to every tool"),
        ("sql = 'SELECT 1', method = 'GET'", "does not go with `sql`"),
        ("description = 'Nothing'", "exactly one of `sql`, `url`, `steps`, `mcp` or `function`"),
        ("function = 'stock'", "this program has none"),
        ("url = 'orders', service = 'shop'", "add [services.NAME]"),
        ("url = 'https://shop.example/', method = 'POST', pages = true", "only for reads"),
        ("url = 'https://shop.example/', pages.query = 'cursor'", "needs `next`"),
        ("url = 'https://shop.example/{{now | utc}}'", "use `| local` or `| instant`"),
        ("steps = []", "is empty"),
        ("steps = [{ select = 'SELECT a FROM later' }]", "no such table: later"),
        ("steps = [{ select = 'DELETE FROM days' }]", "must be one SELECT"),
        ("steps = [{ select = 'SELECT 1', if = 'later' }]", "an earlier step"),
        ("steps = [{ select = 'SELECT 1', id = 'now' }]", "choose another"),
        ("steps = [{ id = 'a', select = 'SELECT 1 AS b' }, { url = 'https://shop.example/{{a.c}}' }]", "gives `b`"),
        ("steps = [{ url = 'https://shop.example/', method = 'PUT' }], writes = false", "on the step instead"),
        ("url = 'https://{{a}}.example/', arguments.a = 'string'", "only in the path and the query"),
        ("url = 'https://shop.example{{a}}', arguments.a = 'string'", "only in the path and the query"),
        ("url = 'shop.example/orders'", "must start with https://"),
        ("url = 'https://me:pw@shop.example/'", "headers.Authorization"),
        ("url = 'https://shop.example/', method = 'GET', body.a = 1", "use `query`"),
        ("url = 'https://shop.example/', pick.a = 'items[0]'", "joined by dots"),
        ("url = 'https://shop.example/', timeout = 5", "did you mean \"5s\"?"),
        ("mcp = 'crm'", "add [mcp.NAME]"),
    ];
    for (tool, complaint) in mistakes {
        let error = folder.load(&format!("database.schema = 'schema.sql'\ntools.it = {{ {tool} }}")).unwrap_err();
        assert!(error.starts_with("agent.toml:3: ") && error.contains(complaint), "{tool}: {error}");
    }
}

#[test]
fn a_mistake_in_a_schema_is_named_by_that_files_line() {
    let folder = Folder::with(&[("schema.sql", "CREATE TABLE a (b);\r\n\r\nCREATE TABEL c (d);")]);
    let error = folder.load("database.schema = 'schema.sql'").unwrap_err();
    assert!(error.contains("schema.sql:3: near \"TABEL\": syntax error"), "{error}");
}

#[test]
fn only_sql_that_reads_counts_as_a_read() {
    let writes = |sql| Statement::parse(sql).unwrap()[0].writes();
    assert!(!writes("select replace(a, 'DELETE', '') from t /* update */"));
    assert!(!writes("WITH a AS (SELECT 1) SELECT * FROM a"));
    assert!(writes("WITH a AS (SELECT 1) delete FROM t"));
    assert!(writes("WITH gone AS (DELETE FROM t RETURNING a) SELECT * FROM gone"));
    assert!(writes("CALL tidy()"));
}

#[test]
fn no_text_makes_the_readers_panic() {
    let pieces = [
        "SELECT", "WITH", " ", "(", ")", ";", "'", "E'", "\\", "\"", "--", "/*", "*/", "\n", ":", "::", "$", "$a$",
        "é", "a", "{{", "}}", "http://", "/", "?",
    ];
    let (mut random, mut read) = (fastrand::Rng::with_seed(1), 0);
    for _ in 0..20_000 {
        let text: String = (0..random.usize(..10)).map(|_| pieces[random.usize(..pieces.len())]).collect();
        let _ = Template::parse_url(&text);
        for statement in
            Statement::parse(&format!("SELECT {text}")).into_iter().chain(Statement::parse(&text)).flatten()
        {
            assert!(statement.names().all(|name| text.contains(&format!(":{name}"))));
            read += 1;
        }
    }
    assert!(read > 1_000);
}
