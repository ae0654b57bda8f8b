//! `--trace-frames`.

use antiphon_tests::collector::{Protocol, STAGES, Span, Spans};

use crate::turns::assert_sound;
use crate::{Traced, question, text};

/// The soft end of a word, which is not yet silence to the caller's phone but is to the server.
const TAIL_PACKETS: u16 = 10;

fn sequence(span: &Span) -> u16 {
    span.attribute("rtp.sequence").as_u64().and_then(|number| number.try_into().ok()).expect("a sequence number")
}

fn sequences(spans: &Spans, name: &str) -> Vec<u16> {
    let mut packets: Vec<_> = spans.named(name).collect();
    packets.sort_by_key(|packet| packet.end);
    packets.into_iter().map(sequence).collect()
}

#[tokio::test]
async fn every_packet_has_a_span_and_links_lead_from_the_reply_back_to_the_callers_last_packet() {
    let traced = Traced::over(Protocol::Grpc).await;
    let server = traced.antiphon.args(["--trace-frames"]).serve().await;
    let mut call = server.dial("hosted").await;
    call.reply().await;
    let last_said = call.say(&question()).await;
    let (_, first_heard) = call.first_sound().await;
    call.reply().await;
    let heard = call.sequences();
    let record = call.hang_up().await;
    let spans = traced.collector.call(text(&record["id"])).await;
    assert_sound(&spans);

    assert_eq!(sequences(&spans, "rtp.send")[..heard.len()], heard);
    let received = sequences(&spans, "rtp.receive");
    let skipped = received.windows(2).map(|pair| u64::from(pair[1].wrapping_sub(pair[0]) - 1)).sum::<u64>();
    assert!(skipped <= record["media"]["packets_lost"].as_u64().unwrap(), "{received:?}");
    // A packet may come between the BYE and the closing of the line.
    let uncounted = record["media"]["packets_received"].as_u64().unwrap() - received.len() as u64;
    assert!(uncounted <= 2, "{uncounted} packets have no span");

    let first_packet = spans.named("rtp.send").find(|packet| sequence(packet) == first_heard).unwrap();
    let causes = std::iter::successors(Some(first_packet), |span| spans.get(*span.links.first()?));
    let mut path: Vec<_> = causes.collect();
    path.reverse();
    let names: Vec<_> = path.iter().map(|span| span.name.as_str()).collect();
    assert_eq!(names, [&["rtp.receive"], &STAGES[..], &["rtp.send"]].concat());
    let early = last_said.wrapping_sub(sequence(path[0]));
    assert!(early <= TAIL_PACKETS, "the last speech was in {last_said}, not {}", sequence(path[0]));
}
