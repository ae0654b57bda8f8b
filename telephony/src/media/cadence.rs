//! When a stream's packets leave, and what they carry. It does no I/O and is told the time.

use std::time::{Duration, Instant};

use antiphon_audio::{ClipId, FRAME, Frame, PlayoutSource, Progress};

/// A reply that leaves early puts the RTP clock ahead of real time. Silent packets each give this much back.
const REPAYMENT: Duration = Duration::from_micros(500);
/// A stream further behind than this starts afresh instead of sending a burst.
const MOST_CATCH_UP: Duration = Duration::from_millis(100);

/// One packet to send now.
pub(super) struct Beat {
    pub frame: Frame,
    pub progress: Option<Progress>,
    pub marker: bool,
    /// Sound begins, ends, stops or goes on with it.
    pub is_an_edge: bool,
    pub due: Instant,
}

pub(super) struct Cadence {
    source: PlayoutSource,
    due: Instant,
    /// How far the RTP clock is ahead of real time.
    lead: Duration,
    /// The last packet carried a clip.
    sounding: bool,
    last_clip: Option<ClipId>,
    /// A frame that became ready after an underrun, and waits for its tick.
    in_hand: Option<(Frame, Progress)>,
    starting: bool,
}

impl Cadence {
    pub fn new(now: Instant, source: PlayoutSource) -> Self {
        Self { source, due: now, lead: Duration::ZERO, sounding: false, last_clip: None, in_hand: None, starting: true }
    }

    pub fn due(&self) -> Instant {
        self.due
    }

    /// Goes on after a time in which nothing was sent, and says how long that was.
    pub fn restart(&mut self, now: Instant) -> Duration {
        let skipped = now - self.due;
        (self.due, self.lead, self.sounding, self.starting) = (now, Duration::ZERO, false, true);
        skipped
    }

    /// The packet that is due.
    pub fn tick(&mut self, now: Instant) -> Beat {
        let next = self.in_hand.take().or_else(|| self.source.next_frame());
        let due = self.due;
        if now - due > MOST_CATCH_UP {
            (self.due, self.lead) = (now, Duration::ZERO);
        }
        let repaid = if next.is_some() { Duration::ZERO } else { self.lead.min(REPAYMENT) };
        self.lead -= repaid;
        self.due += FRAME + repaid;
        self.beat(next, due)
    }

    /// Sound became ready at `ready`. If it opens a talkspurt it leaves now, and the ticks take their phase from it.
    pub fn wake(&mut self, now: Instant, ready: Instant) -> Option<Beat> {
        if self.sounding || self.in_hand.is_some() {
            return None;
        }
        let (frame, progress) = self.source.next_frame()?;
        if self.last_clip == Some(progress.clip) {
            self.in_hand = Some((frame, progress));
            return None;
        }
        self.lead += self.due - now;
        self.due = now + FRAME;
        Some(self.beat(Some((frame, progress)), ready))
    }

    fn beat(&mut self, next: Option<(Frame, Progress)>, due: Instant) -> Beat {
        let progress = next.as_ref().map(|(_, progress)| *progress);
        let opens = !self.sounding && progress.is_some_and(|progress| self.last_clip != Some(progress.clip));
        let is_an_edge = self.sounding != progress.is_some()
            || progress.is_some_and(|progress| progress.finished || self.last_clip != Some(progress.clip));
        if let Some(progress) = progress {
            self.last_clip = (!progress.finished).then_some(progress.clip);
        }
        self.sounding = progress.is_some();
        let frame = next.map_or_else(|| Frame::silence(self.source.rate()), |(frame, _)| frame);
        Beat { frame, progress, marker: std::mem::take(&mut self.starting) || opens, is_an_edge, due }
    }
}

#[cfg(test)]
mod tests {
    use antiphon_audio::{Playout, SampleRate, line};

    use super::*;

    const MS: Duration = Duration::from_millis(1);

