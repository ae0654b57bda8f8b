use super::made_up::{add, ended, id, message_of};
use super::*;
use crate::store::retention::Age;

on_both!(
    a_deleted_call_leaves_nothing_and_is_not_written_again,
    a_caller_is_deleted_with_no_neighbour_and_in_one_tenant,
    a_live_call_or_a_number_of_two_countries_deletes_nothing,
    each_kind_expires_at_its_own_age_and_nothing_by_default,
);

const HERS: &str = "sip:+16175550142@pbx.example";
/// Each table that names a call, and the column that does.
const TABLES: [(&str, &str); 6] = [
    ("calls", "id"),
    ("call_numbers", "call_id"),
    ("call_texts", "call_id"),
    ("outbox", "call_id"),
    ("messages", "call_id"),
    ("stage_timings", "call_id"),
];
const ALL: [&str; 8] = ["calls", "call_numbers", "call_texts", "outbox", "messages", "stage_timings", "wav", "replay"];

/// With a message, an owed webhook and both files.
fn add_with_all(store: &Store, call: CallRecord) {
    let owed = Delivery { call_id: call.id.clone(), ..delivery(&call.id, 0) };
    for kind in ["wav", "replay"] {
        let file = std::fs::File::create(store.recording(&call.id).with_extension(kind)).unwrap();
        file.set_modified(call.started_at.into()).unwrap();
    }
    store.import(&[Imported::Message(message_of(&call).into()), Imported::Call(call.into())]).unwrap();
    store.write(|sql| outbox::add(sql, std::slice::from_ref(&owed))).unwrap();
}

/// The tables and the kinds of file that hold something of a call.
fn traces(store: &Store, second: i64) -> Vec<&'static str> {
    let tables = TABLES.into_iter().filter(|(table, column)| {
        let statement = format!("SELECT {column} FROM {table} WHERE {column} = $1");
        !store.read(|sql| sql.all(&statement, &[id(second).into()], |_| Ok(()))).unwrap().is_empty()
    });
    let files = ["wav", "replay"].into_iter().filter(|kind| store.recording(&id(second)).with_extension(kind).exists());
    tables.map(|(table, _)| table).chain(files).collect()
}

fn caller(number: &str) -> Subject {
    Subject::Caller(number.parse().unwrap())
}

fn written_late(store: &Store, call: CallRecord) {
    store.hold(Arc::new(Mutex::new(call)));
    store.flush().unwrap();
}

fn a_deleted_call_leaves_nothing_and_is_not_written_again(place: Place) {
    let store = place.open();
    add_with_all(&store, ended(1, HERS, "my xylophone"));
    add_with_all(&store, ended(2, HERS, "my trombone"));
    let subject = Subject::Call(id(1));
    assert_eq!(store.delete(&subject, Some("south"), false), Err(NotDeleted::Unknown));
    let foreseen = store.delete(&subject, None, true).unwrap();
    assert_eq!((&foreseen.calls, foreseen.messages, traces(&store, 1)), (&vec![id(1)], 1, ALL.into()));
    assert_eq!(store.delete(&subject, Some("north"), false), Ok(foreseen));
    assert_eq!((traces(&store, 1), traces(&store, 2)), (vec![], ALL.into()));
    assert_eq!(store.delete(&subject, None, false), Err(NotDeleted::Unknown));

    written_late(&store, ended(1, HERS, "again"));
    assert_eq!((traces(&store, 1), ids(&store, all())), (vec![], vec![id(2)]));

    let files = std::fs::read_dir(&store.folder).unwrap().filter_map(|file| std::fs::read(file.unwrap().path()).ok());
    let bytes = files.flatten().collect::<Vec<_>>();
    let is_on_disk = |word: &str| bytes.windows(word.len()).any(|part| part == word.as_bytes());
    assert_eq!((is_on_disk("xylophone"), is_on_disk("trombone")), (false, !store.is_shared()));
}

