//! When the agent can be heard, on a phone with no jitter buffer. It does no I/O and is told the time.

use std::ops::Range;
use std::time::{Duration, Instant};

use antiphon_audio::{Frame, first_audible};
use serde::Serialize;

/// Loudness is judged in steps of this length.
const STEP: Duration = Duration::from_millis(5);
/// A shorter silence is a part of speech.
const PAUSE: Duration = Duration::from_millis(250);
/// Sound this long is more than a filler.
const SUSTAINED: Duration = Duration::from_millis(800);
/// Packets that come early wait their turn only this soon after sound. Otherwise a phone drops the backlog.
const MID_SPEECH: Duration = Duration::from_millis(100);

/// What one turn showed.
#[derive(Debug, Default, PartialEq, Serialize)]
pub struct Timing {
    /// The agent began to speak while the caller was still speaking.
    pub cut_in: bool,
    pub unanswered: bool,
    /// There was no reply to talk over.
    pub skipped: bool,
    pub latency_ms: Option<f64>,
    pub sustained_ms: Option<f64>,
    pub longest_stall_ms: Option<f64>,
    /// From the reply's first sound to its last. Gaps too short to be stalls show here.
    pub reply_s: Option<f64>,
    pub stop_ms: Option<f64>,
}

#[derive(Default)]
pub(super) struct Earpiece {
    /// The agent's stretches of sound, in order.
    sounds: Vec<Range<Instant>>,
    busy_until: Option<Instant>,
}

fn milliseconds(from: Instant, to: Instant) -> f64 {
    ((to - from).as_secs_f64() * 1e4).round() / 10.0
}

impl Earpiece {
    pub fn hear(&mut self, arrived: Instant, frame: &Frame) {
        let behind = self.busy_until.filter(|&until| self.last_sound().is_some_and(|last| until - last < MID_SPEECH));
        let mut at = behind.map_or(arrived, |until| until.max(arrived));
        for step in frame.samples().chunks(frame.rate().samples(STEP)) {
            let end = at + frame.rate().duration(step.len());
            if first_audible(frame.rate(), step).is_some() {
                match self.sounds.last_mut() {
                    Some(sound) if at - sound.end < PAUSE => sound.end = end,
                    _ => self.sounds.push(at..end),
                }
            }
            at = end;
        }
        self.busy_until = Some(at);
    }

    pub fn last_sound(&self) -> Option<Instant> {
        self.sounds.last().map(|sound| sound.end)
    }

    /// Times the reply to `speech`. A turn that was cut in on has no latency.
    pub fn time_reply(&self, speech: &Range<Instant>) -> Timing {
        let cut_in = self.sounds.iter().any(|sound| speech.contains(&sound.start));
        let reply = &self.sounds[self.sounds.partition_point(|sound| sound.start < speech.end)..];
        let untimed = Timing { cut_in, unanswered: self.is_silent_since(speech.end), ..Timing::default() };
        let Some(first) = reply.first().filter(|_| !cut_in) else { return untimed };
        let sustained = reply.iter().find(|sound| sound.end - sound.start >= SUSTAINED).unwrap_or(first);
        let stalls = reply.windows(2).map(|pair| milliseconds(pair[0].end, pair[1].start));
        Timing {
            latency_ms: Some(milliseconds(speech.end, first.start)),
            sustained_ms: Some(milliseconds(speech.end, sustained.start)),
            longest_stall_ms: Some(stalls.fold(0.0, f64::max)),
            reply_s: reply.last().map(|last| milliseconds(first.start, last.end).round() / 1e3),
            ..untimed
        }
    }

    /// Times the last sound that began before the interruption ended, so an agent that stops and resumes has not stopped.
    pub fn time_stop(&self, interruption: &Range<Instant>) -> Timing {
        let Range { start, end } = *interruption;
        let was_speaking = self.sounds.iter().any(|sound| (sound.start..sound.end + MID_SPEECH).contains(&start));
        let last = self.sounds.iter().rfind(|sound| sound.start < end).filter(|_| was_speaking);
        let stop_ms = last.map(|sound| milliseconds(start, sound.end));
        Timing { skipped: !was_speaking, unanswered: self.is_silent_since(end), stop_ms, ..Timing::default() }
    }

    fn is_silent_since(&self, at: Instant) -> bool {
        self.last_sound().is_none_or(|last| last <= at)
    }
}

#[cfg(test)]
mod tests {
    use antiphon_audio::SampleRate;

    use super::*;

    /// Times are milliseconds from the start of the call.
    struct Call(Instant, Earpiece);

    impl Call {
        /// The agent sends a packet every 20 ms, and is loud at these times.
        fn hearing(sounds: &[(u64, u64)]) -> Self {
            let mut call = Self(Instant::now(), Earpiece::default());
            for start in (0..8_000).step_by(20) {
                call.packet(start, |ms| sounds.iter().any(|&(from, to)| (from..to).contains(&(start + ms))));
            }
            call
        }

        fn packet(&mut self, arrived: u64, is_loud: impl Fn(u64) -> bool) {
            let mut frame = Frame::silence(SampleRate::NARROW);
            (0..).zip(frame.samples_mut()).for_each(|(n, sample)| *sample = if is_loud(n / 8) { 3_000 } else { 100 });
            self.1.hear(self.0 + Duration::from_millis(arrived), &frame);
        }

        fn during(&self, from: u64, to: u64) -> Range<Instant> {
            self.0 + Duration::from_millis(from)..self.0 + Duration::from_millis(to)
        }
    }

    #[test]
    fn a_filler_is_the_first_sound_but_not_the_sustained_one() {
        let call = Call::hearing(&[(0, 500), (2_315, 2_600), (3_200, 3_700), (3_800, 4_400)]);
        let timing = call.1.time_reply(&call.during(1_000, 2_000));
        let (latency_ms, sustained_ms, longest_stall_ms) = (Some(315.0), Some(1_200.0), Some(600.0));
        let reply_s = Some(2.085);
        assert_eq!(timing, Timing { latency_ms, sustained_ms, longest_stall_ms, reply_s, ..Timing::default() });
    }

    #[test]
    fn a_cut_in_or_a_silence_has_no_latency() {
        let call = Call::hearing(&[(1_500, 1_700), (2_400, 4_000)]);
        assert_eq!(call.1.time_reply(&call.during(1_000, 2_000)), Timing { cut_in: true, ..Timing::default() });
        assert_eq!(call.1.time_reply(&call.during(5_000, 6_000)), Timing { unanswered: true, ..Timing::default() });
    }

    #[test]
    fn an_agent_that_resumes_over_the_caller_has_not_stopped() {
        let stop = |sounds| {
            let call = Call::hearing(sounds);
            call.1.time_stop(&call.during(1_000, 3_000))
        };
        assert_eq!(stop(&[(700, 1_150), (3_400, 5_000)]).stop_ms, Some(150.0));
        assert_eq!(stop(&[(700, 1_150), (2_000, 2_500), (3_400, 5_000)]).stop_ms, Some(1_500.0));
        assert_eq!(stop(&[(200, 800), (3_400, 5_000)]), Timing { skipped: true, ..Timing::default() });
    }

    #[test]
    fn a_burst_of_speech_plays_in_real_time_and_a_burst_of_silence_is_dropped() {
        let mut call = Call(Instant::now(), Earpiece::default());
        (0..50).for_each(|_| call.packet(300, |_| false));
        (0..50).for_each(|_| call.packet(300, |_| true));
        assert_eq!(call.1.sounds, [call.during(300, 1_300)]);
    }
}
