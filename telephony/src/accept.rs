//! Takes TCP connections, up to a limit.

use std::net::SocketAddr;
use std::time::Duration;

use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::sleep;

use crate::Media;

/// Serves each connection in a task that ends with this future. One over the limit is closed and counted.
pub(crate) async fn accept_up_to<F: Future<Output = ()> + Send + 'static>(
    limit: usize,
    listener: TcpListener,
    media: &Media,
    pause_after_error: Duration,
    serve: impl Fn(TcpStream, SocketAddr) -> F,
) {
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            biased;
            Some(_) = connections.join_next() => {}
            accepted = listener.accept() => match accepted {
                Ok(_) if connections.len() >= limit => media.tally().over_limit.add(1),
                Ok((stream, source)) => _ = connections.spawn(serve(stream, source)),
                Err(_) => sleep(pause_after_error).await,
            },
        }
    }
}
