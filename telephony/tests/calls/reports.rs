//! RTCP, read and written on the phone's side by a library.

use std::time::{Duration, Instant};

use antiphon_phone::{PCMU, Phone, SUITE, eventually};
use rtc::rtcp::goodbye::Goodbye;
use rtc::rtcp::packet::unmarshal;
use rtc::rtcp::receiver_report::ReceiverReport;
use rtc::rtcp::reception_report::ReceptionReport;
use rtc::rtcp::sender_report::SenderReport;
use rtc::rtcp::source_description::SourceDescription;
use rtc::shared::marshal::Marshal;

use crate::agent::{Server, ending, hear};
use crate::srtp::encrypted_call;

/// How long the phone keeps a report that it says it answered at once.
const PATH: Duration = Duration::from_millis(200);

/// The next compound packet that has a part of this kind.
async fn next_part<T: Clone + 'static>(phone: &Phone, muxed: bool) -> T {
    loop {
        let parts = unmarshal(&mut &phone.hear_rtcp(muxed).await[..]).unwrap();
        assert!(parts[1].as_any().is::<SourceDescription>());
        if let Some(part) = parts.iter().find_map(|part| part.as_any().downcast_ref::<T>()) {
            return part.clone();
        }
    }
}

async fn exchange_reports(encrypted: bool, muxed: bool) {
    let (began, mut server) = (Instant::now(), Server::start().await);
    let (mut phone, mut line) = if encrypted {
        encrypted_call(&mut server, SUITE).await
    } else {
        let mut phone = server.phone().await;
        let offer = phone.sdp(PCMU) + if muxed { "a=rtcp-mux\r\n" } else { "" };
        let (line, _) = server.connect(&mut phone, &offer).await;
        (phone, line)
    };
    let ssrc = phone.hear().await.ssrc;
    phone.speak_tone(0).await;
    phone.next.sequence += 2;
    phone.speak_tone(0).await;
    let theirs = SenderReport { ssrc: 7, ntp_time: 0x1234_5678_9ABC_DEF0, ..SenderReport::default() };
    phone.send_rtcp(&theirs.marshal().unwrap(), muxed).await;

    let ours = loop {
        let ours: SenderReport = next_part(&phone, muxed).await;
        if ours.reports.first().is_some_and(|block| block.last_sender_report == 0x5678_9ABC) {
            break ours;
        }
    };
    let block = &ours.reports[0];
    assert_eq!((block.ssrc, block.total_lost, block.last_sequence_number), (7, 2, 21));
    assert_eq!((ours.ssrc, ours.octet_count), (ssrc, 160 * ours.packet_count));

    tokio::time::sleep(PATH).await;
    let last_sender_report = (ours.ntp_time >> 16) as u32;
    let block = ReceptionReport { ssrc, total_lost: 3, jitter: 80, last_sender_report, ..ReceptionReport::default() };
    let theirs = ReceiverReport { ssrc: 7, reports: vec![block], ..ReceiverReport::default() };
    phone.send_rtcp(&theirs.marshal().unwrap(), muxed).await;
    // Once what follows it has been counted, the report has been read.
    phone.send_rtcp(&[0x81, 201, 0, 7, 0, 0, 0, 7], muxed).await;
    eventually(|| server.media.counters().malformed_rtp == 1).await;

    line.hang_up();
    let quality = ending(&mut line).await.quality;
    assert!((PATH..began.elapsed()).contains(&quality.round_trip.unwrap()), "{quality:?}");
    assert_eq!(quality.far_jitter, Some(Duration::from_millis(10)));
    let share_of = |packets: f64| 3.0 / packets;
    let possible = share_of(quality.packets_sent as f64 + 1.0)..=share_of(ours.packet_count.into());
    assert!(possible.contains(&quality.far_loss.unwrap()), "{quality:?}");
    assert_eq!(next_part::<Goodbye>(&phone, muxed).await.sources, [ssrc]);
}

#[tokio::test]
async fn reports_go_both_ways_and_give_the_far_ends_loss_jitter_and_round_trip() {
    exchange_reports(false, false).await;
}

#[tokio::test]
async fn reports_share_the_port_when_asked_to() {
    exchange_reports(false, true).await;
}

#[tokio::test]
async fn reports_are_encrypted_with_the_call() {
    exchange_reports(true, false).await;
}

#[tokio::test]
async fn reports_go_to_the_port_that_the_sdp_names() {
    let mut server = Server::start().await;
    let (mut phone, elsewhere) = (server.phone().await, server.phone().await);
    let offer = format!("{}a=rtcp:{}\r\n", phone.sdp(PCMU), elsewhere.rtcp.local_addr().unwrap().port());
    let (mut line, _) = server.connect(&mut phone, &offer).await;
    next_part::<SenderReport>(&elsewhere, false).await;
    line.hang_up();
    assert_eq!(ending(&mut line).await.quality.round_trip, None);
}

#[tokio::test]
async fn s8_behind_nat_reports_go_to_where_the_far_ends_come_from() {
    let mut server = Server::start().await;
    let (mut phone, mut line) = server.call().await;
    let _announced = phone.move_media().await;
    phone.speak(0, &[0xFF; 160], 160).await;
    hear(&mut line).await;
    phone.send_rtcp(&[0x80, 201, 0, 1, 0, 0, 0, 7], false).await;
    let mut stranger = server.phone().await;
    stranger.media = phone.media;
    stranger.send_rtcp(&[0x80, 201, 0, 1, 0, 0, 0, 8], false).await;
    next_part::<SenderReport>(&phone, false).await;
    assert!(stranger.rtcp.try_recv(&mut [0; 200]).is_err());
}
