//! `POST /v1/chat/completions`.

use antiphon_tests::harness::{Antiphon, repository};
use antiphon_tests::mocks::{Fault, Script, Vendors, sdk_python};
use serde_json::{Value, json};

use crate::{agent, answer, post, talk};

const TOKEN: &str = "0123456789abcdef";
const ORDERS: &str = r#"
database.schema = "schema.sql"
tools.order = { flows_only = true, arguments.part = "string", sql = "INSERT INTO orders VALUES (:part)" }
flows.order.keys = "1"
flows.order.steps = [
  { id = "part", expect = "digits", length = 3, ask = "Which part?" },
  { call = "order", with.part = "{{part}}" },
  { say = "It is ordered.", outcome = "ordered" },
]
"#;

async fn desk(more: &str) -> (Vendors, Antiphon) {
    let vendors = Vendors::start(Script::default()).await;
    let antiphon = Antiphon::agent(&agent("desk", &vendors, more));
    (vendors, antiphon)
}

fn with(mut request: Value, more: Value) -> Value {
    request.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    request
}

fn streamed() -> Value {
    with(talk("desk", &["When do you open?"]), json!({"stream": true}))
}

#[tokio::test]
async fn the_official_python_client_talks_to_an_agent() {
    let (vendors, antiphon) = desk("prompt = 'Be brief.'").await;
    let server = antiphon.args(["--token", TOKEN]).serve().await;
    let mut client = tokio::process::Command::new(sdk_python());
    client.arg(repository("tests/tests/text_and_privacy/openai_client.py")).args([&server.api.url("/v1"), TOKEN]);
    let output = client.output().await.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let sent =
        [("system", "Be brief.\n\nBe kind."), ("user", "Hello."), ("assistant", "Yes?"), ("user", "When do you open?")];
    assert_eq!(vendors.seen().llm_requests.last().unwrap().messages(), sent);
}

#[tokio::test]
async fn it_pings_while_it_waits_and_a_client_that_leaves_cancels_the_request() {
    let (vendors, antiphon) = desk("").await;
    let server = antiphon.serve().await;
    vendors.update(|script| script.llm.faults = Fault::Stall.always());
    let (mut response, mut received) = (post(&server, streamed()).await, Vec::new());
    assert_eq!(response.headers()["content-type"], "text/event-stream");
    while received.len() < 2 * ": ping\n\n".len() {
        received.extend(response.chunk().await.unwrap().unwrap());
    }
    assert_eq!(received, b": ping\n\n: ping\n\n");
    drop(response);
    vendors.until(|seen| seen.llm_abandoned > 0).await;
}

#[tokio::test]
async fn a_flow_goes_on_between_requests_and_its_write_is_not_run_again() {
    let (_vendors, antiphon) = desk(ORDERS).await;
    std::fs::write(antiphon.folder().join("schema.sql"), "CREATE TABLE orders (part TEXT);").unwrap();
    let server = antiphon.serve().await;
    let (question, details) = answer(&server, talk("desk", &["1"])).await;
    assert_eq!(
        (&*question, &details["step"], &details["continued"]),
        ("Which part?", &json!("order.part"), &json!(false))
    );
    let (done, details) = answer(&server, talk("desk", &["1", &question, "four one seven"])).await;
    assert_eq!((&*done, &details["tools"]), ("It is ordered. Is there anything else?", &json!(["order"])));
    let (_, details) = answer(&server, talk("desk", &["1", &question, "four one seven", &done, "No thanks."])).await;
    assert_eq!((&details["then"], &details["tools"]), (&json!("hang_up"), &json!([])));

    let stranger = with(talk("desk", &["1", &question, "four one seven"]), json!({"user": "another"}));
    let (_, details) = answer(&server, stranger).await;
    assert_eq!((&details["source"], &details["continued"]), (&json!("llm"), &json!(false)));
    let database = rusqlite::Connection::open(antiphon.data().join("desk.db")).unwrap();
    assert_eq!(database.query_row("SELECT group_concat(part) FROM orders", [], |row| row.get(0)), Ok("417".to_owned()));
}

