//! The OpenAPI description, judged by schemathesis against the real server.

use std::path::Path;

use antiphon_tests::harness::Server;
use antiphon_tests::harness::phone::soon;
use antiphon_tests::mocks::sdk_python;
use serde_json::{Value, json};

use crate::absentee::Absentee;
use crate::desk::{desk, text, words};
use crate::receiver::Receiver;
use crate::{MESSAGE_FLOW, expect, switch};

const CHECKS: &str = "not_a_server_error,status_code_conformance,content_type_conformance,\
    response_headers_conformance,response_schema_conformance";
const CONTROL: &str = "^/api/calls/.+/(say|context|keys|transfer)$";

pub fn assert_fits(description: &Value, name: &str, value: &Value) {
    let schema = json!({"$ref": format!("#/components/schemas/{name}"), "components": description["components"]});
    let verdict = jsonschema::draft202012::new(&schema).unwrap().validate(value).map_err(|error| error.to_string());
    assert_eq!(verdict, Ok(()));
}

/// Lets the fuzzer draw values that exist, as well as any others, so that it gets past the 404s.
fn suggest(description: &mut Value, parameters: &[(&str, &str, Value)], fields: &[(&str, &str, Value)]) {
    let widen = |schema: &mut Value, real: &Value| *schema = json!({"anyOf": [{"enum": real}, schema.take()]});
    for (path, item) in description["paths"].as_object_mut().unwrap() {
        let lists = item.as_object_mut().unwrap().values_mut().filter_map(|route| route.get_mut("parameters"));
        for parameter in lists.flat_map(|list| list.as_array_mut().unwrap()) {
            let wanted =
                |(under, name, _): &&(&str, &str, Value)| path.starts_with(under) && parameter["name"] == *name;
            if let Some((.., real)) = parameters.iter().find(wanted) {
                widen(&mut parameter["schema"], real);
            }
        }
    }
    for (schema, field, real) in fields {
        widen(description.pointer_mut(&format!("/components/schemas/{schema}/properties/{field}")).unwrap(), real);
    }
}

async fn schemathesis(server: &Server, folder: &Path, description: &Value, selection: &[&str]) {
    std::fs::write(folder.join("openapi.json"), description.to_string()).unwrap();
    let examples = std::env::var("FUZZ_EXAMPLES").unwrap_or("25".into());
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
    let output = command.output().await.expect("schemathesis is installed; run scripts/test");
    println!("{}{}", String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    assert!(output.status.success());
}

#[tokio::test]
async fn schemathesis_finds_no_server_error_and_no_response_that_breaks_its_schema() {
    let (callee, receiver) = (Absentee::responding("486 Busy Here").await, Receiver::answering(Some(200)).await);
    let settings = format!("record = true\nvars.child = ''\ntransfers.desk = '{}'\n", callee.uri);
    let (_vendors, antiphon) = desk(&[&settings, &callee.allowed(), MESSAGE_FLOW, &receiver.table()].concat()).await;
    let server = antiphon.serve().await;
    let mut call = server.dial("agent").await;
    call.exchange(&words()).await;
    call.press("7").await;
    let (message, over) = (receiver.accepted("message.taken").await, call.hang_up().await);

    let description = server.api.get("/api/openapi.json").await;
    let fields = [
        ("CallRequest", "agent", json!(["agent"])),
        ("CallRequest", "to", json!([callee.uri])),
        ("TransferRequest", "target", json!(["desk"])),
        ("ChatRequest", "model", json!(["agent"])),
    ];
    let with_call = |id: &Value| {
        let (calls, messages) = (("/api/calls", "id", json!([id])), ("/api/messages", "id", json!([message["id"]])));
        let mut suggestive = description.clone();
        suggest(&mut suggestive, &[calls, messages, ("/", "agent", json!(["agent"]))], &fields);
        suggestive
    };
    // The stream of events never ends, and has a test of its own.
    schemathesis(&server, antiphon.folder(), &with_call(&over["id"]), &["--exclude-path", "/api/events"]).await;
    assert!(!callee.calls("INVITE").is_empty());

    expect(200, switch(&server, "agent", true)).await;
    let live = server.dial("agent").await;
    let suggestive = with_call(&live.record().await["id"]);
    schemathesis(&server, antiphon.folder(), &suggestive, &["--include-path-regex", CONTROL]).await;
    assert!(live.record().await["turns"][0].is_object());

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
    let manual = std::fs::read_to_string(antiphon_tests::harness::repository("docs/api.md")).unwrap();
    for path in description["paths"].as_object().unwrap().keys() {
        assert!(manual.contains(&format!("{path}`")), "{path}");
    }
}
