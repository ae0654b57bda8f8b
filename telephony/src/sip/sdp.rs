//! SDP offer and answer (RFC 3264) for one audio stream. Phones bend the grammar, so lines may come in any order.

mod local;
mod sdes;

use std::net::{IpAddr, SocketAddr};

pub(super) use self::local::Local;
use self::sdes::Crypto;
use crate::media::{Codec, Encoding, Keying, Payload};

const MOST_SECTIONS: usize = 16;
/// What we offer when the far end leaves the offer to us.
const OUR_FORMATS: [Format; 6] = [
    Format::sound(111, Codec::Opus),
    Format::sound(9, Codec::G722),
    Format::sound(0, Codec::Pcmu),
    Format::sound(8, Codec::Pcma),
    Format { payload_type: 110, payload: Payload::Keys, clock_rate: 48_000 },
    Format { payload_type: 101, payload: Payload::Keys, clock_rate: 8_000 },
];

/// Whether a call's audio has to be encrypted, with SRTP keyed in the SDP.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Encryption {
    /// We offer plain RTP, and answer an offer in kind.
    #[default]
    Optional,
    /// We offer SRTP, and refuse plain RTP.
    Required,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum SdpError {
    #[error("malformed SDP: {0}")]
    Malformed(&'static str),
    #[error("no audio in G.722, PCMU, PCMA or Opus over RTP or SRTP")]
    NothingInCommon,
    #[error("SRTP with no a=crypto key for AES_CM_128_HMAC_SHA1_80 or _32")]
    NoKey,
    #[error("audio that is not encrypted, and SRTP (SDES) is required")]
    NotEncrypted,
    #[error("{0} that was not offered")]
    NotOffered(&'static str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Format {
    pub payload_type: u8,
    pub payload: Payload,
    clock_rate: u32,
}

impl Format {
    const fn sound(payload_type: u8, codec: Codec) -> Self {
        Self { payload_type, payload: Payload::Sound(codec), clock_rate: codec.clock_rate() }
    }

    /// Its codec and payload type, if it is one of sound.
    fn codec(&self) -> Option<(Codec, u8)> {
        if let Payload::Sound(codec) = self.payload { Some((codec, self.payload_type)) } else { None }
    }
}

/// The far end's description, with our choice from it.
#[derive(Clone, Debug)]
pub(super) struct Remote {
    /// Where it wants RTP. `None` for `0.0.0.0`, and for a name, which is not looked up.
    pub address: Option<SocketAddr>,
    pub sends: bool,
    pub receives: bool,
    /// The first of its codecs that we have.
    pub codec: Codec,
    pub payload_type: u8,
    /// All of its formats that we have.
    pub formats: Vec<Format>,
    /// RTCP shares RTP's port (RFC 5761).
    pub rtcp_mux: bool,
    /// Where it wants RTCP otherwise, on the same host.
    pub rtcp_port: Option<u16>,
    crypto: Option<Crypto>,
    profile: String,
    /// Each `m=` line as our answer repeats it: `None` for the audio that we take.
    sections: Vec<Option<String>>,
}

/// The lines of a media section, or of the session before the first one.
#[derive(Default)]
struct Section<'a> {
    media: Vec<&'a str>,
    host: Option<&'a str>,
    attributes: Vec<&'a str>,
}

impl Section<'_> {
    /// Whether the far end sends and receives.
    fn direction(&self) -> Option<(bool, bool)> {
        self.attributes.iter().find_map(|attribute| match *attribute {
            "sendrecv" => Some((true, true)),
            "sendonly" => Some((true, false)),
            "recvonly" => Some((false, true)),
            "inactive" => Some((false, false)),
            _ => None,
        })
    }

    /// The values of the attributes that begin with `prefix`.
    fn values(&self, prefix: &str) -> impl Iterator<Item = &str> {
        self.attributes.iter().filter_map(move |attribute| Some(attribute.strip_prefix(prefix)?.trim()))
    }

    fn format(&self, number: &str) -> Option<Format> {
        let payload_type = number.parse().ok().filter(|&payload_type: &u8| payload_type < 128)?;
        let mut maps = self.values("rtpmap:").filter_map(|map| map.split_once([' ', '\t']));
        let Some((_, map)) = maps.find(|(mapped, _)| *mapped == number) else {
            return OUR_FORMATS.into_iter().find(|ours| payload_type < 96 && ours.payload_type == payload_type);
        };
        let mut parts = map.trim().split('/');
        let (name, clock_rate) = (parts.next()?.to_ascii_lowercase(), parts.next()?.parse().ok()?);
        let named = |codec: &Codec| codec.name().eq_ignore_ascii_case(&name) && codec.clock_rate() == clock_rate;
        let payload = match name.as_str() {
            "telephone-event" => Payload::Keys,
            "cn" => Payload::ComfortNoise,
            _ => Payload::Sound(Codec::ALL.into_iter().find(named)?),
        };
        Some(Format { payload_type, payload, clock_rate })
    }
}

