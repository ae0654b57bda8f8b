//! Opening a listener's UDP and TCP sockets on one port number.

use std::io;
use std::net::{IpAddr, SocketAddr};

use tokio::net::{TcpListener, UdpSocket};

/// How often to draw another port when the system's choice is free for only one of the two protocols.
const DRAWS: usize = 32;

/// A listener's address cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("cannot listen for {service} on {address} ({protocol}): {}", explain(.cause))]
pub struct BindError {
    service: &'static str,
    protocol: &'static str,
    address: SocketAddr,
    cause: io::Error,
}

fn explain(cause: &io::Error) -> String {
    match cause.kind() {
        io::ErrorKind::AddrInUse => "the port is in use; stop what holds it or choose another".into(),
        io::ErrorKind::AddrNotAvailable => "this machine does not have that address".into(),
        io::ErrorKind::PermissionDenied => "permission denied; ports below 1024 need privileges".into(),
        _ => cause.to_string(),
    }
}

pub(crate) struct Sockets {
    pub udp: UdpSocket,
    pub tcp: TcpListener,
    pub address: SocketAddr,
}

pub(crate) async fn bind(service: &'static str, asked: SocketAddr) -> Result<Sockets, BindError> {
    let failed = |protocol, cause| BindError { service, protocol, address: asked, cause };
    let mut draws = if asked.port() == 0 { DRAWS } else { 1 };
    loop {
        let udp = UdpSocket::bind(asked).await.map_err(|cause| failed("UDP", cause))?;
        let address = udp.local_addr().map_err(|cause| failed("UDP", cause))?;
        // Sends that do not wait are refused until the runtime has seen the socket writable.
        udp.writable().await.map_err(|cause| failed("UDP", cause))?;
        draws -= 1;
        match TcpListener::bind(address).await {
            Ok(tcp) => return Ok(Sockets { udp, tcp, address }),
            Err(cause) if draws == 0 => return Err(failed("TCP", cause)),
            Err(_) => {}
        }
    }
}

/// A TCP listener alone, and the address that it got.
pub(crate) async fn bind_tcp(service: &'static str, asked: SocketAddr) -> Result<(TcpListener, SocketAddr), BindError> {
    let bound = TcpListener::bind(asked).await.and_then(|tcp| tcp.local_addr().map(|address| (tcp, address)));
    bound.map_err(|cause| BindError { service, protocol: "TCP", address: asked, cause })
}

/// The address by which `peer` knows a socket that is bound to `bound`. Nothing is sent.
pub(crate) fn address_towards(bound: IpAddr, peer: SocketAddr) -> IpAddr {
    if !bound.is_unspecified() {
        return bound;
    }
    let routed = std::net::UdpSocket::bind((bound, 0)).and_then(|socket| {
        socket.connect(peer)?;
        socket.local_addr()
    });
    routed.map_or(bound, |address| address.ip().to_canonical())
}
