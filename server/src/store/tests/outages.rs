//! A database that is down, hung or slow.

use antiphon_postgres::Relay;

use super::*;

/// A machine whose link to its database can fail, and a store on a link that cannot.
fn linked() -> (Relay, Place, Store) {
    let url = antiphon_postgres::new_database();
    let relay = Relay::to(&url);
    let (place, witness) = (Place::at(&relay.url()), Place::at(&url).location().open(Path::new("")).unwrap());
    (relay, place, witness)
}

fn spool_of(place: &Place, store: &Store) -> PathBuf {
    place.folder().join("spool/format-1").join(store.node())
}

fn records_and_messages_outlast(fault: fn(&Relay)) {
    let (relay, place, witness) = linked();
    let store = place.serve();
    let (earlier, still_live) = (live_call(&store, "a", "before"), live_call(&store, "c", "before"));
    written(&store);
    fault(&relay);
    let truths = [hang_up(&store, &live_call(&store, "b", "during")), hang_up(&store, &earlier)];
    still_live.lock().turns[0].caller_text = "during".into();
    store.changed("c");
    leave(&store, message("m", 0, true)).unwrap();
    eventually(|| store.health().spooled >= 3);
    assert_eq!(store.find(&Query { id: Some("b".into()), ..all() }).unwrap()[0], truths[0]);

    relay.mend();
    eventually(|| store.health() == Health { is_up: true, spooled: 0, spooled_bytes: 0 });
    written(&store);
    let calls = witness.find(&all()).unwrap();
    assert_eq!((&calls[0], &calls[1..]), (&*still_live.lock(), &truths[..]));
    assert_eq!(delivered(&witness), ["a caller_hung_up", "b caller_hung_up", "m {}"]);
    assert_eq!((listed(&witness, MessageQuery::default()), place.dropped()), (vec!["m".into()], 0));
}

#[test]
fn nothing_is_lost_while_the_database_is_down() {
    records_and_messages_outlast(Relay::cut);
}

#[test]
fn nothing_is_lost_while_the_database_hangs() {
    records_and_messages_outlast(Relay::hang);
}

#[test]
fn nothing_is_lost_while_the_database_is_slow() {
    records_and_messages_outlast(|relay| relay.slow(Duration::from_secs(2)));
}

#[test]
fn nothing_is_lost_while_the_file_is_locked() {
    let place = Place::sqlite();
    let (store, other) = (place.serve(), place.file());
    other.execute_batch("BEGIN IMMEDIATE").unwrap();
    let truth = hang_up(&store, &live_call(&store, "a", "hello"));
    eventually(|| store.health().spooled == 1);
    assert_eq!(store.find(&all()).unwrap(), std::slice::from_ref(&truth));
    other.execute_batch("COMMIT").unwrap();
    written(&store);
    assert_eq!((place.open().find(&all()).unwrap(), delivered(&store).len()), (vec![truth], 1));
}

#[test]
fn a_server_stops_and_starts_during_an_outage_and_loses_nothing() {
    let (relay, place, witness) = linked();
    let store = place.serve();
    store.switch_agent("north", "desk", false).unwrap();
    relay.hang();
    let truth = hang_up(&store, &live_call(&store, "a", "hello"));
    live_call(&store, "b", "cut off");
    leave(&store, message("m", 0, false)).unwrap();
    store.close();

    relay.cut();
    drop(place.serve());
    let store = place.serve();
    assert!(!store.health().is_up && store.is_switched_off("north", "desk"));
    assert!(store.switch_agent("north", "desk", true).is_err() && store.is_switched_off("north", "desk"));
    assert!(store.once_for_key("north", "k", "", at(0), || panic!("nothing may be dialled")).is_err());
    relay.mend();
    written(&store);
    let calls = witness.find(&all()).unwrap();
    assert_eq!((calls[0].turns[0].caller_text.as_str(), &calls[1]), ("cut off", &truth));
    assert_eq!(delivered(&witness), ["a caller_hung_up", "b server_lost", "m {}"]);
    assert_eq!(place.dropped(), 0);
}

#[test]
fn a_server_that_has_never_reached_its_database_makes_the_tables_when_it_does() {
    let relay = Relay::to(&antiphon_postgres::new_database());
    relay.cut();
    let place = Place::at(&relay.url());
    let store = place.serve();
    let truth = hang_up(&store, &live_call(&store, "a", "hello"));
    relay.mend();
    written(&store);
    assert_eq!(place.open().find(&all()).unwrap(), [truth]);
}

