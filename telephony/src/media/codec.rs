//! PCMU, PCMA and Opus, each at whatever rate the line has: a call may change codec, but a line keeps its rates.

use antiphon_audio::g711;
use antiphon_audio::{Frame, Resampler, SampleRate};

use super::conceal::PitchRepeater;

/// The longest packet that is accepted, which is Opus's own limit.
pub(super) const LONGEST_PACKET_MS: usize = 120;
const OPUS_BITRATE: i32 = 32_000;
/// Opus adds in-band FEC only when told to expect loss.
const OPUS_EXPECTED_LOSS_PERCENT: i32 = 10;
const OPUS_COMPLEXITY: i32 = 5;
const OPUS_LARGEST_PAYLOAD: usize = 400;
/// After this many frames of silence the encoder has settled, and its last payload is sent again at no cost.
const SETTLED_AFTER: u32 = 10;
const OPUS_SETTINGS: &str = "Opus takes every rate that a line can have";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Codec {
    Pcmu,
    Pcma,
    Opus,
}

impl Codec {
    pub const ALL: [Self; 3] = [Self::Opus, Self::Pcmu, Self::Pcma];

    pub fn name(self) -> &'static str {
        match self {
            Self::Pcmu => "PCMU",
            Self::Pcma => "PCMA",
            Self::Opus => "opus",
        }
    }

    /// The rate of its RTP timestamps.
    pub const fn clock_rate(self) -> u32 {
        if matches!(self, Self::Opus) { 48_000 } else { 8_000 }
    }

    /// The rates at which a line that starts with this codec hears and speaks.
    pub(super) fn line_rates(self) -> (SampleRate, SampleRate) {
        match self {
            Self::Opus => (SampleRate::WIDE, SampleRate::SUPER_WIDE),
            Self::Pcmu | Self::Pcma => (SampleRate::NARROW, SampleRate::NARROW),
        }
    }

    /// How many samples at `rate` a payload holds. `None` when it is not a payload of this codec.
    pub(super) fn samples_in(self, payload: &[u8], rate: SampleRate) -> Option<usize> {
        let samples = match self {
            Self::Opus => opus::packet::get_nb_samples(payload, rate.hz()).ok()?,
            Self::Pcmu | Self::Pcma => payload.len() * (rate.hz() / self.clock_rate()) as usize,
        };
        (1..=rate.hz() as usize * LONGEST_PACKET_MS / 1000).contains(&samples).then_some(samples)
    }
}

/// A resampler that always gives as much as is asked for, by starting with the filter's delay as silence.
struct Bridge {
    resampler: Resampler,
    ready: Vec<i16>,
}

impl Bridge {
    fn new(from: SampleRate, to: SampleRate) -> Self {
        Self { resampler: Resampler::new(from, to), ready: Vec::new() }
    }

    fn convert(&mut self, samples: &[i16], out: &mut [i16]) {
        self.resampler.push(samples, &mut self.ready);
        let (padding, rest) = out.split_at_mut(out.len().saturating_sub(self.ready.len()));
        padding.fill(0);
        rest.copy_from_slice(&self.ready[..rest.len()]);
        self.ready.drain(..rest.len());
    }
}

pub(super) struct Encoder {
    engine: Encoding,
    payload: Vec<u8>,
    silent_frames: u32,
}

enum Encoding {
    G711 { compress: fn(i16) -> u8, bridge: Box<Bridge> },
    Opus(opus::Encoder),
}

impl Encoder {
    pub fn new(codec: Codec, rate: SampleRate) -> Self {
        let g711 = |compress| Encoding::G711 { compress, bridge: Box::new(Bridge::new(rate, SampleRate::NARROW)) };
        let engine = match codec {
            Codec::Pcmu => g711(g711::to_mu_law),
            Codec::Pcma => g711(g711::to_a_law),
            Codec::Opus => Encoding::Opus(opus_encoder(rate).expect(OPUS_SETTINGS)),
        };
        Self { engine, payload: Vec::with_capacity(OPUS_LARGEST_PAYLOAD), silent_frames: 0 }
    }

