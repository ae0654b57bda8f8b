//! Shares the model's audio out among the phrases that the engine cuts from its words.
//!
//! The model gives no word times. Once a speech is whole, a phrase gets the share of the sound that it has of the
//! letters. Until then a usual pace is assumed, and little more is handed on than playout needs, so that the guess
//! matters little.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use antiphon_audio::{SampleRate, first_audible};
use antiphon_core::sentences;
use antiphon_providers::{Speech, TtsEvent, Utterance};
use parking_lot::Mutex;
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep};

const PER_LETTER: Duration = Duration::from_millis(72);
/// How far ahead of real time the sound of an unfinished speech is handed on, and how often it is topped up.
const LEAD: Duration = Duration::from_secs(1);
const TOP_UP: Duration = Duration::from_millis(50);
/// The same for sound past a phrase's share, whose own phrase is likely to come in a moment.
const LEAD_PAST_A_SHARE: Duration = Duration::from_millis(300);
/// A phrase with no sound counts as unsaid, so a little is held back for those still to come.
const RESERVE: Duration = Duration::from_millis(5);

/// Where one speech lies in the sound of a reply.
pub(super) struct Stretch {
    pub item: String,
    /// The silence that was cut from its start.
    skipped: Duration,
    start: Duration,
    length: Duration,
    is_whole: bool,
}

impl Stretch {
    /// How much of the speech a reply holds that stops at `played`. `None` if all of it.
    pub fn cut_at(&self, played: Duration) -> Option<Duration> {
        let heard = played.saturating_sub(self.start).min(self.length);
        (heard < self.length || !self.is_whole).then_some(self.skipped + heard)
    }
}

/// How far a speech has been handed on.
#[derive(Default)]
struct Place {
    speech: usize,
    letters: usize,
    /// The first sample that was, or `None` before any.
    first: Option<usize>,
    next: usize,
}

pub(super) struct OwnVoice {
    rate: SampleRate,
    speeches: watch::Receiver<Vec<Speech>>,
    reciter: Utterance,
    stretches: Arc<Mutex<Vec<Stretch>>>,
    phrases: mpsc::Receiver<String>,
    /// Phrases that came while an earlier one was being voiced.
    waiting: VecDeque<String>,
    voiced: mpsc::Sender<TtsEvent>,
    place: Place,
    /// The samples of the reply so far, and when the first went.
    sent: usize,
    began: Option<Instant>,
}

impl OwnVoice {
    pub fn start(
        rate: SampleRate,
        speeches: watch::Receiver<Vec<Speech>>,
        reciter: Utterance,
        stretches: Arc<Mutex<Vec<Stretch>>>,
    ) -> Utterance {
        let ((sender, phrases), (voiced, events)) = (mpsc::channel(Utterance::PHRASE_QUEUE), mpsc::channel(4));
        let (listener, waiting, place) = (voiced.clone(), VecDeque::new(), Place::default());
        let voice = Self { rate, speeches, reciter, stretches, phrases, waiting, voiced, place, sent: 0, began: None };
        antiphon_providers::spawn_in_call(async move {
            tokio::select! {
                biased;
                () = listener.closed() => {}
                _ = voice.run() => {}
            }
        });
        Utterance { phrases: sender, events }
    }

    async fn run(mut self) -> Option<()> {
        loop {
            let phrase = match self.waiting.pop_front() {
                Some(phrase) => phrase,
                None => self.phrases.recv().await?,
            };
            if !(self.claim(&phrase) && self.hand_on_its_share().await?) {
                self.recite(phrase).await?;
            }
            self.voiced.send(TtsEvent::PhraseDone).await.ok()?;
        }
    }

    /// Moves on by a phrase, if it is the next thing that the model said.
    fn claim(&mut self, phrase: &str) -> bool {
        let wanted = letters(phrase);
        for (index, speech) in self.speeches.borrow().iter().enumerate().skip(self.place.speech) {
            let from = if index == self.place.speech { self.place.letters } else { 0 };
            if spoken_letters(&speech.text).get(from..).is_some_and(|rest| rest.starts_with(&wanted)) {
                if index != self.place.speech {
                    self.place = Place { speech: index, ..Place::default() };
                }
                self.place.letters += wanted.len();
                return true;
            }
        }
        false
    }

