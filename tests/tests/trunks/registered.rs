//! Registered with Kamailio.

use antiphon_tests::harness::phone::{eventually, free_ports, soon};
use antiphon_tests::harness::{Baresip, Server, Softphone};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::desk::{ANSWER, PITCH, QUESTION, desk, ms, text, words, words_in};
use crate::kamailio::{Kamailio, PASSWORD};

const SCRIPT: &str = r#"
numbers = ["+12025550100"]
transfers.desk = { to = "${DESK:-tel:200}", method = "refer" }
calls_out.allow = ["2XX"]
start.out = "remind"
flows.remind.steps = [{ say = "This is a reminder." }]
rules.operator = { keys = "0", goto = "person" }
flows.person.steps = [{ say = "I will put you through.", transfer = "desk" }]
"#;

/// baresip with an account at Kamailio, over TLS and SRTP only.
struct Extension {
    baresip: Baresip,
    control: TcpStream,
}

impl Extension {
    async fn register(kamailio: &Kamailio, user: &str) -> Self {
        let (port, proxy) = (free_ports(), format!("{};transport=tls", kamailio.tls));
        let account = format!("<sip:{user}@{proxy}>;outbound=\"sip:{proxy}\";auth_pass={PASSWORD};answermode=auto");
        let trusted = kamailio.certificate();
        let settings =
            format!("sip_cafile {}\nctrl_tcp_listen 127.0.0.1:{port}\nmodule_app ctrl_tcp.so\n", trusted.display());
        let softphone = Softphone { codec: "PCMU", encrypted: true, address: "127.0.0.1", launcher: &[] };
        let baresip = Baresip::start(softphone, &account, &settings, &[], &words());
        kamailio.logs(&format!("saved {user}")).await;
        Self { baresip, control: TcpStream::connect(("127.0.0.1", port)).await.unwrap() }
    }

    async fn command(&mut self, command: &str, parameters: &str) {
        let json = json!({"command": command, "params": parameters}).to_string();
        self.control.write_all(format!("{}:{json},", json.len()).as_bytes()).await.unwrap();
    }

    /// The seconds from the first to the latest packet that it has decrypted in this call.
    async fn has_received(&mut self) -> f64 {
        self.command("audio_debug", "").await;
        let mut said = String::new();
        loop {
            said.push(soon(self.control.read_u8()).await.unwrap().into());
            let time = said.split_once("decode:").and_then(|(_, rest)| rest.split_once("time = "));
            if let Some((seconds, _)) = time.and_then(|(_, rest)| rest.split_once(' ')) {
                return seconds.parse().unwrap_or_default();
            }
        }
    }

    /// Gives a command, and waits for the server's SDP that says `direction`.
    async fn renegotiate(&mut self, command: &str, direction: &str) {
        let from = self.baresip.log().len();
        self.command(command, "").await;
        let says = |sdp: &str| sdp.split("ACK sip").next().is_some_and(|sdp| sdp.contains(direction));
        eventually(|| self.baresip.log()[from..].split("o=antiphon").skip(1).any(says)).await;
    }
}

async fn trunk_is(server: &Server, state: &str) -> Value {
    soon(async {
        loop {
            match server.api.get("/api/server").await["trunks"][0].take() {
                trunk if trunk["state"] == state => return trunk,
                _ => tokio::time::sleep(ms(50)).await,
            }
        }
    })
    .await
}

fn has_answered(record: &Value) -> bool {
    let answers =
        |turn: &Value| turn["caller_text"] == QUESTION && turn["agent_text"] == ANSWER && turn["finished"] == true;
    record["turns"].as_array().unwrap().iter().any(answers)
}