    /// Encodes a whole frame of 20 ms.
    pub fn encode(&mut self, frame: &Frame) -> &[u8] {
        let silent = frame.samples().iter().all(|&sample| sample == 0);
        self.silent_frames = if silent { self.silent_frames.saturating_add(1) } else { 0 };
        if self.silent_frames > SETTLED_AFTER {
            return &self.payload;
        }
        self.payload.clear();
        match &mut self.engine {
            Encoding::G711 { compress, bridge } => {
                let mut narrow = Frame::silence(SampleRate::NARROW);
                bridge.convert(frame.samples(), narrow.samples_mut());
                self.payload.extend(narrow.samples().iter().map(|&sample| compress(sample)));
            }
            Encoding::Opus(encoder) => {
                self.payload.resize(OPUS_LARGEST_PAYLOAD, 0);
                let length = encoder.encode(frame.samples(), &mut self.payload).unwrap_or(0);
                self.payload.truncate(length);
            }
        }
        &self.payload
    }
}

fn opus_encoder(rate: SampleRate) -> opus::Result<opus::Encoder> {
    let mut encoder = opus::Encoder::new(rate.hz(), opus::Channels::Mono, opus::Application::Voip)?;
    encoder.set_bitrate(opus::Bitrate::Bits(OPUS_BITRATE))?;
    encoder.set_complexity(OPUS_COMPLEXITY)?;
    encoder.set_signal(opus::Signal::Voice)?;
    encoder.set_inband_fec(true)?;
    encoder.set_packet_loss_perc(OPUS_EXPECTED_LOSS_PERCENT)?;
    Ok(encoder)
}

pub(super) struct Decoder {
    codec: Codec,
    engine: Decoding,
}

enum Decoding {
    G711(Box<G711Decoder>),
    Opus(opus::Decoder),
}

struct G711Decoder {
    expand: fn(u8) -> i16,
    repeater: PitchRepeater,
    bridge: Bridge,
    /// The line's samples for each of G.711's.
    factor: usize,
    narrow: Vec<i16>,
}

impl Decoder {
    pub fn new(codec: Codec, rate: SampleRate) -> Self {
        let g711 = |expand| {
            let (bridge, factor) = (Bridge::new(SampleRate::NARROW, rate), (rate.hz() / codec.clock_rate()) as usize);
            Decoding::G711(Box::new(G711Decoder {
                expand,
                repeater: PitchRepeater::new(),
                bridge,
                factor,
                narrow: vec![],
            }))
        };
        let engine = match codec {
            Codec::Pcmu => g711(g711::from_mu_law),
            Codec::Pcma => g711(g711::from_a_law),
            Codec::Opus => Decoding::Opus(opus::Decoder::new(rate.hz(), opus::Channels::Mono).expect(OPUS_SETTINGS)),
        };
        Self { codec, engine }
    }

    pub fn codec(&self) -> Codec {
        self.codec
    }

    /// Fills `out`, whose length is from [`Codec::samples_in`]. Says whether the payload was sound.
    pub fn decode(&mut self, payload: &[u8], out: &mut [i16]) -> bool {
        match &mut self.engine {
            Decoding::G711(g711) => {
                g711.narrow.clear();
                g711.narrow.extend(payload.iter().map(|&code| (g711.expand)(code)));
                g711.repeater.hear(&mut g711.narrow);
                g711.bridge.convert(&g711.narrow, out);
                true
            }
            Decoding::Opus(decoder) => decoder.decode(payload, out, false).is_ok(),
        }
    }

    /// Fills `out` in place of lost sound. Opus recovers what it can from the FEC in the `following` payload.
    pub fn conceal(&mut self, following: Option<&[u8]>, out: &mut [i16]) {
        match &mut self.engine {
            Decoding::G711(g711) => {
                g711.narrow.resize(out.len() / g711.factor, 0);
                g711.repeater.conceal(&mut g711.narrow);
                g711.bridge.convert(&g711.narrow, out);
            }
            Decoding::Opus(decoder) => {
                if decoder.decode(following.unwrap_or_default(), out, following.is_some()).is_err() {
                    out.fill(0);
                }
            }
        }
    }
}
