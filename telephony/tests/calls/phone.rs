//! A scripted phone. It shares no code with the server, and its messages are plain text that a test can spoil.

use std::collections::VecDeque;
use std::net::SocketAddr;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpStream, UdpSocket};

use crate::agent::soon;

pub const PCMU: &str = "0 101\r\na=rtpmap:101 telephone-event/8000";
pub const OPUS: &str = "97\r\na=rtpmap:97 OPUS/48000/2";

pub async fn socket() -> UdpSocket {
    UdpSocket::bind("127.0.0.1:0").await.unwrap()
}

pub fn header<'a>(message: &'a str, name: &str) -> &'a str {
    message.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": ")).unwrap_or_default()
}

pub fn status(message: &str) -> Option<u16> {
    message.strip_prefix("SIP/2.0 ")?.get(..3)?.parse().ok()
}

pub fn mu_law(code: u8) -> i16 {
    let size = ((i16::from(!code & 15) * 8 + 132) << (!code >> 4 & 7)) - 132;
    if code < 128 { -size } else { size }
}

pub fn to_mu_law(samples: &[i16]) -> Vec<u8> {
    let nearest = |&sample: &i16| (0..=255).min_by_key(|&code| mu_law(code).abs_diff(sample)).unwrap();
    samples.iter().map(nearest).collect()
}

#[derive(Clone, Debug, Default)]
pub struct Rtp {
    pub marker: bool,
    pub payload_type: u8,
    pub sequence: u16,
    pub timestamp: u32,
    pub ssrc: u32,
    pub payload: Vec<u8>,
}

impl Rtp {
    pub fn bytes(&self) -> Vec<u8> {
        let start = [0x80, self.payload_type | u8::from(self.marker) << 7];
        [
            &start,
            &self.sequence.to_be_bytes()[..],
            &self.timestamp.to_be_bytes(),
            &self.ssrc.to_be_bytes(),
            &self.payload,
        ]
        .concat()
    }

    pub async fn receive(socket: &UdpSocket) -> Self {
        let mut bytes = [0; 1500];
        let length = soon(socket.recv(&mut bytes)).await.unwrap();
        let word = |at: usize| u32::from_be_bytes(bytes[at..at + 4].try_into().unwrap());
        let (marker, payload_type, payload) = (bytes[1] > 127, bytes[1] & 127, bytes[12..length].to_vec());
        Self { marker, payload_type, sequence: word(0) as u16, timestamp: word(4), ssrc: word(8), payload }
    }
}

pub enum Link {
    Udp(UdpSocket),
    Tcp(TcpStream),
}

pub struct Phone {
    pub link: Link,
    pub rtp: UdpSocket,
    /// The address that it claims in Via and Contact.
    pub address: SocketAddr,
    pub call_id: String,
    /// Where the server wants RTP.
    pub media: Option<SocketAddr>,
    /// What its next RTP packet starts from.
    pub next: Rtp,
    pub cseq: u32,
    server: SocketAddr,
    to: String,
    requests: VecDeque<String>,
}

impl Phone {
    pub async fn udp(server: SocketAddr) -> Self {
        let sip = socket().await;
        Self::new(sip.local_addr().unwrap(), Link::Udp(sip), server).await
    }

    pub async fn tcp(server: SocketAddr) -> Self {
        let sip = TcpStream::connect(server).await.unwrap();
        sip.set_nodelay(true).unwrap();
        Self::new(sip.local_addr().unwrap(), Link::Tcp(sip), server).await
    }

    async fn new(address: SocketAddr, link: Link, server: SocketAddr) -> Self {
        let (call_id, to) = (format!("call-{}", address.port()), format!("<sip:agent@{server}>"));
        let (rtp, next) = (socket().await, Rtp { ssrc: 7, ..Rtp::default() });
        Self { link, rtp, address, call_id, media: None, next, cseq: 0, server, to, requests: VecDeque::new() }
    }

    pub fn sdp(&self, formats: &str) -> String {
        let port = self.rtp.local_addr().unwrap().port();
        format!(
            "v=0\r\no=- 1 1 IN IP4 127.0.0.1\r\ns=-\r\nc=IN IP4 127.0.0.1\r\nt=0 0\r\nm=audio {port} RTP/AVP {formats}\r\n"
        )
    }

    /// The next request. ACK and CANCEL belong to the one before.
    pub fn compose(&mut self, method: &str, body: &str) -> String {
        self.cseq += u32::from(!matches!(method, "ACK" | "CANCEL"));
        let Self { address, call_id, cseq, server, to, .. } = self;
        let transport = if matches!(self.link, Link::Udp(_)) { "UDP" } else { "TCP" };
        let to = if method == "CANCEL" { to.split(";tag").next().unwrap() } else { to };
        format!(
            "{method} sip:agent@{server} SIP/2.0\r\nVia: SIP/2.0/{transport} {address};branch=z9hG4bK{cseq}\r\n\
             Max-Forwards: 70\r\nFrom: \"Ann\" <sip:+15550100@127.0.0.1>;tag=ann\r\nTo: {to}\r\nCall-ID: {call_id}\r\n\
             CSeq: {cseq} {method}\r\nContact: <sip:ann@{address}>\r\nContent-Type: application/sdp\r\n\
             Content-Length: {}\r\n\r\n{body}",
            body.len()
        )
    }

