//! Finding a trunk's servers, with a DNS server of the test's own.

use std::net::SocketAddr;

use antiphon_phone::socket;
use antiphon_telephony::{CallOut, DialError, SipConfig};

use crate::agent::Server;
use crate::carrier::Carrier;

const A: u16 = 1;
const SRV: u16 = 33;

/// Each record's name, type and data.
type Zone = Vec<(&'static str, u16, Vec<u8>)>;

fn labels(name: &str) -> Vec<u8> {
    name.split('.').flat_map(|label| [&[label.len() as u8], label.as_bytes()].concat()).chain([0]).collect()
}

pub fn service(name: &'static str, priority: u16, port: u16) -> Zone {
    let data = [[priority, 0, port].map(u16::to_be_bytes).concat(), labels("edge.carrier.test")].concat();
    vec![(name, SRV, data), ("edge.carrier.test", A, vec![127, 0, 0, 1])]
}

/// Answers from `zone` for as long as the test runs (RFC 1035 §4.1).
pub async fn serve_zone(mut zone: Zone) -> SocketAddr {
    zone.sort();
    zone.dedup();
    let socket = socket().await;
    let address = socket.local_addr().unwrap();
    tokio::spawn(async move {
        let mut query = [0; 512];
        while let Ok((_, asker)) = socket.recv_from(&mut query).await {
            let name_end = 13 + query[12..].iter().position(|&byte| byte == 0).unwrap();
            let (name, kind) = (query[12..name_end].to_ascii_lowercase(), &query[name_end..name_end + 2]);
            let found: Vec<_> =
                zone.iter().filter(|record| labels(record.0) == name && record.1.to_be_bytes() == kind).collect();
            let counts = [0x8580, 1, found.len() as u16, 0, 0].map(u16::to_be_bytes).concat();
            let mut answer = [&query[..2], &counts, &query[12..name_end + 4]].concat();
            for (_, kind, data) in found {
                answer.extend([0xC00C, *kind, 1, 0, 60, data.len() as u16].map(u16::to_be_bytes).concat());
                answer.extend(data);
            }
            socket.send_to(&answer, asker).await.unwrap();
        }
    });
    address
}

async fn server_with(zone: Zone, trunk: Option<&str>) -> Server {
    let (name_servers, trunks) = (vec![serve_zone(zone).await], trunk.iter().map(|t| t.parse().unwrap()).collect());
    Server::with(|config| *config = SipConfig { name_servers, trunks, ..config.clone() }).await
}

#[tokio::test]
async fn a_trunk_passes_over_a_dead_server_and_calls_go_to_the_one_that_answered() {
    let (mut dead, mut alive) = (Carrier::start().await, Carrier::start().await);
    let name = "_sip._udp.carrier.test";
    let zone = [service(name, 20, alive.address.port()), service(name, 10, dead.address.port())].concat();
    let mut server = server_with(zone, Some("clinic@carrier.test")).await;
    dead.expect("REGISTER sip:carrier.test ").await;
    alive.serve("REGISTER sip:carrier.test ", "200 OK").await;
    server.trunk_is("registered").await;

    let call = server.dial(CallOut::to("200"));
    alive.serve("INVITE sip:200@carrier.test ", "486 Busy").await;
    assert!(matches!(call.await.unwrap(), Err(DialError::Busy(486))));
    let mut bytes = [0; 4096];
    while let Ok(length) = dead.sip.try_recv(&mut bytes) {
        assert!(bytes[..length].starts_with(b"REGISTER"));
    }
}

#[tokio::test]
async fn a_call_goes_on_to_the_next_server_after_503() {
    let (mut full, mut spare) = (Carrier::start().await, Carrier::start().await);
    let name = "_sip._udp.carrier.test";
    let server =
        server_with([service(name, 1, full.address.port()), service(name, 2, spare.address.port())].concat(), None)
            .await;
    let call = server.dial(CallOut::to("sip:desk@carrier.test"));
    full.serve("INVITE", "503 Full").await;
    spare.serve("INVITE", "200 OK").await;
    assert!(call.await.unwrap().is_ok());
}

#[tokio::test]
async fn a_domain_with_only_a_tcp_service_is_called_by_tcp() {
    let mut far = Server::start().await;
    let server = server_with(service("_sip._tcp.carrier.test", 1, far.listener.local_addr().port()), None).await;
    let _call = server.dial(CallOut::to("sip:desk@carrier.test"));
    assert!(far.accept().await.header("Via").unwrap().starts_with("SIP/2.0/TCP"));
}

#[tokio::test]
async fn a_port_skips_srv_and_a_name_with_no_records_is_named() {
    let mut carrier = Carrier::start().await;
    let mut server = server_with(service("_sip._udp.edge.carrier.test", 1, 9), Some("clinic@nowhere.test")).await;
    assert_eq!(server.trunk_is("failed").await.cause.unwrap(), "DNS gives no address for nowhere.test");
    let _call = server.dial(CallOut::to(format!("sip:desk@edge.carrier.test:{}", carrier.address.port())));
    carrier.expect("INVITE").await;
}

#[tokio::test]
async fn a_placeholder_is_not_looked_up() {
    let server = server_with(Vec::new(), None).await;
    let error = server.dial(CallOut::to("sip:desk@clinic.invalid")).await.unwrap().err().unwrap();
    assert!(error.to_string().contains("clinic.invalid is only a placeholder"), "{error}");
}
