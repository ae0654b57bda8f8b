//! A span for every packet, under `--trace-frames`.

use std::collections::VecDeque;
use std::time::Duration;

use antiphon_audio::{FRAME, Heard, Sent};
use antiphon_core::{Clip, Interval};
use opentelemetry::KeyValue;
use opentelemetry::trace::SpanContext;

use super::Pen;

/// More packets than lie between a last speech sample and its pause, and more pauses than fall within one reply.
const REMEMBERED: usize = 256;

pub(super) struct FrameSpans {
    call: SpanContext,
    /// The latest packets: their sequence numbers, the positions at which they end, and their spans.
    received: VecDeque<(u16, Duration, SpanContext)>,
    /// The packet that held each recent last speech sample.
    last_packets: VecDeque<(Duration, SpanContext)>,
    /// The first packet of each clip, which waits for its turn's `rtp.packetize` so that it can link to it.
    first_packets: Vec<Sent>,
}

impl FrameSpans {
    pub(super) fn new(call: SpanContext) -> Self {
        Self { call, received: VecDeque::new(), last_packets: VecDeque::new(), first_packets: Vec::new() }
    }

    pub(super) fn on_heard(&mut self, pen: &Pen, heard: &Heard, ends_at: Duration) {
        let Some(sequence) = heard.sequence else { return };
        // A long packet comes as several frames.
        if let Some(packet) = self.received.back_mut().filter(|packet| packet.0 == sequence) {
            packet.1 = ends_at;
            return;
        }
        let when = Interval::new(pen.clock.moment(heard.arrived), pen.clock.now());
        let span =
            pen.write("rtp.receive", &self.call, when, vec![KeyValue::new("rtp.sequence", i64::from(sequence))], &[]);
        remember(&mut self.received, (sequence, ends_at, span));
    }

    pub(super) fn on_pause(&mut self, last_speech: Duration) {
        let packet = self.received.iter().find(|packet| packet.1 >= last_speech).or(self.received.back());
        if let Some((.., span)) = packet {
            remember(&mut self.last_packets, (last_speech, span.clone()));
        }
    }

    pub(super) fn last_packet(&self, last_speech: Duration) -> Option<&SpanContext> {
        self.last_packets.iter().rfind(|(position, _)| *position == last_speech).map(|(_, span)| span)
    }

    pub(super) fn on_sent(&mut self, pen: &Pen, sent: Sent) {
        if sent.progress.is_some_and(|progress| progress.played <= FRAME) {
            self.first_packets.push(sent);
        } else {
            self.write_sent(pen, sent, None);
        }
    }

    pub(super) fn write_first_packets(&mut self, pen: &Pen, cause: Option<(Clip, &SpanContext)>) {
        for sent in std::mem::take(&mut self.first_packets) {
            let is_caused = |(clip, _): &(Clip, _)| sent.progress.is_some_and(|progress| progress.clip.0 == clip.0);
            self.write_sent(pen, sent, cause.filter(is_caused).map(|(_, span)| span));
        }
    }

    fn write_sent(&self, pen: &Pen, sent: Sent, cause: Option<&SpanContext>) {
        let due = sent.at.checked_sub(sent.late).unwrap_or(sent.at);
        let attributes = vec![
            KeyValue::new("rtp.sequence", i64::from(sent.sequence)),
            KeyValue::new("rtp.speech", sent.progress.is_some()),
        ];
        pen.write(
            "rtp.send",
            &self.call,
            Interval::new(pen.clock.moment(due), pen.clock.moment(sent.at)),
            attributes,
            cause.as_slice(),
        );
    }
}

fn remember<T>(latest: &mut VecDeque<T>, item: T) {
    if latest.len() == REMEMBERED {
        latest.pop_front();
    }
    latest.push_back(item);
}
