//! The turn engine in simulated time, with providers that answer at once.

use std::time::Duration;

use antiphon_audio::FRAME;
use antiphon_core::*;

const REPLY: &str = "We open at eight on weekdays, and close at six. On Saturdays we are here from nine until noon.";
const WORD: Duration = Duration::from_millis(250);
const PHRASE: Duration = Duration::from_secs(2);

/// One answered call.
pub struct Call {
    engine: Conversation,
    /// What the recogniser hears at every pause.
    words: &'static str,
    speech_began: Option<Moment>,
    /// The simulated time, which is also the position in the caller's audio.
    pub now: Moment,
    actions: Vec<Action>,
    clip: Option<Clip>,
    played: Duration,
}

impl Call {
    /// A call in which any speech is heard as the last of `words`, as many as there was time to say.
    pub fn answered(budget: Budget, words: &'static str) -> Self {
        let lane = Lane { when: StandbyWhen::Late, embedded: false };
        let lanes = || Lanes { lanes: vec![lane], timeout: Duration::from_secs(3) };
        let engine = Conversation::new(Settings {
            budget,
            stt: lanes(),
            llm: lanes(),
            tts: lanes(),
            lines: StoredLines::default(),
            idle_after: None,
            writes: false,
            max_call_length: Duration::from_secs(3_600),
        });
        let mut call = Self {
            engine,
            words,
            speech_began: None,
            now: Moment::default(),
            actions: vec![],
            clip: None,
            played: Duration::ZERO,
        };
        call.tell(Event::Answered);
        call
    }

    /// Gives the engine an event, and whatever its providers would answer.
    pub fn tell(&mut self, event: Event) {
        if let Event::SpeechBegan(mark) = event {
            self.speech_began.get_or_insert(mark.at);
        }
        self.engine.handle(self.now, event, &mut self.actions);
        while !self.actions.is_empty() {
            match self.actions.remove(0) {
                Action::Finalize => {
                    let heard = Segment { text: self.heard(), start: Duration::ZERO, end: self.now.0, is_final: true };
                    self.tell(Event::Transcript(0, heard));
                }
                Action::Ask { attempt, .. } => {
                    let tokens = REPLY.split_inclusive(' ').map(|word| WriterEvent::Text(word.into()));
                    tokens.chain([WriterEvent::Finished]).for_each(|event| self.tell(Event::Writer(attempt, 0, event)));
                }
                Action::Speak(attempt, ..) => {
                    self.tell(Event::Voice(attempt, 0, VoiceEvent::Sound(Sound { samples: vec![], length: PHRASE })));
                    self.tell(Event::Voice(attempt, 0, VoiceEvent::PhraseDone));
                }
                Action::Play(clip, _) => self.clip = Some(clip),
                _ => {}
            }
        }
    }

    fn heard(&self) -> String {
        let spoken = self.now - self.speech_began.unwrap_or(self.now);
        let words: Vec<_> = self.words.split(' ').collect();
        words[words.len().saturating_sub(1 + spoken.div_duration_f32(WORD) as usize)..].join(" ")
    }

    /// Lets time pass until `limit`, or until a reply begins. Says whether one has.
    pub fn replies_by(&mut self, limit: Moment) -> bool {
        while self.clip.is_none() {
            let Some(deadline) = self.engine.next_deadline().filter(|&deadline| deadline <= limit) else {
                self.now = limit;
                return false;
            };
            self.now = self.now.max(deadline);
            self.tell(Event::Deadline);
        }
        true
    }

    /// Sends the next packet of the reply.
    pub fn send_packet(&mut self) {
        (self.now, self.played) = (self.now + FRAME, self.played + FRAME);
        let clip = self.clip.expect("a reply is playing");
        self.tell(Event::Played { clip, at: self.now, played: self.played, finished: false });
        std::hint::black_box(self.engine.next_deadline());
    }
}
