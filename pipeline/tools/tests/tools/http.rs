//! HTTP tools, against a server on loopback.

use std::collections::BTreeMap;
use std::sync::Arc;

use antiphon_tools::{Context, Toolbox};
use axum::extract::{Path, State};
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::routing::any;
use axum::{Json, Router};
use parking_lot::Mutex;
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};
use tokio::io::AsyncReadExt;
use tokio::net::TcpListener;

use crate::{Folder, TRACEPARENT, assert_fails, awkward_words, context, listen, row, rows, run};

type Echoes = Arc<Mutex<usize>>;

async fn echo(State(count): State<Echoes>, method: Method, uri: Uri, headers: HeaderMap, body: String) -> Json<Value> {
    *count.lock() += 1;
    let headers: BTreeMap<_, _> =
        headers.iter().map(|(name, value)| (name.as_str(), String::from_utf8_lossy(value.as_bytes()))).collect();
    Json(json!({"method": method.as_str(), "path": uri.path(), "query": uri.query(), "headers": headers, "body": body}))
}

/// Tools whose `URL` is a new server's, and how often that server has echoed a request.
async fn serve(tools: &str) -> (Toolbox, Echoes) {
    let status = async |Path(status)| (StatusCode::from_u16(status).unwrap(), [("location", "/echo/moved")]);
    let echoes = Echoes::default();
    let routes = Router::new()
        .route("/echo/{*rest}", any(echo))
        .route("/status/{status}", any(status))
        .route("/back", any(async |Json(body): Json<Value>| body["reply"].as_str().unwrap().to_owned()))
        .route("/huge", any(async || "x".repeat((1 << 20) + 1)))
        .route("/hang", any(std::future::pending::<()>))
        .with_state(echoes.clone());
    let url = listen(routes).await;
    (Folder::with(&[]).warm(&tools.replace("URL", &url)).await, echoes)
}

fn pairs(encoded: &Value) -> Vec<(String, String)> {
    url::form_urlencoded::parse(encoded.as_str().unwrap().as_bytes()).into_owned().collect()
}

#[tokio::test]
async fn a_request_is_filled_from_its_templates_and_values_keep_their_types() {
    let (tools, _) = serve(
        r#"[tools.order]
        arguments = { id = "integer", tags = "array", rush = "boolean", note = { optional = true } }
        method = "put"
        url = "URL/echo/orders/{{id}}?v=2"
        query = { tag = "{{tags}}", note = "{{note}}" }
        headers.Authorization = "Bearer sesame"
        body = { id = "{{id}}", title = "Order {{id}}", how = { rush = "{{rush}}", by = ["{{caller}}", 1] }, note = "{{note}}" }"#,
    )
    .await;
    let sent = &rows(&tools, "order", json!({"id": "7", "tags": ["a b", "c"], "rush": true})).await[0];
    assert_eq!([&sent["method"], &sent["path"], &sent["query"]], ["PUT", "/echo/orders/7", "v=2&tag=a+b&tag=c"]);
    let body: Value = serde_json::from_str(sent["body"].as_str().unwrap()).unwrap();
    assert_eq!(body, json!({"id": 7, "title": "Order 7", "how": {"rush": true, "by": ["+15555550123", 1]}}));
    let headers = ["authorization", "content-type", "traceparent"].map(|name| &sent["headers"][name]);
    assert_eq!(headers, ["Bearer sesame", "application/json", TRACEPARENT]);
    assert!(!format!("{:?}", tools.toolset()).contains("sesame"));
}

#[tokio::test]
async fn a_callers_words_stay_words_in_the_path_the_query_a_header_and_the_body() {
    let (tools, echoes) = serve(
        r#"[tools.json]
        arguments.words = "string"
        url = "URL/echo/{{words}}/end?q={{words}}"
        headers.X-Said = "<{{words}}>"
        body.said = "<{{words}}>"
        [tools.form]
        arguments.words = "string"
        url = "URL/echo/form"
        form.said = "{{words}}""#,
    )
    .await;
    for words in ["", ".", ".."] {
        assert_fails(&run(&tools, "json", json!({"words": words})).await, &["error"], "goes in a path");
    }
    assert_eq!(*echoes.lock(), 0);
    for words in awkward_words() {
        let sent = &rows(&tools, "json", json!({"words": words})).await[0];
        let path =
            sent["path"].as_str().unwrap().split('/').map(|part| percent_decode_str(part).decode_utf8().unwrap());
        assert_eq!(path.collect::<Vec<_>>(), ["", "echo", &words, "end"]);
        assert_eq!(pairs(&sent["query"]), [("q".into(), words.clone())]);
        assert_eq!(sent["headers"]["x-said"], format!("<{}>", words.replace(['\r', '\n'], " ")));
        assert_eq!(sent["body"], json!({"said": format!("<{words}>")}).to_string());
        let sent = &rows(&tools, "form", json!({"words": words})).await[0];
        assert_eq!(pairs(&sent["body"]), [("said".into(), words)]);
    }
}

