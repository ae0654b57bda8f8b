//! Secret names for the URLs that we give Twilio, by which what comes back finds its call. Each is used once.

use std::collections::HashMap;
use std::sync::Arc;

use antiphon_audio::TransferError;
use parking_lot::Mutex;
use tokio::sync::mpsc;

use super::socket::Socket;

/// What Twilio brings to a ticket's URL.
pub(super) enum Arrival {
    Stream(Box<Socket>),
    Answered,
    Missed(TransferError),
    CallerLeft,
}

/// There is one at most for each call.
#[derive(Clone, Default)]
pub(super) struct Tickets(Arc<Mutex<HashMap<String, mpsc::Sender<Arrival>>>>);

/// Its URL stops working when it is dropped.
pub(super) struct Ticket {
    name: String,
    /// Twilio comes twice at most. Anything beyond the queue is dropped.
    pub arrivals: mpsc::Receiver<Arrival>,
    tickets: Tickets,
}

impl Tickets {
    /// Its name begins with this node's id, by which any other node can pass Twilio on.
    pub fn issue(&self, node: &str) -> Ticket {
        let (name, (sender, arrivals)) = (format!("{node}.{}", uuid::Uuid::new_v4().simple()), mpsc::channel(4));
        self.0.lock().insert(name.clone(), sender);
        Ticket { name, arrivals, tickets: self.clone() }
    }

    pub fn holder(&self, name: &str) -> Option<mpsc::Sender<Arrival>> {
        self.0.lock().get(name).cloned()
    }
}

impl Ticket {
    pub fn path(&self) -> String {
        format!("/twilio/calls/{}", self.name)
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.tickets.0.lock().remove(&self.name);
    }
}
