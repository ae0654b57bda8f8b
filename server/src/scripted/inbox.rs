//! Takes a scripted call's messages, in place of the store.

use antiphon_runtime::{MessageRecord, MessageSink};
use futures_util::future::BoxFuture;
use parking_lot::Mutex;

pub struct Inbox {
    fails: bool,
    messages: Mutex<Vec<MessageRecord>>,
}

impl Inbox {
    pub fn new(fails: bool) -> Self {
        Self { fails, messages: Mutex::default() }
    }

    /// Those after the first `count`.
    pub fn since(&self, count: usize) -> Vec<MessageRecord> {
        self.messages.lock().iter().skip(count).cloned().collect()
    }
}

impl MessageSink for Inbox {
    fn keep(&self, message: MessageRecord) -> BoxFuture<'static, Result<(), String>> {
        let kept = if self.fails { Err("the script says so".to_owned()) } else { Ok(()) };
        self.messages.lock().extend(kept.is_ok().then_some(message));
        Box::pin(std::future::ready(kept))
    }
}
