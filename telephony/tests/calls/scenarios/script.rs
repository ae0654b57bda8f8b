//! Writes a SIPp scenario a message at a time, and runs it.

use std::net::Ipv4Addr;

use antiphon_phone::{sipp, sipp_with_no_echo, socket_pair, soon};
use tempfile::TempDir;
use tokio::net::UdpSocket;
use tokio::process::Child;

use crate::agent::Server;

/// SIPp's own port, from which it echoes RTP.
pub const ECHO: &str = "[media_port]";
const OWN_ADDRESS: &str = "[local_ip]:[local_port]";

pub fn sdp(port: &str, formats: &str) -> String {
    antiphon_phone::sdp(0, formats).replace("audio 0", &format!("audio {port}"))
}

/// A port that nothing answers from, such as a private one behind NAT.
pub async fn dead_port() -> (String, (UdpSocket, UdpSocket)) {
    let sockets = socket_pair(Ipv4Addr::LOCALHOST.into()).await;
    (sockets.0.local_addr().unwrap().port().to_string(), sockets)
}

pub struct Script {
    steps: String,
    cseq: u32,
    /// What it claims in Via and Contact.
    pub address: String,
    echoes: bool,
    folder: TempDir,
}

impl Script {
    pub fn new() -> Self {
        Self {
            steps: String::new(),
            cseq: 0,
            address: OWN_ADDRESS.into(),
            echoes: true,
            folder: TempDir::new().unwrap(),
        }
    }

    /// Sends a request. `headers` end in line breaks. ACK and CANCEL belong to the request before.
    pub fn send(mut self, method: &str, headers: &str, body: &str) -> Self {
        self.cseq += u32::from(!matches!(method, "ACK" | "CANCEL"));
        let Self { cseq, address, .. } = &self;
        let tag = if method == "ACK" || *cseq > 1 { "[peer_tag_param]" } else { "" };
        // The ACK of a 200 is a transaction of its own.
        let branch = if method == "ACK" && !self.steps.ends_with("<!-- 487 -->") { "ack" } else { "" };
        let kind = if body.starts_with("v=0") { "Content-Type: application/sdp\n" } else { "" };
        self.steps += &format!(
            "<send><![CDATA[\n{method} sip:[service]@[remote_ip]:[remote_port] SIP/2.0\n\
             Via: SIP/2.0/[transport] {address};branch=z9hG4bK[pid]-{cseq}{branch}\nMax-Forwards: 70\n\
             From: <sip:sipp@[local_ip]>;tag=[pid]\nTo: <sip:[service]@[remote_ip]:[remote_port]>{tag}\n\
             Call-ID: [call_id]\nCSeq: {cseq} {method}\nContact: <sip:sipp@{address}>\n\
             {headers}{kind}Content-Length: [len]\n\n{}]]></send>\n",
            body.replace('\r', "")
        );
        self
    }

    /// Waits for a status or a method. The call fails unless the message matches each of `patterns`.
    pub fn expect(mut self, what: &str, patterns: &[&str]) -> Self {
        let kind = if what.starts_with(char::is_numeric) { "response" } else { "request" };
        let check = |pattern| format!(r#"<ereg regexp="{pattern}" search_in="msg" check_it="true" assign_to="seen"/>"#);
        let checks: String = patterns.iter().chain(&["SIP"]).map(check).collect();
        self.steps += &format!("<recv {kind}=\"{what}\"><action>{checks}</action></recv><!-- {what} -->");
        self
    }

    /// Sends an INVITE or an UPDATE, and waits for its 200.
    pub fn offer(mut self, method: &str, headers: &str, body: &str, patterns: &[&str]) -> Self {
        self = self.send(method, headers, body);
        self.steps += r#"<recv response="100" optional="true"/>"#;
        self.expect("200", patterns)
    }

    /// The same for an INVITE with an offer, and acknowledges the 200.
    pub fn invite(self, headers: &str, body: &str, patterns: &[&str]) -> Self {
        self.offer("INVITE", headers, body, patterns).send("ACK", "", "")
    }

    /// Answers the last request.
    pub fn reply(mut self, status: &str, headers: &str, body: &str) -> Self {
        let kind = if body.is_empty() { "" } else { "Content-Type: application/sdp\n" };
        self.steps += &format!(
            "<send><![CDATA[\nSIP/2.0 {status}\n[last_Via:]\n[last_From:]\n[last_To:]\n[last_Call-ID:]\n[last_CSeq:]\n\
             Contact: <sip:sipp@{OWN_ADDRESS}>\n{headers}{kind}Content-Length: [len]\n\n{}]]></send>\n",
            body.replace('\r', "")
        );
        self
    }

    pub fn pause(mut self, milliseconds: u32) -> Self {
        self.steps += &format!("<pause milliseconds=\"{milliseconds}\"/>\n");
        self
    }

    /// Plays µ-law once, in place of the echo.
    pub fn play(mut self, sound: &[u8]) -> Self {
        let path = self.folder.path().join("sound.ulaw");
        std::fs::write(&path, sound).unwrap();
        self.echoes = false;
        self.steps += &format!("<nop><action><exec rtp_stream=\"{},1,0\"/></action></nop>\n", path.display());
        self
    }

    pub fn hang_up(self) -> Self {
        self.send("BYE", "", "").expect("200", &["CSeq: [0-9]+ BYE"])
    }

    pub fn until_bye(self) -> Self {
        self.expect("BYE", &[]).reply("200 OK", "", "")
    }

    pub fn run(self, server: &Server) -> Run {
        let path = self.folder.path().join("scenario.xml");
        let text =
            format!("<?xml version=\"1.0\"?>\n<scenario>\n{}\n<Reference variables=\"seen\"/></scenario>", self.steps);
        std::fs::write(&path, text).unwrap();
        // It answers probes by itself, and absorbs what a slow machine makes us repeat.
        let arguments = ["-sf", path.to_str().unwrap(), "-m", "1", "-aa"];
        let start = if self.echoes { sipp } else { sipp_with_no_echo };
        Run { sipp: start(server.listener.local_addr(), &arguments), _folder: self.folder }
    }
}

pub struct Run {
    sipp: Child,
    _folder: TempDir,
}

impl Run {
    /// Waits for the scenario's end, which SIPp must have reached with no surprise.
    pub async fn passes(self) {
        let output = soon(self.sipp.wait_with_output()).await.unwrap();
        let [screen, errors] = [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
        assert!(output.status.success(), "{screen}{errors}");
    }
}
