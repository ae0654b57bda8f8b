use super::made_up::{add, ended, id};
use super::*;
use crate::store::search::NEWEST_READ;

on_both!(
    text_is_found_through_the_index_as_it_is_in_memory,
    timings_are_those_of_the_records_once_each_whichever_node_has_the_call,
);

/// The calls that are searched for lie behind more than are read without the index.
fn text_is_found_through_the_index_as_it_is_in_memory(place: Place) {
    let mut dice = fastrand::Rng::with_seed(9);
    let letters: Vec<_> = "abAB  %_\\\"'*É予約-1\0".chars().collect();
    let mut words = |length| (0..length).map(|_| letters[dice.usize(..letters.len())]).collect::<String>();
    let mut old: Vec<_> = (0..40).map(|second| ended(second, "", &words(40))).collect();
    // The very last letter of a text.
    old[0].turns[0].agent_text = "\u{2603}".into();
    let store = place.open();
    store.use_extensions().unwrap();
    add(&store, old.clone());
    add(&store, (0..NEWEST_READ as i64).map(|second| ended(100 + second, "", "no")));

    let mut terms: Vec<_> = (0..60).map(|round| words(1 + round % 4)).collect();
    let said = |call: &CallRecord| call.turns[0].caller_text.clone();
    terms.extend(old.iter().enumerate().map(|(length, call)| said(call).chars().skip(3).take(1 + length).collect()));
    terms.push("\u{2603}".into());
    let mut hits = 0;
    for term in terms.into_iter().filter(|term| !texts::of(&ended(111, "", "no")).contains(&texts::fold(term))) {
        let query = Query { text: Some(term), limit: 7, ..Query::default() };
        let expected: Vec<_> =
            old.iter().rev().filter(|call| query.matches(call)).map(|call| &call.id).take(7).collect();
        hits += usize::from(!expected.is_empty());
        assert_eq!(ids(&store, query.clone()).iter().collect::<Vec<_>>(), expected, "{:?}", query.text);
    }
    assert!(hits > 40, "{hits}");
    let common = |tenant: &str| Query { text: Some("GO ON".into()), tenant: Some(tenant.into()), limit: 1, ..all() };
    assert_eq!(ids(&store, common("north")), [id(99 + NEWEST_READ as i64)]);
    assert_eq!(ids(&store, common("south")), [""; 0]);
}

fn timings_are_those_of_the_records_once_each_whichever_node_has_the_call(place: Place) {
    let store = place.open();
    let mut calls = [1, 2, 3].map(|second| ended(second, "", "a filling"));
    calls[0].turns = vec![calls[0].turns[0].clone(); 40];
    (calls[1].ended_at, calls[2].tenant) = (None, "south".into());
    for call in calls.iter().chain(&calls) {
        store.write(|sql| calls::put(sql, call, call.started_at)).unwrap();
    }
    let north = Query { tenant: Some("north".into()), ..all() };
    let mut timed = store.timings(&north).unwrap();
    let mut expected = [&calls[1], &calls[0]].map(TimedCall::of);
    timed.iter_mut().chain(&mut expected).for_each(|call| call.timings.sort_by(|a, b| a.stage.cmp(&b.stage)));
    assert_eq!(timed, expected);
    assert_eq!((timed[0].is_live, timed[1].timings.len()), (true, 80));
    assert_eq!(ids(&store, Query { text: Some("filling".into()), ..north }), [id(2), id(1)]);
}
