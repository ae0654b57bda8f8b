//! Decides which nodes are dead, with no I/O and without comparing two machines' clocks.
//!
//! Silence counts only while this node's own heartbeats go through, so the database's absence is nobody's death.

use std::collections::HashMap;
use std::time::{Duration, Instant};

pub(super) const DEAD_AFTER: Duration = Duration::from_secs(10);
/// With more than this between two rounds, the database or this node was away.
const LONGEST_GAP: Duration = Duration::from_secs(3);
/// The others' time to find the database again, before their silence begins to count.
const GRACE: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(super) struct Silences {
    last_round: Option<Instant>,
    /// Each node's count of beats, and since when it has stood still.
    heard: HashMap<String, (usize, Instant)>,
}

impl Silences {
    /// Takes in a roll that has just been read: each node's id, and its beats.
    pub(super) fn round<'a>(&mut self, now: Instant, roll: impl IntoIterator<Item = (&'a str, usize)>) {
        let was_away = self.last_round.replace(now).is_none_or(|last| now - last > LONGEST_GAP);
        let since = |id, beats| match self.heard.get(id) {
            _ if was_away => now + GRACE,
            Some(&(known, since)) if known == beats => since,
            _ => now,
        };
        self.heard = roll.into_iter().map(|(id, beats)| (id.to_owned(), (beats, since(id, beats)))).collect();
    }

    /// Voids what has been counted.
    pub(super) fn round_failed(&mut self) {
        self.last_round = None;
    }

    /// The nodes that had been silent this long at the last round.
    pub(super) fn longer_than(&self, limit: Duration) -> impl Iterator<Item = &str> {
        let is_over = move |since: Instant| self.last_round.is_some_and(|now| now >= since + limit);
        self.heard.iter().filter(move |(_, (_, since))| is_over(*since)).map(|(id, _)| id.as_str())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The first second at which the other node is taken for dead. `beats` is `None` when the roll cannot be read.
    fn death(hangs: bool, mut beats: impl FnMut(usize) -> Option<usize>) -> Option<usize> {
        let (start, mut silences) = (Instant::now(), Silences::default());
        (0..300).find(|&second| {
            match beats(second) {
                Some(beats) => silences.round(start + Duration::from_secs(second as u64), [("other", beats)]),
                None if hangs => {}
                None => silences.round_failed(),
            }
            silences.longer_than(DEAD_AFTER).next().is_some()
        })
    }

    #[test]
    fn a_node_is_dead_ten_seconds_after_its_last_beat() {
        assert_eq!(death(false, |second| Some(second.min(20))), Some(30));
        assert_eq!(death(false, Some), None);
    }

    #[test]
    fn a_node_that_died_in_an_outage_is_found_after_it() {
        assert_eq!(death(false, |second| (!(20..50).contains(&second)).then_some(second.min(19))), Some(65));
    }

    #[test]
    fn no_outage_makes_a_live_node_look_dead() {
        let mut random = fastrand::Rng::with_seed(9);
        for _ in 0..500 {
            let (from, length, lag) = (random.usize(1..60), random.usize(4..120), random.usize(..15));
            let beats = |second: usize| match second.checked_sub(from) {
                Some(into) if into < length => None,
                Some(into) if into < length + lag => Some(from - 1),
                _ => Some(second),
            };
            assert_eq!(death(random.bool(), beats), None, "out from {from} s for {length} s, back {lag} s late");
        }
    }
}
