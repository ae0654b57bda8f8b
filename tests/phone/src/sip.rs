//! The phone's signalling.

use std::collections::VecDeque;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpStream, UdpSocket};

use crate::{Key, Rtp, socket_pair, soon};

/// The formats of an offer of PCMU and keys.
pub const PCMU: &str = "0 101\r\na=rtpmap:101 telephone-event/8000";
/// The formats of an offer of G.722.
pub const G722: &str = "9";
/// The formats of an offer of Opus.
pub const OPUS: &str = "97\r\na=rtpmap:97 OPUS/48000/2";

/// The first value of a header, or nothing.
pub fn header<'a>(message: &'a str, name: &str) -> &'a str {
    message.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": ")).unwrap_or_default()
}

/// The status of a response.
pub fn status(message: &str) -> Option<u16> {
    message.strip_prefix("SIP/2.0 ")?.get(..3)?.parse().ok()
}

/// An offer of `formats` on a loopback port.
pub fn sdp(port: u16, formats: &str) -> String {
    format!(
        "v=0\r\no=- 1 1 IN IP4 127.0.0.1\r\ns=-\r\nc=IN IP4 127.0.0.1\r\nt=0 0\r\nm=audio {port} RTP/AVP {formats}\r\n"
    )
}

/// What carries the signalling.
pub enum Link {
    /// Datagrams.
    Udp(UdpSocket),
    /// A connection.
    Tcp(TcpStream),
}

/// One call's worth of phone.
pub struct Phone {
    /// What carries its signalling.
    pub link: Link,
    /// Its media socket.
    pub rtp: UdpSocket,
    /// The socket on the next port.
    pub rtcp: UdpSocket,
    /// The SRTP key that it sends under.
    pub own_key: Option<Key>,
    /// The SRTP key that it listens under.
    pub server_key: Option<Key>,
    /// The address that it claims in Via and Contact.
    pub address: SocketAddr,
    /// Its Call-ID.
    pub call_id: String,
    /// Where the server wants RTP.
    pub media: Option<SocketAddr>,
    /// What its next RTP packet starts from.
    pub next: Rtp,
    /// The CSeq of its latest request.
    pub cseq: u32,
    /// The user that it dials: `agent`.
    pub dialled: String,
    /// Its own number: `+15550100`.
    pub number: String,
    server: SocketAddr,
    /// `To`, once the server has tagged it.
    to: Option<String>,
    /// The far end's contact and the `Route` line, if the server is a proxy that stays on the path.
    routed: Option<(String, String)>,
    requests: VecDeque<String>,
}

fn loopback_like(server: SocketAddr) -> IpAddr {
    if server.is_ipv6() { server.ip() } else { Ipv4Addr::LOCALHOST.into() }
}

impl Phone {
    /// A phone that calls `server` over UDP.
    pub async fn udp(server: SocketAddr) -> Self {
        let sip = UdpSocket::bind((loopback_like(server), 0)).await.unwrap();
        Self::new(sip.local_addr().unwrap(), Link::Udp(sip), server).await
    }

    /// A phone that calls `server` over TCP.
    pub async fn tcp(server: SocketAddr) -> Self {
        let sip = TcpStream::connect(server).await.unwrap();
        sip.set_nodelay(true).unwrap();
        Self::new(sip.local_addr().unwrap(), Link::Tcp(sip), server).await
    }

    async fn new(address: SocketAddr, link: Link, server: SocketAddr) -> Self {
        let (rtp, rtcp) = socket_pair(loopback_like(server)).await;
        Self {
            link,
            rtp,
            rtcp,
            own_key: None,
            server_key: None,
            address,
            call_id: format!("call-{:08x}", fastrand::u32(..)),
            media: None,
            next: Rtp { ssrc: 7, ..Rtp::default() },
            cseq: 0,
            dialled: "agent".into(),
            number: "+15550100".into(),
            server,
            to: None,
            routed: None,
            requests: VecDeque::new(),
        }
    }

