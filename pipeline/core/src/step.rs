//! What every part of the engine needs while it handles one event.

use crate::race::Ledger;
use crate::{Action, Clip, Moment, Notice, Settings, TurnId};

pub(crate) struct Step<'a> {
    pub(crate) now: Moment,
    pub(crate) settings: &'a Settings,
    pub(crate) tally: &'a mut Tally,
    pub(crate) out: &'a mut Vec<Action>,
}

/// Counters that last for the whole call.
#[derive(Clone, Debug, Default)]
pub(crate) struct Tally {
    pub(crate) stt: Ledger,
    pub(crate) llm: Ledger,
    pub(crate) tts: Ledger,
    turns: u32,
    ids: u32,
}

impl Step<'_> {
    pub(crate) fn act(&mut self, action: Action) {
        self.out.push(action);
    }

    pub(crate) fn notify(&mut self, notice: Notice) {
        self.out.push(Action::Notify(notice));
    }

    pub(crate) fn next_id(&mut self) -> u32 {
        self.tally.ids += 1;
        self.tally.ids
    }

    pub(crate) fn open_turn(&mut self) -> TurnId {
        self.tally.turns += 1;
        let id = TurnId(self.tally.turns);
        self.notify(Notice::Opened(id));
        id
    }

    pub(crate) fn next_clip(&mut self) -> Clip {
        Clip(self.next_id())
    }

    pub(crate) fn is_due(&self, deadline: Option<Moment>) -> bool {
        deadline.is_some_and(|deadline| deadline <= self.now)
    }
}