#[tokio::test]
async fn the_idempotency_key_is_the_same_only_for_the_same_write_in_the_same_call() {
    let (tools, _) = serve(
        r#"tools.read.url = "URL/echo/read"
        tools.book = { url = "URL/echo/book", arguments.day = "string", body.day = "{{day}}" }"#,
    )
    .await;
    let key = async |day: &str, context: Context| {
        tools.run("book", row(json!({"day": day})), &context).await.rows[0]["headers"]["idempotency-key"].clone()
    };
    let first = key("Monday", context()).await;
    assert_eq!(first.as_str().map(str::len), Some(32));
    assert_eq!(key("Monday", Context { now: jiff::civil::DateTime::MAX, traceparent: None, ..context() }).await, first);
    assert_ne!(key("Friday", context()).await, first);
    assert_ne!(key("Monday", Context { call_id: "call-2".into(), ..context() }).await, first);
    assert_ne!(key("Monday", Context { writes_before: 1, ..context() }).await, first);
    assert_eq!(rows(&tools, "read", json!({})).await[0]["headers"].get("idempotency-key"), None);
}

#[tokio::test]
async fn each_status_has_its_branches_and_no_redirect_is_followed() {
    let (tools, echoes) = serve(
        r#"tools.read = { url = "URL/status/{{status}}", arguments.status = "integer" }
        tools.write = { url = "URL/status/{{status}}", arguments.status = "integer", method = "POST" }"#,
    )
    .await;
    let expected: [(_, _, &[&str]); 8] = [
        ("read", 204, &["204", "empty"]),
        ("write", 201, &["201", "ok"]),
        ("read", 404, &["404", "4xx", "error"]),
        ("write", 409, &["409", "conflict", "4xx", "error"]),
        ("read", 503, &["503", "5xx", "error"]),
        ("write", 503, &["unknown", "503", "5xx", "error"]),
        ("read", 307, &["307", "3xx", "error"]),
        ("write", 303, &["unknown", "303", "3xx", "error"]),
    ];
    for (tool, status, keys) in expected {
        assert_eq!(run(&tools, tool, json!({"status": status})).await.keys(), keys);
    }
    assert_eq!(*echoes.lock(), 0);
}

#[tokio::test]
async fn fields_are_picked_from_the_reply_and_a_write_stands_even_if_they_cannot_be() {
    let tool = r#"url = "URL/back", arguments.reply = "string", body.reply = "{{reply}}""#;
    let picking = r#"rows = "data.items", pick = { id = "id", city = "stops.0.city" }"#;
    let (tools, _) = serve(&format!(
        "tools.read = {{ {tool}, {picking}, writes = false }}\ntools.write = {{ {tool}, {picking} }}\n\
         tools.whole = {{ {tool}, writes = false }}\ntools.huge.url = 'URL/huge'"
    ))
    .await;
    let reply = r#"{"data": {"items": [{"id": 1, "stops": [{"city": "Oslo"}], "card": "4111"}, {"id": 2}]}}"#;
    let picked = json!([{"id": 1, "city": "Oslo"}, {"id": 2, "city": null}]);
    assert_eq!(rows(&tools, "read", json!({"reply": format!("\u{feff}{reply}")})).await, picked);
    assert_eq!(run(&tools, "read", json!({"reply": r#"{"data": {"items": []}}"#})).await.keys(), ["200", "empty"]);
    assert_eq!(rows(&tools, "whole", json!({"reply": "Open.\n"})).await, json!([{"text": "Open."}]));
    assert_eq!(rows(&tools, "whole", json!({"reply": "[5]"})).await, json!([{"value": 5}]));

    let unread =
        [("<html>", "not JSON"), ("{}", "no `data.items`"), (r#"{"data": {"items": [{}]}}"#, "none of the fields")];
    for (reply, detail) in unread {
        assert_fails(&run(&tools, "read", json!({"reply": reply})).await, &["error"], detail);
        assert_fails(&run(&tools, "write", json!({"reply": reply})).await, &["200", "ok"], detail);
    }
    assert_fails(&run(&tools, "huge", json!({})).await, &["error"], "1 MiB");
}

#[tokio::test]
async fn a_write_that_hangs_or_is_cut_off_is_unknown_and_one_that_never_left_is_not() {
    let cutting = TcpListener::bind("127.0.0.1:0").await.unwrap();
    // Bound, so that it is ours, but not listening.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let (tools, _) = serve(&format!(
        "tools.read = {{ url = 'URL/hang', timeout = '100ms' }}\n\
         tools.write = {{ url = 'URL/hang', timeout = '100ms', method = 'POST' }}\n\
         tools.cut = {{ url = 'http://{}/?key=sesame', method = 'POST', timeout = '60s' }}\n\
         tools.closed = {{ url = 'http://{}/?key=sesame', method = 'POST', timeout = '60s' }}",
        cutting.local_addr().unwrap(),
        closed.local_addr().unwrap(),
    ))
    .await;
    tokio::spawn(async move { cutting.accept().await.unwrap().0.read_u8().await });
    assert_eq!(run(&tools, "read", json!({})).await.keys(), ["timeout", "error"]);
    assert_eq!(run(&tools, "write", json!({})).await.keys(), ["unknown", "timeout", "error"]);
    for (tool, keys) in [("cut", &["unknown", "error"][..]), ("closed", &["error"])] {
        let outcome = run(&tools, tool, json!({})).await;
        assert_eq!(outcome.keys(), keys);
        assert!(!outcome.detail.unwrap().contains("sesame"));
    }
}
