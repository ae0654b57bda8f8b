use antiphon_runtime::{MessageRecord, MessageSink};

use super::*;

fn message(id: &str, second: i64, urgent: bool) -> MessageRecord {
    let mut message = MessageRecord::default();
    (message.id, message.taken_at, message.urgent, message.tenant) = (id.into(), at(second), urgent, "north".into());
    message
}

fn listed(store: &Store, query: MessageQuery) -> Vec<String> {
    let (messages, _) = store.messages(&MessageQuery { limit: 10, ..query }).unwrap();
    messages.into_iter().map(|message| message.id).collect()
}

#[tokio::test]
async fn messages_are_listed_urgent_first_until_they_are_done() {
    let folder = made_by("");
    let inbox = open(folder.path()).inbox(|_| Vec::new(), || ());
    for (second, (id, urgent)) in (0..).zip([("old", false), ("fever", true), ("new", false), ("rash", true)]) {
        inbox.keep(message(id, second, urgent)).await.unwrap();
    }
    let (store, waiting) = (open(folder.path()), || MessageQuery { done: Some(false), ..MessageQuery::default() });
    assert_eq!(listed(&store, waiting()), ["fever", "rash", "old", "new"]);
    assert_eq!(listed(&store, MessageQuery { offset: 3, ..waiting() }), ["new"]);
    assert!(listed(&store, MessageQuery { tenant: Some("south".into()), ..waiting() }).is_empty());

    let done = store.mark_message("fever", true).unwrap();
    assert!(done.as_ref().is_some_and(|message| message.done_at.is_some()));
    assert_eq!(store.mark_message("fever", true).unwrap(), done);
    assert_eq!(listed(&store, waiting()), ["rash", "old", "new"]);
    assert_eq!(listed(&store, MessageQuery::default()), ["rash", "old", "new", "fever"]);
    store.mark_message("fever", false).unwrap();
    assert_eq!(listed(&store, waiting())[0], "fever");
    assert_eq!(store.mark_message("nobody's", true).unwrap(), None);
}

#[tokio::test]
async fn a_message_and_its_webhook_are_stored_together_or_not_at_all() {
    let folder = made_by("");
    let store = open(folder.path());
    let inbox = store.inbox(|message| vec![delivery(&message.id, 0)], || ());
    inbox.keep(message("kept", 0, false)).await.unwrap();
    let full = "CREATE TRIGGER full BEFORE INSERT ON outbox BEGIN SELECT raise(FAIL, 'the disk is full'); END";
    connect(folder.path()).execute_batch(full).unwrap();
    assert!(inbox.keep(message("lost", 0, false)).await.unwrap_err().contains("the disk is full"));
    assert_eq!(listed(&store, MessageQuery::default()), ["kept"]);
    assert_eq!(claimed(&store, 0), ["kept"]);
}

#[test]
fn a_delivery_is_leased_until_it_is_retried_or_forgotten() {
    let folder = made_by("");
    let elsewhere = Delivery { url: format!("{URL}/other"), ..delivery("elsewhere", 0) };
    let owed = [delivery("c", 3), delivery("a", 1), delivery("b", 2), delivery("a", 9), elsewhere];
    open(folder.path()).ledger.lock().write(|sql| outbox::add(sql, &owed)).unwrap();
    let store = open(folder.path());
    assert_eq!((claimed(&store, 0).len(), store.next_due("desk", URL).unwrap()), (0, Some(at(1))));
    assert_eq!(claimed(&store, 10), ["a", "b"]);
    assert_eq!(claimed(&store, 10), ["c"]);
    store.forget_delivery("a").unwrap();
    store.retry_at("b", at(500)).unwrap();
    assert!(claimed(&store, 69).is_empty());
    let again = store.claim_due("desk", URL, at(70), Duration::ZERO, 9).unwrap();
    assert_eq!(again, [Delivery { attempts: 2, due_at: at(70), ..delivery("c", 3) }]);
    assert_eq!(store.drop_deliveries_before(at(3)).unwrap(), 2);
}

#[test]
fn of_all_who_claim_a_key_one_is_first_and_it_holds_for_a_day_in_one_tenant() {
    let folder = made_by("");
    let claim = |tenant, print, call: &str, second| {
        open(folder.path()).claim_key(tenant, "k", print, call, at(second)).unwrap()
    };
    let claims = std::thread::scope(|scope| {
        ["a", "b", "c", "d"]
            .map(|call| scope.spawn(move || (claim("north", "x", call, 0), call)))
            .map(|racer| racer.join().unwrap())
    });
    let (first, others): (Vec<_>, Vec<_>) = claims.into_iter().partition(|(claim, _)| *claim == Claim::New);
    assert_eq!(first.len(), 1);
    assert!(others.iter().all(|(claim, _)| *claim == Claim::Repeated(first[0].1.into())));
    assert_eq!(claim("north", "y", "e", 86_400), Claim::Different);
    assert_eq!(claim("south", "y", "e", 86_400), Claim::New);
    assert_eq!(claim("north", "y", "e", 86_401), Claim::New);
}

#[test]
fn an_agent_stays_off_until_it_is_switched_on() {
    let folder = made_by("");
    for (tenant, on) in [("north", false), ("north", false), ("south", false), ("south", true)] {
        open(folder.path()).switch_agent(tenant, "desk", on).unwrap();
    }
    assert_eq!(open(folder.path()).switched_off().unwrap(), [("north".into(), "desk".into())]);
}