#[tokio::test]
async fn over_tls_and_srtp_it_takes_a_call_is_held_transfers_calls_out_and_registers_again_after_a_restart() {
    let (mut kamailio, (_vendors, antiphon)) = (Kamailio::start().await, desk(SCRIPT).await);
    let antiphon = antiphon
        .args(["--trunk", &format!("sips:clinic@{},caller-id=+12025550100", kamailio.tls), "--srtp", "required"])
        .args(["--sip-ca", kamailio.certificate().to_str().unwrap(), "--sip-allow", "127.0.0.8/30"])
        .env("DESK", format!("sip:200@{};transport=tls", kamailio.tls))
        .env("ANTIPHON_TRUNK_PASSWORD", PASSWORD);
    let server = antiphon.serve().await;
    trunk_is(&server, "registered").await;
    kamailio.logs("authenticated REGISTER of clinic over tls").await;

    let (mut caller, nurse) =
        (Extension::register(&kamailio, "ann").await, Extension::register(&kamailio, "200").await);
    let number = format!("sip:+12025550100@{};transport=tls", kamailio.tls);
    caller.command("dial", &number).await;
    server.api.until("direction=in", has_answered).await;
    caller.renegotiate("hold", "a=recvonly").await;
    caller.renegotiate("resume", "a=sendrecv").await;
    // baresip stops saving what it hears at a hold, so its own count shows that the audio is back.
    let resumed_at = caller.has_received().await;
    soon(async {
        while caller.has_received().await < resumed_at + 1.0 {
            tokio::time::sleep(ms(200)).await;
        }
    })
    .await;
    caller.command("sndcode", "0").await;
    let record = server.api.until("direction=in", |record| !record["ended_at"].is_null()).await;
    assert_eq!(record["end_cause"], "transferred");
    assert!(text(&record["media"]["encryption"]).starts_with("AES"), "{record}");
    kamailio.logs("routed REFER from +12025550100").await;
    eventually(|| nurse.baresip.log().contains("Call established: sip:ann@")).await;
    assert!(words_in(&caller.baresip.hang_up().await, PITCH) > 0);
    drop(nurse);

    kamailio.restart(async { _ = trunk_is(&server, "failed").await }).await;
    kamailio.logs("saved clinic").await;
    trunk_is(&server, "registered").await;

    let patient = Extension::register(&kamailio, "201").await;
    let order = server.api.client.post(server.api.url("/api/calls")).json(&json!({"agent": "agent", "to": "201"}));
    assert!(order.send().await.unwrap().status().is_success());
    let spoke = |turn: &Value| turn["finished"] == true && turn["agent_text"] != "";
    server.api.until("direction=out", |record| record["turns"].as_array().unwrap().iter().any(spoke)).await;
    kamailio.logs("authenticated INVITE of clinic over tls").await;
    assert!(patient.baresip.log().contains("Call established: sip:+12025550100@"));
    assert!(words_in(&patient.baresip.hang_up().await, PITCH) > 0);
    let record = server.api.until("direction=out", |record| !record["ended_at"].is_null()).await;
    assert_eq!(record["end_cause"], "caller_hung_up");

    let exit = server.stop().await;
    assert!(exit.stdout.matches("Trunk `default` is registered").count() >= 2 && exit.stderr.contains("has failed"));
    assert!(!(exit.stdout + &exit.stderr).contains(PASSWORD));
}

#[tokio::test]
async fn over_udp_and_tcp_it_takes_calls_again_after_a_restart_that_it_may_not_notice() {
    for transport in ["udp", "tcp"] {
        let (mut kamailio, (_vendors, antiphon)) = (Kamailio::start().await, desk(SCRIPT).await);
        let trunk = format!("sip:clinic@{};transport={transport},expires=20", kamailio.sip);
        let server = antiphon.args(["--trunk", &trunk]).env("ANTIPHON_TRUNK_PASSWORD", PASSWORD).serve().await;
        trunk_is(&server, "registered").await;
        kamailio.restart(async {}).await;
        kamailio.logs("saved clinic").await;

        let mut caller = Extension::register(&kamailio, "ann").await;
        caller.command("dial", &format!("sip:+12025550100@{};transport=tls", kamailio.tls)).await;
        server.api.until("", has_answered).await;
        server.stop().await;
        kamailio.logs("routed BYE from +12025550100").await;
    }
}

#[tokio::test]
async fn a_wrong_password_or_an_unknown_certificate_is_named_in_the_log_and_the_api() {
    let (kamailio, (_vendors, antiphon)) = (Kamailio::start().await, desk("").await);
    for (trunk, cause) in [
        (format!("sip:clinic@{}", kamailio.sip), "the password in ANTIPHON_TRUNK_PASSWORD"),
        (format!("sips:clinic@{}", kamailio.tls), "its certificate is not trusted"),
    ] {
        let server = antiphon.clone().args(["--trunk", &trunk]).env("ANTIPHON_TRUNK_PASSWORD", "wrong").start().await;
        assert!(text(&trunk_is(&server, "failed").await["cause"]).contains(cause));
        eventually(|| server.stderr().contains(cause)).await;
    }
    assert!(!kamailio.log().contains("saved"));
}
