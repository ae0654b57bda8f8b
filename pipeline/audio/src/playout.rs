//! The queue between the pipeline, which fills it in bursts, and the pacer, which drains it in real time.

use std::collections::VecDeque;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;

use crate::{FRAME, Frame, SampleRate};

/// The most sound that may wait. Samples beyond it are dropped.
const QUEUE_LIMIT: Duration = Duration::from_secs(300);

/// Names one stretch of the agent's speech, such as a reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ClipId(pub u32);

/// How far a clip has been sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Progress {
    /// The clip.
    pub clip: ClipId,
    /// Its length up to the end of this packet.
    pub played: Duration,
    /// This packet was its last.
    pub finished: bool,
    /// The packet's RMS level.
    pub level: u16,
}

struct Clip {
    id: ClipId,
    samples: VecDeque<i16>,
    sent: usize,
    complete: bool,
}

#[derive(Default)]
struct Queue {
    clips: VecDeque<Clip>,
    paused: bool,
    clears: u64,
}

struct Shared {
    rate: SampleRate,
    queue: Mutex<Queue>,
    on_ready: OnceLock<Box<dyn Fn() + Send + Sync>>,
}

impl Shared {
    fn has_frame(&self, queue: &Queue) -> bool {
        let frame = self.rate.samples(FRAME);
        !queue.paused && queue.clips.front().is_some_and(|clip| clip.complete || clip.samples.len() >= frame)
    }
}

pub(crate) fn playout(rate: SampleRate) -> (Playout, PlayoutSource) {
    let shared = Arc::new(Shared { rate, queue: Mutex::default(), on_ready: OnceLock::new() });
    (Playout(shared.clone()), PlayoutSource(shared))
}

/// The pipeline's side of the queue. Clips play in the order in which they were begun.
#[derive(Clone)]
pub struct Playout(Arc<Shared>);

impl Playout {
    /// The rate that samples must have.
    pub fn rate(&self) -> SampleRate {
        self.0.rate
    }

    /// Adds samples to a clip, beginning it if it is new.
    pub fn play(&self, id: ClipId, samples: &[i16]) {
        let limit = self.0.rate.samples(QUEUE_LIMIT);
        self.change(|queue| {
            let room = limit.saturating_sub(queue.clips.iter().map(|clip| clip.samples.len()).sum());
            queue.clip(id).samples.extend(&samples[..samples.len().min(room)]);
        });
    }

    /// Says that a clip has no more samples, so that its tail is sent and the next clip may follow.
    pub fn finish(&self, id: ClipId) {
        self.change(|queue| queue.clip(id).complete = true);
    }

    /// Stops sending, and keeps the place.
    pub fn pause(&self) {
        self.change(|queue| queue.paused = true);
    }

    /// Goes on from where [`Playout::pause`] stopped.
    pub fn resume(&self) {
        self.change(|queue| queue.paused = false);
    }

    /// Drops everything that has not been sent, and ends a pause.
    pub fn clear(&self) {
        self.change(|queue| *queue = Queue { clears: queue.clears + 1, ..Queue::default() });
    }

    /// How often [`Playout::clear`] has been called, for a far end that buffers sound and must drop it too.
    pub fn clears(&self) -> u64 {
        self.0.queue.lock().clears
    }

    fn change(&self, edit: impl FnOnce(&mut Queue)) {
        let mut queue = self.0.queue.lock();
        let had_frame = self.0.has_frame(&queue);
        edit(&mut queue);
        let became_ready = !had_frame && self.0.has_frame(&queue);
        drop(queue);
        if became_ready && let Some(on_ready) = self.0.on_ready.get() {
            on_ready();
        }
    }
}

impl Queue {
    fn clip(&mut self, id: ClipId) -> &mut Clip {
        let index = self.clips.iter().position(|clip| clip.id == id).unwrap_or_else(|| {
            self.clips.push_back(Clip { id, samples: VecDeque::new(), sent: 0, complete: false });
            self.clips.len() - 1
        });
        &mut self.clips[index]
    }
}

/// The pacer's side of the queue.
pub struct PlayoutSource(Arc<Shared>);

impl PlayoutSource {
    /// The rate of the frames.
    pub fn rate(&self) -> SampleRate {
        self.0.rate
    }

    /// Sets, once, what to call when a frame becomes ready and none was, so that a reply need not wait for a tick.
    pub fn on_ready(&self, wake: impl Fn() + Send + Sync + 'static) {
        let _ = self.0.on_ready.set(Box::new(wake));
    }

    /// The next 20 ms, or `None` when there is nothing to play. A clip's tail is padded with silence.
    pub fn next_frame(&self) -> Option<(Frame, Progress)> {
        let mut queue = self.0.queue.lock();
        if !self.0.has_frame(&queue) {
            return None;
        }
        let clip = queue.clips.front_mut()?;
        let mut frame = Frame::silence(self.0.rate);
        let count = frame.samples().len().min(clip.samples.len());
        frame.samples_mut().iter_mut().zip(clip.samples.drain(..count)).for_each(|(slot, sample)| *slot = sample);
        clip.sent += count;
        let finished = clip.complete && clip.samples.is_empty();
        let energy: i64 = frame.samples().iter().map(|&sample| i64::from(sample).pow(2)).sum();
        let level = (energy / frame.samples().len() as i64).isqrt() as u16;
        let progress = Progress { clip: clip.id, played: self.0.rate.duration(clip.sent), finished, level };
        if finished {
            queue.clips.pop_front();
        }
        Some((frame, progress))
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;

    #[test]
    fn clips_play_in_order_and_a_tail_waits_for_finish() {
        let (playout, source) = playout(SampleRate::NARROW);
        playout.play(ClipId(1), &[1; 200]);
        playout.play(ClipId(2), &[2; 160]);
        assert_eq!(source.next_frame().unwrap().0.samples(), [1; 160]);
        assert!(source.next_frame().is_none());
        playout.finish(ClipId(1));
        let (tail, progress) = source.next_frame().unwrap();
        assert_eq!(tail.samples()[39..41], [1, 0]);
        assert_eq!(progress, Progress { clip: ClipId(1), played: Duration::from_millis(25), finished: true, level: 0 });
        assert_eq!(source.next_frame().unwrap().1.clip, ClipId(2));
    }

    #[test]
    fn a_pause_keeps_the_place_and_resuming_wakes_the_pacer() {
        let (playout, source) = playout(SampleRate::NARROW);
        let wakes = Arc::new(AtomicUsize::new(0));
        let counter = wakes.clone();
        source.on_ready(move || _ = counter.fetch_add(1, Ordering::Relaxed));
        playout.play(ClipId(1), &(0..480).collect::<Vec<i16>>());
        source.next_frame();
        playout.pause();
        assert!(source.next_frame().is_none());
        playout.resume();
        assert_eq!(source.next_frame().unwrap().0.samples()[0], 160);
        assert_eq!(wakes.load(Ordering::Relaxed), 2);
        playout.clear();
        assert!(source.next_frame().is_none());
    }
}
