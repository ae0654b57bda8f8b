//! Each call has exactly one end, and owes its webhooks once.

use super::*;

on_both!(
    a_call_that_was_live_when_its_server_died_is_ended_with_its_turns,
    a_starting_server_leaves_the_calls_of_a_live_one_alone,
    a_node_that_was_taken_for_dead_brings_the_true_record_and_no_second_webhook,
    a_webhook_that_is_still_owed_gets_the_true_end,
    however_writes_and_burials_interleave_a_call_owes_one_webhook,
    text_that_a_database_dislikes_is_stored_whole,
);

fn stored(place: &Place, id: &str) -> CallRecord {
    serde_json::from_str(&place.query(&format!("SELECT record FROM calls WHERE id = '{id}'"))).unwrap()
}

fn a_call_that_was_live_when_its_server_died_is_ended_with_its_turns(place: Place) {
    live_call(&place.serve(), "a", "hello");
    let store = place.serve();
    written(&store);
    assert_eq!(delivered(&store), ["a server_lost"]);
    let call = stored(&place, "a");
    assert_eq!((call.ended_at.is_some(), call.turns[0].caller_text.as_str()), (true, "hello"));
    drop(store);
    assert!(delivered(&place.serve()).is_empty());
    let folders = std::fs::read_dir(place.folder().join("spool/format-1")).unwrap().flatten();
    assert_eq!(folders.filter(|entry| entry.path().is_dir()).count(), 0, "a run that stops cleanly leaves nothing");
}

fn a_starting_server_leaves_the_calls_of_a_live_one_alone(place: Place) {
    let first = place.serve();
    let call = live_call(&first, "a", "hello");
    written(&first);
    let _in_the_same_folder = place.serve();
    let another_machine = place.url().map(Place::at);
    let _on_it = another_machine.as_ref().map(Place::serve);
    assert_eq!((stored(&place, "a").ended_at, delivered(&first)), (None, vec![]));
    hang_up(&first, &call);
    written(&first);
    assert_eq!(delivered(&first), ["a caller_hung_up"]);
}

fn a_node_that_was_taken_for_dead_brings_the_true_record_and_no_second_webhook(place: Place) {
    let (absent, other) = (place.serve(), place.serve());
    let call = live_call(&absent, "a", "hello");
    live_call(&other, "b", "hello");
    written(&absent);
    written(&other);
    assert_eq!([(); 2].map(|()| other.end_calls_of(absent.node()).unwrap().len()), [1, 0]);
    assert_eq!(delivered(&other), ["a server_lost"]);

    call.lock().turns[0].caller_text = "still here".into();
    absent.changed("a");
    written(&absent);
    let meanwhile = stored(&place, "a");
    assert_eq!((meanwhile.end_cause.as_deref(), &*meanwhile.turns[0].caller_text), (Some("server_lost"), "still here"));
    let truth = hang_up(&absent, &call);
    written(&absent);
    assert_eq!((stored(&place, "a"), stored(&place, "b").ended_at, delivered(&other)), (truth, None, vec![]));
}

fn a_webhook_that_is_still_owed_gets_the_true_end(place: Place) {
    let store = place.serve();
    let call = live_call(&store, "a", "hello");
    written(&store);
    store.end_calls_of(store.node()).unwrap();
    hang_up(&store, &call);
    written(&store);
    assert_eq!(delivered(&store), ["a caller_hung_up"]);
}

fn however_writes_and_burials_interleave_a_call_owes_one_webhook(place: Place) {
    let (nodes, mut random) = ([(); 3].map(|()| place.open()), fastrand::Rng::with_seed(6));
    // Each has an id of its own, so that the outbox's key hides no second one.
    let owed = |call: &CallRecord| vec![delivery(&format!("{} {}", call.id, uuid::Uuid::new_v4()), 0)];
    for id in (10..30).map(|id| id.to_string()) {
        let (ended, mut live) = (call(&id), call(&id));
        (live.ended_at, live.end_cause) = (None, None);
        let act = |node: &Store, action: u8| {
            let write = |sql: &dyn Sql| match action {
                0 => ending::keep(sql, &live, "n", at(1), &owed),
                1 => ending::keep(sql, &ended, "n", at(2), &owed),
                _ => ending::end_lost(sql, "n", |_| true, &owed).map(drop),
            };
            node.write(write).unwrap();
        };
        act(&nodes[0], 0);
        let mut plans = [(); 3].map(|()| [random.u8(..3), random.u8(..3)]);
        plans[random.usize(..3)][random.usize(..2)] = 1;
        thread::scope(|scope| {
            for (node, plan) in nodes.iter().zip(plans) {
                scope.spawn(move || plan.into_iter().for_each(|action| act(node, action)));
            }
        });
        assert_eq!(delivered(&nodes[0]).len(), 1, "{plans:?}");
        assert_eq!(nodes[0].find(&Query { id: Some(id), ..all() }).unwrap(), [ended], "{plans:?}");
    }
}

fn text_that_a_database_dislikes_is_stored_whole(place: Place) {
    let store = place.serve();
    let (call, mut random) = (live_call(&store, "a", "nul \0 '$1' \\ 🦷"), fastrand::Rng::with_seed(1));
    let long: String = std::iter::repeat_with(|| random.alphanumeric()).take(20_000).chain(['\0']).collect();
    call.lock().sip_call_id = Some(long.clone());
    let truth = hang_up(&store, &call);
    written(&store);
    assert_eq!(place.open().find(&Query { sip_call_id: Some(long), ..all() }).unwrap(), [truth]);
}

#[test]
fn a_panic_over_one_record_loses_that_record_alone() {
    let place = Place::sqlite();
    let store = place.open();
    store.owe_for_ended_calls(|call| if call.id == "a" { panic!("a bug") } else { Vec::new() }, || ()).unwrap();
    ["a", "b"].into_iter().for_each(|id| store.hold(Arc::new(call(id).into())));
    written(&store);
    assert_eq!((ids(&place.open(), all()), place.dropped() > 0), (vec!["b".into()], true));
}

#[test]
fn a_file_that_was_copied_without_its_spool_has_its_live_calls_ended() {
    let place = Place::sqlite();
    let store = place.serve();
    live_call(&store, "a", "hello");
    written(&store);
    drop(store);
    std::fs::remove_dir_all(place.folder().join("spool")).unwrap();
    assert_eq!(delivered(&place.serve()), ["a server_lost"]);
}
