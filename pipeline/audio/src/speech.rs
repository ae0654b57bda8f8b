//! Finds where speech begins and pauses.
//!
//! webrtc-vad goes on reporting speech for 90 to 140 ms after it ends, so it only confirms a beginning. The edges
//! come from the energy of 10 ms blocks over a tracked noise floor, and over the agent's echo. On a noisy line a sound
//! must also be a voice, or be next to one.

use std::time::Duration;

use crate::echo::{Echo, EchoGuard};
use crate::fade::Fade;
use crate::noise_floor::NoiseFloor;
use crate::voicing::{Voiced, Voicing};
use crate::{Frame, SampleRate};

const BLOCK: Duration = Duration::from_millis(10);
/// Loud blocks in a row that begin speech; fewer are a click.
const BLOCKS_TO_BEGIN: u32 = 3;
/// Speech is this far above the floor (12 dB to begin, 10 dB to go on), and no quieter than about -52 dBFS.
const OVER_FLOOR: f32 = 16.0;
const OVER_FLOOR_TO_GO_ON: f32 = 10.0;
/// Inside a turn, sound 25 dB above it is speech whatever it sounds like.
const PLAINLY_OVER_FLOOR: f32 = 316.0;
const QUIETEST_SPEECH: f32 = 80.0 * 80.0;
/// A word may fade 3 dB further.
const QUIETEST_ENDING: f32 = QUIETEST_SPEECH / 2.0;
/// Sound this far under the caller's recent peak is breath or room echo: 33 dB to go on, 27 dB to begin.
const UNDER_PEAK_TO_GO_ON: f32 = 1.0 / 2_000.0;
const UNDER_PEAK_TO_BEGIN: f32 = 1.0 / 500.0;
/// The peak falls by 3 dB a second.
const PEAK_DECAY: f32 = 0.993;
/// A vowel is within 20 dB of it.
const UNDER_PEAK_VOICED: f32 = 1.0 / 100.0;
/// The nearest voice is within 12 dB of the call's loudest, which falls by 3 dB a minute.
const NEAREST: f32 = 1.0 / 16.0;
const LOUDEST_DECAY: f32 = 0.999_885;
/// Within this long of speech, less is needed to hear it go on.
const SHORT_PAUSE: Duration = Duration::from_millis(400);
/// Speech after this much quiet is not compared with what came before.
const BETWEEN_TURNS: Duration = Duration::from_secs(1);
/// How far from a vowel the rest of its word reaches.
const CONSONANTS: Duration = Duration::from_millis(200);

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
    voicing: Voicing,
    echo: EchoGuard,
    fade: Fade,
    block: Vec<i16>,
    filtered: Vec<f32>,
    pause: Duration,
    position: Duration,
    /// The loudest block lately, and in the whole call.
    peak: f32,
    loudest: f32,
    nearest_only: bool,
    last_speech: Option<Duration>,
    last_voiced: Duration,
    only_echo: bool,
    hides_soft_speech: bool,
    state: State,
}

enum State {
    /// Counts the latest blocks in a row that were loud, louder than any echo too, and clearly voiced.
    Quiet {
        loud: u32,
        own: u32,
        voiced: u32,
    },
    Speech {
        quiet_for: Duration,
    },
}

const QUIET: State = State::Quiet { loud: 0, own: 0, voiced: 0 };

