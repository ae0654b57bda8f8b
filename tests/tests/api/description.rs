//! The OpenAPI description, judged by schemathesis against the real server.

use std::path::Path;

use antiphon_tests::harness::phone::soon;
use antiphon_tests::harness::{Server, repository};
use antiphon_tests::mocks::sdk_python;
use serde_json::{Value, json};

use crate::absentee::Absentee;
use crate::desk::{desk, text, words};
use crate::receiver::Receiver;
use crate::{MESSAGE_FLOW, expect, switch};

const CHECKS: &str = "not_a_server_error,status_code_conformance,content_type_conformance,\
    response_headers_conformance,response_schema_conformance";

pub fn assert_fits(description: &Value, name: &str, value: &Value) {
    let schema = json!({"$ref": format!("#/components/schemas/{name}"), "components": description["components"]});
    let verdict = jsonschema::draft202012::new(&schema).unwrap().validate(value).map_err(|error| error.to_string());
    assert_eq!(verdict, Ok(()));
}

/// The description, narrowed to ids, agents and targets that exist, so that the fuzzer gets past the 404s.
fn narrowed(description: &Value, call: &Value, message: &Value, target: &str) -> Value {
    let mut description = description.clone();
    for (path, item) in description["paths"].as_object_mut().unwrap() {
        let lists = item.as_object_mut().unwrap().values_mut().filter_map(|route| route.get_mut("parameters"));
        for parameter in lists.flat_map(|list| list.as_array_mut().unwrap()) {
            parameter["schema"]["enum"] = match text(&parameter["name"]) {
                "id" if path.starts_with("/api/messages") => json!([message["id"]]),
                "id" => json!([call["id"]]),
                "agent" => json!(["agent"]),
                _ => continue,
            };
        }
    }
    for (field, real) in [
        ("CallRequest/properties/agent", "agent"),
        ("CallRequest/properties/to", target),
        ("CallRequest/properties/variables/propertyNames", "child"),
        ("TransferRequest/properties/target", "desk"),
        ("ChatRequest/properties/model", "agent"),
    ] {
        description.pointer_mut(&format!("/components/schemas/{field}")).unwrap()["enum"] = json!([real]);
    }
    let said = json!({"role": {"enum": ["user"]}, "content": {"type": "string", "pattern": "^Hello"}});
    description["components"]["schemas"]["ChatRequest"]["properties"]["messages"]["items"] =
        json!({"type": "object", "required": ["role", "content"], "properties": said});
    description
}

async fn schemathesis(server: &Server, folder: &Path, description: &Value, selection: [&str; 2]) {
    std::fs::write(folder.join("openapi.json"), description.to_string()).unwrap();
    let examples = std::env::var("FUZZ_EXAMPLES").unwrap_or("20".into());
    let mut command = tokio::process::Command::new(sdk_python().with_file_name("schemathesis"));
    command.args([
        "run",
        "openapi.json",
        "--url",
        &server.api.url(""),
        "--checks",
        CHECKS,
        "--max-examples",
        &examples,
    ]);
    command.args(["--seed", "7", "--suppress-health-check", "all", "--request-timeout", "60", "--no-color"]);
    command.args(selection).current_dir(folder).env("NO_PROXY", "127.0.0.1").kill_on_drop(true);
    command.env("SCHEMATHESIS_HOOKS", repository("tests/tests/api/schemathesis_hooks.py"));
    let output = command
        .env("PYTHONDONTWRITEBYTECODE", "1")
        .output()
        .await
        .expect("schemathesis is installed; run scripts/test");
    println!("{}{}", String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    assert!(output.status.success());
}

#[tokio::test]
async fn schemathesis_finds_no_server_error_and_no_response_that_breaks_its_schema() {
    let (callee, receiver) = (Absentee::responding("486 Busy Here").await, Receiver::answering(Some(200)).await);
    let settings = format!("record = true\nvars.child = ''\ntransfers.desk = '{}'\n", callee.uri);
    let (vendors, antiphon) = desk(&[&settings, &callee.allowed(), MESSAGE_FLOW, &receiver.table()].concat()).await;
    let antiphon = antiphon.args(["--twilio-token", "a-token-for-tests", "--twilio-api", &vendors.llm_url()]);
    let server = antiphon.serve().await;
    let mut call = server.dial("agent").await;
    call.exchange(&words()).await;
    call.press("7").await;
    let (message, over) = (receiver.accepted("message.taken").await, call.hang_up().await);

    let description = server.api.get("/api/openapi.json").await;
    let fuzz = async |description: &Value, selection: [&str; 2]| {
        expect(200, switch(&server, "agent", true)).await;
        schemathesis(&server, antiphon.folder(), description, selection).await;
    };
    // The stream of events never ends, and has a test of its own.
    fuzz(&description, ["--exclude-path", "/api/events"]).await;

    let asked = vendors.seen().llm_requests.len();
    let stored = "^/(api/(calls|messages|stats|outcomes)|v1/chat|whip)";
    fuzz(&narrowed(&description, &over, &message, &callee.uri), ["--include-path-regex", stored]).await;
    assert!(!callee.calls("INVITE").is_empty());
    assert!(vendors.seen().llm_requests.len() > asked);

    let (live, driving) = (server.dial("agent").await, "/(say|context|keys|transfer|switch)$");
    fuzz(&narrowed(&description, &live.record().await, &message, &callee.uri), ["--include-path-regex", driving]).await;
    live.until(|call| call["turns"][0].is_object()).await;

    receiver.attempts().iter().for_each(|attempt| assert_fits(&description, "WebhookBody", &attempt.json()));
    let exit = server.stop().await;
    assert!(exit.code == Some(0) && !exit.stderr.contains("panicked"), "{}", exit.stderr);
}

#[tokio::test]
async fn the_stream_of_events_fits_its_schema() {
    let (_vendors, antiphon) = desk("").await;
    let server = antiphon.serve().await;
    let description = server.api.get("/api/openapi.json").await;
    let mut stream = server.api.request("/api/events").send().await.unwrap();
    let mut call = server.dial("agent").await;
    call.exchange(&words()).await;
    call.hang_up().await;
    let mut received = String::new();
    while !(received.contains(r#""type":"ended""#) && received.ends_with("\n\n")) {
        received += str::from_utf8(&soon(stream.chunk()).await.unwrap().unwrap()).unwrap();
    }
    let events = received.lines().filter_map(|line| serde_json::from_str(line.strip_prefix("data: ")?).ok());
    let events: Vec<Value> = events.inspect(|event| assert_fits(&description, "LiveEvent", event)).collect();
    for kind in ["call", "caller_words", "agent_words", "turn", "ended"] {
        assert!(events.iter().any(|event| text(&event["type"]) == kind), "{kind}");
    }
}

#[tokio::test]
async fn the_manual_names_every_route_that_is_described() {
    let (_vendors, antiphon) = desk("").await;
    let description = antiphon.serve().await.api.get("/api/openapi.json").await;
    let manual = std::fs::read_to_string(repository("docs/api.md")).unwrap();
    for path in description["paths"].as_object().unwrap().keys() {
        assert!(manual.contains(&format!("{path}`")), "{path}");
    }
}
