//! Turns a browser's offer into a peer connection and an answer.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use rtc::ice::mdns::MulticastDnsMode;
use rtc::ice::network_type::NetworkType;
use rtc::interceptor::Registry;
use rtc::media_stream::MediaStreamTrack;
use rtc::peer_connection::configuration::interceptor_registry::configure_rtcp_reports;
use rtc::peer_connection::configuration::media_engine::{MIME_TYPE_OPUS, MediaEngine};
use rtc::peer_connection::configuration::setting_engine::{SctpMaxMessageSize, SettingEngineBuilder};
use rtc::peer_connection::sdp::RTCSessionDescription;
use rtc::peer_connection::transport::RTCIceCandidateInit;
use rtc::peer_connection::{RTCPeerConnection, RTCPeerConnectionBuilder};
use rtc::rtp_transceiver::RTCRtpSenderId;
use rtc::rtp_transceiver::rtp_sender::{
    RTCRtpCodec, RTCRtpCodecParameters, RTCRtpCodingParameters, RTCRtpEncodingParameters, RtpCodecKind,
};
use rtc::sdp::description::session::SessionDescription;
use rtc::shared::error::Error;

/// A browser's offer with video and many candidates is about a quarter of this.
const OFFER_LIMIT: usize = 64 * 1024;
const OPUS_PARAMETERS: &str = "minptime=10;useinbandfec=1";
const MOST_SECTIONS: usize = 16;
/// The largest message on the data channel, either way.
const MESSAGE_LIMIT: u32 = 64 * 1024;
/// How much of a library's complaint, which may quote the offer, is repeated.
const CAUSE_LIMIT: usize = 120;

/// Why an offer was refused, in one line that is fit to show to the caller.
#[derive(Debug, thiserror::Error, PartialEq, Eq)]
pub enum OfferError {
    /// HTTP 413.
    #[error("the offer is larger than 64 KiB")]
    TooLarge,
    /// HTTP 400.
    #[error("the offer is not a valid WebRTC offer: {0}")]
    Malformed(String),
    /// HTTP 400.
    #[error("the offer has no Opus audio that the caller can receive")]
    NoOpus,
    /// HTTP 503: too many offers are waiting to connect, or the listener is closed.
    #[error("no more calls can be set up just now")]
    Busy,
}

impl From<Error> for OfferError {
    fn from(error: Error) -> Self {
        Self::Malformed(error.to_string().chars().filter(|c| !c.is_control()).take(CAUSE_LIMIT).collect())
    }
}

/// The audio that we send.
#[derive(Clone, Copy)]
pub(super) struct Track {
    pub sender: RTCRtpSenderId,
    pub ssrc: u32,
    pub payload_type: u8,
}

pub(super) struct Negotiated {
    pub connection: RTCPeerConnection,
    pub track: Track,
    /// Our half of the ICE user name.
    pub user: String,
    pub answer: String,
}

/// `addresses` are offered to the browser over UDP and TCP, best first.
pub(super) fn negotiate(offer: &str, addresses: &[SocketAddr]) -> Result<Negotiated, OfferError> {
    let offer = RTCSessionDescription::offer(tidy(offer)?)?;
    let payload_type = opus_in(&offer.unmarshal()?)?;
    let codec = RTCRtpCodec {
        mime_type: MIME_TYPE_OPUS.into(),
        clock_rate: 48_000,
        channels: 2,
        sdp_fmtp_line: OPUS_PARAMETERS.into(),
        rtcp_feedback: vec![],
    };
    let mut connection = connection(RTCRtpCodecParameters { rtp_codec: codec.clone(), payload_type })?;
    let ssrc = fastrand::u32(1..);
    let rtp_coding_parameters = RTCRtpCodingParameters { ssrc: Some(ssrc), ..Default::default() };
    let encodings = vec![RTCRtpEncodingParameters { rtp_coding_parameters, codec, ..Default::default() }];
    let track =
        MediaStreamTrack::new("antiphon".into(), "agent".into(), "agent".into(), RtpCodecKind::Audio, encodings);
    let sender = connection.add_track(track)?;

    connection.set_remote_description(Instant::now(), offer)?;
    for candidate in candidates(addresses).chain([String::new()]) {
        connection.add_local_candidate(RTCIceCandidateInit { candidate, ..Default::default() })?;
    }
    let answer = connection.create_answer(None)?;
    connection.set_local_description(Instant::now(), answer)?;
    let answer = connection.local_description().ok_or(Error::ErrPeerConnLocalDescriptionNil)?.sdp;
    let answer = with_our_parameters(&answer, payload_type);
    let user = answer.lines().find_map(|line| line.strip_prefix("a=ice-ufrag:")).ok_or(OfferError::NoOpus)?.into();
    Ok(Negotiated { connection, track: Track { sender, ssrc, payload_type }, user, answer })
}

