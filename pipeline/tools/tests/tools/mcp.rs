//! MCP tools, against a server built on the official TypeScript SDK.

use std::path::Path;
use std::process::Stdio;

use antiphon_tools::Toolbox;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

use crate::{Folder, TRACEPARENT, assert_fails, rows, run};

const TOOLS: &str = r#"
[tools]
catalogue = { mcp = "parts", writes = false, pick.name = "name", timeout = "60s" }
motto = { mcp = "parts", writes = false, timeout = "60s" }
environment = { mcp = "parts", writes = false, timeout = "60s" }
order = { mcp = "parts", arguments.part = "string", timeout = "60s" }
hang = { mcp = "parts", timeout = "200ms" }
crash = { mcp = "parts", timeout = "60s" }

[tools.find]
mcp = "parts"
tool = "find-parts"
writes = false
arguments.word = "string"
rows = "parts"
pick = { name = "name", price = "price.dollars" }
timeout = "60s"
"#;

fn server() -> String {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/mcp");
    assert!(folder.join("node_modules").is_dir(), "run `npm ci` in {}, or scripts/test", folder.display());
    folder.join("server.js").display().to_string()
}

fn as_command() -> String {
    format!("mcp.parts = {{ command = ['node', '{}'], env.SHOP = 'north' }}\n", server())
}

async fn over_http(token: &str) -> (String, Child) {
    let mut command = Command::new("node");
    let mut child = command.args([&server(), "--http"]).stdout(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
    let port = BufReader::new(child.stdout.take().unwrap()).lines().next_line().await.unwrap().unwrap();
    let url = format!("http://127.0.0.1:{port}/mcp?key=hunter2");
    (format!("mcp.parts = {{ url = '{url}', headers.Authorization = 'Bearer {token}' }}\n"), child)
}

async fn use_the_shop(tools: &Toolbox) {
    assert_eq!(rows(tools, "find", json!({"word": "ring"})).await, json!([{"name": "chainring", "price": 41}]));
    assert_eq!(run(tools, "find", json!({"word": "{{now}}"})).await.keys(), ["empty"]);
    assert_eq!(rows(tools, "catalogue", json!({})).await, json!([{"name": "chain"}, {"name": "chainring"}]));

    let meta = &rows(tools, "order", json!({"part": "chain"})).await[0]["meta"];
    assert_eq!(meta["traceparent"], TRACEPARENT);
    assert_eq!(meta["idempotency-key"].as_str().map(str::len), Some(32));
    assert_fails(&run(tools, "order", json!({"part": "sail"})).await, &["error"], "We do not stock that.");

    assert_eq!(run(tools, "hang", json!({})).await.keys(), ["unknown", "timeout", "error"]);
    assert_eq!(rows(tools, "motto", json!({})).await, json!([{"text": "Keep rolling."}]));
}

#[tokio::test]
async fn a_program_gets_only_its_own_variables_and_is_started_again_after_a_crash() {
    let folder = Folder::with(&[]);
    let tools = folder.warm(&(as_command() + TOOLS)).await;
    use_the_shop(&tools).await;

    let environment = &rows(&tools, "environment", json!({})).await[0];
    assert!(std::env::var("CARGO_PKG_NAME").is_ok() && environment.get("CARGO_PKG_NAME").is_none());
    assert_eq!(environment["SHOP"], "north");

    assert_eq!(run(&tools, "crash", json!({})).await.keys(), ["unknown", "error"]);
    assert_eq!(rows(&tools, "motto", json!({})).await, json!([{"text": "Keep rolling."}]));
}

#[tokio::test]
async fn a_server_over_http_is_used_the_same_way_and_after_it_forgets_the_session() {
    let (server, _child) = over_http("sesame").await;
    let tools = Folder::with(&[]).warm(&format!("{server}{TOOLS}\n[tools.forget]\nmcp = 'parts'")).await;
    use_the_shop(&tools).await;
    rows(&tools, "forget", json!({})).await;
    assert_eq!(rows(&tools, "motto", json!({})).await, json!([{"text": "Keep rolling."}]));
}

#[tokio::test]
async fn what_does_not_fit_the_server_is_named_at_start_up() {
    let folder = Folder::with(&[]);
    let cause = folder.unready(&(as_command() + "tools.find.mcp = 'parts'")).await;
    assert!(cause.starts_with("tool `find`: the MCP server has no tool `find`; it has: find-parts, "), "{cause}");
    let cause = folder.unready(&(as_command() + "tools.order.mcp = 'parts'")).await;
    assert_eq!(cause, "tool `order`: the MCP server requires `part`; add it to the tool's `arguments`");
    let cause = folder.unready("mcp.parts.command = ['./missing']\ntools.order.mcp = 'parts'").await;
    assert!(cause.contains("cannot start") && cause.contains("missing"), "{cause}");

    let (server, _child) = over_http("wrong").await;
    let cause = folder.unready(&(server + TOOLS)).await;
    assert!(cause.contains("401") && !cause.contains("hunter2"), "{cause}");
}
