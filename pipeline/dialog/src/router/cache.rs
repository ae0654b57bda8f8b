//! Answers that the LLM gave, kept for the next caller who asks the same.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use antiphon_understand::Heard;
use parking_lot::RwLock;

use super::Meaning;
use super::sketch::Sketch;

/// The cosine at which two questions with the same words of substance are one.
const SAME_TERMS: f32 = 0.75;
/// The same, where their words differ.
const OTHER_TERMS: f32 = 0.92;
/// About five minutes of speech.
const MAX_ANSWER_BYTES: usize = 4_096;

/// What went into an answer, beside the question.
#[derive(Clone, Copy, Debug, Default)]
pub struct Provenance {
    /// A tool was called.
    pub used_tool: bool,
    /// The prompt held an earlier turn of the caller's, or something known about them.
    pub had_history: bool,
}

/// How the cache has done.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CacheCounts {
    /// Those held. One that has expired stays until the next answer is learned.
    pub entries: usize,
    /// Probes that found an answer.
    pub hits: u64,
    /// Probes that found none.
    pub misses: u64,
}

struct Entry {
    question: Meaning,
    answer: Arc<str>,
    learned: Instant,
    hits: AtomicU64,
}

/// Oldest first. A search reads only the sketches, which lie together, and the few entries that they point to.
#[derive(Default)]
struct Entries {
    sketches: Vec<Sketch>,
    all: Vec<Entry>,
}

impl Entries {
    fn remove(&mut self, range: std::ops::Range<usize>) {
        self.sketches.drain(range.clone());
        self.all.drain(range);
    }
}

/// One agent's learned answers, in memory. When it is full, the oldest of the least used goes.
pub struct Cache {
    ttl: Duration,
    max_entries: usize,
    entries: RwLock<Entries>,
    hits: AtomicU64,
    misses: AtomicU64,
}

impl Cache {
    /// An answer lasts for `ttl` from when it was learned, however often it is used.
    pub fn new(ttl: Duration, max_entries: usize) -> Self {
        Self { ttl, max_entries, entries: RwLock::default(), hits: AtomicU64::new(0), misses: AtomicU64::new(0) }
    }

    /// The answer to the same question, if one is held.
    pub fn probe(&self, meaning: &Meaning, now: Instant) -> Option<Arc<str>> {
        let entries = self.entries.read();
        let found = is_general(meaning).then(|| self.find(&entries, meaning, now)).flatten();
        if found.is_some() { &self.hits } else { &self.misses }.fetch_add(1, Relaxed);
        found.map(|entry| {
            entry.hits.fetch_add(1, Relaxed);
            entry.answer.clone()
        })
    }

    /// Keeps a whole answer if it would be right for any caller at any time, and says whether it did.
    pub fn learn(&self, meaning: &Meaning, answer: &str, provenance: Provenance, now: Instant) -> bool {
        let is_usable = !answer.trim().is_empty() && answer.len() <= MAX_ANSWER_BYTES && self.max_entries > 0;
        if provenance.used_tool
            || provenance.had_history
            || !is_usable
            || !is_general(meaning)
            || Heard::new(answer).gist().dated
        {
            return false;
        }
        let mut entries = self.entries.write();
        let expired = entries.all.iter().take_while(|entry| !self.is_live(entry, now)).count();
        entries.remove(0..expired);
        if self.find(&entries, meaning, now).is_some() {
            return false;
        }
        if entries.all.len() >= self.max_entries {
            let least_used = (0..entries.all.len()).min_by_key(|&n| entries.all[n].hits.load(Relaxed)).unwrap_or(0);
            entries.remove(least_used..least_used + 1);
        }
        entries.sketches.push(Sketch::of(meaning));
        entries.all.push(Entry {
            question: meaning.clone(),
            answer: answer.into(),
            learned: now,
            hits: AtomicU64::new(0),
        });
        true
    }

    /// Since it was made.
    pub fn counts(&self) -> CacheCounts {
        CacheCounts {
            entries: self.entries.read().all.len(),
            hits: self.hits.load(Relaxed),
            misses: self.misses.load(Relaxed),
        }
    }

    fn is_live(&self, entry: &Entry, now: Instant) -> bool {
        now.saturating_duration_since(entry.learned) < self.ttl
    }

    fn find<'a>(&self, entries: &'a Entries, meaning: &Meaning, now: Instant) -> Option<&'a Entry> {
        let sketch = Sketch::of(meaning);
        let alike = entries.all.iter().zip(&entries.sketches).filter(|(_, other)| sketch.may_match(other));
        let near = alike.map(|(entry, _)| (entry, entry.question.vector.cosine(&meaning.vector)));
        near.filter(|(entry, cosine)| {
            *cosine >= SAME_TERMS && self.is_live(entry, now) && is_same(&entry.question, meaning, *cosine)
        })
        .max_by(|a, b| a.1.total_cmp(&b.1))
        .map(|(entry, _)| entry)
    }
}

/// Whether the question stands by itself, and is about nobody.
fn is_general(meaning: &Meaning) -> bool {
    let gist = &meaning.gist;
    !gist.personal && !gist.dated && !gist.refers_back && !gist.terms.is_empty()
}

fn is_same(a: &Meaning, b: &Meaning, cosine: f32) -> bool {
    let own = |a: &Meaning, b: &Meaning| a.gist.terms.iter().filter(|term| !b.gist.terms.contains(term)).count();
    let is_near = match (own(a, b), own(b, a)) {
        (0, 0) => true,
        // An embedding hardly sees one word that is added or swapped: "helmets", "red helmets", "blue helmets".
        (0, _) | (_, 0) | (1, 1) => false,
        _ => cosine >= OTHER_TERMS,
    };
    is_near && a.gist.particulars == b.gist.particulars
}
