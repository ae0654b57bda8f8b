//! Carries a call between its line and its stream, and through a transfer.

use std::sync::Arc;
use std::time::Duration;

use antiphon_audio::{EndCause, Line, TransferError};
use antiphon_telephony::{TwilioCall, TwilioNeed};
use tokio::time::{Instant, sleep_until};
use tracing::Instrument;

use super::Twilio;
use super::account::UpdateError;
use super::signature::Base;
use super::socket::Socket;
use super::tickets::Arrival;
use super::twiml::{RING_SECONDS, Twiml};

/// Twilio rings a few seconds longer than it is told to, and then has to reach us.
const TRANSFER_PATIENCE: Duration = Duration::from_secs(RING_SECONDS + 25);
/// A stream that is still open this long after the API's answer was not left for a transfer.
const LEAVING_PATIENCE: Duration = Duration::from_secs(10);

pub(super) struct Session {
    twilio: Arc<Twilio>,
    base: Base,
    call: TwilioCall,
    /// `None` while a transfer rings.
    socket: Option<Socket>,
}

enum Event {
    Transfer(String),
    /// The stream has ended, for this cause unless a transfer took it.
    Closed(EndCause),
    End(EndCause),
}

impl Session {
    /// Starts to carry the call, and gives its line.
    pub fn open(twilio: Arc<Twilio>, base: Base, socket: Socket) -> Line {
        let (call, line) = TwilioCall::open(&twilio.media, &socket.start);
        let calls = twilio.board.calls.clone();
        calls.spawn(Self { twilio, base, call, socket: Some(socket) }.run().in_current_span());
        line
    }

    async fn run(mut self) {
        let cause = loop {
            match self.carry().await {
                Event::Closed(cause) | Event::End(cause) => break cause,
                Event::Transfer(target) => match self.transfer(&target).await {
                    Ok(cause) => break cause,
                    Err(error) => self.call.transfer_failed(error),
                },
            }
        };
        self.call.end(cause);
        if let Some(socket) = self.socket {
            socket.close().await;
        }
    }

    /// If it is cancelled, one message to Twilio may be lost.
    async fn carry(&mut self) -> Event {
        let cause = loop {
            let need = tokio::select! {
                biased;
                Some(text) = async { Some(self.socket.as_mut()?.receive().await) } => match text {
                    Some(text) if self.call.receive(&text) => continue,
                    Some(_) => break EndCause::CallerHungUp,
                    None => break EndCause::TransportFailed,
                },
                need = self.call.need() => need,
            };
            match (need, &mut self.socket) {
                (TwilioNeed::Transfer(target), _) => return Event::Transfer(target),
                (TwilioNeed::End(cause), _) => return Event::End(cause),
                (TwilioNeed::Send(text), Some(socket)) => {
                    if !socket.send(text).await {
                        break self.cause_of_closing().await;
                    }
                }
                (TwilioNeed::Send(_), None) => {}
            }
        };
        self.call.detach();
        self.socket = None;
        Event::Closed(cause)
    }

    /// Twilio may have said `stop`, and closed, while we were sending.
    async fn cause_of_closing(&mut self) -> EndCause {
        let deadline = Instant::now() + Duration::from_millis(100);
        while let Some(socket) = &mut self.socket
            && let Ok(Some(text)) = tokio::time::timeout_at(deadline, socket.receive()).await
        {
            if !self.call.receive(&text) {
                return EndCause::CallerHungUp;
            }
        }
        EndCause::TransportFailed
    }

    /// How the call ended, or why the caller is still with us.
    async fn transfer(&mut self, target: &str) -> Result<EndCause, TransferError> {
        let (twilio, Some(socket)) = (self.twilio.clone(), &self.socket) else {
            return Err(TransferError::Unsupported);
        };
        let (start, mut ticket) = (socket.start.clone(), twilio.tickets.issue(twilio.board.store.node()));
        let twiml = Twiml::dial(target, Some(&self.base.http(&ticket.path()))).ok_or(TransferError::BadTarget)?;
        let mut asking = std::pin::pin!(twilio.account.update(&start.account, &start.call, &twiml));
        let (mut asked_at, mut missed) = (None, None);
        loop {
            let patience = if self.socket.is_some() { LEAVING_PATIENCE } else { TRANSFER_PATIENCE };
            let deadline = asked_at.unwrap_or_else(Instant::now) + patience;
            tokio::select! {
                answer = &mut asking, if asked_at.is_none() => match answer {
                    Err(UpdateError::Refused(_)) if self.socket.is_none() => return Ok(EndCause::CallerHungUp),
                    Err(UpdateError::Refused(status)) => return Err(TransferError::Refused(status)),
                    Ok(()) | Err(UpdateError::Unsure) => asked_at = Some(Instant::now()),
                },
                Some(arrival) = ticket.arrivals.recv() => match arrival {
                    Arrival::Answered => return Ok(EndCause::Transferred),
                    Arrival::CallerLeft => return Ok(EndCause::CallerHungUp),
                    Arrival::Missed(error) => missed = Some(error),
                    Arrival::Stream(socket) if socket.start.call == start.call => {
                        self.call.attach(&socket.start);
                        self.socket = Some(*socket);
                        return Err(missed.unwrap_or(TransferError::NoAnswer));
                    }
                    Arrival::Stream(_) => {}
                },
                event = self.carry() => if let Event::End(cause) = event {
                    return Ok(cause);
                },
                () = sleep_until(deadline), if asked_at.is_some() => {
                    return match (&self.socket, missed) {
                        (Some(_), _) => Err(TransferError::NoAnswer),
                        (None, Some(_)) => Ok(EndCause::TransportFailed),
                        (None, None) => Ok(EndCause::Transferred),
                    };
                }
            }
        }
    }
}