#[test]
fn a_commit_whose_answer_is_lost_owes_no_second_webhook() {
    let (relay, place, witness) = linked();
    let store = place.serve();
    relay.cut_at_commit();
    store.hold(Arc::new(call("a").into()));
    eventually(|| !store.health().is_up && !ids(&witness, all()).is_empty());
    assert_eq!(delivered(&witness), ["a caller_hung_up"]);
    relay.mend();
    written(&store);
    assert!(delivered(&witness).is_empty());
}

#[test]
fn a_full_spool_drops_and_counts_and_still_takes_a_message() {
    let (relay, mut place, witness) = linked();
    place.spool_mb = 1;
    let store = place.serve();
    let late = live_call(&store, "late", "hello");
    written(&store);
    relay.cut();
    eventually(|| !store.health().is_up);
    let long = "word ".repeat(20_000);
    for id in 10..22 {
        hang_up(&store, &live_call(&store, &id.to_string(), &long));
    }
    eventually(|| store.health().spooled + place.dropped() == 12);
    let kept = store.health().spooled;
    late.lock().turns[0].caller_text = long;
    hang_up(&store, &late);
    eventually(|| kept + place.dropped() == 13);
    leave(&store, message("m", 0, false)).unwrap();
    let mut huge = message("huge", 0, false);
    huge.text = "word ".repeat(100_000);
    assert!(leave(&store, huge).unwrap_err().contains("the spool is full"));
    let files = std::fs::read_dir(spool_of(&place, &store)).unwrap().flatten();
    assert!((800_000..=1 << 20).contains(&files.map(|file| file.metadata().unwrap().len()).sum::<u64>()));

    relay.mend();
    eventually(|| ids(&witness, Query { end_cause: Some("server_lost".into()), ..all() }) == ["late"]);
    assert_eq!((ids(&witness, all()).len(), listed(&witness, MessageQuery::default()).len()), (kept + 1, 1));
}

#[test]
fn a_flood_of_reads_leaves_room_in_the_spool_for_calls() {
    let (relay, mut place, witness) = linked();
    place.spool_mb = 1;
    relay.cut();
    let store = place.serve();
    for id in 0..260 {
        let read = serde_json::json!({"id": id.to_string(), "at": at(0), "token_id": "t", "token_name": "t",
            "what": "call", "call_ids": [], "address": "", "forwarded_for": []});
        store.log_access(serde_json::from_value(read).unwrap());
    }
    eventually(|| store.health().spooled + place.dropped() == 260);
    let truth = hang_up(&store, &live_call(&store, "a", "hello"));
    eventually(|| store.health().spooled + place.dropped() == 261);
    relay.mend();
    written(&store);
    assert_eq!(witness.find(&all()).unwrap(), [truth]);
}

#[test]
fn a_damaged_file_or_a_refused_record_is_counted_and_holds_up_no_other() {
    let (relay, place, witness) = linked();
    witness.write(|sql| sql.script("ALTER TABLE calls ADD CHECK (id <> 'b')")).unwrap();
    relay.cut();
    let store = place.serve();
    ["a", "b", "c"].into_iter().for_each(|id| store.hold(Arc::new(call(id).into())));
    store.close();
    std::fs::write(spool_of(&place, &store).join("2-call-a.json"), "{\"call\":").unwrap();
    relay.mend();
    written(&place.serve());
    assert_eq!((ids(&witness, all()), place.dropped()), (vec!["c".into()], 2));
}

#[test]
fn a_call_that_was_deleted_does_not_come_back_from_a_spool() {
    let (relay, place, witness) = linked();
    let store = place.serve();
    relay.cut();
    store.hold(Arc::new(call("a").into()));
    let mut left = message("m", 0, false);
    left.call_id = "a".into();
    leave(&store, left).unwrap();
    witness.write(|sql| tombstones::bury_call(sql, "a")).unwrap();
    relay.mend();
    written(&store);
    assert_eq!(
        [ids(&witness, all()), listed(&witness, MessageQuery::default()), delivered(&witness)].concat(),
        [""; 0]
    );
}