#[tokio::test]
async fn a_standby_stands_in_and_a_failure_is_never_passed_off_as_a_reply() {
    let (primary, standby) = (Vendors::start(Script::default()).await, Vendors::start(Script::default()).await);
    let table =
        format!("[[llm.standby]]\nprovider = 'openai'\nurl = '{}'\nkey = '{}'", standby.llm_url(), Vendors::KEY);
    let server = Antiphon::agent(&(agent("desk", &primary, "") + &table)).serve().await;
    primary.update(|script| script.llm.faults = Fault::Refuse(500).always());
    standby.update(|script| script.llm.replies = vec!["The standby is here.".into()]);
    assert_eq!(answer(&server, talk("desk", &["Hello?"])).await.0, "The standby is here.");

    standby.update(|script| script.llm.faults = Fault::ErrorAfter(2).always());
    let broken = post(&server, streamed()).await.text().await.unwrap();
    assert!(broken.contains("standby") && broken.contains("llm_failed") && !broken.contains("[DONE]"), "{broken}");
    standby.update(|script| script.llm.faults = Fault::Refuse(500).always());
    assert_eq!(post(&server, talk("desk", &["Hello?"])).await.status(), 502);
}

#[tokio::test]
async fn the_small_model_is_asked_by_its_own_name() {
    let vendors = Vendors::start(Script::default()).await;
    let small = format!(
        "[gateway.small]\nprovider = 'openai'\nmodel = 'tiny'\nurl = '{}'\nkey = '{}'",
        vendors.llm_url(),
        Vendors::KEY
    );
    let server = Antiphon::agent(&agent("desk", &vendors, &small)).serve().await;
    for (said, is_small) in [("Hello?", true), ("Why is it late?", false)] {
        answer(&server, talk("desk", &[said])).await;
        assert_eq!(vendors.seen().llm_requests.last().unwrap().body["model"] == "tiny", is_small);
    }
}

#[tokio::test]
async fn a_wrong_request_is_told_what_is_wrong() {
    let (_vendors, antiphon) = desk("").await;
    let server = antiphon.serve().await;
    let picture = json!([{"role": "user", "content": [{"type": "image_url", "image_url": {"url": "data:,"}}]}]);
    for (change, status, cause) in [
        (json!({"model": "nobody"}), 404, "no agent has this name"),
        (json!({"model": null}), 400, "`model` is missing"),
        (json!({"messages": []}), 400, "must end with"),
        (json!({"messages": "Hello"}), 400, "`messages` must be a list"),
        (json!({"messages": [{"role": "user", "content": " "}]}), 400, "must end with"),
        (json!({"messages": [{"role": "tool", "content": "1"}]}), 400, "`messages[0]` must have the role"),
        (json!({"messages": picture}), 400, "only text"),
        (json!({"n": 2}), 400, "`n` must be 1"),
        (json!({"max_tokens": -1}), 400, "`max_tokens` must be"),
        (json!({"stream": "yes"}), 400, "`stream` must be"),
        (json!({"tools": [{}]}), 400, "`tools` is not supported"),
        (talk("desk", &[&"a".repeat(40_000)]), 400, "bytes at most"),
    ] {
        let response = post(&server, with(streamed(), change)).await;
        let (got, body) = (response.status(), response.json::<Value>().await.unwrap());
        assert!(got == status && body["error"]["message"].as_str().unwrap().contains(cause), "{cause}: {body}");
    }
    let garbled = server.api.client.post(server.api.url("/v1/chat/completions")).body("{").send().await.unwrap();
    assert!(garbled.status() == 400 && garbled.text().await.unwrap().contains("not JSON"));
}

#[tokio::test]
async fn a_standby_gets_the_primarys_tool_call_without_its_vendors_signature() {
    let (primary, standby) = (Vendors::start(Script::default()).await, Vendors::start(Script::default()).await);
    let tool = "database.schema = 'schema.sql'\ntools.count.sql = 'SELECT count(*) AS orders FROM orders'";
    let file = agent("desk", &primary, tool)
        .replace("'openai'", "'gemini'")
        .replace(&format!("'{}'", primary.llm_url()), &format!("'{}'", primary.url_of("llm", "gemini")));
    let table =
        format!("[[llm.standby]]\nprovider = 'openai'\nurl = '{}'\nkey = '{}'", standby.llm_url(), Vendors::KEY);
    let antiphon = Antiphon::agent(&(file + &table));
    std::fs::write(antiphon.folder().join("schema.sql"), "CREATE TABLE orders (part TEXT);").unwrap();
    let server = antiphon.serve().await;
    primary.update(|script| {
        (script.llm.replies, script.llm.faults) = (vec!["@count {}".into()], Fault::Refuse(500).always().after(1))
    });
    assert_eq!(answer(&server, talk("desk", &["How many?"])).await.1["tools"], json!(["count"]));
    let sent = standby.seen().llm_requests.last().unwrap().body.to_string();
    assert!(sent.contains("tool_calls") && !sent.contains("extra_content"), "{sent}");
}
