//! Does what the turn engine asks.

use antiphon_core::{Action, HangUpCause, Moment, Notice};
use antiphon_replay::Ending;

use super::writers::Question;
use super::{Running, Update};

impl Running {
    pub(super) fn perform(&mut self, now: Moment, action: Action, watch: &mut impl FnMut(Update)) {
        match action {
            Action::Finalize => {
                self.ears.finalize();
                self.journal.hand_offs.on_finalize();
            }
            Action::EndTurn => self.events.extend(self.ears.end_turn()),
            Action::Tighten(tight) => self.ears.tighten(tight),
            Action::RaceRecogniser(lane) => self.ears.race(lane),
            Action::Settle(position) => self.ears.settle(position),
            Action::ReadAhead(conversation) => self.writers.read_ahead(conversation),
            Action::Ask { turn, attempt, lane, conversation, input } => {
                self.foresight.stop_rehearsing();
                let traceparent = self.journal.trace.traceparent(turn);
                let stamps = self.writers.ask(attempt, lane, Question { turn, conversation, input, traceparent });
                self.journal.accounts.on_asked(attempt, lane, stamps);
            }
            Action::Weigh(input) => self.weigh(&input),
            Action::MayWrite(attempt, lane) => self.writers.let_write(attempt, lane),
            Action::Transfer(target) => self.transfer(&target),
            Action::SendKeys(keys) => _ = self.send_keys(&keys),
            Action::Recognised(who) => self.journal.on_answered_by(who.name()),
            Action::SkipOptional(attempt) => self.writers.skip_optional(attempt),
            Action::StopWriter(attempt, lane) => self.writers.stop(attempt, lane),
            Action::Speak(attempt, lane, text) => {
                let job = self.writers.job(attempt);
                self.events.extend(self.voices.speak(attempt, lane, text, job.clone()));
                let voiced = (!self.is_prevoiced(attempt)).then_some(job);
                self.journal.hand_offs.on_phrase(attempt, self.clock.instant(now), voiced);
            }
            Action::EndSpeech(attempt, lane) => self.voices.end(attempt, lane),
            Action::StopVoice(attempt, lane) => self.voices.stop(attempt, lane),
            Action::Commit(attempt) => self.writers.commit(attempt),
            Action::Drop(attempt) => {
                self.writers.drop_attempt(attempt);
                self.voices.drop_attempt(attempt);
            }
            Action::Play(clip, sound) => self.mouth.play(clip, sound.samples),
            Action::EndClip(clip) => self.mouth.end(clip),
            Action::PlayStored(clip, line) => self.mouth.play_stored(clip, line),
            Action::Pause => self.line.playout.pause(),
            Action::Resume => self.line.playout.resume(),
            Action::Clear => {
                self.mouth.clear();
                self.writers.drafts.on_cleared();
            }
            Action::HangUp(cause) => {
                self.our_cause = Some(match cause {
                    HangUpCause::Idle => "idle",
                    HangUpCause::Failures => "provider_failed",
                    HangUpCause::TooLong => "too_long",
                    HangUpCause::Finished => "agent_hung_up",
                    HangUpCause::VoicemailLeft => "voicemail_left",
                    HangUpCause::Machine => "machine",
                });
            }
            Action::Notify(notice) => self.notify(notice, watch),
        }
    }

    fn notify(&mut self, notice: Notice, watch: &mut impl FnMut(Update)) {
        let drafts = &mut self.writers.drafts;
        let played = match &notice {
            Notice::Answering(report) => drafts.on_answering(report),
            Notice::Finished(report) => drafts.on_finished(report),
            Notice::Discarded(turn) => {
                drafts.forget(*turn);
                None
            }
            _ => None,
        };
        if played.as_ref().is_some_and(|state| state.is_recording_stopped()) {
            self.mouth.stop_recording();
            self.conversation.end_file(Ending::RecordingStopped);
        }
        if matches!(notice, Notice::Answering(_) | Notice::Finished(_)) {
            self.look_ahead();
            self.journal.finalize_sent = self.ears.finalize_sent();
            self.journal.accounts.on_rehearsed(self.voices.phrase_book().map_or(0, |it| it.take_prepared_characters()));
        }
        self.journal.note(notice, played.as_ref(), watch);
    }
}
