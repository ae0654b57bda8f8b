//! A scripted carrier or PBX: what answers our REGISTERs and our calls out.

use std::collections::HashSet;
use std::net::SocketAddr;

use antiphon_audio::Line;
use antiphon_phone::{PCMU, header, sdp, socket, soon, status};
use antiphon_telephony::{CallOut, DialError, SipNotice, Trunk, TrunkStatus};
use tokio::net::UdpSocket;
use tokio::task::JoinHandle;

use crate::agent::Server;

pub struct Carrier {
    pub address: SocketAddr,
    pub sip: UdpSocket,
    pub rtp: UdpSocket,
    /// Where the latest message came from.
    peer: Option<SocketAddr>,
    seen: HashSet<String>,
}

impl Carrier {
    pub async fn start() -> Self {
        let sip = socket().await;
        Self { address: sip.local_addr().unwrap(), sip, rtp: socket().await, peer: None, seen: HashSet::new() }
    }

    /// The account `clinic` with the password `secret`, and these options.
    pub fn trunk(&self, options: &str) -> Trunk {
        format!("sip:clinic@{}{options}", self.address).parse::<Trunk>().unwrap().with_password("secret")
    }

    pub fn sdp(&self) -> String {
        sdp(self.rtp.local_addr().unwrap().port(), PCMU)
    }

    /// The next message that begins so and is no repeat.
    pub async fn expect(&mut self, start: &str) -> String {
        let mut bytes = [0; 4096];
        loop {
            let (length, peer) = soon(self.sip.recv_from(&mut bytes)).await.unwrap();
            let message = String::from_utf8_lossy(&bytes[..length]).into_owned();
            if message.starts_with(start) && self.seen.insert(message.clone()) {
                self.peer = Some(peer);
                return message;
            }
        }
    }

    pub async fn send(&self, message: &str) {
        self.sip.send_to(message.as_bytes(), self.peer.unwrap()).await.unwrap();
    }

    /// `status` may go on with more header lines.
    pub fn response(&self, request: &str, status: &str, body: &str) -> String {
        let echoed = ["Via", "From", "Call-ID", "CSeq"].map(|name| format!("{name}: {}\r\n", header(request, name)));
        let to = header(request, "To").trim_end_matches(";tag=far");
        let contact = if request.starts_with("REGISTER") {
            String::new()
        } else {
            format!("Contact: <sip:far@{}>\r\n", self.address)
        };
        let rest = format!("Content-Type: application/sdp\r\nContent-Length: {}\r\n\r\n{body}", body.len());
        format!("SIP/2.0 {status}\r\n{}To: {to};tag=far\r\n{contact}{rest}", echoed.concat())
    }

    pub async fn respond(&self, request: &str, status: &str, body: &str) {
        self.send(&self.response(request, status, body)).await;
    }

    /// Answers the next request of this method, and gives it.
    pub async fn serve(&mut self, method: &str, status: &str) -> String {
        let request = self.expect(method).await;
        let body = if method == "INVITE" && status.starts_with("200") { self.sdp() } else { String::new() };
        self.respond(&request, status, &body).await;
        request
    }

    /// Sends a request in the dialog that `invite` opened, and gives its response's status.
    pub async fn ask(&mut self, invite: &str, method: &str, cseq: u32) -> u16 {
        let [contact, from, to, id] = ["Contact", "From", "To", "Call-ID"].map(|name| header(invite, name));
        let (uri, address) = (contact.trim_matches(['<', '>']), self.address);
        self.send(&format!(
            "{method} {uri} SIP/2.0\r\nVia: SIP/2.0/UDP {address};branch=z9hG4bKfar{cseq}\r\nFrom: {to};tag=far\r\n\
             To: {from}\r\nCall-ID: {id}\r\nCSeq: {cseq} {method}\r\nContent-Length: 0\r\n\r\n"
        ))
        .await;
        status(&self.expect("SIP/2.0").await).unwrap()
    }
}

impl Server {
    pub async fn with_trunk(trunk: Trunk) -> Self {
        Self::with(|config| config.trunks.push(trunk)).await
    }

    pub fn dial(&self, call: CallOut) -> JoinHandle<Result<Line, DialError>> {
        tokio::spawn(self.listener.dialer().prepare(call).unwrap().connect())
    }

    /// Waits until a trunk has come to this state.
    pub async fn trunk_is(&mut self, state: &str) -> TrunkStatus {
        loop {
            match soon(self.notices.recv()).await.unwrap() {
                SipNotice::Trunk(status) if status.state == state => return status,
                _ => {}
            }
        }
    }
}

/// A parameter of a digest header.
pub fn parameter<'a>(header: &'a str, name: &str) -> &'a str {
    let mut parameters = header.trim_start_matches("Digest ").split(", ");
    parameters.find_map(|given| given.strip_prefix(name)?.strip_prefix('=')).unwrap_or_default().trim_matches('"')
}

/// Whether a request proves the password `secret`, by RFC 8760's arithmetic for SHA-256.
pub fn proves_secret(request: &str, name: &str) -> bool {
    let hash = |text: String| {
        let hashed = ring::digest::digest(&ring::digest::SHA256, text.as_bytes());
        hashed.as_ref().iter().map(|byte| format!("{byte:02x}")).collect::<String>()
    };
    let given = |key| parameter(header(request, name), key);
    let mut line = request.split(' ');
    let (method, uri) = (line.next().unwrap(), line.next().unwrap());
    let (who, what) =
        (hash(format!("{}:{}:secret", given("username"), given("realm"))), hash(format!("{method}:{uri}")));
    let proof = hash(format!("{who}:{}:{}:{}:auth:{what}", given("nonce"), given("nc"), given("cnonce")));
    given("uri") == uri && given("response") == proof && !request.contains("secret")
}

/// The status line and headers of a challenge.
pub fn challenge(code: u16, nonce: &str) -> String {
    let name = if code == 401 { "WWW-Authenticate" } else { "Proxy-Authenticate" };
    let unusable = format!("{name}: Digest realm=\"r{code}\", nonce=\"{nonce}\", algorithm=AKAv1-MD5");
    let usable =
        format!("{name}: Digest realm=\"r{code}\", nonce=\"{nonce}\", qop=\"auth-int,auth\", algorithm=SHA-256");
    format!("{code} Who\r\n{unusable}\r\n{usable}, opaque=\"o\"")
}
