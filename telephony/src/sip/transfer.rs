//! A blind transfer by REFER (RFC 3515), as the transferor sees it. It does no I/O and is told the time.

use std::time::{Duration, Instant};

use antiphon_audio::TransferError;

/// From the REFER to the first NOTIFY. The caller hears nothing meanwhile, so it is well under a transaction's 32 s.
const FIRST_NEWS: Duration = Duration::from_secs(10);
/// From the REFER to the target's answer.
const RINGING_LIMIT: Duration = Duration::from_secs(60);

/// What a NOTIFY says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct News {
    /// The CSeq of the REFER, where it is named.
    id: Option<u32>,
    /// The target's latest response. `None` when the body has no status line.
    status: Option<u16>,
    /// No more will come.
    last: bool,
}

impl News {
    /// From the `Event` and `Subscription-State` headers and the body. `None` if the event is not `refer`.
    pub fn read(event: &str, state: &str, body: &[u8]) -> Option<Self> {
        let event = event.to_ascii_lowercase().replace(' ', "");
        let mut parts = event.split(';');
        parts.next().filter(|&package| package == "refer")?;
        let body = String::from_utf8_lossy(body);
        let status = body.trim_start().strip_prefix("SIP/2.0").and_then(|rest| rest.split_whitespace().next());
        Some(Self {
            id: parts.find_map(|part| part.strip_prefix("id=")?.parse().ok()),
            status: status.and_then(|status| status.parse().ok()).filter(|status| (100..700).contains(status)),
            last: state.trim_start().to_ascii_lowercase().starts_with("terminated"),
        })
    }
}

/// A call's transfers, one at a time.
#[derive(Default)]
pub(super) struct Transfer {
    pending: Option<Pending>,
    /// A REFER has been sent in this call, so a NOTIFY may come.
    pub was_asked: bool,
    /// The target has answered. That counts even after we gave up, since the caller is now talking to them.
    pub succeeded: bool,
}

struct Pending {
    id: u32,
    began: Instant,
    deadline: Instant,
    accepted: bool,
}

impl Transfer {
    /// The REFER with this CSeq has been sent.
    pub fn begin(&mut self, now: Instant, id: u32) {
        self.was_asked = true;
        self.pending = Some(Pending { id, began: now, deadline: now + FIRST_NEWS, accepted: false });
    }

    /// When [`Transfer::expire`] is due. `None` unless a transfer is under way.
    pub fn deadline(&self) -> Option<Instant> {
        self.pending.as_ref().map(|pending| pending.deadline)
    }

    /// Whether a BYE from the far end means that it has moved on. Many send one in place of the last NOTIFY.
    pub fn is_accepted(&self) -> bool {
        self.pending.as_ref().is_some_and(|pending| pending.accepted)
    }

    pub fn expire(&mut self) -> Option<TransferError> {
        self.pending.take().map(|_| TransferError::NoAnswer)
    }

    /// The REFER's own final response.
    pub fn answered(&mut self, id: u32, status: u16) -> Option<TransferError> {
        let pending = self.pending.as_mut().filter(|pending| pending.id == id)?;
        // A NOTIFY has shown that the REFER arrived, whatever became of its response.
        pending.accepted |= status < 300;
        self.pending.take_if(|pending| !pending.accepted).map(|_| TransferError::Refused(status))
    }

    pub fn notified(&mut self, now: Instant, news: News) -> Option<TransferError> {
        self.succeeded |= matches!(news.status, Some(200..300));
        // A REFER that was challenged is sent again with a later CSeq.
        let pending = self.pending.as_mut().filter(|pending| news.id.is_none_or(|id| id >= pending.id))?;
        if let Some(status @ 300..) = news.status {
            self.pending = None;
            return Some(TransferError::Failed(status));
        }
        let limit = pending.began + RINGING_LIMIT;
        (pending.accepted, pending.deadline) = (true, if news.last { limit.min(now + FIRST_NEWS) } else { limit });
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn news(event: &str, state: &str, status: &str) -> News {
        News::read(event, state, format!("SIP/2.0 {status}\r\n").as_bytes()).unwrap()
    }

    fn begun() -> (Instant, Transfer) {
        let (now, mut transfer) = (Instant::now(), Transfer::default());
        transfer.begin(now, 2);
        (now, transfer)
    }

    #[test]
    fn ringing_extends_the_wait_only_so_far() {
        let (now, mut transfer) = begun();
        assert_eq!((transfer.answered(2, 202), transfer.deadline()), (None, Some(now + FIRST_NEWS)));
        for second in [1, 59] {
            transfer.notified(now + Duration::from_secs(second), news("refer", "active", "180 Ringing"));
            assert_eq!(transfer.deadline(), Some(now + RINGING_LIMIT));
        }
        assert_eq!((transfer.expire(), transfer.expire()), (Some(TransferError::NoAnswer), None));
        transfer.notified(now, news("refer", "terminated", "200 OK"));
        assert!(transfer.succeeded);
    }

    #[test]
    fn a_subscription_that_ends_with_no_outcome_is_not_waited_on_for_long() {
        let (now, mut transfer) = begun();
        transfer.notified(now, news("Refer ; id=2", "Terminated;reason=timeout", "100 Trying"));
        assert_eq!((transfer.deadline(), transfer.is_accepted()), (Some(now + FIRST_NEWS), true));
    }

    #[test]
    fn news_of_an_earlier_transfer_does_not_fail_this_one() {
        let (now, mut transfer) = begun();
        assert_eq!(transfer.answered(1, 408), None);
        assert_eq!(transfer.notified(now, news("refer;id=1", "terminated", "486 Busy")), None);
        assert_eq!(
            transfer.notified(now, news("refer;id=2", "terminated", "404 No")),
            Some(TransferError::Failed(404))
        );
    }
}
