//! SDP offer and answer (RFC 3264) for one audio stream. Phones bend the grammar, so lines may come in any order.

use std::fmt::Write;
use std::net::{IpAddr, SocketAddr};

use crate::media::{Codec, Payload};

const MOST_SECTIONS: usize = 16;
/// What we offer when the far end leaves the offer to us.
const OUR_FORMATS: [Format; 5] = [
    Format::sound(111, Codec::Opus),
    Format::sound(0, Codec::Pcmu),
    Format::sound(8, Codec::Pcma),
    Format { payload_type: 110, payload: Payload::Keys, clock_rate: 48_000 },
    Format { payload_type: 101, payload: Payload::Keys, clock_rate: 8_000 },
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum SdpError {
    #[error("malformed SDP: {0}")]
    Malformed(&'static str),
    #[error("no audio in PCMU, PCMA or Opus over plain RTP")]
    NothingInCommon,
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
    rtcp_mux: bool,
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

    fn format(&self, number: &str) -> Option<Format> {
        let payload_type = number.parse().ok().filter(|&payload_type: &u8| payload_type < 128)?;
        let mut maps = self.attributes.iter().filter_map(|a| a.strip_prefix("rtpmap:")?.trim().split_once([' ', '\t']));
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
        let (mut chosen, mut sections) = (None, Vec::new());
        for section in &media {
            let [kind, port, profile, first_format, ..] = section.media[..] else {
                return Err(SdpError::Malformed("an m= line is incomplete"));
            };
            let port = port.split('/').next().and_then(|port| port.parse::<u16>().ok());
            let port = port.ok_or(SdpError::Malformed("an m= line has a bad port"))?;
            if chosen.is_none() && kind == "audio" && port != 0 && matches!(profile, "RTP/AVP" | "RTP/AVPF") {
                chosen = Self::choose(&session, section, port)?;
                if chosen.is_some() {
                    sections.push(None);
                    continue;
                }
            }
            sections.push(Some(format!("m={kind} 0 {profile} {first_format}")));
        }
        Ok(Self { sections, ..chosen.ok_or(SdpError::NothingInCommon)? })
    }

    fn choose(session: &Section, audio: &Section, port: u16) -> Result<Option<Self>, SdpError> {
        let formats: Vec<_> = audio.media[3..].iter().take(128).filter_map(|number| audio.format(number)).collect();
        let first_sound = formats.iter().find_map(|format| match format.payload {
            Payload::Sound(codec) => Some((codec, format.payload_type)),
            _ => None,
        });
        let Some((codec, payload_type)) = first_sound else { return Ok(None) };
        let host = audio.host.or(session.host).ok_or(SdpError::Malformed("the audio has no c= line"))?;
        let ip = host.parse::<IpAddr>().ok();
        let (sends, receives) = audio.direction().or(session.direction()).unwrap_or((true, true));
        Ok(Some(Self {
            address: ip.filter(|ip| !ip.is_unspecified() && !ip.is_multicast()).map(|ip| SocketAddr::new(ip, port)),
            sends,
            // RFC 2543's way to hold.
            receives: receives && !ip.is_some_and(|ip| ip.is_unspecified()),
            codec,
            payload_type,
            formats,
            rtcp_mux: audio.attributes.contains(&"rtcp-mux"),
            profile: audio.media[2].into(),
            sections: Vec::new(),
        }))
    }

    /// The codec, and keys at its clock rate if they were offered so.
    fn agreed(&self) -> Vec<Format> {
        let keys = self.formats.iter().filter(|format| format.payload == Payload::Keys);
        let keys = keys.min_by_key(|format| format.clock_rate != self.codec.clock_rate());
        [Format::sound(self.payload_type, self.codec)].into_iter().chain(keys.copied()).collect()
    }
}

/// Our descriptions in one call.
pub(super) struct Local {
    address: SocketAddr,
    offered: &'static [Format],
    session: u32,
    version: u32,
    last: String,
}

impl Local {
    pub fn new(address: SocketAddr) -> Self {
        Self { address, offered: &OUR_FORMATS, session: fastrand::u32(1..1 << 31), version: 0, last: String::new() }
    }

    /// Begins a call with an offer of PCMU and PCMA alone.
    pub fn offering_g711(address: SocketAddr) -> (Self, String) {
        const G711: [Format; 3] = [OUR_FORMATS[1], OUR_FORMATS[2], OUR_FORMATS[4]];
        let mut local = Self { offered: &G711, ..Self::new(address) };
        let offer = local.offer(None);
        (local, offer)
    }

    pub fn answer(&mut self, offer: &Remote) -> String {
        let direction = match (offer.sends, offer.receives) {
            (true, true) => "sendrecv",
            (true, false) => "recvonly",
            (false, true) => "sendonly",
            (false, false) => "inactive",
        };
        self.describe(Some(offer), direction)
    }

    /// Offers what is agreed with `current`, or all that we have at the start of a call.
    pub fn offer(&mut self, current: Option<&Remote>) -> String {
        self.describe(current, "sendrecv")
    }

    /// The formats of our first offer.
    pub fn formats() -> &'static [Format] {
        &OUR_FORMATS
    }

    fn describe(&mut self, remote: Option<&Remote>, direction: &str) -> String {
        let mut media = String::new();
        for section in remote.map_or(&[None][..], |remote| &remote.sections) {
            let _ = match section {
                Some(refused) => write!(media, "{refused}\r\n"),
                None => self.write_audio(&mut media, remote, direction),
            };
        }
        // RFC 3264 §8: the version moves only when the description does.
        self.version += u32::from(media != self.last);
        self.last = media;
        let Self { address, session, version, last, .. } = self;
        let host = format!("IN IP{} {}", if address.is_ipv4() { 4 } else { 6 }, address.ip());
        format!("v=0\r\no=antiphon {session} {version} {host}\r\ns=-\r\nc={host}\r\nt=0 0\r\n{last}")
    }

    fn write_audio(&self, out: &mut String, remote: Option<&Remote>, direction: &str) -> std::fmt::Result {
        let formats = remote.map_or(self.offered.to_vec(), Remote::agreed);
        write!(out, "m=audio {} {}", self.address.port(), remote.map_or("RTP/AVP", |remote| &remote.profile))?;
        formats.iter().try_for_each(|format| write!(out, " {}", format.payload_type))?;
        for Format { payload_type: number, payload, clock_rate } in formats {
            write!(out, "\r\na=rtpmap:{number} ")?;
            match payload {
                Payload::Sound(Codec::Opus) => write!(out, "opus/48000/2\r\na=fmtp:{number} useinbandfec=1"),
                Payload::Sound(codec) => write!(out, "{}/{clock_rate}", codec.name()),
                Payload::Keys => write!(out, "telephone-event/{clock_rate}\r\na=fmtp:{number} 0-15"),
                Payload::ComfortNoise => write!(out, "CN/{clock_rate}"),
            }?;
        }
        let mux = if remote.is_some_and(|remote| remote.rtcp_mux) { "a=rtcp-mux\r\n" } else { "" };
        write!(out, "\r\na=ptime:20\r\n{mux}a={direction}\r\n")
    }
}
