//! `antiphon test`.

use antiphon_tests::harness::{Antiphon, Exit, repository};

use crate::Service;

const SCHEMA: &str = "CREATE TABLE seats (seat TEXT PRIMARY KEY, caller TEXT, at TEXT);";
const AGENT: &str = r#"
name = "cinema"
greeting = "Box office."
unmatched.say = "Press 1 for a seat."
database.schema = "schema.sql"
transfers.desk = "sip:desk@127.0.0.1"
tools.take = { arguments.seat = "string", sql = "INSERT INTO seats VALUES (:seat, :caller, :now)", timeout = "60s" }
tools.films = { url = "${SERVICE}/films", timeout = "60s" }
tools.charge = { url = "${SERVICE}/charge", method = "POST", timeout = "60s" }
tools.slow = { url = "${SERVICE}/slow", timeout = "100ms" }

[flows.seat]
keys = "1"
steps = [
  { id = "seat", expect = "digits", length = 2, ask = "Which seat?" },
  { call = "take", with.seat = "{{seat}}", on.conflict = { say = "That one is taken.", again = ["seat"] } },
  { say = "It is yours.", outcome = "seated", hang_up = true },
]

[flows.pay]
keys = "2"
steps = [{ call = "films" }, { call = "charge", on.402.say = "Declined." }, { say = "Paid.", outcome = "paid" }]

[flows.wait]
keys = "3"
steps = [{ call = "slow" }, { say = "Found." }]

[flows.note]
keys = "4"
steps = [{ id = "note", expect = "text", ask = "Go ahead." }, { call = "take", with.seat = "{{note}}" }]

[flows.desk]
keys = "0"
steps = [{ say = "Connecting you.", transfer = "desk", on.fail.say = "Nobody is in.", on.unavailable.say = "No desk." }]
"#;

/// A cinema's agent, with `script` beside it as `a.test.toml`, which is what the command is given.
pub fn cinema(script: impl AsRef<[u8]>, service: &Service) -> Antiphon {
    let command = Antiphon::file("a.test.toml").env("SERVICE", &service.url);
    let files = [("agent.toml", AGENT.as_bytes()), ("schema.sql", SCHEMA.as_bytes()), ("a.test.toml", script.as_ref())];
    files.iter().for_each(|(name, text)| std::fs::write(command.folder().join(name), text).unwrap());
    command
}

#[track_caller]
pub fn assert_passes(exit: &Exit, calls: usize) {
    let passed = exit.code == Some(0) && exit.stdout.ends_with(&format!("{calls} passed, 0 failed\n"));
    assert!(passed, "{}{}", exit.stdout, exit.stderr);
}

fn faults(exit: &Exit) -> Vec<&str> {
    assert_eq!(exit.code, Some(1), "{}{}", exit.stdout, exit.stderr);
    exit.stdout.lines().filter_map(|line| line.strip_prefix("a.test.toml:")).collect()
}

#[tokio::test]
async fn every_call_has_a_fixed_clock_and_caller_a_new_database_and_its_stubs() {
    let script = r#"
        now = 2031-05-06T09:30:00
        from = "+15555550123"
        never = "sorry we"

        [[call]]
        setup = "INSERT INTO seats (seat) VALUES ('11')"
        turns = [
          { says = "box office", source = "prompt" },
          { press = 1, step = "seat.seat", tools = [], ends = false, outcome = "" },
          { say = "one one", results.take = "conflict", says = ["taken", "which seat"] },
          { say = "one two", setup = "INSERT INTO seats (seat) VALUES ('12')", results.take = "conflict" },
          { press = "13", tools = ["take"], with.take.seat = "13", source = "flow", step = "", ends = "hang_up" },
        ]
        outcome = "seated"
        rows = { sql = "SELECT * FROM seats WHERE at = :now", are = [{ seat = "13", caller = "+15555550123", at = "2031-05-06T09:30" }] }

        [[call]]
        stub.films.rows = [{ title = "Metropolis" }]
        stub.charge = [402, { delay = "50ms" }]
        stub.slow.delay = "1m"
        turns = [
          { press = "2", says = "declined", rows = { sql = "SELECT * FROM seats", are = [] } },
          { press = "2", outcome = "paid" },
          { press = "2", results.charge = "ok" },
          { press = "3", results.slow = "timeout", never = "found", outcome = "paid" },
        ]

        [[call]]
        stub = { films.rows = [{ title = "Metropolis" }], charge = ["unknown", "ok"] }
        turns = [
          { press = "2", results.charge = "unknown", never = "paid", message.kind = "unknown_write" },
          { press = "2", tools = ["films"], never = "paid", message = false },
        ]

        [[call]]
        turns = [{ press = "0", ends = "transfer" }]

        [[call]]
        transfer = "failed"
        turns = [{ press = "0", ends = "transfer" }, { says = "nobody is in" }, { press = "1", step = "seat.seat" }]

        [[call]]
        transfer = "unavailable"
        turns = [{ press = "0", says = "no desk", ends = false }]"#;
    let service = Service::start().await;
    let command = cinema(script, &service);
    assert_passes(&command.run("test", "").await, 6);
    assert!(service.requests().is_empty());
    assert_eq!(command.folder().read_dir().unwrap().count(), 3, "it leaves nothing behind");
}

