//! How far a clip on the line has got.

use std::time::Duration;

use crate::step::Step;
use crate::words::spoken_share;
use crate::{Action, Clip, Interval, Moment, Stored};

#[derive(Clone, Debug)]
pub(crate) struct Playback {
    pub(crate) clip: Clip,
    pub(crate) queued: Moment,
    /// From its first packet to its latest.
    pub(crate) sent: Option<Interval>,
    pub(crate) played: Duration,
    pub(crate) finished: bool,
}

/// A packet that left.
#[derive(Clone, Copy)]
pub(crate) struct Packet {
    pub(crate) clip: Clip,
    pub(crate) at: Moment,
    pub(crate) played: Duration,
    pub(crate) finished: bool,
}

impl Playback {
    pub(crate) fn new(step: &mut Step) -> Self {
        Self { clip: step.next_clip(), queued: step.now, sent: None, played: Duration::ZERO, finished: false }
    }

    /// Returns whether the packet was of this clip.
    pub(crate) fn on_packet(&mut self, packet: Packet) -> bool {
        if packet.clip == self.clip {
            self.sent = Some(Interval::new(self.first_packet().unwrap_or(packet.at), packet.at));
            (self.played, self.finished) = (packet.played, packet.finished);
        }
        packet.clip == self.clip
    }

    pub(crate) fn first_packet(&self) -> Option<Moment> {
        self.sent.map(|sent| sent.start)
    }
}

/// A stored line that has been queued.
#[derive(Clone, Debug)]
pub(crate) struct StoredPlayback {
    pub(crate) playback: Playback,
    text: String,
    length: Duration,
}

impl StoredPlayback {
    /// Queues the line, if the agent has it.
    pub(crate) fn start(line: Stored, step: &mut Step) -> Option<Self> {
        let (text, length) = step.settings.lines.get(line)?;
        let playback = Playback::new(step);
        step.act(Action::PlayStored(playback.clip, line));
        Some(Self { playback, text: text.to_owned(), length })
    }

    pub(crate) fn heard(&self) -> String {
        self.heard_words().collect::<Vec<_>>().join(" ")
    }

    pub(crate) fn heard_words(&self) -> impl Iterator<Item = &str> {
        let words = self.text.split_whitespace();
        let count = spoken_share(words.clone(), self.playback.played, self.length);
        words.take(if self.playback.finished { usize::MAX } else { count })
    }

    pub(crate) fn left(&self) -> Duration {
        self.length.saturating_sub(self.playback.played)
    }

    pub(crate) fn is_a_question(&self) -> bool {
        self.text.trim_end().ends_with('?')
    }
}
