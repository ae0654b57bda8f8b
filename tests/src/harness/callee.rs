//! A phone that the server rings.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use antiphon_phone::{PCMU, eventually, header, sdp, socket, to_mu_law};
use parking_lot::Mutex;
use tokio::net::UdpSocket;
use tokio::task::JoinHandle;

use super::Sound;
use super::handset::Handset;

/// The payload of an RFC 4733 event.
const EVENT_BYTES: usize = 4;

/// It takes one call, over UDP. It agrees to a BYE or a CANCEL by itself.
pub struct Callee {
    /// Where it takes SIP.
    pub address: SocketAddr,
    sip: Arc<UdpSocket>,
    /// Each request, and where it came from.
    requests: Arc<Mutex<Vec<(String, SocketAddr)>>>,
    handset: Option<Arc<Handset>>,
    listening: JoinHandle<()>,
}

impl Drop for Callee {
    fn drop(&mut self) {
        self.listening.abort();
    }
}

fn response(request: &str, status: &str, own: SocketAddr, body: &str) -> String {
    let [via, from, to, call_id, cseq] = ["Via", "From", "To", "Call-ID", "CSeq"].map(|name| header(request, name));
    let tag = if to.contains(";tag=") { "" } else { ";tag=amy" };
    format!(
        "SIP/2.0 {status}\r\nVia: {via}\r\nFrom: {from}\r\nTo: {to}{tag}\r\nCall-ID: {call_id}\r\nCSeq: {cseq}\r\n\
         Contact: <sip:amy@{own}>\r\nContent-Type: application/sdp\r\nContent-Length: {}\r\n\r\n{body}",
        body.len()
    )
}

async fn listen(sip: Arc<UdpSocket>, own: SocketAddr, requests: Arc<Mutex<Vec<(String, SocketAddr)>>>) {
    let mut datagram = vec![0; 65_535];
    while let Ok((length, from)) = sip.recv_from(&mut datagram).await {
        let request = String::from_utf8_lossy(&datagram[..length]).into_owned();
        let responses = match request.split(' ').next() {
            Some("INVITE") => vec![response(&request, "100 Trying", own, "")],
            Some("BYE" | "OPTIONS") => vec![response(&request, "200 OK", own, "")],
            Some("CANCEL") => {
                let invite = request.replace(" CANCEL\r\n", " INVITE\r\n");
                vec![response(&request, "200 OK", own, ""), response(&invite, "487 Request Terminated", own, "")]
            }
            _ => Vec::new(),
        };
        requests.lock().push((request, from));
        for response in responses {
            let _ = sip.send_to(response.as_bytes(), from).await;
        }
    }
}

impl Callee {
    /// Listens on a free port.
    pub async fn open() -> Self {
        let (sip, requests) = (Arc::new(socket().await), Arc::<Mutex<Vec<_>>>::default());
        let address = sip.local_addr().expect("a bound port");
        let listening = tokio::spawn(listen(sip.clone(), address, requests.clone()));
        Self { address, sip, requests, handset: None, listening }
    }

    /// The URI that reaches it.
    pub fn uri(&self) -> String {
        format!("sip:amy@{}", self.address)
    }

    /// Whether a request of this method has come.
    pub fn has_got(&self, method: &str) -> bool {
        self.find(method).is_some()
    }

    /// Waits for the first request of this method.
    pub async fn gets(&self, method: &str) -> String {
        self.request(method).await.0
    }

    /// Waits for the INVITE, and responds with a status such as `180 Ringing` or `486 Busy Here`.
    pub async fn responds(&self, status: &str) {
        self.respond(status, "").await;
    }

    /// Waits for the INVITE, and answers it. From then on it sends PCMU in real time.
    pub async fn answers(&mut self) {
        let (handset, socket) = Handset::open();
        let port = socket.local_addr().expect("a bound port").port();
        // Reports go to the SIP port, which ignores them, and not to a neighbour's.
        let invite = self.respond("200 OK", &format!("{}a=rtcp:{}\r\n", sdp(port, PCMU), self.address.port())).await;
        let port = invite.split_once("m=audio ").and_then(|(_, rest)| rest.split(' ').next()?.parse().ok());
        self.gets("ACK").await;
        handset.connect(socket, (self.address.ip(), port.expect("the offer names a port")).into());
        self.handset = Some(handset);
    }

    /// Speaks 8 kHz samples, and gives the time at which the last left.
    pub async fn says(&self, samples: &[i16]) -> Instant {
        self.handset().say(samples).await.expect("the handset runs").0
    }

    /// Presses keys, by RFC 4733.
    pub async fn presses(&self, keys: &str) {
        self.handset().press(keys).await.expect("the handset runs");
    }

    /// The sound that has come since this time.
    pub fn heard_since(&self, since: Instant) -> Sound {
        self.sound(|at| at > since)
    }

    /// All the sound that has come.
    pub fn heard(&self) -> Sound {
        self.sound(|_| true)
    }

    /// Waits until this much of a tone has come.
    pub async fn hears(&self, pitch: f32, length: Duration) {
        eventually(|| self.heard().at_pitch(pitch) >= length).await;
    }

    /// The keys that have come.
    pub fn keys(&self) -> String {
        let heard = self.handset().heard.lock();
        let events = heard.iter().filter(|packet| packet.samples.len() == EVENT_BYTES);
        let mut events: Vec<_> = events.map(|packet| (packet.timestamp, to_mu_law(&packet.samples)[0])).collect();
        events.dedup();
        events.into_iter().map(|(_, event)| char::from(b"0123456789*#ABCD"[usize::from(event)])).collect()
    }

    /// Sends BYE.
    pub async fn hangs_up(&self) {
        let (invite, server) = self.request("INVITE").await;
        let [from, to, call_id] = ["From", "To", "Call-ID"].map(|name| header(&invite, name));
        let bye = format!(
            "BYE sip:{server} SIP/2.0\r\nVia: SIP/2.0/UDP {};branch=z9hG4bKbye\r\nMax-Forwards: 70\r\n\
             From: {to};tag=amy\r\nTo: {from}\r\nCall-ID: {call_id}\r\nCSeq: 1 BYE\r\nContent-Length: 0\r\n\r\n",
            self.address
        );
        self.sip.send_to(bye.as_bytes(), server).await.expect("loopback takes it");
    }

    fn handset(&self) -> &Handset {
        self.handset.as_ref().expect("it has answered")
    }

    fn sound(&self, is_wanted: impl Fn(Instant) -> bool) -> Sound {
        let heard = self.handset().heard.lock();
        let wanted = heard.iter().filter(|packet| packet.samples.len() != EVENT_BYTES && is_wanted(packet.at));
        Sound(wanted.flat_map(|packet| packet.samples.iter().copied()).collect())
    }

    fn find(&self, method: &str) -> Option<(String, SocketAddr)> {
        self.requests.lock().iter().find(|(request, _)| request.starts_with(method)).cloned()
    }

    async fn request(&self, method: &str) -> (String, SocketAddr) {
        eventually(|| self.has_got(method)).await;
        self.find(method).expect("it has come")
    }

    async fn respond(&self, status: &str, body: &str) -> String {
        let (invite, server) = self.request("INVITE").await;
        let response = response(&invite, status, self.address, body);
        self.sip.send_to(response.as_bytes(), server).await.expect("loopback takes it");
        invite
    }
}
