//! SIPp, a peer that we did not write.

use std::net::SocketAddr;
use std::process::Stdio;

use tokio::process::{Child, Command};

/// The first of four free UDP ports, for programs that cannot pick their own. They lie below the ephemeral range.
pub fn free_ports() -> u16 {
    let free = |port| std::net::UdpSocket::bind(("127.0.0.1", port)).is_ok();
    std::iter::repeat_with(|| fastrand::u16(5000..7500) * 4).find(|&port| (port..port + 4).all(free)).unwrap()
}

/// Starts SIPp on loopback, dialling `agent` at `server` and echoing its RTP. It exits 0 if every call succeeds.
pub fn sipp(server: SocketAddr, arguments: &[&str]) -> Child {
    sipp_with_no_echo(server, &[arguments, &["-rtp_echo"]].concat())
}

/// The same, sending only what its scenario plays.
pub fn sipp_with_no_echo(server: SocketAddr, arguments: &[&str]) -> Child {
    let [sip, media, control] = [(); 3].map(|()| free_ports().to_string());
    Command::new("sipp")
        .args(arguments)
        .args(["-s", "agent", "-nostdin", "-max_socket", "64", "-i", "127.0.0.1", "-p", &sip])
        .args(["-ci", "127.0.0.1", "-cp", &control, "-mi", "127.0.0.1", "-mp", &media])
        .arg(server.to_string())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .expect("SIPp is needed: install sip-tester (Debian) or sipp (Homebrew)")
}
