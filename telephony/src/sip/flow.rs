//! The way to one peer: an address for datagrams, or a connection (RFC 5626 §3).

use std::net::SocketAddr;
use std::sync::Arc;

use rsipstack::sip::Transport;
use rsipstack::transport::SipConnection;
use tokio_util::sync::CancellationToken;

#[derive(Clone)]
pub(super) struct Flow {
    pub transport: Transport,
    /// IPv4 is never mapped into IPv6.
    pub peer: SocketAddr,
    /// What rsipstack's transactions write to.
    pub connection: SipConnection,
    /// `None` for UDP. A connection stays open for as long as a call or a trunk holds a clone.
    pub stream: Option<Arc<Stream>>,
}

#[derive(Default)]
pub(super) struct Stream {
    pub closed: CancellationToken,
    /// `None` if the peer connected to us.
    pub dialled: Option<Dialled>,
}

pub(super) struct Dialled {
    /// The name that was asked for, and that TLS has checked.
    pub name: String,
    /// Our end. A peer finds the connection again by it.
    pub local: SocketAddr,
}

impl Flow {
    pub fn dialled(&self) -> Option<&Dialled> {
        self.stream.as_ref()?.dialled.as_ref()
    }

    pub fn is_closed(&self) -> bool {
        self.stream.as_ref().is_some_and(|stream| stream.closed.is_cancelled())
    }

    /// Never resolves for UDP.
    pub async fn closed(&self) {
        match &self.stream {
            Some(stream) => stream.closed.cancelled().await,
            None => std::future::pending().await,
        }
    }

    /// Gives up a connection that has stopped answering.
    pub fn close(&self) {
        self.stream.iter().for_each(|stream| stream.closed.cancel());
    }

    /// The peer as the socket wants it: one bound to `[::]` knows IPv4 peers by their mapped addresses.
    pub fn destination(&self) -> SocketAddr {
        match (self.peer, self.connection.get_addr().get_socketaddr()) {
            (SocketAddr::V4(v4), Ok(SocketAddr::V6(_))) => (v4.ip().to_ipv6_mapped(), v4.port()).into(),
            _ => self.peer,
        }
    }
}
