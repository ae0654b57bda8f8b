use super::*;

on_both!(
    messages_are_listed_urgent_first_until_they_are_done,
    a_message_and_its_webhook_are_stored_together_when_the_database_can,
    a_delivery_is_leased_until_it_is_retried_or_forgotten,
    nodes_that_claim_together_never_get_the_same_delivery,
    of_all_who_bring_a_key_one_is_first_and_it_holds_for_a_day_in_one_tenant,
    an_agent_stays_off_on_every_node_until_it_is_switched_on,
);

fn messages_are_listed_urgent_first_until_they_are_done(place: Place) {
    let store = place.open();
    for (second, (id, urgent)) in (0..).zip([("old", false), ("fever", true), ("new", false), ("rash", true)]) {
        leave(&store, message(id, second, urgent)).unwrap();
    }
    written(&store);
    let (store, waiting) = (place.open(), || MessageQuery { done: Some(false), ..MessageQuery::default() });
    assert_eq!(listed(&store, waiting()), ["fever", "rash", "old", "new"]);
    assert_eq!(listed(&store, MessageQuery { offset: 3, ..waiting() }), ["new"]);
    assert!(listed(&store, MessageQuery { tenant: Some("south".into()), ..waiting() }).is_empty());

    assert_eq!(store.mark_message("fever", Some("south"), true).unwrap(), None);
    let done = store.mark_message("fever", Some("north"), true).unwrap();
    assert!(done.as_ref().is_some_and(|message| message.done_at.is_some()));
    assert_eq!(store.mark_message("fever", None, true).unwrap(), done);
    assert_eq!(listed(&store, waiting()), ["rash", "old", "new"]);
    assert_eq!(listed(&store, MessageQuery::default()), ["rash", "old", "new", "fever"]);
    store.mark_message("fever", None, false).unwrap();
    assert_eq!(listed(&store, waiting())[0], "fever");
    assert_eq!(store.mark_message("nobody's", None, true).unwrap(), None);
}

fn a_message_and_its_webhook_are_stored_together_when_the_database_can(place: Place) {
    let store = place.open();
    place.execute("ALTER TABLE outbox RENAME TO broken");
    leave(&store, message("late", 0, false)).unwrap();
    assert_eq!((listed(&store, MessageQuery::default()).len(), store.health().spooled), (0, 1));
    place.execute("ALTER TABLE broken RENAME TO outbox");
    written(&store);
    assert_eq!(listed(&store, MessageQuery::default()), ["late"]);
    assert_eq!(delivered(&store), ["late {}"]);
}

fn a_delivery_is_leased_until_it_is_retried_or_forgotten(place: Place) {
    let elsewhere = Delivery { url: format!("{URL}/other"), ..delivery("elsewhere", 0) };
    let owed = [delivery("c", 3), delivery("a", 1), delivery("b", 2), delivery("a", 9), elsewhere];
    place.open().write(|sql| outbox::add(sql, &owed)).unwrap();
    let (store, first_try) = (place.open(), |id| Delivery { attempts: 1, ..delivery(id, 0) });
    assert_eq!((claimed(&store, 0).len(), store.next_due("desk", URL).unwrap()), (0, Some(at(1))));
    assert_eq!(claimed(&store, 10), ["a", "b"]);
    assert_eq!(claimed(&store, 10), ["c"]);
    store.forget_delivery("a").unwrap();
    store.retry_at(&first_try("b"), at(500)).unwrap();
    assert!(claimed(&store, 69).is_empty());
    let again = store.claim_due("desk", URL, at(70), Duration::from_secs(5), 9).unwrap();
    assert_eq!(again, [Delivery { attempts: 2, due_at: at(75), ..delivery("c", 3) }]);
    store.retry_at(&first_try("c"), at(71)).unwrap();
    assert!(claimed(&store, 74).is_empty(), "a late word from the first attempt does not cut the second's lease");
    assert_eq!(store.drop_deliveries_before(at(3)).unwrap(), 2);
}

fn nodes_that_claim_together_never_get_the_same_delivery(place: Place) {
    let (nodes, ids) = ([(); 3].map(|()| place.open()), (100..160).map(|id| id.to_string()).collect::<Vec<_>>());
    let owed: Vec<_> = ids.iter().map(|id| delivery(id, 0)).collect();
    nodes[0].write(|sql| outbox::add(sql, &owed)).unwrap();
    let claim_all =
        |node| std::iter::repeat_with(|| claimed(node, 0)).take_while(|ids| !ids.is_empty()).flatten().collect();
    let claims: [Vec<String>; 3] = thread::scope(|scope| {
        nodes.each_ref().map(|node| scope.spawn(move || claim_all(node))).map(|racer| racer.join().unwrap())
    });
    let mut claims = claims.concat();
    claims.sort();
    assert_eq!(claims, ids);
}

fn of_all_who_bring_a_key_one_is_first_and_it_holds_for_a_day_in_one_tenant(place: Place) {
    let claim = |tenant, print, id: &str, second| {
        place.open().once_for_key(tenant, "k", print, at(second), || Some(call(id))).unwrap()
    };
    assert_eq!(place.open().once_for_key("north", "k", "refused", at(0), || None).unwrap(), Claim::New);
    let claims = thread::scope(|scope| {
        ["a", "b", "c", "d"]
            .map(|id| scope.spawn(move || (claim("north", "x", id, 0), id)))
            .map(|racer| racer.join().unwrap())
    });
    let (first, others): (Vec<_>, Vec<_>) = claims.into_iter().partition(|(claim, _)| *claim == Claim::New);
    assert_eq!(first.len(), 1);
    assert!(others.iter().all(|(claim, _)| *claim == Claim::Repeated(first[0].1.into())));
    assert_eq!(ids(&place.open(), all()), [first[0].1]);
    assert_eq!(claim("north", "y", "e", 86_400), Claim::Different);
    assert_eq!(claim("south", "y", "e", 86_400), Claim::New);
    assert_eq!(claim("north", "y", "f", 86_401), Claim::New);
}

fn an_agent_stays_off_on_every_node_until_it_is_switched_on(place: Place) {
    let watcher = place.open();
    for (tenant, on) in [("north", false), ("north", false), ("south", false), ("south", true)] {
        let store = place.open();
        store.switch_agent(tenant, "desk", on).unwrap();
        assert_eq!(store.is_switched_off(tenant, "desk"), !on);
    }
    let is_right = |store: &Store| store.is_switched_off("north", "desk") && !store.is_switched_off("south", "desk");
    assert!(is_right(&place.open()));
    eventually(|| is_right(&watcher));
}
