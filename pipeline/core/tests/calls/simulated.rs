//! A caller, providers and a line around the engine. Times are milliseconds from the start of the call.
//!
//! The providers ignore cancellation and deliver everything late anyway, as a network does.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use antiphon_core::*;
use antiphon_replay as replay;

use crate::line::Line;

pub const REPLY: &str = "We open at eight on weekdays and close at six.";
pub const OPENING: &str = "This is the clinic. Is now a good time?";
pub const VOICEMAIL: &str = "This is the clinic. Please call us back.";
pub const WORD_MS: u64 = 250;
pub const NEVER: u64 = 10_000_000;

pub fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

#[derive(Clone)]
pub struct Provider {
    /// To the final transcript, the first token or the first sound.
    pub delay: u64,
    /// Between tokens.
    pub gap: u64,
    /// It fails after this many tokens or phrases.
    pub fails_after: Option<usize>,
    pub reply: String,
    pub lane: Lane,
}

pub fn taking(delay: u64) -> Provider {
    let lane = Lane { when: StandbyWhen::Late, embedded: false };
    Provider { delay, gap: 5, fails_after: None, reply: REPLY.into(), lane }
}

pub struct Setup {
    pub budget: Budget,
    pub stt: Vec<Provider>,
    pub llm: Vec<Provider>,
    pub tts: Vec<Provider>,
    /// How long the optional steps before a request take.
    pub preparing: u64,
    /// Stands in for the LLM: what each request gives, and how long after the event before. It stops at
    /// `WantsToWrite` until it is let.
    pub script: Vec<(u64, WriterEvent)>,
    /// Judges the words and keys so far.
    pub expecting: fn(&str) -> Fit,
    pub greeting: Option<&'static str>,
    pub acknowledgements: Vec<&'static str>,
    pub idle_after: Option<u64>,
    pub max_call_length: u64,
    /// Where the call is transferred when the agent gives up.
    pub rescue: Option<&'static str>,
    pub recording_notice: Option<&'static str>,
    /// Gives the engine whatever else it is to know.
    pub prepare: fn(Conversation) -> Conversation,
}

impl Default for Setup {
    fn default() -> Self {
        let (stt, llm, tts) = (vec![taking(50)], vec![taking(50)], vec![taking(50)]);
        let (greeting, acknowledgements) = (None, Vec::new());
        Self {
            budget: Budget::default(),
            stt,
            llm,
            tts,
            preparing: 0,
            script: Vec::new(),
            expecting: |_| Fit::Unknown,
            greeting,
            acknowledgements,
            idle_after: None,
            max_call_length: NEVER,
            rescue: None,
            recording_notice: None,
            prepare: |engine| engine,
        }
    }
}

pub struct Call {
    pub setup: Setup,
    pub engine: Conversation,
    pub stopwatch: Stopwatch,
    lines: StoredLines,
    pub now: u64,
    queue: BTreeMap<(u64, usize), Event>,
    scheduled: usize,
    /// The end and the words of each stretch of speech.
    speech: Vec<(u64, String)>,
    finalized: u64,
    settled: u64,
    /// For each utterance, its phrases so far and when the last was voiced.
    voiced: HashMap<(AttemptId, usize), (usize, u64)>,
    unwritten: HashMap<AttemptId, usize>,
    pub line: Line,
    pub events: Vec<(u64, Event)>,
    /// Each action, with the time and the index of the event that caused it.
    pub actions: Vec<(u64, usize, Action)>,
    /// As a replay file is given them.
    pub steps: Vec<replay::Step>,
}

impl Call {
    pub fn new(setup: Setup) -> Self {
        let fixed = [
            (Stored::IdlePrompt, "Are you still there?"),
            (Stored::Goodbye, "Goodbye now."),
            (Stored::Apology, "Sorry, something went wrong."),
            (Stored::NotHeard, "Please say that again."),
            (Stored::Noisy, "Try your keypad."),
            (Stored::GiveUp, "Please call back later."),
            (Stored::HandOver, "I will put you through."),
        ];
        let acknowledgements =
            setup.acknowledgements.iter().enumerate().map(|(n, text)| (Stored::Acknowledgement(n), *text));
        let openings = [(Stored::RecordingNotice, setup.recording_notice), (Stored::Greeting, setup.greeting)];
        let openings = openings.into_iter().filter_map(|(line, text)| Some((line, text?)));
        let all = fixed.into_iter().chain(openings).chain(acknowledgements);
        let lines = StoredLines(all.map(|(line, text)| (line, text.to_owned(), spoken_length(text))).collect());
        let lanes =
            |providers: &[Provider]| Lanes { lanes: providers.iter().map(|p| p.lane).collect(), timeout: ms(3_000) };
        let engine = Conversation::new(Settings {
            budget: setup.budget,
            stt: lanes(&setup.stt),
            llm: lanes(&setup.llm),
            tts: lanes(&setup.tts),
            lines: lines.clone(),
            idle_after: setup.idle_after.map(ms),
            writes: setup.script.iter().any(|(_, event)| *event == WriterEvent::WantsToWrite),
            max_call_length: ms(setup.max_call_length),
        });
        let mut call = Self {
            engine: (setup.prepare)(engine.rescued_by(setup.rescue.map(String::from))),
            stopwatch: Stopwatch::new(ms(3_000)),
            setup,
            lines,
            now: 0,
            queue: BTreeMap::new(),
            scheduled: 0,
            speech: Vec::new(),
            finalized: 0,
            settled: 0,
            voiced: HashMap::new(),
            unwritten: HashMap::new(),
            line: Line::default(),
            events: Vec::new(),
            actions: Vec::new(),
            steps: Vec::new(),
        };
        call.at(0, Event::Answered);
        call
    }

