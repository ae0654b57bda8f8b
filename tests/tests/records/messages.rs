//! Messages for staff.

use antiphon_tests::harness::Server;
use antiphon_tests::mocks::{Script, Vendors};
use reqwest::Method;
use serde_json::{Value, json};

use crate::{NUMBER, chat, hosted, id};

async fn waiting(server: &Server) -> Vec<Value> {
    server.api.get("/api/messages?done=false").await["messages"].as_array().unwrap().clone()
}

async fn mark(server: &Server, method: Method, id: &str) -> u16 {
    let request = server.api.client.request(method, server.api.url(&format!("/api/messages/{id}/done")));
    request.send().await.unwrap().status().as_u16()
}

#[tokio::test]
async fn a_message_survives_a_kill_as_soon_as_the_agent_says_so_and_is_listed_until_it_is_done() {
    let mut script = Script::default();
    script.stt.hears = vec!["My tooth broke.".into()];
    script.stt.gap = std::time::Duration::from_millis(700);
    let vendors = Vendors::start(script).await;
    let office = hosted(&vendors, "");
    chat(&office, &["--from", NUMBER], "/press 2\nPlease send my bill again\nNo\n").await;

    let server = office.serve().await;
    let mut call = server.dial("dentist").await;
    call.reply().await;
    call.press("2").await;
    call.reply().await;
    call.exchange(&antiphon_tests::harness::speech::recording("hello-world").repeat(2)).await;
    call.press("1").await;
    call.until(|record| record["turns"][3]["agent_text"].as_str().is_some_and(|said| said.contains("It"))).await;
    server.signal("KILL").await;
    server.exit().await;

    let server = office.serve().await;
    let messages = waiting(&server).await;
    let [urgent, routine] = &messages[..] else { panic!("{messages:#?}") };
    // The reply may have been made from the partial, which has no full stop.
    let said = urgent["text"].as_str().unwrap().trim_end_matches('.');
    assert_eq!(json!([said, urgent["urgent"]]), json!(["My tooth broke", true]));
    assert_eq!(json!([routine["urgent"], routine["call_back"]]), json!([false, NUMBER]));
    for (message, cause) in [(urgent, "server_lost"), (routine, "caller_hung_up")] {
        let call = server.api.get(&format!("/api/calls/{}", message["call_id"].as_str().unwrap())).await;
        assert_eq!(call["end_cause"], cause);
    }

    assert_eq!(mark(&server, Method::POST, id(urgent)).await, 200);
    assert_eq!(waiting(&server).await, std::slice::from_ref(routine));
    assert_eq!(mark(&server, Method::DELETE, id(urgent)).await, 200);
    assert_eq!(waiting(&server).await, messages);
    assert_eq!(mark(&server, Method::POST, "nobody's").await, 404);
    assert_eq!(server.api.request("/api/messages?limit=0").send().await.unwrap().status(), 400);
}
