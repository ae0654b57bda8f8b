//! The mocks' port and thread. Killing them drops their runtime, and with it every connection, as a crash would.

use std::net::{SocketAddr, TcpListener};
use std::thread::JoinHandle;

use axum::Router;
use axum::serve::ListenerExt;
use tokio::sync::oneshot;

/// Serves on a thread of its own until it is dropped.
pub(super) struct Host(Option<(oneshot::Sender<()>, JoinHandle<()>)>);

impl Host {
    /// With no routes, every connection is closed unanswered. The port stays ours, so no other test can take it.
    pub fn start(port: &TcpListener, routes: Option<Router>) -> Self {
        let (port, (stop, stopped)) = (port.try_clone().expect("a socket"), oneshot::channel());
        port.set_nonblocking(true).expect("a socket");
        let serving = async move {
            let listener = tokio::net::TcpListener::from_std(port).expect("a socket");
            tokio::spawn(async move {
                let Some(routes) = routes else {
                    loop {
                        drop(listener.accept().await);
                    }
                };
                let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
                axum::serve(listener, routes.into_make_service_with_connect_info::<SocketAddr>()).await
            });
            let _ = stopped.await;
        };
        let thread = std::thread::spawn(|| {
            tokio::runtime::Builder::new_current_thread().enable_all().build().expect("a runtime").block_on(serving);
        });
        Self(Some((stop, thread)))
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.0.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}
