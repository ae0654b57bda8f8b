//! Deletion and retention, as an operator uses them. The callers are fictional.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use antiphon_tests::harness::{Antiphon, Call, Exit, Server};
use antiphon_tests::mocks::{Script, Vendors};
use serde_json::{Value, json};

use crate::admission::hosted_with;

const KEEPING: &str = "record = true\nreplay = true";
const PATIENCE: Duration = Duration::from_secs(90);

async fn delete(server: &Server, path: &str) -> (u16, Value) {
    let response = server.api.client.delete(server.api.url(path)).send().await.unwrap();
    (response.status().as_u16(), response.json().await.unwrap())
}

async fn dial(server: &Server, number: &str) -> (Call, String) {
    let mut phone = server.phone("hosted").await;
    phone.number = number.into();
    let call = server.dial_from(phone, &[]).await;
    let id = call.record().await["id"].as_str().unwrap().to_owned();
    (call, id)
}

fn files(antiphon: &Antiphon, id: &str) -> [PathBuf; 2] {
    ["wav", "replay"].map(|kind| antiphon.data().join(format!("recordings/{id}.{kind}")))
}

async fn until(what: &str, condition: impl AsyncFn() -> bool) {
    let began = Instant::now();
    while !condition().await {
        assert!(began.elapsed() < PATIENCE, "gave up waiting until {what}");
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}

async fn until_files(antiphon: &Antiphon, id: &str, are_there: bool) {
    let what = format!("the files of {id} are there: {are_there}");
    until(&what, async || files(antiphon, id).iter().all(|file| file.exists() == are_there)).await;
}

/// Returns its id.
async fn whole_call(antiphon: &Antiphon, server: &Server, number: &str) -> String {
    let (mut call, id) = dial(server, number).await;
    call.hang_up().await;
    until_files(antiphon, &id, true).await;
    id
}

async fn command(antiphon: &Antiphon, name: &str, arguments: &[&str], input: &str) -> Exit {
    antiphon.without_agents().args(arguments).run(name, input).await
}

#[tokio::test]
async fn a_call_is_deleted_by_the_api_and_a_caller_by_the_command() {
    let vendors = Vendors::start(Script::default()).await;
    let antiphon = hosted_with(&vendors, KEEPING);
    let nowhere = command(&antiphon, "delete", &["--caller", "6175550142"], "").await;
    assert!(nowhere.code == Some(1) && nowhere.stderr.contains("--data"), "{nowhere:?}");
    let server = antiphon.serve().await;
    let hers = whole_call(&antiphon, &server, "+16175550142").await;
    let neighbours = whole_call(&antiphon, &server, "+19175550142").await;
    let (mut live, id) = dial(&server, "6175550142").await;
    let path = format!("/api/calls/{id}");
    for path in [&path, "/api/callers/+1%20617%20555%200142"] {
        let (status, body) = delete(&server, path).await;
        assert!(status == 409 && body["error"].as_str().unwrap().contains("is live"), "{status} {body}");
    }
    live.hang_up().await;
    for wrong in [&format!("{path}?dryrun=true"), "/api/callers/anonymous", "/api/callers/%25"] {
        assert_eq!(delete(&server, wrong).await.0, 400, "{wrong}");
    }
    assert_eq!(delete(&server, &path).await, (200, json!({"calls": [id], "messages": 0, "kept": []})));
    assert_eq!(server.api.request(&path).send().await.unwrap().status(), 404);
    assert_eq!(delete(&server, &path).await.0, 404);
    until_files(&antiphon, &id, false).await;

    let exit = command(&antiphon, "delete", &["--caller", "(617) 555-0142"], "").await;
    assert_eq!(exit.stdout, format!("Deleted 1 call and 0 messages.\n  {hers}\n"), "{exit:?}");
    assert!(!files(&antiphon, &hers).iter().any(|file| file.exists()));
    server.stop().await;
    let left = antiphon.serve().await.api.calls("").await;
    assert_eq!(left.iter().map(|call| &call["id"]).collect::<Vec<_>>(), [&json!(neighbours)]);
    until_files(&antiphon, &neighbours, true).await;
}

#[tokio::test]
async fn files_go_from_another_nodes_disk_whether_it_is_up_or_down() {
    let (vendors, database) = (Vendors::start(Script::default()).await, antiphon_postgres::new_database());
    let [one, other] = [(); 2].map(|()| hosted_with(&vendors, KEEPING).args(["--database", &database]));
    let (asked, holder) = (one.serve().await, other.serve().await);
    let first = whole_call(&other, &holder, "6175550142").await;
    let second = whole_call(&other, &holder, "6175550143").await;
    until("both are counted", async || asked.api.get("/api/outcomes").await["calls"] == 2).await;
    let (mut live, id) = dial(&holder, "6175550144").await;
    until("it is seen live", async || asked.api.get("/api/stats").await["live_calls"] == 1).await;
    assert_eq!(asked.api.calls("live=true").await[0]["id"], id);
    live.hang_up().await;

    assert_eq!(delete(&asked, "/api/callers/6175550142").await.1["calls"], json!([first]));
    until_files(&other, &first, false).await;
    holder.stop().await;
    assert_eq!(delete(&asked, &format!("/api/calls/{second}")).await.0, 200);
    until_files(&other, &second, true).await;
    let _holder = other.serve().await;
    until_files(&other, &second, false).await;
    until_files(&other, &id, true).await;
}

#[tokio::test]
async fn imported_calls_expire_by_age_and_new_ones_stay() {
    let vendors = Vendors::start(Script::default()).await;
    let antiphon = hosted_with(&vendors, KEEPING);
    let server = antiphon.serve().await;
    let new = whole_call(&antiphon, &server, "6175550142").await;
    let mut call = server.api.get(&format!("/api/calls/{new}")).await;
    let old = "00000000-0000-7000-8000-000000000001";
    let mut lines = format!("\u{feff}{call}\r\n\r\n");
    (call["id"], call["started_at"]) = (json!(old), json!("2001-01-01T00:00:00Z"));
    lines += &call.to_string();
    let exit = command(&antiphon, "import", &[], &lines).await;
    assert!(exit.stdout.starts_with("Added 1 of 2."), "{exit:?}");
    let exit = command(&antiphon, "import", &[], &lines.replace(old, "../x")).await;
    assert!(exit.code == Some(2) && exit.stderr.contains("line 3: a call's id"), "{exit:?}");
    for file in files(&antiphon, old) {
        std::fs::File::create(file).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    }
    assert_eq!(server.api.calls("").await.len(), 2);
    server.stop().await;

    let server = antiphon.clone().args(["--retention", "30d"]).serve().await;
    until("the old call has gone", async || server.api.calls("").await.len() == 1).await;
    until_files(&antiphon, old, false).await;
    assert_eq!(server.api.calls("").await[0]["id"], new);
    until_files(&antiphon, &new, true).await;
}
