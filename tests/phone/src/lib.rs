//! A scripted phone. It shares no code with the server, and its messages are plain text that a test can spoil.

mod media;
mod rtp;
mod sip;
mod sipp;
mod srtp;
mod tone;

use std::net::IpAddr;
use std::time::Duration;

pub use audio_codec::g722::G722Encoder;
pub use rtp::{Rtp, mu_law, to_mu_law};
pub use sip::{G722, Link, OPUS, PCMU, Phone, header, sdp, status};
pub use sipp::{free_ports, sipp, sipp_with_no_echo};
pub use srtp::{Key, SUITE};
use tokio::net::UdpSocket;
pub use tone::{is_tone, to_g722, tone};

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

/// Sockets for RTP and RTCP on neighbouring ports, so that the server's reports go to no one else.
pub async fn socket_pair(ip: IpAddr) -> (UdpSocket, UdpSocket) {
    loop {
        let rtp = UdpSocket::bind((ip, 0)).await.unwrap();
        if let Ok(rtcp) = UdpSocket::bind((ip, rtp.local_addr().unwrap().port().saturating_add(1))).await {
            return (rtp, rtcp);
        }
    }
}
