//! The port of `--http`: plain or by TLS, with limits that a slow client cannot turn against the others.

mod certificates;
mod places;

use std::convert::Infallible;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
pub use certificates::{Certificates, HttpsArgs};
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use places::{Place, Places};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::sleep;
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

use super::Problem;
use crate::failure::Failure;

/// For the handshake and the first request's headers together.
const OPENING: Duration = Duration::from_secs(10);
/// From one response to the next request's headers. Balancers and clients give up an idle connection sooner.
const KEEP_ALIVE: Duration = Duration::from_secs(120);
const LARGEST_HEAD: usize = 64 * 1024;
const AFTER_FAILED_ACCEPT: Duration = Duration::from_millis(100);
/// RFC 8446 §5.1: the first byte of a handshake.
const HANDSHAKE: u8 = 22;

/// The far end of a request's connection.
#[derive(Clone, Copy)]
pub(super) struct Peer {
    pub(super) address: IpAddr,
    pub(super) by_tls: bool,
}

pub struct Listener {
    socket: TcpListener,
    address: SocketAddr,
    scheme: &'static str,
    certificates: Certificates,
    places: Arc<Places>,
}

impl Listener {
    pub async fn bind(address: SocketAddr, args: &HttpsArgs) -> Result<Self, Failure> {
        let certificates = Certificates::read(args).map_err(Failure::Usage)?;
        let failed = |cause: std::io::Error| match cause.kind() {
            std::io::ErrorKind::AddrInUse => {
                format!("cannot listen for HTTP on {address}: the port is in use; stop what holds it or choose another")
            }
            _ => format!("cannot listen for HTTP on {address}: {cause}"),
        };
        let socket = TcpListener::bind(address).await.map_err(failed)?;
        let (address, places) = (socket.local_addr().map_err(failed)?, Places::new(args.http_connections as usize));
        Ok(Self { socket, address, scheme: args.scheme(), certificates, places })
    }

    pub fn local_addr(&self) -> SocketAddr {
        self.address
    }

    pub fn url(&self) -> String {
        format!("{}://{}", self.scheme, self.address)
    }

    pub fn certificates(&self) -> Certificates {
        self.certificates.clone()
    }

    pub async fn serve(self, routes: Router) -> Infallible {
        loop {
            let Ok((stream, from)) = self.socket.accept().await else {
                // Most likely there is no descriptor to spare.
                sleep(AFTER_FAILED_ACCEPT).await;
                continue;
            };
            if let Some(place) = self.places.take() {
                let tls = self.certificates.acceptor();
                let peer = Peer { address: from.ip().to_canonical(), by_tls: tls.is_some() };
                let connection = Connection { peer, place, has_asked: CancellationToken::new() };
                tokio::spawn(connection.run(stream, tls, routes.clone()));
            }
        }
    }
}

struct Connection {
    peer: Peer,
    place: Arc<Place>,
    has_asked: CancellationToken,
}

impl Connection {
    async fn run(self, stream: TcpStream, tls: Option<TlsAcceptor>, routes: Router) {
        let _ = stream.set_nodelay(true);
        tokio::select! {
            () = self.open(stream, tls, routes) => {}
            Some(()) = self.has_asked.run_until_cancelled(sleep(OPENING)) => {}
            () = self.place.evicted.cancelled() => {}
        }
    }

    async fn open(&self, stream: TcpStream, tls: Option<TlsAcceptor>, routes: Router) {
        let Some(tls) = tls else { return self.answer(stream, routes).await };
        let mut first = [0];
        if stream.peek(&mut first).await.is_ok() && first != [HANDSHAKE] {
            let advice = async || Problem::bad_request("this port speaks HTTPS; begin the address with https://");
            self.answer(stream, Router::new().fallback(advice)).await;
        } else if let Ok(stream) = tls.accept(stream).await {
            self.answer(stream, routes).await;
        }
    }

    /// A WebSocket leaves here once it is upgraded, and counts as a call from then on.
    async fn answer(&self, stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static, routes: Router) {
        let routes = TowerToHyperService::new(routes);
        let service = service_fn(|mut request: hyper::Request<hyper::body::Incoming>| {
            self.has_asked.cancel();
            request.extensions_mut().insert(self.peer);
            let (busy, response) = (self.place.busy(), routes.call(request));
            async move { response.await.map(|response| response.map(|body| busy.until_sent(body))) }
        });
        let mut http = http1::Builder::new();
        http.timer(TokioTimer::new()).header_read_timeout(KEEP_ALIVE).max_header_size(LARGEST_HEAD);
        let _ = http.serve_connection(TokioIo::new(stream), service).with_upgrades().await;
    }
}
