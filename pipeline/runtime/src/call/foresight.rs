//! Uses what the dialog expects next: to steer the endpoint and the recogniser, and to prepare likely replies.

use antiphon_core::speech::Language;
use antiphon_core::{Event, Fit, Input};
use antiphon_dialog as dialog;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use super::Running;
use super::drafts::Author;
use super::rehearsal::rehearse;
use super::speech_to_speech::{SpeechToSpeech, forecast};
use crate::stored::StoredAudio;

#[derive(Default)]
pub(super) struct Foresight {
    /// The reply whose answers were last rehearsed.
    rehearsed: Option<Author>,
    rehearsal: Option<AbortOnDropHandle<()>>,
    /// A model that can begin its answer before it is asked, and the task that tells it what to expect.
    pub(super) model: Option<SpeechToSpeech>,
    forecast: Option<AbortOnDropHandle<()>>,
    /// What the recogniser has been told to expect.
    pub(super) hint: watch::Sender<String>,
}

impl Foresight {
    /// The real answer has come.
    pub(super) fn stop_rehearsing(&mut self) {
        self.rehearsal = None;
    }
}

impl Running {
    pub(super) fn weigh(&mut self, input: &Input) {
        self.events.retain(|event| !matches!(event, Event::Fit(_)));
        let expectation = self.writers.drafts.current().expectation();
        let fit = match expectation.fit(&input.words) {
            _ if !input.keys.is_empty() && expectation.keys_complete(&input.keys) => Fit::Complete,
            _ if !input.keys.is_empty() => return,
            dialog::Fit::Complete => Fit::Complete,
            dialog::Fit::Unfinished => Fit::Unfinished,
            dialog::Fit::Unknown => return,
        };
        self.events.push_front(Event::Fit(fit));
    }

    /// Changes the recognisers, the voices and the stored lines, if the call has changed its language.
    fn go_on_in(&mut self, language: Language) {
        if std::mem::replace(&mut self.voices.language, language) != language {
            self.mouth.language = language;
            self.ears.listen_in(language);
            self.conversation.set_lines(self.agent.tongue(language).stored.map(StoredAudio::lines).unwrap_or_default());
        }
    }

    pub(super) fn look_ahead(&mut self) {
        let state = self.writers.drafts.current();
        self.go_on_in(state.language());
        self.events.push_back(Event::Waiting(state.is_waiting()));
        let hint = state.expectation().hint();
        if *self.foresight.hint.borrow() != hint {
            self.ears.hint(&hint);
            self.foresight.hint.send_replace(hint);
        }
        match &self.foresight.model {
            Some(model) if self.may_speculate => {
                let forecast = forecast(&self.agent, model, state);
                self.foresight.forecast =
                    forecast.map(|forecast| AbortOnDropHandle::new(antiphon_providers::spawn_in_call(forecast)));
            }
            Some(model) => model.stop_speculating(),
            None => {}
        }
        if let Some((author, state)) = self.writers.drafts.playing()
            && let Some(book) = self.voices.phrase_book().filter(|_| self.may_speculate && !self.agent.stt.is_empty())
            && self.foresight.rehearsed.replace(author) != Some(author)
        {
            let rehearsal = antiphon_providers::spawn_in_call(rehearse(self.agent.clone(), state, book));
            self.foresight.rehearsal = Some(AbortOnDropHandle::new(rehearsal));
        }
    }
}
