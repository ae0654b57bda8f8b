use super::*;

on_both!(queries_give_the_same_calls_from_memory_and_from_disk);

fn queries_give_the_same_calls_from_memory_and_from_disk(place: Place) {
    let store = place.open();
    for (id, words) in [("a", "100% Émile"), ("b", "'; DROP TABLE calls"), ("c", "100 Émile")] {
        live_call(&store, id, words);
    }
    let calls = [("d", "in", "sip:+16175550142@pbx.example", None), ("e", "out", "6175550199", Some("moved"))];
    for (hour, (id, direction, from, outcome)) in calls.into_iter().enumerate() {
        let mut call = call(id);
        (call.ended_at, call.end_cause, call.turns[0].caller_text) = Default::default();
        (call.direction, call.from, call.to) = (direction.into(), from.into(), "tel:+1-917-555-0142".into());
        (call.outcome, call.started_at, call.tenant) = (outcome.map(Into::into), at(3_600 * hour as i64), id.into());
        call.values.insert("identify.number".into(), format!("202555010{hour}").into());
        store.hold(Arc::new(call.into()));
    }
    let by_number = |store: &Store, typed: &str| ids(store, Query { number: Some(typed.into()), ..all() });
    let check = |store: &Store| {
        assert_eq!(ids(store, Query { limit: 2, ..all() }), ["e", "d"]);
        assert_eq!(ids(store, Query { limit: 1, before: Some(Before::Call("b".into())), ..all() }), ["a"]);
        assert_eq!(ids(store, Query { text: Some("0% é".into()), ..all() }), ["a"]);
        assert_eq!(ids(store, Query { text: Some("'; drop".into()), ..all() }), ["b"]);
        assert!(ids(store, Query { sip_call_id: Some("other".into()), ..all() }).is_empty());
        assert_eq!(by_number(store, "617.555.0142"), ["d"]);
        assert_eq!(by_number(store, "555 0142"), ["e", "d"]);
        assert_eq!(by_number(store, "+1 (202) 555-0101"), ["e"], "a number that was given in the call");
        for nobody in ["6175550199", "' OR 1", "%", "?"] {
            assert_eq!(by_number(store, nobody), [""; 0], "{nobody}");
        }
        assert_eq!(ids(store, Query { since: Some(at(0)), until: Some(at(3_600)), ..all() }), ["d"]);
        assert_eq!(ids(store, Query { outcome: Some("moved".into()), direction: Some("out".into()), ..all() }), ["e"]);
        assert_eq!(ids(store, Query { outcome: Some("-".into()), ..all() }), ["d"]);
        assert_eq!(ids(store, Query { tenant: Some("d".into()), number: Some("0142".into()), ..all() }), ["d"]);
    };
    check(&store);
    store.close();
    check(&place.open());
}