    /// Returns whether the speech has any sound.
    async fn hand_on_its_share(&mut self) -> Option<bool> {
        loop {
            self.waiting.extend(std::iter::from_fn(|| self.phrases.try_recv().ok()));
            let (samples, is_done) = self.next_samples();
            if !samples.is_empty() {
                self.send(samples).await?;
            }
            if is_done {
                return Some(self.place.first.is_some());
            }
            tokio::select! {
                Ok(()) = self.speeches.changed() => {}
                () = sleep(TOP_UP) => {}
            }
        }
    }

    /// What can be handed on now, and whether that is all that the phrase gets.
    fn next_samples(&mut self) -> (Vec<i16>, bool) {
        let (speeches, place, rate) = (self.speeches.borrow_and_update(), &mut self.place, self.rate);
        let Speech { item, text, audio, is_whole } = &speeches[place.speech];
        let mut stretches = self.stretches.lock();
        if place.first.is_none() {
            let Some(first) = first_audible(rate, audio) else { return (Vec::new(), *is_whole) };
            (place.first, place.next) = (Some(first), first);
            let (item, skipped, start) = (item.clone(), rate.duration(first), rate.duration(self.sent));
            stretches.push(Stretch { item, skipped, start, length: Duration::ZERO, is_whole: false });
        }
        let first = place.first.unwrap_or_default();
        let (until, is_done) = if *is_whole {
            let share = (audio.len() - first) * place.letters / spoken_letters(text).len().max(1);
            ((first + share).max(place.next + 1).min(audio.len()), true)
        } else {
            let elapsed = self.began.map_or(Duration::ZERO, |began| began.elapsed());
            let needed = |lead| place.next + rate.samples(elapsed + lead).saturating_sub(self.sent);
            let ready = audio.len().saturating_sub(rate.samples(RESERVE)).clamp(place.next, needed(LEAD));
            let share = (first + rate.samples(PER_LETTER * place.letters as u32)).max(place.next + 1);
            if ready >= share && !self.waiting.is_empty() {
                (share, true)
            } else {
                // Playout never waits for words: with no next phrase yet, this one takes the sound.
                (ready.min(share.max(needed(LEAD_PAST_A_SHARE))), false)
            }
        };
        if let Some(stretch) = stretches.last_mut() {
            (stretch.length, stretch.is_whole) = (rate.duration(until - first), *is_whole && until == audio.len());
        }
        (audio[std::mem::replace(&mut place.next, until)..until].to_vec(), is_done)
    }

    async fn recite(&mut self, phrase: String) -> Option<()> {
        self.reciter.phrases.send(phrase).await.ok()?;
        loop {
            match self.reciter.events.recv().await? {
                TtsEvent::Audio(samples) => self.send(samples).await?,
                TtsEvent::PhraseDone => return Some(()),
                other => self.voiced.send(other).await.ok()?,
            }
        }
    }

    /// Leading silence is cut here, where it can be kept out of the count of what was played.
    async fn send(&mut self, mut samples: Vec<i16>) -> Option<()> {
        if self.sent == 0 && self.place.first.is_none() {
            samples.drain(..first_audible(self.rate, &samples).unwrap_or(samples.len()));
        }
        self.began.get_or_insert_with(Instant::now);
        self.sent += samples.len();
        self.voiced.send(TtsEvent::Audio(samples)).await.ok()
    }
}

fn letters(text: &str) -> Vec<char> {
    text.chars().filter(|letter| letter.is_alphanumeric()).collect()
}

/// Phrases come as they would be said: "$5" as "five dollars".
fn spoken_letters(text: &str) -> Vec<char> {
    sentences(text).iter().flat_map(|sentence| letters(&sentence.spoken())).collect()
}
