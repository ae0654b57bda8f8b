//! Calls from SIPp, a peer that we did not write. It echoes our RTP, so the tone that we play comes back.

use antiphon_audio::EndCause;
use antiphon_phone::{sipp, soon};
use tokio::task::JoinSet;

use crate::agent::{Server, ending, hear_tone, play_tone};

const CALLS: usize = 5;

async fn sipp_calls(transport: &str) {
    let mut server = Server::start().await;
    let arguments = ["-sn", "uac", "-t", transport, "-m", &CALLS.to_string(), "-r", "50", "-d", "2000"];
    let sipp = sipp(server.listener.local_addr(), &arguments);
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