    /// An offer of `formats` on its media socket, with its key if it has one.
    pub fn sdp(&self, formats: &str) -> String {
        let plain = match self.rtp.local_addr().unwrap() {
            SocketAddr::V4(address) => sdp(address.port(), formats),
            SocketAddr::V6(address) => sdp(address.port(), formats).replace("IP4 127.0.0.1", "IP6 ::1"),
        };
        self.own_key.iter().fold(plain, |plain, key| key.secure(&plain))
    }

    /// The next request. ACK and CANCEL belong to the one before.
    pub fn compose(&mut self, method: &str, body: &str) -> String {
        self.cseq += u32::from(!matches!(method, "ACK" | "CANCEL"));
        let Self { address, call_id, cseq, dialled, number, server, to, routed, .. } = self;
        let transport = if matches!(self.link, Link::Udp(_)) { "UDP" } else { "TCP" };
        let to = to.clone().filter(|_| method != "CANCEL").unwrap_or_else(|| format!("<sip:{dialled}@{server}>"));
        let (target, route) = routed.clone().unwrap_or_else(|| (format!("sip:{dialled}@{server}"), String::new()));
        format!(
            "{method} {target} SIP/2.0\r\nVia: SIP/2.0/{transport} {address};branch=z9hG4bK{cseq}\r\n{route}\
             Max-Forwards: 70\r\nFrom: \"Ann\" <sip:{number}@127.0.0.1>;tag=ann\r\nTo: {to}\r\nCall-ID: {call_id}\r\n\
             CSeq: {cseq} {method}\r\nContact: <sip:ann@{address}>\r\nContent-Type: application/sdp\r\n\
             Content-Length: {}\r\n\r\n{body}",
            body.len()
        )
    }

    /// Sends any bytes as SIP.
    pub async fn send(&mut self, bytes: impl AsRef<[u8]>) {
        match &mut self.link {
            Link::Udp(socket) => _ = socket.send_to(bytes.as_ref(), self.server).await.unwrap(),
            Link::Tcp(stream) => stream.write_all(bytes.as_ref()).await.unwrap(),
        }
    }

    /// Sends the next request.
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

    /// Acknowledges a 200.
    pub async fn ack(&mut self, body: &str) {
        self.request_but("ACK", body, "z9hG4bK", "z9hG4bKack").await;
    }

    /// The next message.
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
                        self.to = Some(header(&message, "To").into());
                        self.media = Some((self.server.ip(), audio.split(' ').next().unwrap().parse().unwrap()).into());
                        self.follow_route(&message);
                    }
                    return message;
                }
                Some(_) => {}
            }
        }
    }

    fn follow_route(&mut self, answer: &str) {
        let route = header(answer, "Record-Route");
        if route.starts_with(&format!("<sip:{};", self.server)) {
            let contact = header(answer, "Contact").split(['<', '>']).nth(1).unwrap();
            self.routed = Some((contact.into(), format!("Route: {route}\r\n")));
        }
    }

    /// The next final response, which must have this status.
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

    /// Answers a request of the server's.
    pub async fn respond(&mut self, request: &str, status: &str) {
        let is_copied = |line: &&str| ["Via:", "From:", "To:", "Call-ID:", "CSeq:"].iter().any(|n| line.starts_with(n));
        let copied: String = request.split_inclusive("\r\n").filter(is_copied).collect();
        self.send(format!("SIP/2.0 {status}\r\n{copied}Content-Length: 0\r\n\r\n")).await;
    }

    /// Reports how a transfer is going (RFC 3515 §2.4.5), and gives the server's response.
    pub async fn notify(&mut self, refer: &str, status: &str) -> String {
        let id = header(refer, "CSeq").split(' ').next().unwrap();
        let state = if status.starts_with('1') { "active;expires=60" } else { "terminated;reason=noresource" };
        let headers = format!("message/sipfrag\r\nEvent: refer;id={id}\r\nSubscription-State: {state}");
        self.request_but("NOTIFY", &format!("SIP/2.0 {status}\r\n"), "application/sdp", &headers).await;
        self.response().await
    }
}
