//! Carries a [`Session`] over a socket, and opens another when that one is lost and there is work to do.

use std::future::pending;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until};
use tokio_tungstenite::tungstenite::Message;

use super::ear::Ear;
use super::session::{Command, Session};
use crate::hosted::socket::Socket;
use crate::{FailureKind, ProviderError, SttInput};

/// Keeps the path through NATs and proxies open.
pub(super) const PING: Duration = Duration::from_secs(20);

pub(super) async fn run(mut session: Session, mut commands: mpsc::Receiver<Command>) {
    loop {
        let (heard, spoken) = session.rates;
        match session.model.open(heard, spoken).await {
            Ok(socket) => match converse(&mut session, socket, &mut commands).await {
                Ok(()) => return,
                Err(error) => session.on_loss(&error, true),
            },
            Err(error) => {
                // What was asked while we were connecting has failed too.
                std::iter::from_fn(|| commands.try_recv().ok()).for_each(|command| session.on_command(command));
                session.on_loss(&error, false);
            }
        }
        while !session.has_work() {
            let Some(command) = commands.recv().await else { return };
            session.on_command(command);
        }
    }
}

async fn converse(
    session: &mut Session,
    mut socket: Socket,
    commands: &mut mpsc::Receiver<Command>,
) -> Result<(), ProviderError> {
    let mut last_sent = Instant::now();
    loop {
        session.advance()?;
        if !session.out.is_empty() {
            socket.send(session.out.drain(..)).await?;
            last_sent = Instant::now();
        }
        let (deadline, listener) = (session.deadline(), session.listener().map(|listener| listener.events.clone()));
        tokio::select! {
            // Input first, so that a request is read in the light of every `Settled` sent before it.
            biased;
            input = next_input(&mut session.ear) => match input {
                Some(input) => session.on_input(&input),
                // A stream is dropped in mid-call only when it has stalled, and the next must not get this socket.
                None => return Err(session.model.service.error(FailureKind::Unavailable, "it stopped transcribing")),
            },
            command = commands.recv() => match command {
                Some(command) => session.on_command(command),
                None => return Ok(()),
            },
            () = abandoned(listener) => session.drop_question(),
            event = socket.receive() => session.on_event(&event?)?,
            () = sleep_until(deadline.unwrap_or(last_sent + PING)) => {
                session.out.extend(deadline.is_none().then(|| Message::Ping(Default::default())));
            }
        }
    }
}

async fn abandoned<T>(events: Option<mpsc::Sender<T>>) {
    match events {
        Some(events) => events.closed().await,
        None => pending().await,
    }
}

async fn next_input(ear: &mut Option<Box<Ear>>) -> Option<SttInput> {
    match ear {
        Some(ear) => ear.inputs.recv().await,
        None => pending().await,
    }
}
