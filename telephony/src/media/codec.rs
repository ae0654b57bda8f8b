//! PCMU, PCMA, G.722 and Opus, each at the line's rate: a call may change codec, but a line keeps its rates.

use antiphon_audio::g711;
use antiphon_audio::{Frame, Resampler, SampleRate};
use audio_codec::Encoder as _;
use audio_codec::g722::{G722Decoder, G722Encoder};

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
const G722_SIZES: &str = "a byte of G.722 is two samples";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Codec {
    Pcmu,
    Pcma,
    G722,
    Opus,
}

impl Codec {
    pub const ALL: [Self; 4] = [Self::Opus, Self::G722, Self::Pcmu, Self::Pcma];

    pub fn name(self) -> &'static str {
        match self {
            Self::Pcmu => "PCMU",
            Self::Pcma => "PCMA",
            Self::G722 => "G722",
            Self::Opus => "opus",
        }
    }

    /// The rate of its RTP timestamps. G.722's is half its sample rate (RFC 3551 §4.5.2).
    pub const fn clock_rate(self) -> u32 {
        if matches!(self, Self::Opus) { 48_000 } else { 8_000 }
    }

    /// The rates at which a line that starts with this codec hears and speaks.
    pub(super) fn line_rates(self) -> (SampleRate, SampleRate) {
        match self {
            Self::Opus => (SampleRate::WIDE, SampleRate::SUPER_WIDE),
            Self::G722 => (SampleRate::WIDE, SampleRate::WIDE),
            Self::Pcmu | Self::Pcma => (SampleRate::NARROW, SampleRate::NARROW),
        }
    }

    /// How many samples at `rate` a payload holds. `None` when it is not a payload of this codec.
    pub(super) fn samples_in(self, payload: &[u8], rate: SampleRate) -> Option<usize> {
        let samples = match self {
            Self::Opus => opus::packet::get_nb_samples(payload, rate.hz()).ok()?,
            Self::Pcmu | Self::Pcma | Self::G722 => payload.len() * (rate.hz() / self.clock_rate()) as usize,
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
    engine: Engine,
    payload: Vec<u8>,
    silent_frames: u32,
}

enum Engine {
    G711 { compress: fn(i16) -> u8, bridge: Box<Bridge> },
    G722 { encoder: Box<G722Encoder>, bridge: Box<Bridge> },
    Opus(opus::Encoder),
}

impl Encoder {
    pub fn new(codec: Codec, rate: SampleRate) -> Self {
        let bridge = |to| Box::new(Bridge::new(rate, to));
        let g711 = |compress| Engine::G711 { compress, bridge: bridge(SampleRate::NARROW) };
        let engine = match codec {
            Codec::Pcmu => g711(g711::to_mu_law),
            Codec::Pcma => g711(g711::to_a_law),
            Codec::G722 => Engine::G722 { encoder: Box::default(), bridge: bridge(SampleRate::WIDE) },
            Codec::Opus => Engine::Opus(opus_encoder(rate).expect(OPUS_SETTINGS)),
        };
        Self { engine, payload: Vec::with_capacity(OPUS_LARGEST_PAYLOAD), silent_frames: 0 }
    }

    /// Encodes a whole frame of 20 ms.
    pub fn encode(&mut self, frame: &Frame) -> &[u8] {
        let silent = frame.samples().iter().all(|&sample| sample == 0);
        self.silent_frames = if silent { self.silent_frames.saturating_add(1) } else { 0 };
        // G.722 has no code for silence: a payload sent twice would take the far decoder out of step.
        if self.silent_frames > SETTLED_AFTER && !matches!(self.engine, Engine::G722 { .. }) {
            return &self.payload;
        }
        self.payload.clear();
        match &mut self.engine {
            Engine::G711 { compress, bridge } => {
                let mut narrow = Frame::silence(SampleRate::NARROW);
                bridge.convert(frame.samples(), narrow.samples_mut());
                self.payload.extend(narrow.samples().iter().map(|&sample| compress(sample)));
            }
            Engine::G722 { encoder, bridge } => {
                let mut wide = Frame::silence(SampleRate::WIDE);
                bridge.convert(frame.samples(), wide.samples_mut());
                self.payload.resize(wide.samples().len() / 2, 0);
                encoder.encode_into(wide.samples(), &mut self.payload).expect(G722_SIZES);
            }
            Engine::Opus(encoder) => {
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
    Waveform(Box<WaveformDecoder>),
    Opus(opus::Decoder),
}

/// G.711 or G.722, which have a fixed rate and no concealment of their own.
struct WaveformDecoder {
    law: Law,
    rate: SampleRate,
    line_rate: SampleRate,
    repeater: PitchRepeater,
    bridge: Bridge,
    samples: Vec<i16>,
}

enum Law {
    G711(fn(u8) -> i16),
    G722(Box<G722Decoder>),
}

impl Decoder {
    pub fn new(codec: Codec, line_rate: SampleRate) -> Self {
        let waveform = |law, rate| {
            let (repeater, bridge) = (PitchRepeater::new(rate), Bridge::new(rate, line_rate));
            Decoding::Waveform(Box::new(WaveformDecoder { law, rate, line_rate, repeater, bridge, samples: vec![] }))
        };
        let engine = match codec {
            Codec::Pcmu => waveform(Law::G711(g711::from_mu_law), SampleRate::NARROW),
            Codec::Pcma => waveform(Law::G711(g711::from_a_law), SampleRate::NARROW),
            Codec::G722 => waveform(Law::G722(Box::default()), SampleRate::WIDE),
            Codec::Opus => {
                Decoding::Opus(opus::Decoder::new(line_rate.hz(), opus::Channels::Mono).expect(OPUS_SETTINGS))
            }
        };
        Self { codec, engine }
    }

    pub fn codec(&self) -> Codec {
        self.codec
    }

    /// Fills `out`, whose length is from [`Codec::samples_in`]. Says whether the payload was sound.
    pub fn decode(&mut self, payload: &[u8], out: &mut [i16]) -> bool {
        match &mut self.engine {
            Decoding::Waveform(decoder) => {
                let WaveformDecoder { law, repeater, bridge, samples, .. } = &mut **decoder;
                samples.clear();
                match law {
                    Law::G711(expand) => samples.extend(payload.iter().map(|&code| expand(code))),
                    Law::G722(decoder) => {
                        samples.resize(2 * payload.len(), 0);
                        decoder.decode_frame_into(payload, samples).expect(G722_SIZES);
                    }
                }
                repeater.hear(samples);
                bridge.convert(samples, out);
                true
            }
            Decoding::Opus(decoder) => decoder.decode(payload, out, false).is_ok(),
        }
    }

    /// Fills `out` in place of lost sound. Opus recovers what it can from the FEC in the `following` payload.
    pub fn conceal(&mut self, following: Option<&[u8]>, out: &mut [i16]) {
        match &mut self.engine {
            Decoding::Waveform(decoder) => {
                let WaveformDecoder { rate, line_rate, repeater, bridge, samples, .. } = &mut **decoder;
                samples.resize(out.len() * rate.hz() as usize / line_rate.hz() as usize, 0);
                repeater.conceal(samples);
                bridge.convert(samples, out);
            }
            Decoding::Opus(decoder) => {
                if decoder.decode(following.unwrap_or_default(), out, following.is_some()).is_err() {
                    out.fill(0);
                }
            }
        }
    }
}
