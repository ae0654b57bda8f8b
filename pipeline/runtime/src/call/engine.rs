//! The call's turn engine. All that changes it comes through here, so that a replay file misses nothing.

use std::ops::Deref;

use antiphon_core::{Action, Conversation, Event, Moment, Stage, Standing, StoredLines};
use antiphon_replay::{Ending, Input, Start, Step};

use super::replay_file::ReplayFile;

pub(super) struct Engine {
    conversation: Conversation,
    file: Option<ReplayFile>,
    /// The time of the latest event.
    now: Moment,
}

impl Engine {
    pub(super) fn new(start: &Start, file: Option<ReplayFile>) -> Self {
        Self { conversation: start.engine(), file, now: Moment::default() }
    }

    /// `out` must be empty.
    pub(super) fn handle(&mut self, now: Moment, event: Event, out: &mut Vec<Action>) {
        self.now = now;
        let input = self.if_kept(|| Input::of(&event));
        self.conversation.handle(now, event, out);
        self.keep(input, out);
    }

    pub(super) fn set_standing(&mut self, stage: Stage, standing: Standing) {
        let input = self.if_kept(|| Input::Standing(stage, standing.clone()));
        self.conversation.set_standing(stage, standing);
        self.keep(input, &[]);
    }

    pub(super) fn set_lines(&mut self, lines: StoredLines) {
        let input = self.if_kept(|| Input::Lines(lines.clone()));
        self.conversation.set_lines(lines);
        self.keep(input, &[]);
    }

    /// Keeps nothing from now on.
    pub(super) fn end_file(&mut self, ending: Ending) {
        if let Some(file) = &mut self.file {
            file.end(Step::new(self.now, Input::End(ending), &[], &self.conversation));
        }
    }

    /// Gives the file, which may not all be written yet.
    pub(super) fn close(mut self) -> Option<ReplayFile> {
        self.end_file(Ending::CallEnded);
        self.file
    }

    fn if_kept(&self, copy: impl FnOnce() -> Input) -> Option<Input> {
        self.file.as_ref().is_some_and(ReplayFile::is_open).then(copy)
    }

    fn keep(&mut self, input: Option<Input>, actions: &[Action]) {
        if let (Some(input), Some(file)) = (input, &self.file)
            && !file.add(Step::new(self.now, input, actions, &self.conversation))
        {
            tracing::warn!("the disk is too slow, so a replay file was cut short");
            self.end_file(Ending::DiskTooSlow);
        }
    }
}

impl Deref for Engine {
    type Target = Conversation;

    fn deref(&self) -> &Conversation {
        &self.conversation
    }
}