fn a_caller_is_deleted_with_no_neighbour_and_in_one_tenant(place: Place) {
    let store = place.open();
    let numbers =
        [HERS, "6175550142", "100", "+19175550142", "5550142", "+446175550142", "+16175550143", HERS, "2025550100"];
    let mut calls: Vec<_> = (0..).zip(numbers).map(|(second, from)| ended(second, from, "hello")).collect();
    (calls[2].direction, calls[2].to) = ("out".into(), "tel:+1-617-555-0142".into());
    calls[7].tenant = "south".into();
    calls[8].values.insert("identify.number".into(), "6175550142".into());
    calls.into_iter().for_each(|call| add_with_all(&store, call));
    let outlived = message_of(&ended(20, HERS, "its call has expired"));
    let mut typed = message_of(&ended(21, "", "from the text endpoint"));
    (typed.call_id, typed.call_back) = (String::new(), "6175550142".into());
    store.import(&[outlived, typed].map(|message| Imported::Message(message.into()))).unwrap();

    assert_eq!(store.delete(&caller("0142"), None, false).unwrap().calls, [""; 0]);
    let deleted = store.delete(&caller("(617) 555-0142"), Some("north"), false).unwrap();
    assert_eq!(deleted, Deleted { calls: [2, 1, 0].map(id).into(), messages: 5, kept: [8, 5, 4].map(id).into() });
    for second in 0..9 {
        assert_eq!(traces(&store, second), if second < 3 { &[][..] } else { &ALL }, "{second}");
    }

    // A node that was down brings one call of hers from before, and she calls again.
    written_late(&store, ended(30, HERS, "from a spool"));
    let later = Timestamp::now().as_second() + 1;
    written_late(&store, ended(later, HERS, "a new call"));
    assert_eq!(ids(&store, Query { number: Some("+16175550142".into()), ..all() }), [later, 8, 7, 4].map(id));
}

fn a_live_call_or_a_number_of_two_countries_deletes_nothing(place: Place) {
    let store = place.open();
    add(&store, [ended(1, HERS, ""), ended(3, "+442079460958", ""), ended(4, "+492079460958", "")]);
    let mut live = ended(2, HERS, "");
    live.ended_at = None;
    store.hold(Arc::new(Mutex::new(live)));
    for subject in [Subject::Call(id(2)), caller(HERS)] {
        assert_eq!(store.delete(&subject, None, false), Err(NotDeleted::Live(id(2))));
    }
    let both = NotDeleted::Ambiguous(vec!["+442079460958".into(), "+492079460958".into()]);
    assert_eq!(store.delete(&caller("020 7946 0958"), None, false), Err(both));
    assert_eq!(ids(&store, all()).len(), 4);
}

fn each_kind_expires_at_its_own_age_and_nothing_by_default(place: Place) {
    let store = place.open();
    // More than one batch of the oldest.
    (0..25).chain([600, 800, 950]).for_each(|second| add_with_all(&store, ended(second, HERS, "hello")));
    let mut live = ended(50, HERS, "");
    live.ended_at = None;
    written_late(&store, live);
    std::fs::File::create(store.recording(&id(50))).unwrap().set_modified(at(50).into()).unwrap();
    let expire = |ages: &Retention| {
        let batches = std::iter::from_fn(|| store.expire_rows(ages, at(1_000)).unwrap().then_some(())).count();
        store.expire_files(ages, at(1_000)).map(|()| batches).unwrap()
    };
    assert_eq!((expire(&Retention::default()), traces(&store, 0)), (0, ALL.into()));

    let age = |text| Some(Age::parse(text).unwrap());
    let ages = Retention {
        retention: age("5min"),
        retain_recordings: age("100s"),
        retain_timings: age("10min"),
        ..Retention::default()
    };
    assert!(expire(&ages) > 1);
    (0..25).for_each(|second| assert_eq!(traces(&store, second), [""; 0]));
    assert_eq!(traces(&store, 600), ["stage_timings"]);
    assert_eq!(traces(&store, 800), ALL.into_iter().filter(|&kind| kind != "wav").collect::<Vec<_>>());
    assert_eq!(traces(&store, 950), ALL);
    assert_eq!(traces(&store, 50), ["calls", "call_numbers", "wav"]);
}

#[test]
fn an_age_has_a_unit_that_cannot_be_mistaken() {
    for wrong in ["30", "6m", "0d", "-3d", "3d ago", "", "soon"] {
        assert!(Age::parse(wrong).is_err(), "{wrong}");
    }
    let ages = |records, files| Retention {
        retention: Age::parse(records).ok(),
        retain_recordings: Age::parse(files).ok(),
        ..Retention::default()
    };
    assert_eq!(ages("9999y", "2 weeks").shortest(at(10_000_000)), Some(Duration::from_secs(14 * 86_400)));
    assert!(ages("6mo", "90d").check().is_ok() && ages("90d", "6mo").check().is_err());
}
