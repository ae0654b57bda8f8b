//! Counters that the media path and the telemetry keep for themselves, read at each scrape.

use std::fmt;

use antiphon_telephony::Media;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric};
use prometheus_client::metrics::counter::ConstCounter;

use crate::telemetry::{lines_dropped, panics, spans_dropped, spans_exported};

pub(super) struct Totals(pub(super) Media);

impl Collector for Totals {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let media = self.0.counters();
        let totals = [
            ("rtp_packets_received", "Audio packets received.", media.packets_received),
            ("rtp_packets_lost", "Audio packets that never came, or came too late.", media.packets_lost),
            ("rtp_packets_sent", "Packets sent.", media.packets_sent),
            ("rtp_packets_late", "Packets that left over 20 ms after they were due.", media.packets_late),
            ("rtp_packets_malformed", "Datagrams on a media port that could not be read.", media.malformed_rtp),
            ("rtp_packets_stranger", "Packets from an address other than the caller's.", media.stranger_packets),
            ("sip_messages_malformed", "SIP messages or SDP that were malformed or too large.", media.malformed_sip),
            ("listener_over_limit", "Calls and connections turned away at a listener's limit.", media.over_limit),
            ("spans_exported", "Spans that the collector accepted.", spans_exported()),
            ("spans_dropped", "Spans lost to a full queue or a failed export.", spans_dropped()),
            ("log_lines_dropped", "Lines lost because the output was not read.", lines_dropped()),
            ("panics", "Panics, each of which ended one call at most.", panics()),
        ];
        totals.into_iter().try_for_each(|(name, help, total)| {
            let counter = ConstCounter::new(total);
            counter.encode(encoder.encode_descriptor(name, help, None, counter.metric_type())?)
        })
    }
}

impl fmt::Debug for Totals {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.counters().fmt(formatter)
    }
}
