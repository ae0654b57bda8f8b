//! The dialog's state. Each attempt works on a draft of it, which is adopted once its reply has been played.

use std::collections::HashMap;

use antiphon_core::{AttemptId, Input, TurnId, TurnReport, Unasked};
use antiphon_dialog::{self as dialog, State};
use tokio::sync::watch;

/// One lane of one attempt.
pub(super) type Author = (AttemptId, usize);

#[derive(Clone)]
struct Draft {
    turn: TurnId,
    answers: Input,
    /// `None` until the reply is whole.
    state: watch::Receiver<Option<State>>,
}

impl Draft {
    fn whole(&self) -> Option<State> {
        self.state.borrow().clone()
    }
}

/// What an attempt starts from.
pub(super) struct Start {
    adopted: State,
    unheard: Option<Draft>,
    pub(super) input: dialog::Input,
}

impl Start {
    pub(super) fn awaits_a_write(&self) -> bool {
        self.unheard.as_ref().is_some_and(|draft| draft.state.borrow().is_none())
    }

    /// Waits for a write that is under way, since the reply must know how it went.
    pub(super) async fn state(&mut self) -> State {
        let written = match &mut self.unheard {
            Some(draft) => draft.state.wait_for(Option::is_some).await.ok().and_then(|state| state.clone()),
            None => None,
        };
        let Some(mut state) = written else { return self.adopted.clone() };
        state.cut_short();
        state
    }
}

pub(super) struct Drafts {
    adopted: State,
    open: HashMap<Author, Draft>,
    /// It was let write, so it stands even if nobody hears its reply.
    unheard: Option<Draft>,
    playing: Option<Author>,
}

impl Drafts {
    pub(super) fn new(state: State) -> Self {
        Self { adopted: state, open: HashMap::new(), unheard: None, playing: None }
    }

    /// Returns what the author starts from, and where it leaves its draft.
    pub(super) fn begin(
        &mut self,
        author: Author,
        turn: TurnId,
        input: Input,
    ) -> (Start, watch::Sender<Option<State>>) {
        let answered = self.unheard.as_ref().filter(|draft| draft.turn == turn).map(|draft| &draft.answers);
        let start =
            Start { adopted: self.adopted.clone(), unheard: self.unheard.clone(), input: news(&input, answered) };
        let (sender, state) = watch::channel(None);
        self.open.insert(author, Draft { turn, answers: input, state });
        (start, sender)
    }

    pub(super) fn on_leave_to_write(&mut self, author: Author) {
        self.unheard = self.open.get(&author).cloned();
    }

    /// Returns the state that the reply leads to, if it is whole.
    pub(super) fn on_answering(&mut self, report: &TurnReport) -> Option<State> {
        self.playing = report.author;
        self.playing().map(|(_, state)| state)
    }

    pub(super) fn on_cleared(&mut self) {
        self.playing = None;
    }

    /// Returns the state that the reply led to, if it was whole.
    pub(super) fn on_finished(&mut self, report: &TurnReport) -> Option<State> {
        let played = report.author.and_then(|author| self.open.get(&author)?.whole());
        if let Some(mut state) = played.clone() {
            if report.cut_short {
                state.cut_short();
            }
            (self.adopted, self.unheard) = (state, None);
        }
        self.playing = None;
        self.forget(report.id);
        played
    }

    pub(super) fn forget(&mut self, turn: TurnId) {
        self.open.retain(|_, draft| draft.turn != turn);
    }

    /// The state that the reply now playing leads to.
    pub(super) fn playing(&self) -> Option<(Author, State)> {
        let author = self.playing?;
        Some((author, self.open.get(&author)?.whole()?))
    }

    /// The state that the caller's next words will most likely meet.
    pub(super) fn current(&self) -> State {
        let ahead = self.playing().map(|(_, state)| state).or_else(|| self.unheard.as_ref()?.whole());
        ahead.unwrap_or_else(|| self.adopted.clone())
    }

    /// Resolves when no write is under way.
    pub(super) async fn written(&self) {
        if let Some(mut draft) = self.unheard.clone() {
            let _ = draft.state.wait_for(Option::is_some).await;
        }
    }
}

/// The part of `input` that a write has not `answered` already. Keys are surer than words, so they win.
fn news(input: &Input, answered: Option<&Input>) -> dialog::Input {
    let (old_words, old_keys) = answered.map_or((0, 0), |old| (old.words.split_whitespace().count(), old.keys.len()));
    let words = input.words.split_whitespace().skip(old_words).collect::<Vec<_>>().join(" ");
    match (input.unasked, input.keys.get(old_keys..).unwrap_or_default()) {
        (Some(Unasked::Opening), _) => dialog::Input::Opening,
        (Some(Unasked::Voicemail), _) => dialog::Input::Machine,
        (Some(Unasked::FailedTransfer), _) => dialog::Input::TransferFailed,
        (None, "") if words.is_empty() && answered.is_some() => news(input, None),
        (None, "") => dialog::Input::Words(words),
        (None, keys) => dialog::Input::Keys(keys.to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn input(words: &str, keys: &str) -> Input {
        Input { words: words.into(), keys: keys.into(), unasked: None }
    }

    #[test]
    fn what_led_to_a_write_is_not_answered_twice() {
        let words = |text: &str| dialog::Input::Words(text.into());
        assert_eq!(news(&input("Yes. Did it work?", ""), Some(&input("Yes.", ""))), words("Did it work?"));
        assert_eq!(news(&input("hello", "1"), Some(&input("", "1"))), words("hello"));
        assert_eq!(news(&input("", "10"), Some(&input("", "1"))), dialog::Input::Keys("0".into()));
        assert_eq!(news(&input("Yeah.", ""), Some(&input("Yes.", ""))), words("Yeah."));
    }
}
