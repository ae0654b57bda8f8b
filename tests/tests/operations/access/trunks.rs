//! A call on one tenant's trunk, whatever it asks for.

use antiphon_tests::harness::Server;
use antiphon_tests::harness::phone::{PCMU, header, socket, soon, status};
use serde_json::json;
use tokio::net::UdpSocket;

use super::{OPERATOR, ask, token_of, two_tenants};
use crate::desk::{agent, text, vendors};

async fn receive(carrier: &UdpSocket, is_wanted: impl Fn(&str) -> bool) -> String {
    let mut bytes = vec![0; 65_535];
    loop {
        let length = soon(carrier.recv(&mut bytes)).await.unwrap();
        let message = String::from_utf8_lossy(&bytes[..length]);
        if is_wanted(&message) {
            return message.into();
        }
    }
}

/// The agent that answers a call from the carrier, or `None` for a 404.
async fn reached(server: &Server, carrier: &UdpSocket, dialled: &str) -> Option<String> {
    let mut phone = server.phone(dialled).await;
    phone.address = carrier.local_addr().unwrap();
    carrier.send_to(phone.compose("INVITE", &phone.sdp(PCMU)).as_bytes(), server.sip).await.unwrap();
    let is_final = |message: &str| status(message) >= Some(200) && header(message, "Call-ID") == phone.call_id;
    if status(&receive(carrier, is_final).await) == Some(404) {
        return None;
    }
    Some(text(&server.api.calls(&format!("sip_call_id={}", phone.call_id)).await[0]["agent"]).into())
}

#[tokio::test]
async fn a_trunks_calls_reach_only_its_tenants_agents() {
    let (vendors, own, common) = (vendors().await, socket().await, socket().await);
    let trunks =
        [(&own, "name=s1,tenant=south"), (&common, "name=n,agent=north-desk"), (&common, "name=s2,tenant=south")];
    let trunks = trunks.map(|(carrier, options)| format!("--trunk=sip:{},{options}", carrier.local_addr().unwrap()));
    let west = agent("west-desk", &vendors, "tenant = 'west'\nnumbers = ['+12025550199']");
    let server = two_tenants(&vendors, "").and_agent("west.toml", &west).args(trunks).args(["--token", OPERATOR]);
    let server = server.serve().await;
    // A trunk's address is known once it has been probed.
    receive(&own, |message| message.starts_with("OPTIONS")).await;
    let probe = receive(&common, |message| message.starts_with("OPTIONS")).await;
    receive(&common, |next| next.starts_with("OPTIONS") && header(next, "Call-ID") != header(&probe, "Call-ID")).await;

    for (carrier, dialled, wanted) in [
        (&own, "north-desk", Some("south-desk")),
        (&own, "2025550199", Some("south-desk")),
        (&common, "north-desk", Some("north-desk")),
        (&common, "south-desk", Some("south-desk")),
        (&common, "west-desk", None),
        (&common, "unknown", None),
        (&socket().await, "2025550199", Some("west-desk")),
    ] {
        assert_eq!(reached(&server, carrier, dialled).await.as_deref(), wanted, "{dialled}");
    }
    let seen = ask(&server, &token_of(&server, "south", "read").await, "GET /api/server").await.of(200);
    let names: Vec<_> = seen["trunks"].as_array().unwrap().iter().map(|trunk| &trunk["name"]).collect();
    assert_eq!(json!(names), json!(["s1", "s2"]));
}
