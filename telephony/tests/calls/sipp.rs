//! Calls from SIPp, a peer that we did not write. It echoes our RTP, so the tone that we play comes back.

use std::process::Stdio;

use antiphon_audio::EndCause;
use tokio::process::Command;
use tokio::task::JoinSet;

use crate::agent::{Server, ending, hear_tone, play_tone, soon};

const CALLS: usize = 5;

/// SIPp binds the port that it is given and the one two above, and cannot be told to pick them itself.
fn free_ports() -> u16 {
    let free = |port| std::net::UdpSocket::bind(("127.0.0.1", port)).is_ok();
    std::iter::repeat_with(|| fastrand::u16(5000..7500) * 4).find(|&port| (port..port + 4).all(free)).unwrap()
}

async fn sipp_calls(transport: &str) {
    let mut server = Server::start().await;
    let (calls, media_port) = (CALLS.to_string(), free_ports().to_string());
    let sipp = Command::new("sipp")
        .args(["-sn", "uac", "-t", transport, "-m", &calls, "-r", "50", "-d", "2000", "-s", "agent", "-nostdin"])
        .args(["-i", "127.0.0.1", "-p", &free_ports().to_string(), "-ci", "127.0.0.1", "-max_socket", "64"])
        .args(["-mi", "127.0.0.1", "-mp", &media_port, "-rtp_echo", &server.listener.local_addr().to_string()])
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .expect("SIPp is needed: install sip-tester (Debian) or sipp (Homebrew)");
    let mut lines = JoinSet::new();
    for _ in 0..CALLS {
        let call = server.accept().await;
        assert_eq!(call.dialled_user, "agent");
        let mut line = call.answer().await.unwrap();
        lines.spawn(async move {
            play_tone(&line, 1, 100);
            hear_tone(&mut line).await;
            ending(&mut line).await.cause
        });
    }
    assert_eq!(lines.join_all().await, [EndCause::CallerHungUp; CALLS]);
    let output = soon(sipp.wait_with_output()).await.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

#[tokio::test]
async fn sipp_completes_calls_over_udp() {
    sipp_calls("u1").await;
}

#[tokio::test]
async fn sipp_completes_calls_over_tcp() {
    sipp_calls("t1").await;
}
