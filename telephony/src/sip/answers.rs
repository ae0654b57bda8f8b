//! The 2xx responses that follow the first one to an INVITE of ours (RFC 3261 §13.2.2.4).

use rsipstack::sip::prelude::HeadersExt;
use rsipstack::sip::{Header, Method, Request, Response, SipMessage};
use rsipstack::transaction::key::{TransactionKey, TransactionRole};
use rsipstack::transaction::transaction::TransactionEvent;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::call::TRANSACTION_TIME;
use super::dialog::Dialog;

/// Phones beyond the first that answer one forked call. More are ignored.
const MOST_FORKS: usize = 8;

/// What the ACK repeats of its INVITE.
pub(super) fn credentials_in(invite: &Request) -> Vec<Header> {
    let is_credential = |header: &&Header| matches!(header, Header::Authorization(_) | Header::ProxyAuthorization(_));
    invite.headers.iter().filter(is_credential).cloned().collect()
}

/// For 32 s, acknowledges each repeat of `first`. If `invite` opened the call, it also hangs up on any other phone
/// that a proxy rang and that answered as well.
pub(super) fn answer_repeats(dialog: Dialog, first: &Response, invite: Option<Request>) {
    let Ok(key) = TransactionKey::from_response(first, TransactionRole::Client) else { return };
    let (stack, (sender, mut events)) = (dialog.stack.clone(), mpsc::unbounded_channel());
    stack.endpoint.attach_transaction(&key, sender);
    let tag_of = |response: &Response| response.to_header().and_then(|to| to.tag()).ok().flatten();
    let mut dialogs = vec![(tag_of(first), dialog)];
    let answering = async move {
        let mut byes = JoinSet::new();
        while let Some(event) = events.recv().await {
            let TransactionEvent::Received(SipMessage::Response(answer), _) = event else { continue };
            let (tag, credentials) = (tag_of(&answer), invite.as_ref().map(credentials_in).unwrap_or_default());
            match (dialogs.iter().find(|(known, _)| *known == tag), &invite) {
                _ if !(200..300).contains(&answer.status_code.code()) => {}
                (Some((_, dialog)), _) => dialog.acknowledge(&answer, credentials).await,
                (None, Some(invite)) if dialogs.len() <= MOST_FORKS => {
                    let fork = Dialog::calling(&dialogs[0].1.stack, &dialogs[0].1.flow, invite, &answer, None);
                    fork.acknowledge(&answer, credentials).await;
                    byes.spawn(fork.send(fork.draft(Method::Bye)).1);
                    dialogs.push((tag, fork));
                }
                (None, _) => {}
            }
        }
    };
    // It is boxed since it sends requests, whose answers come here in turn.
    let answering: std::pin::Pin<Box<dyn Future<Output = ()> + Send>> = Box::pin(answering);
    stack.tasks.clone().spawn(async move {
        stack.stopped.run_until_cancelled(timeout(TRANSACTION_TIME, answering)).await;
        stack.endpoint.detach_transaction(&key, None);
    });
}
