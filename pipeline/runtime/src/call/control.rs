//! Lets the API steer a live call.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use antiphon_agent::script::is_sendable;
use antiphon_core::{Event, Remark, Sequel};
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use super::Running;

/// Commands that wait for the call's task. When it is full, whoever sends one waits.
const COMMAND_QUEUE: usize = 8;
const MOST_CHARACTERS: usize = 2_000;
const MOST_KEYS: usize = 64;

/// Why a command was not carried out.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ControlError {
    /// It is too late.
    #[error("the call has ended")]
    Ended,
    /// It is too soon.
    #[error("the call has not been answered yet")]
    NotAnswered,
    /// The agent file does not name this target.
    #[error("`{0}` is not among the agent's [transfers], or nobody is there at this hour")]
    NotAllowed(String),
    /// There is no way to get the caller there.
    #[error("this call cannot be transferred")]
    CannotTransfer,
    /// The call is taken up with something else.
    #[error("the call is being transferred or ended, has no person on it yet, or has too much waiting to be said")]
    Busy,
    /// The command itself is wrong.
    #[error("{0}")]
    BadInput(String),
}

pub(super) enum Command {
    Say(Remark),
    AddContext(String),
    SendKeys(String),
    Transfer(String),
}

pub(super) type Order = (Command, oneshot::Sender<Result<(), ControlError>>);

/// A handle on a call. A command returns once it has been accepted, not once it has been heard.
#[derive(Clone)]
pub struct Control {
    orders: mpsc::Sender<Order>,
    answered: Arc<AtomicBool>,
    cancelled: CancellationToken,
    has_panicked: Arc<AtomicBool>,
}

impl Control {
    pub(super) fn open() -> (Self, mpsc::Receiver<Order>) {
        let (orders, received) = mpsc::channel(COMMAND_QUEUE);
        (
            Self {
                orders,
                answered: Arc::default(),
                cancelled: CancellationToken::new(),
                has_panicked: Arc::default(),
            },
            received,
        )
    }

    pub(super) fn on_answered(&self) {
        self.answered.store(true, Ordering::Relaxed);
    }

    /// Says a text once neither side is talking, or at once and in full if it `interrupts`.
    pub async fn say(&self, text: impl Into<String>, interrupts: bool) -> Result<(), ControlError> {
        self.send(Command::Say(Remark { text: speakable(text.into())?, interrupts, ..Remark::default() })).await
    }

    /// Gives the language model something to know, from its next request on.
    pub async fn add_context(&self, text: impl Into<String>) -> Result<(), ControlError> {
        self.send(Command::AddContext(text.into())).await
    }

    /// Presses keys.
    pub async fn send_keys(&self, keys: impl AsRef<str>) -> Result<(), ControlError> {
        match sendable_keys(keys.as_ref()).map_err(ControlError::BadInput)? {
            keys if keys.is_empty() => Err(ControlError::BadInput("there are no keys to send".into())),
            keys => self.send(Command::SendKeys(keys)).await,
        }
    }

    /// Transfers the call to an entry of `[transfers]`, by name or URI, once neither side is talking.
    pub async fn transfer(&self, target: impl Into<String>) -> Result<(), ControlError> {
        self.send(Command::Transfer(target.into())).await
    }

    /// Ends the call: after a `farewell`, which cuts in, or else at once, even if it is still ringing.
    pub async fn hang_up(&self, farewell: Option<String>) -> Result<(), ControlError> {
        if let Some(text) = farewell.map(speakable).transpose()? {
            let remark = Remark { text, interrupts: true, then: Some(Sequel::HangUp), ..Remark::default() };
            match self.send(Command::Say(remark)).await {
                // There is nobody to say it to.
                Err(ControlError::NotAnswered | ControlError::Busy) => {}
                said => return said,
            }
        }
        self.cancelled.cancel();
        if self.orders.is_closed() { Err(ControlError::Ended) } else { Ok(()) }
    }

    /// Ends the call at once, since some of its work has panicked.
    pub fn break_off(&self) {
        self.has_panicked.store(true, Ordering::Release);
        self.cancelled.cancel();
    }

    /// Resolves once the call is to end at once, with the cause for its record.
    pub async fn cancelled(&self) -> &'static str {
        self.cancelled.cancelled().await;
        if self.has_panicked.load(Ordering::Acquire) { "internal_error" } else { "agent_hung_up" }
    }

    async fn send(&self, command: Command) -> Result<(), ControlError> {
        if !self.answered.load(Ordering::Relaxed) && !self.orders.is_closed() {
            return Err(ControlError::NotAnswered);
        }
        let (reply, outcome) = oneshot::channel();
        self.orders.send((command, reply)).await.map_err(|_| ControlError::Ended)?;
        outcome.await.unwrap_or(Err(ControlError::Ended))
    }
}

fn speakable(text: String) -> Result<String, ControlError> {
    if text.chars().count() > MOST_CHARACTERS {
        Err(ControlError::BadInput(format!("the text may be {MOST_CHARACTERS} characters at most")))
    } else if !text.contains(char::is_alphanumeric) {
        Err(ControlError::BadInput("the text has no words to say".into()))
    } else {
        Ok(text)
    }
}

/// Keys as a line takes them, or what is wrong with them.
pub fn sendable_keys(written: &str) -> Result<String, String> {
    let keys = written.replace(' ', "");
    if !keys.chars().all(is_sendable) {
        Err("keys may be 0 to 9, *, # and A to D, and `w` or `,` for a pause".into())
    } else if keys.len() > MOST_KEYS {
        Err(format!("there may be {MOST_KEYS} keys at most"))
    } else {
        Ok(keys.replace('w', ","))
    }
}

impl Running {
    pub(super) fn obey(&mut self, command: Command) -> Result<(), ControlError> {
        let state = self.writers.drafts.current();
        let remark = match command {
            Command::AddContext(text) => {
                return state.context().add(&text).map_err(|error| ControlError::BadInput(error.to_string()));
            }
            Command::SendKeys(keys) => return if self.send_keys(&keys) { Ok(()) } else { Err(ControlError::Busy) },
            _ if !self.conversation.takes_remarks() => return Err(ControlError::Busy),
            Command::Say(remark) => {
                Remark { diction: self.agent.tongue(self.voices.language).file.speaking.diction.clone(), ..remark }
            }
            Command::Transfer(_) if !self.transfers.is_possible => return Err(ControlError::CannotTransfer),
            Command::Transfer(target) => {
                let transfer = self.agent.responder.transfer_to(&target, &state);
                let transfer = transfer.ok_or_else(|| ControlError::NotAllowed(target.chars().take(100).collect()))?;
                let then = Some(Sequel::Transfer(transfer.uri.clone()));
                self.transfers.ordered = Some(transfer);
                Remark { then, ..Remark::default() }
            }
        };
        self.events.push_back(Event::Say(remark));
        Ok(())
    }
}
