//! Pages, and tools of several steps, against a server on loopback.

use std::collections::HashMap;
use std::sync::Arc;

use antiphon_tools::Toolbox;
use axum::extract::{Query, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::Html;
use axum::routing::{any, get, post};
use axum::{Json, Router};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::{Folder, assert_fails, awkward_words, listen, rows, run};

/// The idempotency key and the body of each write.
type Writes = Arc<Mutex<Vec<(String, Value)>>>;

/// Three pages, the second of which is empty. Each names the next in three ways.
async fn page(Query(query): Query<HashMap<String, String>>) -> Result<(HeaderMap, Json<Value>), StatusCode> {
    let number: u32 = query.get("page").map_or(1, |page| page.parse().unwrap());
    if query.get("fail") == Some(&number.to_string()) {
        return Err(StatusCode::SERVICE_UNAVAILABLE);
    }
    let next = (number < 3).then_some(number + 1);
    let link = next.map(|next| format!("?page={next}"));
    let header = link.iter().map(|link| format!("<?page=1>; rel=\"first\", <{link}>; title=\"a, b\"; rel=\"next\""));
    let mut body = json!({"cursor": next, "links": [{"rel": "self", "url": "?"}, {"rel": "next", "url": link}]});
    if number != 2 {
        body["items"] = json!([{"kind": "order", "id": number}, {"kind": "note", "id": 0}]);
    }
    Ok((header.map(|links| (axum::http::header::LINK, links.parse().unwrap())).collect(), Json(body)))
}

async fn write(State(writes): State<Writes>, headers: HeaderMap, Json(body): Json<Value>) -> Json<Value> {
    writes.lock().push((headers["idempotency-key"].to_str().unwrap().into(), body));
    Json(json!({"kind": "receipt"}))
}

async fn serve(tools: &str) -> (Toolbox, Writes) {
    let writes = Writes::default();
    let slots = json!([{"id": 7, "at": "2031-03-09T06:30:00Z"}, {"id": 8, "at": "2031-03-09T07:30:00.000+00:00"}]);
    let routes = Router::new()
        .route("/pages", get(page))
        .route("/away", get(async |Query(query): Query<HashMap<String, String>>| Json(json!(query))))
        .route("/slots", get(Json(slots)))
        .route("/write", post(write))
        .route("/login", any(Html("<html>Sign in</html>")))
        .route("/hang", any(std::future::pending::<()>));
    let url = listen(routes.with_state(writes.clone())).await;
    (
        Folder::with(&[])
            .warm(&format!("services.it.url = '{url}'\n{}", tools.replace("URL", "service = 'it', url")))
            .await,
        writes,
    )
}

#[tokio::test]
async fn every_page_is_read_or_the_result_is_an_error() {
    let picking = "rows = 'items.kind=order', pick.id = 'id'";
    let elsewhere = listen(Router::new()).await;
    let (tools, _) = serve(&format!(
        "tools.link = {{ URL = 'pages', {picking}, pages.next = 'links.rel=next.url' }}
         tools.header = {{ URL = 'pages', {picking}, pages = true }}
         tools.cursor = {{ URL = 'pages?page=1', {picking}, pages = {{ next = 'cursor', query = 'page' }} }}
         tools.broken = {{ URL = 'pages?fail=3', {picking}, pages = {{ next = 'cursor', query = 'page' }} }}
         tools.long = {{ URL = 'pages', {picking}, pages.most = 2 }}
         tools.none = {{ URL = 'pages?page=2', {picking} }}
         tools.away = {{ URL = 'away', query.next = '{elsewhere}', pages.next = 'next' }}"
    ))
    .await;
    for tool in ["link", "header", "cursor"] {
        assert_eq!(rows(&tools, tool, json!({})).await, json!([{"id": 1}, {"id": 3}]), "{tool}");
    }
    assert_eq!(run(&tools, "none", json!({})).await.keys(), ["200", "empty"]);
    assert_fails(&run(&tools, "broken", json!({})).await, &["503", "5xx", "error"], "503");
    assert_fails(&run(&tools, "long", json!({})).await, &["error"], "more than 2 pages");
    assert_fails(&run(&tools, "away", json!({})).await, &["error"], "another scheme, host or port");
}

#[tokio::test]
async fn a_reply_that_is_not_the_services_own_is_neither_an_empty_result_nor_a_write() {
    let (tools, _) = serve(
        "tools.read = { URL = 'login', rows = 'items.*' }
         tools.write = { URL = 'login', method = 'POST', pick.id = 'id' }
         tools.other = { URL = 'away?kind=fault', rows = 'items.*', expect.kind = 'list' }
         tools.unsure = { URL = 'write', body.a = 1, expect.kind = 'order' }
         tools.sure = { URL = 'write', body.a = 1, expect.kind = 'receipt' }",
    )
    .await;
    assert_fails(&run(&tools, "read", json!({})).await, &["error"], "HTML");
    assert_fails(&run(&tools, "write", json!({})).await, &["unknown", "error"], "HTML");
    assert_fails(&run(&tools, "other", json!({})).await, &["error"], "`kind` is not list");
    assert_fails(&run(&tools, "unsure", json!({})).await, &["unknown", "error"], "`kind` is not order");
    assert_eq!(run(&tools, "sure", json!({})).await.keys(), ["200", "ok"]);
}

#[tokio::test]
async fn a_step_uses_what_earlier_steps_found_and_times_change_zone_on_the_day_that_clocks_do() {
    let (tools, writes) = serve(
        r#"vars.branch = "main"
        [tools.book]
        arguments = { start = "string", words = "string" }
        steps = [
          { id = "slots", URL = "slots", pick = { id = "id", start = "at | local" } },
          { id = "slot", select = "SELECT id, json_object('said', :words) AS note_json FROM slots WHERE start = :start", on_empty = "conflict" },
          { id = "nobody", select = "SELECT 1 AS one WHERE 0" },
          { if = "nobody", URL = "hang" },
          { URL = "write", body = { slot = "{{slot.id}}", at = "{{start | instant}}", note = "{{slot.note_json}}" } },
          { URL = "write", body.branch = "{{vars.branch}}" },
        ]"#,
    )
    .await;
    let book = async |start: &str, words: &str| run(&tools, "book", json!({"start": start, "words": words})).await;
    assert_fails(&book("2031-03-09T02:30", "").await, &["conflict"], "step `slot`");
    assert!(writes.lock().is_empty());
    let times = [("2031-03-09T01:30", 7, "-05:00"), ("2031-03-09T03:30", 8, "-04:00")];
    for (words, (start, slot, offset)) in awkward_words().into_iter().zip(times.into_iter().cycle()) {
        assert_eq!(book(start, &words).await.keys(), ["200", "ok"]);
        let [(first_key, first), (second_key, second)] = std::mem::take(&mut *writes.lock()).try_into().unwrap();
        assert_eq!(first, json!({"slot": slot, "at": format!("{start}:00{offset}"), "note": {"said": words}}));
        assert_eq!((second, second_key), (json!({"branch": "north & east"}), first_key + "-2"));
    }
}

#[tokio::test]
async fn a_failure_before_the_write_is_sure_and_one_after_it_is_not() {
    let (write, endless) =
        ("{ URL = 'write', body.a = 1 }", "WITH a(n) AS (SELECT 1 UNION ALL SELECT n FROM a) SELECT sum(n) FROM a");
    let (tools, writes) = serve(&format!(
        "tools.before = {{ timeout = '100ms', steps = [{{ URL = 'hang' }}, {write}] }}
         tools.endless = {{ timeout = '100ms', steps = [{{ select = '{endless}' }}, {write}] }}
         tools.after = {{ timeout = '60s', steps = [{write}, {{ URL = 'missing' }}] }}"
    ))
    .await;
    for tool in ["before", "endless"] {
        assert_eq!(run(&tools, tool, json!({})).await.keys(), ["timeout", "error"]);
    }
    assert!(writes.lock().is_empty());
    assert_eq!(run(&tools, "after", json!({})).await.keys(), ["unknown", "404", "4xx", "error"]);
    assert_eq!(writes.lock().len(), 1);
}