#[tokio::test]
async fn every_check_can_fail_and_says_where_and_how() {
    let script = r#"[[call]]
        name = "all wrong"
        never = "yours"
        turns = [{ press = "1" }, {
          say = "four two",
          says = "your",
          never = "it is",
          tools = [],
          with.take.seat = "24",
          results = { take = "conflict", films = "ok" },
          step = "seat.seat",
          source = "llm",
          outcome = "paid",
          ends = false,
          rows = [{ sql = "SELECT seat FROM seats", are = [] }, { sql = "SELECT nothing_here", are = [] }],
        }]
        [[call]]
        turns = [{ press = "0" }, "Hello?"]
        [[call]]
        turns = [{ press = "1" }, { says = "which seat" }]
        [[call]]
        setup = "DELETE FROM seats"
        turns = ["Hello?"]
        [[call]]
        turns = ["Hello?"]
        outcome = "seated"
        [[call]]
        name = "Fine"
        turns = ["Hello?"]"#;
    let command = cinema(script, &Service::start().await);
    let exit = command.run("test", "").await;
    let expected = [
        "3: the agent must never say \"yours\"",
        "6: expected the agent to say \"your\"",
        "7: the agent must never say \"it is\"",
        "8: expected the tools [], but [take] ran",
        r#"9: expected `take` to have the arguments {"seat":"24"}, but it had {"seat":"42"}"#,
        "10: expected `take` to have the result `conflict`, but it had `ok`",
        "10: expected `films` to have the result `ok`, but it did not run",
        "11: expected the step `seat.seat`, but it was none",
        "12: expected the source `llm`, but it was `flow`",
        "13: expected the outcome `paid`, but it was `seated`",
        "14: expected the call to go on, not be hung up",
        r#"15: expected the rows [], but found [{"seat":"42"}]"#,
        "15: the query failed: no such column: nothing_here",
        "18: the call had ended before this turn",
        "20: the agent says nothing here unasked; give the turn `say` or `press`",
        "22: `setup` failed: a statement changed no row, so nothing was written",
        "26: expected the outcome `seated`, but it was none",
    ];
    assert_eq!(faults(&exit), expected);
    for shown in ["FAIL a.test.toml: all wrong", "caller: four two", "agent: It is yours.", "1 passed, 5 failed"] {
        assert!(exit.stdout.contains(shown), "{}", exit.stdout);
    }
    assert_passes(&command.args(["--only", "fine"]).run("test", "").await, 1);
}

#[tokio::test]
async fn a_tool_writes_to_a_real_service_only_with_live() {
    let service = Service::start().await;
    let command = cinema("[[call]]\nturns = [{ press = '2' }]", &service);
    let refusal =
        "2: `charge` was not run, since it writes outside the test; add stub.charge to the script, or pass --live";
    assert_eq!(faults(&command.run("test", "").await), [refusal]);
    assert_passes(&command.args(["--live"]).run("test", "").await, 1);
    let lines: Vec<_> = service.requests().iter().map(|request| request["line"].clone()).collect();
    assert_eq!(lines, ["GET /films", "GET /films", "POST /charge"]);
}

#[tokio::test]
async fn an_agents_own_sqlite_file_is_copied_and_never_written() {
    let script =
        "[[call]]\nturns = [{ press = '1' }, { press = '11', says = 'taken' }, { press = '12', says = 'yours' }]";
    let command = cinema(script, &Service::start().await).args(["--live"]);
    let agent = AGENT.replace("schema = \"schema.sql\"", "file = \"real.db\"");
    std::fs::write(command.folder().join("agent.toml"), agent).unwrap();
    let real = rusqlite::Connection::open(command.folder().join("real.db")).unwrap();
    real.execute_batch(&format!("PRAGMA journal_mode = WAL; {SCHEMA} INSERT INTO seats (seat) VALUES ('11')")).unwrap();
    assert_passes(&command.run("test", "").await, 1);
    assert_eq!(real.query_row("SELECT count(*) FROM seats", [], |row| row.get(0)), Ok(1));
}

#[tokio::test]
async fn with_speech_the_agent_gets_what_its_stt_heard() {
    let script = "[[call]]\nturns = [{ press = '4' }, 'Please call the manager & leave a message for her today']";
    let exit = cinema(script, &Service::start().await).args(["--speech", "--verbose"]).run("test", "").await;
    assert_passes(&exit, 1);
    let line = |who: &str| exit.stdout.lines().find_map(|line| line.trim().strip_prefix(who)).unwrap_or_default();
    let heard = line("heard: ").trim_end_matches('.');
    assert!(heard.contains("manager") || heard.contains("message"), "{}", exit.stdout);
    assert!(line("tool: ").contains(heard) && !heard.contains('&'), "{}", exit.stdout);
}

#[tokio::test]
async fn the_repair_shop_is_short_and_works_on_its_own_sample_tickets() {
    let folder = repository("examples/repairs");
    assert!(std::fs::read_to_string(folder.join("agent.toml")).unwrap().lines().count() < 60);
    assert_passes(&Antiphon::file(&folder).run("test", "").await, 4);

    let file = async |uri: axum::http::Uri| {
        let path = repository("examples/repairs/api").join(&uri.path()[1..]);
        std::fs::read(path).map_err(|_| axum::http::StatusCode::NOT_FOUND)
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let agent = Antiphon::file(folder.join("agent.toml"))
        .env("REPAIRS_API", format!("http://{}", listener.local_addr().unwrap()));
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(file)).into_future());
    let exit = agent.run("chat", "Is my bike done?\n1234\n4172\nCheck on another repair\n5308\n").await;
    for said in ["no ticket", "green touring bike is ready", "still working on your folding bike"] {
        assert!(exit.stdout.contains(said), "{exit:?}");
    }
}