    fn started() -> (Instant, Playout, Cadence) {
        let (start, (line, _, source)) = (Instant::now(), line(SampleRate::NARROW, SampleRate::NARROW));
        let mut cadence = Cadence::new(start, source);
        assert!(cadence.tick(start).progress.is_none());
        (start, line.playout, cadence)
    }

    #[test]
    fn a_reply_leaves_at_once_with_the_marker_and_sets_the_phase() {
        let (start, playout, mut cadence) = started();
        playout.play(ClipId(1), &[9; 320]);
        assert!(cadence.wake(start + 7 * MS, start + 7 * MS).unwrap().marker);
        assert_eq!(cadence.due(), start + 27 * MS);
        let second = cadence.tick(start + 29 * MS);
        assert!(!second.marker && second.progress.is_some());
        assert_eq!(cadence.due(), start + 47 * MS);
    }

    #[test]
    fn an_underrun_keeps_the_phase_and_loses_no_sound() {
        let (start, playout, mut cadence) = started();
        playout.play(ClipId(1), &[1; 160]);
        cadence.wake(start + 20 * MS, start).unwrap();
        assert!(cadence.tick(cadence.due()).progress.is_none());
        playout.play(ClipId(1), &[2; 160]);
        assert!(cadence.wake(start + 43 * MS, start).is_none());
        assert_eq!(cadence.due(), start + 60 * MS);
        let resumed = cadence.tick(cadence.due());
        assert_eq!((resumed.frame.samples()[0], resumed.marker), (2, false));
    }

    #[test]
    fn a_clip_does_not_tread_on_the_tail_of_the_one_before() {
        let (start, playout, mut cadence) = started();
        playout.play(ClipId(1), &[1; 160]);
        playout.finish(ClipId(1));
        cadence.wake(start + MS, start).unwrap();
        playout.play(ClipId(2), &[2; 160]);
        assert!(cadence.wake(start + 2 * MS, start).is_none());
        assert_eq!(cadence.tick(cadence.due()).frame.samples()[0], 2);
    }

    #[test]
    fn the_edges_are_where_a_clip_begins_runs_dry_goes_on_and_ends() {
        let (_, playout, mut cadence) = started();
        let mut edges =
            |count| (0..count).map(|_| u8::from(cadence.tick(cadence.due()).is_an_edge)).collect::<Vec<_>>();
        playout.play(ClipId(1), &[1; 480]);
        assert_eq!(edges(5), [1, 0, 0, 1, 0]);
        for clip in [ClipId(1), ClipId(2)] {
            playout.play(clip, &[1; 480]);
            playout.finish(clip);
        }
        assert_eq!(edges(8), [1, 0, 1, 1, 0, 1, 1, 0]);
    }

    #[test]
    fn over_many_replies_the_rtp_clock_keeps_to_real_time() {
        let (start, playout, mut cadence) = started();
        let (mut random, mut packets) = (fastrand::Rng::with_seed(1), 1);
        for reply in 0..200 {
            playout.play(ClipId(reply), &[1; 1600]);
            playout.finish(ClipId(reply));
            let ready = cadence.due() - random.u32(0..20) * MS;
            cadence.wake(ready, ready).unwrap();
            for _ in 0..60 {
                let due = cadence.due();
                let stretch = if cadence.tick(due).progress.is_some() { Duration::ZERO } else { REPAYMENT };
                assert!((FRAME..=FRAME + stretch).contains(&(cadence.due() - due)));
            }
            packets += 61;
            assert_eq!(cadence.due(), start + packets * FRAME);
        }
    }

    #[test]
    fn a_short_stall_is_caught_up_and_a_long_one_is_not() {
        let (start, _, mut cadence) = started();
        cadence.tick(start + 50 * MS);
        assert_eq!(cadence.due(), start + 40 * MS);
        assert_eq!(cadence.tick(start + 900 * MS).due, start + 40 * MS);
        assert_eq!(cadence.due(), start + 920 * MS);
    }
}
