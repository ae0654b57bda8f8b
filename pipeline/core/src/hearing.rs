//! The transcript of one turn, put together from what each recogniser has sent.

use std::time::Duration;

use crate::Segment;
use crate::words::plain_words;

/// Recognisers round their positions.
const ROUNDING: Duration = Duration::from_millis(5);

#[derive(Clone, Debug, Default)]
pub(crate) struct Hearing {
    lanes: Vec<Vec<Segment>>,
    lane: usize,
    /// The latest result said the same as the one before it.
    stable: bool,
}

/// How much of the caller's speech a transcript accounts for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Coverage {
    Behind,
    /// A partial whose audio reaches the last speech sample.
    Partial,
    Final,
}

impl Hearing {
    /// Takes a result, and from then on reads the lane that is furthest along.
    pub(crate) fn add(&mut self, lane: usize, segment: Segment, last_speech: Option<Duration>) {
        let before = plain_words(&self.text());
        if self.lanes.len() <= lane {
            self.lanes.resize_with(lane + 1, Vec::new);
        }
        self.lanes[lane].retain(|earlier| earlier.start + ROUNDING < segment.start);
        self.lanes[lane].push(segment);
        let rank = |lane| (self.coverage_of(lane, last_speech), self.end_of(lane));
        if rank(self.lane).0 != Coverage::Final && rank(lane) > rank(self.lane) {
            self.lane = lane;
        }
        self.stable = plain_words(&self.text()) == before;
    }

    pub(crate) fn lane(&self) -> usize {
        self.lane
    }

    pub(crate) fn is_stable(&self) -> bool {
        self.stable
    }

    pub(crate) fn text(&self) -> String {
        let segments = self.lanes.get(self.lane).into_iter().flatten();
        segments.map(|segment| segment.text.trim()).filter(|text| !text.is_empty()).collect::<Vec<_>>().join(" ")
    }

    /// The position up to which the audio has been heard.
    pub(crate) fn end(&self) -> Duration {
        self.end_of(self.lane)
    }

    /// `last_speech` is `None` while the caller is speaking.
    pub(crate) fn coverage(&self, last_speech: Option<Duration>) -> Coverage {
        self.coverage_of(self.lane, last_speech)
    }

    fn end_of(&self, lane: usize) -> Duration {
        self.lanes.get(lane).and_then(|segments| segments.last()).map_or(Duration::ZERO, |segment| segment.end)
    }

    fn coverage_of(&self, lane: usize, last_speech: Option<Duration>) -> Coverage {
        let segments = self.lanes.get(lane).into_iter().flatten();
        match segments.into_iter().find(|segment| last_speech.is_some_and(|last| segment.end + ROUNDING >= last)) {
            Some(segment) if segment.is_final => Coverage::Final,
            Some(_) => Coverage::Partial,
            None => Coverage::Behind,
        }
    }
}
