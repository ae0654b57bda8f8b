//! Turns what comes from the line, the providers and the timer into the engine's events, and runs it on them.

use std::time::{Duration, Instant};

use antiphon_audio::{Heard, LineEvent, Sent};
use antiphon_core::{Clip, Event, Shedding, WriterEvent};
use antiphon_providers::SttEvent;

use super::{Delivery, Running, Update};

/// How long the task sleeps when nothing is due.
const NOTHING_DUE: Duration = Duration::from_secs(5);

impl Running {
    pub(super) fn next_wake(&self) -> Instant {
        let engine = self.conversation.next_deadline().map(|at| self.clock.instant(at));
        let wakes = [engine, self.ears.next_wake(), self.mouth.next_wake()];
        wakes.into_iter().flatten().min().unwrap_or_else(|| Instant::now() + NOTHING_DUE)
    }

    pub(super) fn on_timer(&mut self) {
        self.ears.on_timer(&mut self.events);
        self.mouth.on_timer();
        self.events.push_back(Event::Deadline);
    }

    pub(super) fn on_line(&mut self, event: LineEvent) {
        match event {
            // Music, or a recorded "please hold", is not the caller.
            LineEvent::Heard(_) if self.on_hold => {}
            LineEvent::Heard(heard) => self.on_heard(&heard),
            LineEvent::Key(key) => self.events.push_back(Event::Key(key)),
            LineEvent::Typed(text) => self.events.push_back(Event::Typed(text)),
            LineEvent::Sent(sent) => self.on_sent(sent),
            LineEvent::Hold(on_hold) => {
                self.on_hold = on_hold;
                self.events.push_back(Event::Hold(on_hold));
            }
            LineEvent::TransferFailed(error) => self.on_transfer_failed(error),
        }
    }

    fn on_heard(&mut self, heard: &Heard) {
        self.mouth.on_heard(heard);
        self.ears.hear(heard, &mut self.events);
        self.beeps.take_if(|_| !self.conversation.listens_for_a_beep());
        if self.beeps.as_mut().is_some_and(|beeps| beeps.hear(&heard.frame)) {
            self.events.push_back(Event::Beep);
        }
        self.journal.trace.on_heard(heard, self.ears.position());
        self.journal
            .accounts
            .on_audio(self.ears.live_lane(), self.line.heard_rate.duration(heard.frame.samples().len()));
        for event in &self.events {
            if let Event::SpeechPaused(mark) = event {
                self.journal.hand_offs.on_pause(heard.arrived);
                self.journal.trace.on_pause(mark.position);
            }
        }
    }

    fn on_sent(&mut self, sent: Sent) {
        let may_speculate = self.node.count_packet(sent.late > self.agent.file.budget.rtp) == Shedding::Nothing;
        if std::mem::replace(&mut self.may_speculate, may_speculate) != may_speculate {
            self.events.push_back(Event::MaySpeculate(may_speculate));
        }
        self.mouth.on_sent(sent);
        self.ears.on_sent(sent);
        self.journal.trace.on_sent(sent);
        self.keep_ringing(sent);
        if let Some(progress) = sent.progress {
            let (clip, at) = (Clip(progress.clip.0), self.clock.moment(sent.at));
            self.events.push_back(Event::Played { clip, at, played: progress.played, finished: progress.finished });
        }
    }

    pub(super) fn on_delivery(&mut self, delivery: Delivery) {
        match delivery {
            Delivery::Engine(event) => {
                if let Event::Writer(attempt, _, WriterEvent::Diction(diction)) = &event {
                    self.voices.set_language_of(*attempt, diction.language);
                }
                self.events.push_back(event);
            }
            Delivery::Recognised { lane, stream, event } => {
                if matches!(event, SttEvent::Failed(_)) {
                    self.on_recogniser_failed(lane);
                }
                self.events.extend(self.ears.on_result(lane, stream, event))
            }
            Delivery::Written { attempt, lane, reason, usage } => self.journal.on_written(attempt, lane, reason, usage),
            Delivery::Timed { attempt, timing } => self.journal.on_timed(attempt, timing),
            Delivery::Ran { turn, attempt, run } => self.journal.on_tool(turn, attempt, run),
            Delivery::Drafted => self.look_ahead(),
            Delivery::Reached(person) => self.on_reached(person),
        }
    }

    /// Runs the engine on every event that is waiting.
    pub(super) fn think(&mut self, watch: &mut impl FnMut(Update)) {
        let mut actions = std::mem::take(&mut self.actions);
        while let Some(event) = self.events.pop_front() {
            let now = self.clock.now();
            self.follow_the_breakers();
            self.time_event(now, &event);
            self.conversation.handle(now, event, &mut actions);
            for action in actions.drain(..) {
                self.time_action(now, &action);
                self.perform(now, action, watch);
            }
        }
        self.actions = actions;
    }
}
