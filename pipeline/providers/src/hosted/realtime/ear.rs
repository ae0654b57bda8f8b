//! The caller's side of a session: audio into the input buffer, a commit at each pause, and the transcripts back.

use std::collections::VecDeque;
use std::time::Duration;

use antiphon_audio::SampleRate;
use serde_json::json;
use tokio::sync::mpsc;
use tokio_tungstenite::tungstenite::Message;

use super::RealtimeCall;
use super::audio::Encoder;
use super::wire::event;
use crate::hosted::listening::takes::{Take, Takes};
use crate::{SttEvent, SttInput};

/// The server refuses to commit less than 100 ms.
const SHORTEST_COMMIT: Duration = Duration::from_millis(110);

/// A take whose transcript has not been passed on.
struct Commit {
    take: Take,
    /// `None` until the server names it.
    item: Option<String>,
    text: Option<String>,
}

pub(super) struct Ear {
    pub inputs: mpsc::Receiver<SttInput>,
    reports: mpsc::Sender<SttEvent>,
    rate: SampleRate,
    takes: Takes,
    encoder: Encoder,
    /// What the server's input buffer holds.
    buffered: Option<Take>,
    commits: VecDeque<Commit>,
    /// The last take that was committed.
    pub latest: Option<Take>,
    /// Keeps open a session that exists only to transcribe.
    _owner: Option<RealtimeCall>,
}

impl Ear {
    pub fn new(
        rate: SampleRate,
        inputs: mpsc::Receiver<SttInput>,
        reports: mpsc::Sender<SttEvent>,
        _owner: Option<RealtimeCall>,
    ) -> Self {
        let (takes, encoder, commits) = (Takes::new(rate), Encoder::new(rate), VecDeque::new());
        Self { inputs, reports, rate, takes, encoder, buffered: None, commits, latest: None, _owner }
    }

    /// Returns the take that this commits, if any. Silence between utterances is never sent.
    pub fn hear(&mut self, input: &SttInput, wants_first_look: bool, out: &mut Vec<Message>) -> Option<Take> {
        let whole = self.takes.push(input, wants_first_look);
        let take = whole.or(self.takes.growing())?;
        if take.start == take.end {
            self.commits.extend(whole.map(|take| Commit {
                take,
                item: Some(String::new()),
                text: Some(String::new()),
            }));
            self.pass_on();
            return None;
        }
        if self.buffered.take_if(|buffered| buffered.start != take.start).is_some() {
            self.encoder.append(&[], true);
            out.push(event("input_audio_buffer.clear", json!({})));
        }
        let unsent = Take { start: self.buffered.map_or(take.start, |buffered| buffered.end), ..take };
        out.extend(self.encoder.append(self.takes.samples(unsent), false));
        self.buffered = whole.is_none().then_some(take);
        let take = whole?;
        let padding = vec![0; self.rate.samples(SHORTEST_COMMIT.saturating_sub(take.end - take.start))];
        out.extend(self.encoder.append(&padding, true));
        out.push(event("input_audio_buffer.commit", json!({})));
        self.commits.push_back(Commit { take, item: None, text: None });
        self.latest = Some(take);
        self.latest
    }

    /// The server names commits in their order. Returns the take that `item` is.
    pub fn on_committed(&mut self, item: &str) -> Option<Take> {
        let commit = self.commits.iter_mut().find(|commit| commit.item.is_none())?;
        commit.item = Some(item.into());
        Some(commit.take)
    }

    pub fn on_transcript(&mut self, item: &str, text: &str) {
        let Some(commit) = self.commits.iter_mut().find(|commit| commit.item.as_deref() == Some(item)) else { return };
        commit.text = Some(text.into());
        let answered = commit.take;
        self.commits.retain(|other| other.item.is_none() || !answered.replaces(other.take));
        self.pass_on();
    }

    pub fn awaits(&self, item: &str) -> bool {
        let is_current = |take: Take| self.is_open(take) && !self.is_replaced(take);
        self.commits.iter().any(|commit| commit.item.as_deref() == Some(item) && is_current(commit.take))
    }

    pub fn awaits_a_final(&self) -> bool {
        self.commits.iter().any(|commit| commit.take.is_final && self.is_open(commit.take))
    }

    pub fn is_replaced(&self, take: Take) -> bool {
        self.latest.is_some_and(|latest| latest.replaces(take))
    }

    /// Its words have not been dealt with.
    pub fn is_open(&self, take: Take) -> bool {
        take.start >= self.takes.settled()
    }

    pub fn report(&self, event: SttEvent) {
        let _ = self.reports.try_send(event);
    }

    /// A transcript wipes out those that start after it, so they go in order.
    fn pass_on(&mut self) {
        let settled = self.takes.settled();
        let is_done =
            |commit: &mut Commit| commit.text.is_some() || (commit.item.is_some() && commit.take.start < settled);
        while let Some(Commit { take, text, .. }) = self.commits.pop_front_if(is_done) {
            let transcript = text.and_then(|text| take.transcript(&text, settled));
            transcript.into_iter().for_each(|transcript| self.report(SttEvent::Transcript(transcript)));
        }
    }
}
