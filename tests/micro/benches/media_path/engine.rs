//! The turn engine, with providers that answer at once.

use std::time::Duration;

use antiphon_audio::FRAME;
use antiphon_core::*;
use criterion::{BatchSize, Criterion};

const QUESTION: &str = "Could you tell me what time you open tomorrow?";
const REPLY: &str = "We open at eight on weekdays, and close at six. On Saturdays we are here from nine until noon.";
const SPEECH: Duration = Duration::from_secs(2);
const PHRASE: Duration = Duration::from_secs(2);

struct Call {
    engine: Conversation,
    now: Moment,
    actions: Vec<Action>,
    clip: Option<Clip>,
    played: Duration,
}

impl Call {
    fn answered() -> Self {
        let lane = Lane { when: StandbyWhen::Late, embedded: false };
        let lanes = || Lanes { lanes: vec![lane], timeout: Duration::from_secs(3) };
        let engine = Conversation::new(Settings {
            budget: Budget::default(),
            stt: lanes(),
            llm: lanes(),
            tts: lanes(),
            lines: StoredLines::default(),
            idle_after: None,
            writes: false,
            max_call_length: Duration::from_secs(3_600),
        });
        let mut call = Self { engine, now: Moment::default(), actions: vec![], clip: None, played: Duration::ZERO };
        call.tell(Event::Answered);
        call
    }

    fn tell(&mut self, event: Event) {
        self.engine.handle(self.now, event, &mut self.actions);
        while !self.actions.is_empty() {
            match self.actions.remove(0) {
                Action::Finalize => {
                    let heard =
                        Segment { text: QUESTION.into(), start: Duration::ZERO, end: self.now.0, is_final: true };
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

    /// From the caller's first sound to the reply's first packet.
    fn take_turn(mut self) -> Self {
        self.tell(Event::SpeechBegan(Mark { at: self.now, position: Duration::ZERO }));
        self.now = Moment(SPEECH) + Budget::default().pause;
        self.tell(Event::SpeechPaused(Mark { at: Moment(SPEECH), position: SPEECH }));
        while self.clip.is_none() {
            self.now = self.engine.next_deadline().expect("the turn is answered");
            self.tell(Event::Deadline);
        }
        self.send_packet();
        self
    }

    fn send_packet(&mut self) {
        (self.now, self.played) = (self.now + FRAME, self.played + FRAME);
        let clip = self.clip.expect("a reply is playing");
        self.tell(Event::Played { clip, at: self.now, played: self.played, finished: false });
        std::hint::black_box(self.engine.next_deadline());
    }
}

pub fn turns(criterion: &mut Criterion) {
    criterion.bench_function("engine/turn", |timer| {
        timer.iter_batched(Call::answered, Call::take_turn, BatchSize::SmallInput)
    });
    criterion.bench_function("engine/100 packets", |timer| {
        let play = |call: &mut Call| (0..100).for_each(|_| call.send_packet());
        timer.iter_batched_ref(|| Call::answered().take_turn(), play, BatchSize::SmallInput);
    });
}
