//! The caller's part in one call.

use std::collections::VecDeque;
use std::ops::Range;
use std::pin::pin;
use std::time::{Duration, Instant};

use antiphon_audio::{ClipId, Frame, Line, LineEvent, SampleRate, tones};

use super::earpiece::{Earpiece, Timing};
use super::recordings::Recording;

const RATE: SampleRate = SampleRate::NARROW;
/// The whole call is one clip, so that its packets keep one phase, as a telephone's do.
const MICROPHONE: ClipId = ClipId(0);
/// The pacer is kept this far supplied. With a recording's lead-in, an interruption begins 300 ms into a reply.
const AHEAD: Duration = Duration::from_millis(200);
/// A reply is over after this much silence.
const REPLY_OVER: Duration = Duration::from_millis(1_500);
const LONGEST_REPLY: Duration = Duration::from_secs(120);
const LONGEST_TAPE: Duration = Duration::from_secs(4 * 3_600);

pub struct Caller<'a> {
    line: Line,
    patience: Duration,
    background: &'a [i16],
    /// What is left to queue of the recording that is being said.
    saying: VecDeque<i16>,
    queued: usize,
    /// The count of samples that have left, and when the last of them did.
    sent: (usize, Instant),
    earpiece: Earpiece,
    reply_over: Duration,
    /// All that has been heard, if it is kept.
    tape: Option<Vec<i16>>,
    dropped: bool,
}

impl<'a> Caller<'a> {
    pub fn new(line: Line, background: &'a [i16], patience: Duration) -> Self {
        let (sent, earpiece) = ((0, Instant::now()), Earpiece::default());
        let (saying, reply_over) = (VecDeque::new(), REPLY_OVER);
        Self { line, patience, background, saying, queued: 0, sent, earpiece, reply_over, tape: None, dropped: false }
    }

    /// Keeps what it hears, and takes this much silence for the end of a reply.
    pub fn taping(self, reply_over: Duration) -> Self {
        Self { reply_over, tape: Some(Vec::new()), ..self }
    }

    /// The agent's side of the call so far, at 8 kHz.
    pub fn tape(&self) -> &[i16] {
        self.tape.as_deref().unwrap_or_default()
    }

    pub async fn hear_greeting(&mut self) {
        self.hear_reply_begin(self.sent.1).await;
        self.hear_reply_end().await;
    }

    /// `None` if the call ended before the recording did.
    pub async fn ask(&mut self, recording: &Recording) -> Option<Timing> {
        let speech = self.say(recording).await?;
        Some(self.hear_reply(speech).await)
    }

    /// `None` if the call had ended already.
    pub async fn press(&mut self, keys: &str) -> Option<Timing> {
        let began = Instant::now();
        self.line.send_keys(keys);
        let is_pressed = !self.dropped;
        self.carry_until(tones::length_of_keys(keys), |_| false).await;
        // A reply may begin while the last key is still down, so it has no latency to speak of.
        let timing = Timing { latency_ms: None, ..self.hear_reply(began..began).await };
        is_pressed.then_some(timing)
    }

    pub async fn ask_and_interrupt(&mut self, first: &Recording, second: &Recording) -> Option<Timing> {
        let question = self.say(first).await?;
        self.hear_reply_begin(question.end).await;
        let interruption = self.say(second).await?;
        self.hear_reply_begin(interruption.end).await;
        self.hear_reply_end().await;
        Some(self.earpiece.time_stop(&interruption))
    }

    /// Listens, and says nothing, until `work` is done. `None` if the call ends first.
    pub async fn carry_while<T>(&mut self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            done = work => Some(done),
            () = self.carry_until(LONGEST_TAPE, |_| false) => None,
        }
    }

    pub fn was_dropped(&self) -> bool {
        self.dropped
    }

    pub async fn hang_up(self) {
        self.line.hang_up();
        if !self.dropped {
            let _ = self.line.ending.await;
        }
    }

    /// Gives the times at which its first and last speech samples were spoken.
    async fn say(&mut self, recording: &Recording) -> Option<Range<Instant>> {
        let first = self.queued;
        self.saying = recording.samples.clone().into();
        Some(self.spoken_at(first + recording.speech.start).await?..self.spoken_at(first + recording.speech.end).await?)
    }

    /// A packet leaves as its last sample is spoken, so the samples before that were spoken earlier.
    async fn spoken_at(&mut self, sample: usize) -> Option<Instant> {
        let limit = RATE.duration(sample.saturating_sub(self.sent.0)) + self.patience;
        self.carry_until(limit, |caller| caller.sent.0 >= sample).await;
        let (count, at) = self.sent;
        at.checked_sub(RATE.duration(count.checked_sub(sample)?))
    }

    async fn hear_reply(&mut self, speech: Range<Instant>) -> Timing {
        self.hear_reply_begin(speech.end).await;
        self.hear_reply_end().await;
        self.earpiece.time_reply(&speech)
    }

    async fn hear_reply_begin(&mut self, after: Instant) {
        self.carry_until(self.patience, |caller| caller.earpiece.last_sound().is_some_and(|last| last > after)).await;
    }

    async fn hear_reply_end(&mut self) {
        let is_over =
            |caller: &Self| caller.earpiece.last_sound().is_none_or(|last| last.elapsed() > caller.reply_over);
        self.carry_until(LONGEST_REPLY, is_over).await;
    }

    /// Talks and listens until `done`, or `limit`, or the end of the call.
    async fn carry_until(&mut self, limit: Duration, done: impl Fn(&Self) -> bool) {
        let mut deadline = pin!(tokio::time::sleep(limit));
        while !self.dropped && !done(self) {
            self.supply_pacer();
            tokio::select! {
                biased;
                Some(event) = self.line.events.recv() => self.on_event(event),
                _ = &mut self.line.ending => self.dropped = true,
                () = &mut deadline => return,
            }
        }
    }

    fn on_event(&mut self, event: LineEvent) {
        match event {
            LineEvent::Heard(heard) => {
                if let Some(tape) = self.tape.as_mut().filter(|tape| tape.len() < RATE.samples(LONGEST_TAPE)) {
                    tape.extend(heard.frame.samples());
                }
                // What the jitter buffer makes up was never on the wire.
                if heard.sequence.is_some() {
                    self.earpiece.hear(heard.arrived, &heard.frame);
                }
            }
            LineEvent::Sent(sent) => {
                self.sent = sent.progress.map_or(self.sent, |progress| (RATE.samples(progress.played), sent.at));
            }
            _ => {}
        }
    }

    fn supply_pacer(&mut self) {
        while self.queued < self.sent.0 + RATE.samples(AHEAD) {
            let mut frame = Frame::silence(RATE);
            let frame = frame.samples_mut();
            let background = self.background[self.queued % self.background.len()..].iter();
            frame.iter_mut().zip(background.chain(self.background.iter().cycle())).for_each(|(to, from)| *to = *from);
            let spoken = self.saying.drain(..frame.len().min(self.saying.len()));
            frame.iter_mut().zip(spoken).for_each(|(mixed, spoken)| *mixed = mixed.saturating_add(spoken));
            self.line.playout.play(MICROPHONE, frame);
            self.queued += frame.len();
        }
    }
}
