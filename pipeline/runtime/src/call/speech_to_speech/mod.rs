//! A call on a speech-to-speech model. The engine sees three stages as ever; this joins them in one session.

mod forecast;
mod own_voice;

use std::sync::Arc;
use std::time::Duration;

use antiphon_audio::{Line, SampleRate};
use antiphon_core::Stage;
use antiphon_providers::{Job, Llm, Provider, RealtimeCall, Utterance};
pub(super) use forecast::forecast;
use own_voice::{OwnVoice, Stretch};
use parking_lot::Mutex;

use crate::Agent;

#[derive(Clone)]
pub(super) struct SpeechToSpeech {
    session: RealtimeCall,
    /// The agent has no other primary recogniser, or synthesiser.
    hears: bool,
    speaks_at: Option<SampleRate>,
    /// The model's speeches in the latest reply. No reply is begun while another plays.
    stretches: Arc<Mutex<Vec<Stretch>>>,
}

impl SpeechToSpeech {
    pub(super) fn open(agent: &Agent, line: &Line) -> Option<Self> {
        let model = agent.realtime.as_ref()?;
        // A typed call has no recogniser and a mute voice, whatever its file says.
        let fills = |stage| agent.provider(stage, 0).is_some_and(|primary| primary.name == model.info().name);
        let (hears, speaks_at) = (fills(Stage::Stt), fills(Stage::Tts).then(|| line.playout.rate()));
        let session = model.call(line.heard_rate, speaks_at);
        Some(Self { session, hears, speaks_at, stretches: Arc::default() })
    }

    pub(super) fn as_recogniser(&self) -> Option<RealtimeCall> {
        self.hears.then(|| self.session.clone())
    }

    /// The agent's language models, with the session of `model` as the first.
    pub(super) fn writers(model: Option<&Self>, agent: &Agent) -> Vec<Arc<dyn Llm>> {
        let own = model.map(|model| Arc::new(model.session.clone()) as Arc<dyn Llm>);
        own.into_iter().chain(agent.llm.iter().skip(usize::from(model.is_some())).cloned()).collect()
    }

    /// The node is short of CPU, so the model waits to be asked.
    pub(super) fn stop_speculating(&self) {
        self.session.expect(None);
    }

    /// Voices an attempt. The model's words have their sound already, and only others go to `reciter`.
    pub(super) fn speak(&self, job: &Job, reciter: Utterance) -> Utterance {
        self.stretches.lock().clear();
        match self.speaks_at {
            Some(rate) => OwnVoice::start(rate, self.session.speeches(job), reciter, self.stretches.clone()),
            None => reciter,
        }
    }

    pub(super) fn set_playing(&self, playing: bool) {
        self.session.set_playing(playing);
    }

    /// The reply was stopped after `played`. The model must not believe that it said the rest.
    pub(super) fn cut(&self, played: Duration) {
        for stretch in self.stretches.lock().drain(..) {
            if let Some(heard) = stretch.cut_at(played) {
                self.session.cut(stretch.item, heard);
            }
        }
    }
}