fn sections(text: &str) -> Result<(Section<'_>, Vec<Section<'_>>), &'static str> {
    let mut lines = text.trim_start_matches('\u{feff}').lines().map(str::trim).filter(|line| !line.is_empty());
    if lines.next() != Some("v=0") {
        return Err("it does not begin with v=0");
    }
    let (mut session, mut media) = (Section::default(), Vec::new());
    for line in lines {
        let section = media.last_mut().unwrap_or(&mut session);
        match line.split_once('=').filter(|(kind, _)| kind.len() == 1).ok_or("a line is not of the form x=value")? {
            ("a", value) => section.attributes.push(value),
            ("c", value) => section.host = Some(value.split_whitespace().nth(2).ok_or("a c= line has no address")?),
            ("m", value) if value.contains(char::is_control) => return Err("an m= line has a control character"),
            ("m", value) => media.push(Section { media: value.split_whitespace().collect(), ..Section::default() }),
            _ => {}
        }
    }
    if media.len() > MOST_SECTIONS { Err("it has over 16 m= lines") } else { Ok((session, media)) }
}

impl Remote {
    pub fn parse(body: &[u8]) -> Result<Self, SdpError> {
        let text = String::from_utf8_lossy(body);
        let (session, media) = sections(&text).map_err(SdpError::Malformed)?;
        let (mut usable, mut sections, mut refusal) = (Vec::new(), Vec::new(), SdpError::NothingInCommon);
        for (place, section) in media.iter().enumerate() {
            let [kind, port, profile, first_format, ..] = section.media[..] else {
                return Err(SdpError::Malformed("an m= line is incomplete"));
            };
            let port = port.split('/').next().and_then(|port| port.parse::<u16>().ok());
            let port = port.ok_or(SdpError::Malformed("an m= line has a bad port"))?;
            if kind == "audio" && port != 0 && matches!(profile, "RTP/AVP" | "RTP/AVPF" | "RTP/SAVP" | "RTP/SAVPF") {
                match Self::choose(&session, section, port) {
                    Ok(remote) => usable.push((place, remote)),
                    Err(SdpError::NothingInCommon) => {}
                    Err(error) => refusal = error,
                }
            }
            sections.push(Some(format!("m={kind} 0 {profile} {first_format}")));
        }
        // Some phones offer their audio twice, plain and encrypted.
        let (place, chosen) = usable.into_iter().min_by_key(|(_, remote)| remote.crypto.is_none()).ok_or(refusal)?;
        sections[place] = None;
        Ok(Self { sections, ..chosen })
    }

    pub fn meets(&self, encryption: Encryption) -> Result<(), SdpError> {
        if encryption == Encryption::Required && self.crypto.is_none() { Err(SdpError::NotEncrypted) } else { Ok(()) }
    }

    /// How its packets are protected.
    pub fn keying(&self) -> Option<&Keying> {
        self.crypto.as_ref().map(|crypto| &crypto.keying)
    }

    /// How ours are to be written.
    pub fn encoding(&self) -> Encoding {
        Encoding { codec: self.codec, payload_type: self.payload_type, keys: self.keys().map(|keys| keys.payload_type) }
    }

    fn choose(session: &Section, audio: &Section, port: u16) -> Result<Self, SdpError> {
        let formats: Vec<_> = audio.media[3..].iter().take(128).filter_map(|number| audio.format(number)).collect();
        let (codec, payload_type) = formats.iter().find_map(Format::codec).ok_or(SdpError::NothingInCommon)?;
        // A key under RTP/AVP asks for SRTP if we have it (RFC 8643).
        let crypto = audio.values("crypto:").find_map(Crypto::parse);
        if crypto.is_none() && audio.media[2].contains("SAVP") {
            return Err(SdpError::NoKey);
        }
        let rtcp_port = audio.values("rtcp:").find_map(|value| value.split_whitespace().next()?.parse().ok());
        let host = audio.host.or(session.host).ok_or(SdpError::Malformed("the audio has no c= line"))?;
        let ip = host.trim_matches(['[', ']']).parse().ok().map(|ip: IpAddr| ip.to_canonical());
        let (sends, receives) = audio.direction().or(session.direction()).unwrap_or((true, true));
        Ok(Self {
            address: ip.filter(|ip| !ip.is_unspecified() && !ip.is_multicast()).map(|ip| SocketAddr::new(ip, port)),
            sends,
            // RFC 2543's way to hold.
            receives: receives && !ip.is_some_and(|ip| ip.is_unspecified()),
            codec,
            payload_type,
            formats,
            rtcp_mux: audio.attributes.contains(&"rtcp-mux"),
            rtcp_port: rtcp_port.or(port.checked_add(1)),
            crypto,
            profile: audio.media[2].into(),
            sections: Vec::new(),
        })
    }

    /// Keys at the codec's clock rate, if they were offered so.
    fn keys(&self) -> Option<Format> {
        let keys = self.formats.iter().filter(|format| format.payload == Payload::Keys);
        keys.min_by_key(|format| format.clock_rate != self.codec.clock_rate()).copied()
    }

    fn agreed(&self) -> Vec<Format> {
        [Format::sound(self.payload_type, self.codec)].into_iter().chain(self.keys()).collect()
    }
}