    pub fn at(&mut self, time: u64, event: Event) -> &mut Self {
        self.scheduled += 1;
        self.queue.insert((time.max(self.now), self.scheduled), event);
        self
    }

    /// The caller makes sound from `start` to `end`, in which the recognisers find `words`.
    pub fn says(&mut self, start: u64, end: u64, words: &str) -> &mut Self {
        let mark = |time| Mark { at: Moment(ms(time)), position: ms(time) };
        self.speech.push((end, words.to_owned()));
        self.at(start + 30, Event::SpeechBegan(mark(start))).at(end + 60, Event::SpeechPaused(mark(end)))
    }

    /// A tone sounds from `start` to `end`, and passes for speech.
    pub fn beeps(&mut self, start: u64, end: u64) -> &mut Self {
        self.says(start, end, "").at(end + 20, Event::Beep)
    }

    /// The primary recogniser reports, at `time`, the words in a stretch of audio.
    pub fn transcript(&mut self, time: u64, audio: (u64, u64), text: &str, is_final: bool) -> &mut Self {
        self.at(
            time,
            Event::Transcript(0, Segment { text: text.into(), start: ms(audio.0), end: ms(audio.1), is_final }),
        )
    }

    pub fn run(&mut self) -> &mut Self {
        self.run_until(NEVER / 2)
    }

    pub fn run_until(&mut self, limit: u64) -> &mut Self {
        for _ in 0..1_000_000 {
            let queued = self.queue.keys().next().map(|(time, _)| *time);
            let deadline =
                self.engine.next_deadline().map(|at| (at.0.as_micros() as u64).div_ceil(1_000).max(self.now));
            let packet = self.line.next_packet_at(self.now);
            let Some(next) = [queued, deadline, packet].into_iter().flatten().min().filter(|&next| next <= limit)
            else {
                return self;
            };
            self.now = next;
            let event = match () {
                () if packet == Some(next) => self.line.send(next),
                () if queued == Some(next) => self.queue.pop_first().unwrap().1,
                () => Event::Deadline,
            };
            let mut out = Vec::new();
            self.events.push((next, event.clone()));
            self.stopwatch.on_event(Moment(ms(next)), &event);
            let input = replay::Input::of(&event);
            self.engine.handle(Moment(ms(next)), event, &mut out);
            self.steps.push(replay::Step::new(Moment(ms(next)), input, &out, &self.engine));
            for action in out {
                self.stopwatch.on_action(Moment(ms(next)), &action, 0);
                self.perform(&action);
                self.actions.push((next, self.events.len() - 1, action));
            }
        }
        panic!("the engine spins at {} ms: {:#?}", self.now, self.engine);
    }

    fn perform(&mut self, action: &Action) {
        match action {
            Action::Finalize => {
                let from = std::mem::replace(&mut self.finalized, self.now);
                self.recognise(0, from);
            }
            Action::EndTurn => {
                _ = self.at(self.now, Event::SpeechPaused(Mark { at: Moment(ms(self.now)), position: ms(self.now) }))
            }
            Action::RaceRecogniser(lane) => self.recognise(*lane, self.settled),
            Action::Settle(position) => self.settled = position.as_millis() as u64,
            Action::Weigh(input) => {
                let fit = (self.setup.expecting)(&format!("{}{}", input.words, input.keys));
                self.at(self.now, Event::Fit(fit));
            }
            Action::Ask { attempt, lane, input: Input { unasked: Some(why), .. }, .. }
                if *why != Unasked::FailedTransfer =>
            {
                let text = if *why == Unasked::Opening { OPENING } else { VOICEMAIL };
                self.at(self.now, Event::Writer(*attempt, *lane, WriterEvent::Prepared));
                for event in [WriterEvent::Sentences(text.into()), WriterEvent::Finished] {
                    self.at(self.now + self.setup.llm[0].delay, Event::Writer(*attempt, *lane, event));
                }
            }
            Action::Ask { attempt, lane, .. } if !self.setup.script.is_empty() => {
                self.follow_script(*attempt, *lane, 0)
            }
            Action::MayWrite(attempt, lane) => self.follow_script(*attempt, *lane, 1),
            Action::Ask { attempt, lane, .. } if self.setup.preparing > 10 => {
                _ = self.unwritten.insert(*attempt, *lane)
            }
            Action::Ask { attempt, lane, .. } => self.write(*attempt, *lane),
            Action::SkipOptional(attempt) if self.setup.script.is_empty() => {
                self.write(*attempt, self.unwritten[attempt])
            }
            Action::Speak(attempt, lane, text) => self.voice(*attempt, *lane, text),
            Action::Play(clip, sound) => self.line.add(*clip, sound.length, false),
            Action::EndClip(clip) => self.line.add(*clip, Duration::ZERO, true),
            Action::PlayStored(clip, line) => {
                let length = self.lines.0.iter().find(|(stored, ..)| stored == line).unwrap().2;
                self.line.add(*clip, length, true);
            }
            Action::Pause => self.line.paused = true,
            Action::Resume => self.line.paused = false,
            Action::Clear => self.line.clear(),
            Action::HangUp(_) => _ = self.at(self.now, Event::Ended),
            _ => {}
        }
    }

