//! A way to reach a browser: its UDP address, or its TCP connection.

use std::io::ErrorKind;
use std::net::SocketAddr;
use std::sync::Arc;

use parking_lot::Mutex;
use rtc::shared::TransportProtocol;
use tokio::net::{TcpStream, UdpSocket};

/// A few seconds of audio that a TCP connection has not taken yet. Further packets are dropped, as on UDP.
const BACKLOG_LIMIT: usize = 32 * 1024;

#[derive(Clone)]
pub(super) enum Link {
    Udp(Arc<UdpSocket>, SocketAddr),
    Tcp(Arc<Connection>),
}

pub(super) struct Connection {
    pub stream: TcpStream,
    source: SocketAddr,
    backlog: Mutex<Vec<u8>>,
}

impl Connection {
    pub fn new(stream: TcpStream, source: SocketAddr) -> Arc<Self> {
        let _ = stream.set_nodelay(true);
        Arc::new(Self { stream, source, backlog: Mutex::default() })
    }
}

impl Link {
    /// The far end, as ICE knows it.
    pub fn name(&self) -> (TransportProtocol, SocketAddr) {
        let (protocol, address) = match self {
            Self::Udp(_, source) => (TransportProtocol::UDP, source),
            Self::Tcp(connection) => (TransportProtocol::TCP, &connection.source),
        };
        (protocol, SocketAddr::new(address.ip().to_canonical(), address.port()))
    }

    /// It never waits: a packet that the system refuses is as good as lost on the way.
    pub fn send(&self, packet: &[u8]) {
        match self {
            Self::Udp(socket, destination) => _ = socket.try_send_to(packet, *destination),
            Self::Tcp(connection) => {
                let mut backlog = connection.backlog.lock();
                // RFC 4571: each packet follows its length.
                if let (Ok(length), ..BACKLOG_LIMIT) = (u16::try_from(packet.len()), backlog.len()) {
                    backlog.extend(length.to_be_bytes());
                    backlog.extend(packet);
                }
                // What is left goes with the next packet, which is at most 20 ms away.
                match connection.stream.try_write(&backlog) {
                    Ok(written) => drop(backlog.drain(..written)),
                    Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                    Err(_) => backlog.clear(),
                }
            }
        }
    }
}
