//! A scripted phone. It shares no code with the server, and its messages are plain text that a test can spoil.

mod rtp;
mod sip;
mod sipp;
mod tone;

use std::time::Duration;

pub use rtp::{Rtp, mu_law, to_mu_law};
pub use sip::{Link, OPUS, PCMU, Phone, header, sdp, status};
pub use sipp::{free_ports, sipp};
use tokio::net::UdpSocket;
pub use tone::{is_tone, tone};

/// Fails a test that would hang. It is no measure of speed.
pub async fn soon<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(45), future).await.expect("it never happened")
}

/// Waits until `holds` does.
pub async fn eventually(mut holds: impl FnMut() -> bool) {
    soon(async {
        while !holds() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    })
    .await;
}

/// A UDP socket on a free loopback port.
pub async fn socket() -> UdpSocket {
    UdpSocket::bind("127.0.0.1:0").await.unwrap()
}