    fn recognise(&mut self, lane: usize, from: u64) {
        let heard = self.speech.iter().filter(|(end, _)| (from + 1..=self.now).contains(end));
        let text = heard.map(|(_, words)| words.as_str()).collect::<Vec<_>>().join(" ");
        let segment = Segment { text, start: ms(from), end: ms(self.now), is_final: true };
        self.at(self.now + self.setup.stt[lane].delay, Event::Transcript(lane, segment));
    }

    fn follow_script(&mut self, attempt: AttemptId, lane: usize, part: usize) {
        let (script, mut time) = (self.setup.script.clone(), self.now);
        for (wait, event) in script.split_inclusive(|(_, event)| *event == WriterEvent::WantsToWrite).nth(part).unwrap()
        {
            time += wait;
            self.at(time, Event::Writer(attempt, lane, event.clone()));
        }
    }

    fn write(&mut self, attempt: AttemptId, lane: usize) {
        let (provider, mut time) = (self.setup.llm[lane].clone(), self.now);
        self.at(time, Event::Writer(attempt, lane, WriterEvent::Prepared));
        self.at(time, Event::Writer(attempt, lane, WriterEvent::RequestWritten(Moment(ms(time)))));
        time += provider.delay;
        for word in provider.reply.split(' ').take(provider.fails_after.unwrap_or(usize::MAX)) {
            self.at(time, Event::Writer(attempt, lane, WriterEvent::Text(format!(" {word}"))));
            time += provider.gap;
        }
        let end = if provider.fails_after.is_some() { WriterEvent::Failed } else { WriterEvent::Finished };
        self.at(time, Event::Writer(attempt, lane, end));
    }

    /// A sound's samples name its attempt and lane, so that a test can tell whose it is.
    fn voice(&mut self, attempt: AttemptId, lane: usize, text: &str) {
        let provider = self.setup.tts[lane].clone();
        let (count, last) = self.voiced.get(&(attempt, lane)).copied().unwrap_or_default();
        let time = last.max(self.now + provider.delay);
        self.voiced.insert((attempt, lane), (count + 1, time));
        if provider.fails_after.is_some_and(|phrases| count >= phrases) {
            self.at(time, Event::Voice(attempt, lane, VoiceEvent::Failed));
        } else {
            let sound = Sound { samples: vec![attempt.0 as i16, lane as i16], length: spoken_length(text) };
            self.at(time, Event::Voice(attempt, lane, VoiceEvent::Sound(sound)));
            self.at(time, Event::Voice(attempt, lane, VoiceEvent::PhraseDone));
        }
    }

    pub fn reports(&self) -> Vec<&TurnReport> {
        self.all(|action| if let Action::Notify(Notice::Finished(report)) = action { Some(&**report) } else { None })
    }

    /// The one turn that the caller took.
    pub fn only_turn(&self) -> (&TurnReport, &Timing) {
        let turns: Vec<_> = self.reports().into_iter().filter_map(|r| Some((r, r.timing.as_ref()?))).collect();
        assert_eq!(turns.len(), 1, "{turns:#?}");
        turns[0]
    }

    pub fn heard(&self) -> Vec<&str> {
        self.reports().into_iter().map(|report| report.agent_text.as_str()).collect()
    }

    /// The texts in each LLM request.
    pub fn requests(&self) -> Vec<Vec<&str>> {
        self.all(|action| match action {
            Action::Ask { conversation, .. } => Some(conversation.iter().map(|said| said.text.as_str()).collect()),
            _ => None,
        })
    }

    pub fn all<'a, T>(&'a self, pick: impl Fn(&'a Action) -> Option<T>) -> Vec<T> {
        self.actions.iter().filter_map(|(.., action)| pick(action)).collect()
    }

    pub fn times_of(&self, wanted: &Action) -> Vec<u64> {
        self.actions.iter().filter(|(.., action)| action == wanted).map(|(time, ..)| *time).collect()
    }

    pub fn first_packet(&self) -> u64 {
        self.line.packets[0].0
    }
}

fn spoken_length(text: &str) -> Duration {
    ms(WORD_MS * text.split_whitespace().count() as u64)
}

pub fn verdict(timing: &Timing) -> Verdict {
    timing.verdict(&Budget::default()).unwrap()
}
