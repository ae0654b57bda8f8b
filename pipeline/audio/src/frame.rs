//! Short runs of mono PCM that know their sample rate.

use std::time::Duration;

/// The length of a packet that we send, and the most that a [`Frame`] holds.
pub const FRAME: Duration = Duration::from_millis(20);

/// Samples a second.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SampleRate(u32);

impl SampleRate {
    /// G.711.
    pub const NARROW: Self = Self(8_000);
    /// What speech recognisers take.
    pub const WIDE: Self = Self(16_000);
    /// The highest rate of a line.
    pub const SUPER_WIDE: Self = Self(24_000);

    /// Any rate from 4 to 192 kHz.
    pub fn new(hz: u32) -> Option<Self> {
        (4_000..=192_000).contains(&hz).then_some(Self(hz))
    }

    /// The rate as a number.
    pub const fn hz(self) -> u32 {
        self.0
    }

    /// The whole samples in `duration`.
    pub fn samples(self, duration: Duration) -> usize {
        (duration.as_nanos() * u128::from(self.0) / 1_000_000_000) as usize
    }

    /// How long `samples` last.
    pub fn duration(self, samples: usize) -> Duration {
        Duration::from_nanos((samples as u128 * 1_000_000_000 / u128::from(self.0)) as u64)
    }
}

/// Up to 20 ms of sound. It is stored inline, so the per-frame path does not allocate.
#[derive(Clone)]
pub struct Frame {
    samples: [i16; Self::CAPACITY],
    len: usize,
    rate: SampleRate,
}

impl Frame {
    /// 20 ms at 24 kHz.
    pub const CAPACITY: usize = 480;

    /// Cuts `samples` into frames of 20 ms; the last may be shorter.
    pub fn split(rate: SampleRate, samples: &[i16]) -> impl Iterator<Item = Self> {
        samples.chunks(rate.samples(FRAME).min(Self::CAPACITY)).map(move |chunk| {
            let mut frame = Self { len: chunk.len(), ..Self::silence(rate) };
            frame.samples_mut().copy_from_slice(chunk);
            frame
        })
    }

    /// 20 ms of silence.
    pub fn silence(rate: SampleRate) -> Self {
        Self { samples: [0; Self::CAPACITY], len: rate.samples(FRAME).min(Self::CAPACITY), rate }
    }

    /// The samples.
    pub fn samples(&self) -> &[i16] {
        &self.samples[..self.len]
    }

    /// The samples, to be written.
    pub fn samples_mut(&mut self) -> &mut [i16] {
        &mut self.samples[..self.len]
    }

    /// The sample rate.
    pub fn rate(&self) -> SampleRate {
        self.rate
    }

    /// How long the frame lasts.
    pub fn duration(&self) -> Duration {
        self.rate.duration(self.len)
    }
}

impl std::fmt::Debug for Frame {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Frame({} samples at {} Hz)", self.len, self.rate.0)
    }
}

/// Where the first 5 ms that a listener would notice (about -42 dBFS) begin.
pub fn first_audible(rate: SampleRate, samples: &[i16]) -> Option<usize> {
    const AUDIBLE_RMS: f32 = 260.0;
    let block = rate.samples(Duration::from_millis(5));
    let audible = |block: &[i16]| {
        block.iter().map(|&sample| f32::from(sample).powi(2)).sum::<f32>() > AUDIBLE_RMS.powi(2) * block.len() as f32
    };
    samples.chunks(block).position(audible).map(|index| index * block)
}