/// What is known of one block.
struct Evidence {
    power: f32,
    floor: f32,
    echo: Echo,
    /// `None` on a quiet line, where any sound may be speech.
    voiced: Option<Voiced>,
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
            voicing: Voicing::new(rate),
            echo: EchoGuard::new(),
            fade: Fade::default(),
            block: Vec::with_capacity(rate.samples(BLOCK)),
            filtered: vec![0.0; rate.samples(BLOCK)],
            pause,
            position: Duration::ZERO,
            peak: 0.0,
            loudest: 0.0,
            nearest_only: false,
            last_speech: None,
            last_voiced: Duration::ZERO,
            only_echo: false,
            hides_soft_speech: false,
            state: QUIET,
        }
    }

    /// Hears the next frame. A `concealed` one moves the position and is no evidence either way.
    pub fn hear(&mut self, frame: &Frame, concealed: bool, mut on_edge: impl FnMut(SpeechEdge)) {
        self.only_echo = !concealed;
        for &sample in frame.samples() {
            self.block.push(sample);
            if self.block.len() == self.filtered.len() {
                self.position += BLOCK;
                if !concealed && let Some(edge) = self.judge_block() {
                    on_edge(edge);
                }
                self.block.clear();
            }
        }
    }

    /// How many decibels softer the last syllable was than the loudest of its turn. In noise it counts for less,
    /// since soft speech may be going on unheard.
    pub fn fade(&self) -> f32 {
        self.fade.decibels() * if self.hides_soft_speech { 0.75 } else { 1.0 }
    }

    /// The last frame held the agent's own voice, and nothing else that a recogniser should hear.
    pub fn heard_only_echo(&self) -> bool {
        self.only_echo
    }

    /// Notes a packet of the agent's that left at this position of the caller's audio, with this RMS level.
    pub fn on_sent(&mut self, position: Duration, level: u16) {
        self.echo.on_sent(block_at(position + BLOCK / 2) + 1, f32::from(level).powi(2));
    }

    /// Sets whether speech must be nearly as loud as the call's loudest voice, which leaves a television out.
    pub fn listen_to_nearest_only(&mut self, nearest_only: bool) {
        self.nearest_only = nearest_only;
    }

    /// Ends speech without a pause having been heard.
    pub fn end_speech(&mut self) {
        self.state = QUIET;
    }

    fn judge_block(&mut self) -> Option<SpeechEdge> {
        let confirmed = self.confirmer.0.is_voice_segment(&self.block).unwrap_or(true);
        let evidence = self.measure();
        let edge = match self.state {
            State::Quiet { .. } => self.look_for_speech(&evidence, confirmed),
            State::Speech { .. } => self.look_for_pause(&evidence),
        };
        let Echo { power, proven } = evidence.echo;
        self.only_echo &= proven && power > QUIETEST_SPEECH && evidence.power <= power && !self.is_in_a_turn();
        edge
    }

    fn measure(&mut self) -> Evidence {
        self.filtered.iter_mut().zip(&self.block).for_each(|(out, &sample)| *out = self.high_pass.next(sample.into()));
        let power = self.filtered.iter().map(|sample| sample * sample).sum::<f32>() / self.filtered.len() as f32;
        let floor = self.floor.track(power);
        let echo = self.echo.hear(block_at(self.position), power, floor);
        self.peak = (self.peak * PEAK_DECAY).max(power);
        self.loudest = (self.loudest * LOUDEST_DECAY).max(power);
        let least = (self.peak * UNDER_PEAK_VOICED).max(if self.nearest_only { self.loudest * NEAREST } else { 0.0 });
        self.voicing.hear(&self.block);
        let is_noisy = self.nearest_only || floor * OVER_FLOOR > QUIETEST_SPEECH;
        let voiced = is_noisy.then(|| self.voicing.judge()).map(|judged| match judged {
            _ if power <= echo.power.max(floor) => Voiced::No,
            _ if self.is_in_a_turn() && power > least.max(floor * PLAINLY_OVER_FLOOR) => Voiced::Clearly,
            Voiced::Clearly if power <= least => Voiced::Faintly,
            voiced => voiced,
        });
        self.hides_soft_speech = floor * PLAINLY_OVER_FLOOR * OVER_FLOOR > self.peak;
        if voiced == Some(Voiced::Clearly) {
            self.last_voiced = self.position;
        }
        Evidence { power, floor, echo, voiced }
    }

    /// The caller is speaking, or has only just paused.
    fn is_in_a_turn(&self) -> bool {
        self.last_speech.is_some_and(|last| self.position < last + SHORT_PAUSE)
    }

    fn look_for_speech(&mut self, evidence: &Evidence, confirmed: bool) -> Option<SpeechEdge> {
        let (goes_on, is_voiced) = (self.is_in_a_turn(), evidence.voiced == Some(Voiced::Clearly));
        let (over_floor, under_peak, blocks) = match goes_on {
            true => (OVER_FLOOR_TO_GO_ON, UNDER_PEAK_TO_GO_ON, BLOCKS_TO_BEGIN - 1),
            false => (OVER_FLOOR, UNDER_PEAK_TO_BEGIN, BLOCKS_TO_BEGIN),
        };
        let threshold = (evidence.floor * over_floor).max(QUIETEST_SPEECH).max(self.peak * under_peak);
        let is_own = evidence.power > evidence.echo.power;
        let is_loud = (is_voiced || evidence.power > threshold) && (is_own || !evidence.echo.proven);
        let State::Quiet { loud, own, voiced } = &mut self.state else { return None };
        for (run, holds) in [(&mut *loud, is_loud), (&mut *own, is_loud && is_own), (&mut *voiced, is_voiced)] {
            *run = if holds { run.saturating_add(1) } else { 0 };
        }
        let follows_a_voice = goes_on && self.position < self.last_voiced + CONSONANTS + CONSONANTS / 2;
        if *own < blocks || !confirmed || !(evidence.voiced.is_none() || *voiced >= 2 || follows_a_voice) {
            return None;
        }
        if self.last_speech.is_none_or(|last| self.position > last + BETWEEN_TURNS) {
            self.fade = Fade::default();
        }
        let began = self.position.saturating_sub((BLOCK * *loud).min(CONSONANTS));
        let began = began.max(self.last_speech.unwrap_or_default());
        (self.state, self.last_speech) = (State::Speech { quiet_for: Duration::ZERO }, Some(self.position));
        Some(SpeechEdge::Began(began))
    }

    fn look_for_pause(&mut self, evidence: &Evidence) -> Option<SpeechEdge> {
        let Evidence { power, floor, echo, voiced } = *evidence;
        let stands_out = power > (floor * OVER_FLOOR_TO_GO_ON).max(QUIETEST_ENDING);
        let is_speech = power > (self.peak * UNDER_PEAK_TO_GO_ON).max(if echo.proven { echo.power } else { 0.0 })
            && voiced.map_or(stands_out, |voiced| {
                self.position < self.last_voiced + CONSONANTS && (stands_out || voiced >= Voiced::Faintly)
            });
        let State::Speech { quiet_for } = &mut self.state else { return None };
        if is_speech {
            (self.last_speech, *quiet_for) = (Some(self.position), Duration::ZERO);
            self.fade.hear(power);
            return None;
        }
        *quiet_for += BLOCK;
        if *quiet_for < self.pause {
            return None;
        }
        self.state = QUIET;
        self.last_speech.map(SpeechEdge::Paused)
    }
}

fn block_at(position: Duration) -> u64 {
    (position.as_micros() / BLOCK.as_micros()) as u64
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