/// An answer's parameters say what we want to receive (RFC 7587 §7.1), but `rtc` copies them from the offer.
fn with_our_parameters(answer: &str, payload_type: u8) -> String {
    let (fmtp, rtpmap) = (format!("a=fmtp:{payload_type} "), format!("a=rtpmap:{payload_type} "));
    let kept = answer.split_inclusive('\n').filter(|line| !line.starts_with(&fmtp));
    kept.map(|line| if line.starts_with(&rtpmap) { format!("{line}{fmtp}{OPUS_PARAMETERS}\r\n") } else { line.into() })
        .collect()
}

/// Evens out line ends, and takes out the candidates, so that an offer cannot make us send anywhere.
fn tidy(offer: &str) -> Result<String, OfferError> {
    if offer.len() > OFFER_LIMIT {
        return Err(OfferError::TooLarge);
    }
    let lines = offer.trim_start_matches('\u{feff}').lines().map(str::trim_start);
    let kept = lines.filter(|line| !line.is_empty() && !line.starts_with("a=candidate"));
    let tidied: String = kept.flat_map(|line| [line, "\r\n"]).collect();
    if !tidied.starts_with("v=0") {
        return Err(OfferError::Malformed("SDP begins with v=0".into()));
    }
    Ok(tidied)
}

/// The payload type of Opus in the first audio section.
fn opus_in(offer: &SessionDescription) -> Result<u8, OfferError> {
    if offer.media_descriptions.len() > MOST_SECTIONS {
        return Err(OfferError::Malformed("it has over 16 m= lines".into()));
    }
    let audio = offer.media_descriptions.iter().find(|section| section.media_name.media == "audio");
    let attributes = &audio.ok_or(OfferError::NoOpus)?.attributes;
    let deaf = attributes.iter().any(|attribute| matches!(attribute.key.as_str(), "sendonly" | "inactive"));
    let opus = attributes.iter().filter(|attribute| attribute.key == "rtpmap").find_map(|attribute| {
        let (number, encoding) = attribute.value.as_ref()?.split_once(' ')?;
        number.parse().ok().filter(|&number: &u8| number < 128 && encoding.eq_ignore_ascii_case("opus/48000/2"))
    });
    opus.filter(|_| !deaf).ok_or(OfferError::NoOpus)
}

fn connection(opus: RTCRtpCodecParameters) -> Result<RTCPeerConnection, Error> {
    let mut codecs = MediaEngine::default();
    codecs.register_codec(opus, RtpCodecKind::Audio)?;
    // The agent watches only the first path that worked, and browsers move on from that. The session keeps the time.
    let never = Some(Duration::ZERO);
    let settings = SettingEngineBuilder::new()
        .with_lite(true)
        .with_multicast_dns_mode(MulticastDnsMode::Disabled)
        .with_network_types(vec![NetworkType::Udp4, NetworkType::Udp6, NetworkType::Tcp4, NetworkType::Tcp6])
        .with_ice_timeouts(never, never, never)
        .with_sctp_max_message_size(SctpMaxMessageSize::Bounded(MESSAGE_LIMIT));
    RTCPeerConnectionBuilder::new()
        .with_setting_engine(settings.build())
        .with_media_engine(codecs)
        // A browser adds FEC only once our reports tell it of loss.
        .with_interceptor_registry(configure_rtcp_reports(Registry::new()))
        .build(Instant::now())
}

fn candidates(addresses: &[SocketAddr]) -> impl Iterator<Item = String> {
    // RFC 8445 §5.1.2.1, with the type preferences that put every UDP path before any TCP path.
    [("udp", 126, ""), ("tcp", 90, " tcptype passive")].into_iter().flat_map(move |(protocol, preference, suffix)| {
        addresses.iter().zip(0u32..).map(move |(address, rank)| {
            let priority = preference << 24 | (0xFFFF - rank) << 8 | 255;
            format!(
                "candidate:{preference}{rank} 1 {protocol} {priority} {} {} typ host{suffix}",
                address.ip(),
                address.port()
            )
        })
    })
}
