//! Finds where speech begins and pauses.
//!
//! webrtc-vad goes on reporting speech for 90 to 140 ms after it ends, so it only confirms a beginning. The edges
//! come from the energy of 10 ms blocks over a tracked noise floor.

use std::time::Duration;

use crate::noise_floor::NoiseFloor;
use crate::{Frame, SampleRate};

const BLOCK: Duration = Duration::from_millis(10);
/// Loud blocks in a row that begin speech; fewer are a click.
const BLOCKS_TO_BEGIN: u32 = 3;
/// Speech is this far above the floor (12 dB), and no quieter than about -52 dBFS.
const OVER_FLOOR: f32 = 16.0;
const QUIETEST_SPEECH: f32 = 80.0 * 80.0;
/// Sound this far under the caller's recent peak is breath or room echo: 33 dB to go on, 27 dB to begin.
const UNDER_PEAK_TO_GO_ON: f32 = 1.0 / 2_000.0;
const UNDER_PEAK_TO_BEGIN: f32 = 1.0 / 500.0;
/// The peak falls by 3 dB a second.
const PEAK_DECAY: f32 = 0.993;

/// A change in the caller's speech, at a position in the line's audio.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SpeechEdge {
    /// Speech began at this position.
    Began(Duration),
    /// The last speech sample was at this position, and a pause has followed it.
    Paused(Duration),
}

struct Confirmer(webrtc_vad::Vad);

// SAFETY: the pointer inside `Vad` is to plain heap state that it alone owns, with no tie to a thread.
#[expect(unsafe_code)]
unsafe impl Send for Confirmer {}

/// Voice activity detection for one line.
pub struct SpeechDetector {
    confirmer: Confirmer,
    floor: NoiseFloor,
    high_pass: HighPass,
    block: Vec<i16>,
    block_length: usize,
    pause: Duration,
    position: Duration,
    peak: f32,
    state: State,
}

enum State {
    Quiet { loud_blocks: u32 },
    Speech { last_loud: Duration, quiet_for: Duration },
}

impl SpeechDetector {
    /// Makes a detector for a line at 8 or 16 kHz that reports a pause after `pause` of quiet.
    pub fn new(rate: SampleRate, pause: Duration) -> Self {
        let vad_rate = match rate {
            SampleRate::NARROW => webrtc_vad::SampleRate::Rate8kHz,
            _ => webrtc_vad::SampleRate::Rate16kHz,
        };
        Self {
            confirmer: Confirmer(webrtc_vad::Vad::new_with_rate_and_mode(vad_rate, webrtc_vad::VadMode::Aggressive)),
            floor: NoiseFloor::new(),
            high_pass: HighPass::new(rate),
            block: Vec::with_capacity(rate.samples(BLOCK)),
            block_length: rate.samples(BLOCK),
            pause,
            position: Duration::ZERO,
            peak: 0.0,
            state: State::Quiet { loud_blocks: 0 },
        }
    }

    /// Hears the next frame. A `concealed` one moves the position and is no evidence either way.
    pub fn hear(&mut self, frame: &Frame, concealed: bool, mut on_edge: impl FnMut(SpeechEdge)) {
        for &sample in frame.samples() {
            self.block.push(sample);
            if self.block.len() == self.block_length {
                self.position += BLOCK;
                if !concealed && let Some(edge) = self.judge_block() {
                    on_edge(edge);
                }
                self.block.clear();
            }
        }
    }

    /// Ends speech without a pause having been heard, because the audio has stopped.
    pub fn end_speech(&mut self) {
        self.state = State::Quiet { loud_blocks: 0 };
    }

    fn judge_block(&mut self) -> Option<SpeechEdge> {
        let energy: f32 = self.block.iter().map(|&sample| self.high_pass.next(f32::from(sample)).powi(2)).sum();
        let power = energy / self.block_length as f32;
        let threshold = (self.floor.track(power) * OVER_FLOOR).max(QUIETEST_SPEECH);
        let voiced = self.confirmer.0.is_voice_segment(&self.block).unwrap_or(true);
        self.peak = (self.peak * PEAK_DECAY).max(power);
        match &mut self.state {
            State::Quiet { loud_blocks } => {
                let loud = power > threshold.max(self.peak * UNDER_PEAK_TO_BEGIN);
                *loud_blocks = if loud { *loud_blocks + 1 } else { 0 };
                if *loud_blocks < BLOCKS_TO_BEGIN || !voiced {
                    return None;
                }
                let began = self.position.saturating_sub(BLOCK * *loud_blocks);
                self.state = State::Speech { last_loud: self.position, quiet_for: Duration::ZERO };
                Some(SpeechEdge::Began(began))
            }
            State::Speech { last_loud, quiet_for } => {
                if power > threshold.max(self.peak * UNDER_PEAK_TO_GO_ON) {
                    (*last_loud, *quiet_for) = (self.position, Duration::ZERO);
                    return None;
                }
                *quiet_for += BLOCK;
                if *quiet_for < self.pause {
                    return None;
                }
                let edge = SpeechEdge::Paused(*last_loud);
                self.state = State::Quiet { loud_blocks: 0 };
                Some(edge)
            }
        }
    }
}

/// Two poles at 150 Hz, which keep hum and rumble out of the energy.
struct HighPass {
    feedback: f32,
    stages: [(f32, f32); 2],
}

impl HighPass {
    fn new(rate: SampleRate) -> Self {
        Self { feedback: (-std::f32::consts::TAU * 150.0 / rate.hz() as f32).exp(), stages: [(0.0, 0.0); 2] }
    }

    fn next(&mut self, sample: f32) -> f32 {
        self.stages.iter_mut().fold(sample, |input, (last_in, last_out)| {
            // The offset keeps digital silence from decaying into denormals, which are slow.
            *last_out = self.feedback * (*last_out + input - *last_in) + 1e-10;
            *last_in = input;
            *last_out
        })
    }
}
