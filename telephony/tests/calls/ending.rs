//! The ways in which a call ends, and what it leaves behind.

use std::time::Duration;

use antiphon_audio::EndCause;
use antiphon_phone::{PCMU, Phone, eventually, header, socket, soon};
use tokio::net::UdpSocket;

use crate::agent::{Server, ending};

#[tokio::test]
async fn hanging_up_sends_bye_until_it_is_answered() {
    let (mut phone, mut line) = Server::start().await.call().await;
    line.hang_up();
    assert_eq!(ending(&mut line).await.cause, EndCause::AgentHungUp);
    let bye = phone.expect_request("BYE").await;
    assert!(bye.starts_with(&format!("BYE sip:ann@{} ", phone.address)) && header(&bye, "To").ends_with("tag=ann"));
    assert_eq!(phone.expect_request("BYE").await, bye);
}

#[tokio::test]
async fn bye_goes_back_the_way_the_call_came_over_tcp_and_through_nat() {
    let mut server = Server::start().await;
    let inside = socket().await;
    for mut phone in [server.phone().await, Phone::tcp(server.listener.local_addr()).await] {
        phone.address = inside.local_addr().unwrap();
        let offer = phone.sdp(PCMU);
        drop(server.connect(&mut phone, &offer).await);
        assert_eq!(header(&phone.expect_request("BYE").await, "Call-ID"), phone.call_id);
    }
}

#[tokio::test]
async fn s5_bye_follows_the_recorded_route() {
    let (_phone, mut proxy, line) = Server::start().await.call_through_proxy().await;
    line.hang_up();
    assert_eq!(header(&proxy.expect_request("BYE").await, "Route"), format!("<sip:{};lr>", proxy.address));
}

#[tokio::test]
async fn s14_a_far_end_that_vanishes_is_probed_and_then_timed_out() {
    let mut server = Server::start().await;
    server.media.set_timeout(Duration::from_millis(600));
    let (mut phone, mut line) = server.call().await;
    phone.expect_request("OPTIONS").await;
    assert_eq!(ending(&mut line).await.cause, EndCause::MediaTimeout);
    phone.expect_request("BYE").await;
}

#[tokio::test]
async fn s10_a_silent_far_end_lives_by_answering_the_probe_or_by_rtcp() {
    let mut server = Server::start().await;
    server.media.set_timeout(Duration::from_secs(2));
    let ((mut asked, mut first), (reporting, mut second)) = (server.call().await, server.call().await);
    let mut rtcp = reporting.media.unwrap();
    rtcp.set_port(rtcp.port() + 1);
    tokio::select! {
        () = async { loop {
            let probe = asked.expect_request("OPTIONS").await;
            asked.respond(&probe, "200 OK").await;
        } } => {}
        () = async { for _ in 0..25 {
            reporting.rtp.send_to(&[0x80, 201, 0, 1, 0, 0, 0, 7], rtcp).await.unwrap();
            tokio::time::sleep(Duration::from_millis(100)).await;
        } } => {}
    }
    assert!(first.ending.try_recv().is_err() && second.ending.try_recv().is_err());
}

#[tokio::test]
async fn closing_the_listener_hangs_up_waits_for_the_answer_and_frees_everything() {
    let mut server = Server::start().await;
    let (mut phone, mut line) = server.call().await;
    let address = server.listener.local_addr();
    let closing = tokio::spawn(server.listener.close(Duration::from_secs(3600)));
    let bye = phone.expect_request("BYE").await;
    assert!(!closing.is_finished());
    phone.respond(&bye, "200 OK").await;
    soon(closing).await.unwrap();
    assert_eq!(ending(&mut line).await.cause, EndCause::AgentHungUp);
    eventually(|| tokio::runtime::Handle::current().metrics().num_alive_tasks() == 0).await;
    UdpSocket::bind(address).await.unwrap();
}

#[tokio::test]
async fn closing_does_not_wait_for_ever() {
    let mut server = Server::start().await;
    let (_deaf, mut line) = server.call().await;
    soon(server.listener.close(Duration::from_millis(100))).await;
    ending(&mut line).await;
    eventually(|| tokio::runtime::Handle::current().metrics().num_alive_tasks() == 0).await;
}

#[tokio::test]
async fn a_call_leaves_no_task_or_socket_behind() {
    let mut server = Server::start().await;
    let tasks = || tokio::runtime::Handle::current().metrics().num_alive_tasks();
    let before = tasks();
    let (mut phone, mut line) = server.call().await;
    phone.request("BYE", "").await;
    phone.expect(200).await;
    soon(async { while line.events.recv().await.is_some() {} }).await;
    let rtp = phone.media.unwrap();
    let free = |port| std::net::UdpSocket::bind((rtp.ip(), port)).is_ok();
    eventually(|| tasks() == before && free(rtp.port()) && free(rtp.port() + 1)).await;
}
