//! Who gets through, and how the server starts and stops.

use antiphon_tests::harness::Server;
use antiphon_tests::harness::phone::{PCMU, eventually, header};
use antiphon_tests::mocks::Fault;

use crate::desk::{ANSWER, agent, desk, text, words};

/// Dials, and gives the refusal, which must have this status.
async fn refused(server: &Server, user: &str, status: u16) -> String {
    let mut phone = server.phone(user).await;
    phone.request("INVITE", &phone.sdp(PCMU)).await;
    let response = phone.expect(status).await;
    phone.request("ACK", "").await;
    response
}

#[tokio::test]
async fn the_dialled_user_picks_the_agent_by_name_or_number() {
    let (vendors, antiphon) = desk("").await;
    let one_tenant = antiphon.and_agent("sales.toml", &agent("sales", &vendors, "numbers = [\"+1 555 0199\"]"));
    let server = one_tenant.serve().await;
    for (dialled, answering) in [("Sales", "sales"), ("%2B15550199", "sales"), ("agent", "agent"), ("nobody", "agent")]
    {
        assert_eq!(server.dial(dialled).await.hang_up().await["agent"], answering);
    }
    server.stop().await;
    let two_tenants = one_tenant.and_agent("other.toml", &agent("other", &vendors, "tenant = \"other\""));
    refused(&two_tenants.serve().await, "nobody", 404).await;
}

#[tokio::test]
async fn only_an_allowed_network_may_call() {
    let (_vendors, antiphon) = desk("").await;
    let elsewhere = antiphon.args(["--sip-allow", "127.0.0.8/30"]);
    refused(&elsewhere.serve().await, "agent", 403).await;
    elsewhere.args(["--sip-allow", "127.0.0.1"]).serve().await.dial("agent").await.hang_up().await;
}

#[tokio::test]
async fn o4_calls_over_the_limit_get_503_until_a_line_is_free() {
    let (_vendors, antiphon) = desk("").await;
    let server = antiphon.args(["--max-calls", "2"]).serve().await;
    let (mut first, mut second) = (server.dial("agent").await, server.dial("agent").await);
    for _ in 0..5 {
        assert_eq!(header(&refused(&server, "agent", 503).await, "Retry-After"), "5");
    }
    assert_eq!(second.exchange(&words()).await["agent_text"], ANSWER);
    first.hang_up().await;
    eventually(|| server.stdout().contains("call ends")).await;
    server.dial("agent").await;
    assert_eq!(server.api.calls("").await.len(), 3);
}

#[tokio::test]
async fn a_server_whose_vendor_is_down_is_alive_but_not_ready_until_it_is_back() {
    let (vendors, antiphon) = desk("").await;
    vendors.update(|script| script.stt.faults = Fault::Refuse(503).always());
    let server = antiphon.start().await;
    assert_eq!(server.api.text("/healthz").await, "ok\n");
    refused(&server, "agent", 503).await;
    assert_eq!(server.api.request("/readyz").send().await.unwrap().status(), 503);
    vendors.update(|script| script.stt.faults = Default::default());
    server.ready().await;
    server.dial("agent").await;
}

#[tokio::test]
async fn o6_a_call_has_one_end_record_after_sigint_and_after_sigkill() {
    let (_vendors, antiphon) = desk("").await;
    let server = antiphon.serve().await;
    let mut stopped = server.dial("agent").await;
    stopped.exchange(&words()).await;
    server.signal("INT").await;
    let bye = stopped.phone.expect_request("BYE").await;
    stopped.phone.respond(&bye, "200 OK").await;
    assert_eq!(server.exit().await.code, Some(0));

    let server = antiphon.serve().await;
    let mut killed = server.dial("agent").await;
    killed.exchange(&words()).await;
    killed.exchange(&words()).await;
    server.signal("KILL").await;
    server.exit().await;

    let calls = antiphon.serve().await.api.calls("").await;
    assert_eq!(
        calls.iter().map(|call| text(&call["end_cause"])).collect::<Vec<_>>(),
        ["server_lost", "server_stopped"]
    );
    assert!(calls.iter().all(|call| call["turns"][0]["agent_text"] == ANSWER && !call["ended_at"].is_null()));
}
