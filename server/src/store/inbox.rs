//! Takes callers' messages. Each is safe, in the database or in the spool, before the caller is told so.

use std::sync::Arc;
use std::time::Duration;

use antiphon_runtime::{MessageRecord, MessageSink};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use super::database::Database;
use super::entry::Entry;
use super::{Delivery, Shared, Store};

/// How long a caller waits for the database. After that the message goes to the spool as well.
const LONGEST_WAIT: Duration = Duration::from_millis(500);

/// Where calls leave their messages. Each is stored in one transaction with the webhooks that are owed for it.
#[derive(Clone)]
pub struct Inbox {
    shared: Arc<Shared>,
    ledger: Arc<Database>,
    owed: Arc<Owed>,
    on_stored: Arc<dyn Fn() + Send + Sync>,
}

type Owed = dyn Fn(&MessageRecord) -> Vec<Delivery> + Send + Sync;

impl Store {
    pub fn inbox(
        &self,
        owed: impl Fn(&MessageRecord) -> Vec<Delivery> + Send + Sync + 'static,
        on_stored: impl Fn() + Send + Sync + 'static,
    ) -> Inbox {
        let (shared, ledger) = (self.shared.clone(), self.ledger.clone());
        Inbox { shared, ledger, owed: Arc::new(owed), on_stored: Arc::new(on_stored) }
    }
}

impl MessageSink for Inbox {
    fn keep(&self, message: MessageRecord) -> BoxFuture<'static, Result<(), String>> {
        let (inbox, owed) = (self.clone(), (self.owed)(&message));
        let entry = Entry::Message { message: Box::new(message), owed };
        Box::pin(async move {
            let writing = inbox.in_background(&entry, Self::write).shared();
            let is_up = !inbox.shared.backlog.lock().is_failing;
            if is_up && matches!(tokio::time::timeout(LONGEST_WAIT, writing.clone()).await, Ok(Ok(()))) {
                return Ok(());
            }
            match inbox.in_background(&entry, Self::spool).await {
                Ok(()) => Ok(()),
                Err(unspooled) => writing.await.map_err(|unwritten| format!("{unwritten}, and {unspooled}")),
            }
        })
    }
}

impl Inbox {
    fn write(&self, entry: &Entry) -> Result<(), String> {
        self.ledger.write(|sql| entry.write(sql, self.shared.owed())).map(|()| (self.on_stored)())
    }

    fn spool(&self, entry: &Entry) -> Result<(), String> {
        let spool = self.shared.spool.as_ref().ok_or("only a server has a spool")?;
        match spool.put(&entry.name(), &entry.json(), entry.share()) {
            Ok(true) => _ = self.shared.moved.notify_all(),
            Ok(false) => return Err("the spool is full".into()),
            Err(cause) => return Err(format!("the spool cannot be written: {cause}")),
        }
        Ok(())
    }

    /// The work begins at once, and goes on if nobody waits for it.
    fn in_background(
        &self,
        entry: &Entry,
        work: fn(&Self, &Entry) -> Result<(), String>,
    ) -> impl Future<Output = Result<(), String>> + use<> {
        let (inbox, entry) = (self.clone(), entry.clone());
        let working = tokio::task::spawn_blocking(move || work(&inbox, &entry));
        async { working.await.map_err(|cause| cause.to_string())? }
    }
}
