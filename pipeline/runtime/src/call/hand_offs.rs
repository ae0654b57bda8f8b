//! Stamps the two hand-offs that the engine takes no time over, and reads the other two off its stages.

use std::collections::HashMap;
use std::time::Instant;

use antiphon_core::{AttemptId, Stage, Timing, TurnId};
use antiphon_providers::Job;

use crate::record::{HandOffs, milliseconds};

/// Work that was handed to a provider's task, which says when it has written it to its connection.
#[derive(Clone, Copy)]
struct Handed {
    due: Instant,
    queued: Instant,
}

impl Handed {
    fn now(due: Instant) -> Self {
        Self { due, queued: Instant::now() }
    }

    /// An embedded model has no connection, so the hand-off ends in its queue.
    fn took(self, written: Option<Instant>) -> f64 {
        milliseconds(written.unwrap_or(self.queued).max(self.queued) - self.due)
    }
}

#[derive(Default)]
pub(super) struct HandOffStamps {
    paused: Option<Instant>,
    finalize: Option<Handed>,
    first_phrases: HashMap<AttemptId, (Handed, Option<Job>)>,
    /// Those of the reply that is playing, as they stood when it began.
    playing: Option<(TurnId, HandOffs)>,
}

impl HandOffStamps {
    /// The packet that completed a pause arrived at this time.
    pub(super) fn on_pause(&mut self, arrived: Instant) {
        self.paused = Some(arrived);
    }

    pub(super) fn on_finalize(&mut self) {
        self.finalize = self.paused.take().map(Handed::now);
    }

    /// The engine was given the phrase's last word at `in_hand`. A phrase that needs no voicing has no job.
    pub(super) fn on_phrase(&mut self, attempt: AttemptId, in_hand: Instant, job: Option<Job>) {
        self.first_phrases.entry(attempt).or_insert_with(|| (Handed::now(in_hand), job));
    }

    pub(super) fn of(&mut self, turn: TurnId, timing: &Timing, finalize_sent: Option<Instant>) -> HandOffs {
        if let Some((_, known)) = self.playing.filter(|(playing, _)| *playing == turn) {
            return known;
        }
        let [stt, dispatch, rtp] = [Stage::Stt, Stage::Dispatch, Stage::Rtp].map(|stage| timing.stage(stage).interval);
        let first_phrase = timing.winner.as_ref().and_then(|winner| self.first_phrases.get(&winner.id));
        let hand_offs = HandOffs {
            finalize: stt.and(self.finalize).map(|handed| handed.took(finalize_sent)),
            // An attempt that began on a partial did not wait for the final.
            request: dispatch.map(|it| milliseconds(it.end - stt.map_or(it.start, |stt| stt.end.min(it.start)))),
            speak: first_phrase.map(|(handed, job)| handed.took(job.as_ref().and_then(Job::speech_sent))),
            packet: rtp.map(|rtp| milliseconds(rtp.duration())),
        };
        self.first_phrases.clear();
        self.playing = Some((turn, hand_offs));
        hand_offs
    }
}