    pub async fn send(&mut self, bytes: impl AsRef<[u8]>) {
        match &mut self.link {
            Link::Udp(socket) => _ = socket.send_to(bytes.as_ref(), self.server).await.unwrap(),
            Link::Tcp(stream) => stream.write_all(bytes.as_ref()).await.unwrap(),
        }
    }

    pub async fn request(&mut self, method: &str, body: &str) {
        let request = self.compose(method, body);
        self.send(request).await;
    }

    /// Sends a request with one piece of its text replaced.
    pub async fn request_but(&mut self, method: &str, body: &str, from: &str, to: &str) {
        let request = self.compose(method, body);
        assert!(request.contains(from), "{from}");
        self.send(request.replacen(from, to, 1)).await;
    }

    pub async fn ack(&mut self, body: &str) {
        self.request_but("ACK", body, "z9hG4bK", "z9hG4bKack").await;
    }

    pub async fn receive(&mut self) -> String {
        let mut bytes = vec![0; 65_535];
        match &mut self.link {
            Link::Udp(socket) => {
                let length = soon(socket.recv(&mut bytes)).await.unwrap();
                bytes.truncate(length);
            }
            Link::Tcp(stream) => {
                bytes.clear();
                while !bytes.ends_with(b"\r\n\r\n") {
                    bytes.push(soon(stream.read_u8()).await.unwrap());
                }
                let mut body = vec![0; header(&String::from_utf8_lossy(&bytes), "Content-Length").parse().unwrap()];
                stream.read_exact(&mut body).await.unwrap();
                bytes.extend(body);
            }
        }
        String::from_utf8_lossy(&bytes).into_owned()
    }

    /// The next final response to the latest request.
    pub async fn response(&mut self) -> String {
        loop {
            let message = self.receive().await;
            match status(&message) {
                None => self.requests.push_back(message),
                Some(code @ 200..) if header(&message, "CSeq").starts_with(&format!("{} ", self.cseq)) => {
                    if let (200, Some((_, audio))) = (code, message.split_once("m=audio ")) {
                        self.to = header(&message, "To").into();
                        self.media = Some((self.server.ip(), audio.split(' ').next().unwrap().parse().unwrap()).into());
                    }
                    return message;
                }
                Some(_) => {}
            }
        }
    }

    pub async fn expect(&mut self, code: u16) -> String {
        let response = self.response().await;
        assert_eq!(status(&response), Some(code), "{response}");
        response
    }

    /// The server's next request of this method.
    pub async fn expect_request(&mut self, method: &str) -> String {
        loop {
            let message = match self.requests.pop_front() {
                Some(request) => request,
                None => self.receive().await,
            };
            if message.starts_with(method) {
                return message;
            }
        }
    }

    pub async fn respond(&mut self, request: &str, status: &str) {
        let copied =
            ["Via", "From", "To", "Call-ID", "CSeq"].map(|name| format!("{name}: {}\r\n", header(request, name)));
        self.send(format!("SIP/2.0 {status}\r\n{}Content-Length: 0\r\n\r\n", copied.concat())).await;
    }

    pub async fn send_rtp(&self, bytes: &[u8]) {
        self.rtp.send_to(bytes, self.media.unwrap()).await.unwrap();
    }

    /// Sends the next packet of its stream, which lasts `ticks`.
    pub async fn speak(&mut self, payload_type: u8, payload: &[u8], ticks: u32) {
        self.send_rtp(&Rtp { payload_type, payload: payload.to_vec(), ..self.next }.bytes()).await;
        self.next.sequence = self.next.sequence.wrapping_add(1);
        self.next.timestamp = self.next.timestamp.wrapping_add(ticks);
    }

    /// Reads RTP until a packet of this type decodes to the tone.
    pub async fn hear_tone(&self, payload_type: u8) {
        let mut opus = opus::Decoder::new(16_000, opus::Channels::Mono).unwrap();
        for _ in 0..1000 {
            let packet = Rtp::receive(&self.rtp).await;
            let mut samples = vec![0; 320];
            match packet.payload_type {
                other if other != payload_type => continue,
                0 => samples = packet.payload.iter().map(|&code| mu_law(code)).collect(),
                _ => assert_eq!(opus.decode(&packet.payload, &mut samples, false).unwrap(), 320),
            }
            if crate::agent::is_tone(&samples) {
                return;
            }
        }
        panic!("the tone never came");
    }

    /// Sends 200 ms of the tone, in PCMU or else in Opus.
    pub async fn speak_tone(&mut self, payload_type: u8) {
        let mut opus = opus::Encoder::new(16_000, opus::Channels::Mono, opus::Application::Voip).unwrap();
        let (narrow, wide) = (to_mu_law(&crate::agent::tone(8000, 1)), crate::agent::tone(16_000, 1));
        for _ in 0..10 {
            match payload_type {
                0 => self.speak(0, &narrow, 160).await,
                _ => self.speak(payload_type, &opus.encode_vec(&wide, 400).unwrap(), 960).await,
            }
        }
    }
}
