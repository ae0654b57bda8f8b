//! `antiphon test --from-call`.

use antiphon_tests::harness::Antiphon;
use antiphon_tests::mocks::{Script, Vendors};
use serde_json::Value;

use crate::{MOVE, NUMBER, chat, hosted, id, test};

async fn assert_replays(office: &Antiphon, call: &Value) -> String {
    let file = format!("{}.test.toml", id(call));
    let made = test(office, &["--from-call", id(call), "--output", &file]).await;
    assert_eq!((made.code, &*made.stderr), (Some(0), ""));
    let (run, script) = (test(office, &[&file]).await, std::fs::read_to_string(office.folder().join(file)).unwrap());
    assert!(run.stdout.ends_with("1 passed, 0 failed\n"), "{script}\n{run:?}");
    script
}

#[tokio::test]
async fn a_stored_call_replays_with_its_clock_variables_and_tools_and_its_words_stay_text() {
    let vendors = Vendors::start(Script::default()).await;
    let office = hosted(&vendors, "").env("SECRET", "hunter2");
    let odd = r#"Say "${SECRET}" \ {{vars.office}} ''' }] # $${x}"#;
    chat(&office, &["--from", NUMBER, "--var", "office=${SECRET}"], &format!("{MOVE}/press 2\n{odd}\nYes\n")).await;
    chat(&office, &["--from", NUMBER, "--out"], "Yes\n").await;
    let server = office.serve().await;
    let mut call = server.dial("dentist").await;
    call.reply().await;
    call.press("0").await;
    call.transfer("486 Busy Here").await;
    call.until(|record| record["turns"][2]["finished"] == true).await;
    let by_phone = call.hang_up().await;
    assert_eq!(by_phone["transfers"][0]["name"], "desk", "{by_phone:#}");
    let calls = server.api.calls("").await;

    // The stubs answer, whatever has become of the database.
    std::fs::write(office.folder().join("dentist.sql"), format!("{}DELETE FROM visits;", include_str!("dentist.sql")))
        .unwrap();
    let script = assert_replays(&office, &calls[2]).await;
    for line in ["agent = \"agent.toml\"", "now = \"2031-05-06T08:10:00\"", "with.move = { visit = 71"] {
        assert!(script.contains(line), "{script}");
    }
    let told = test(&office, &["--verbose", "--only", id(&calls[2])]).await.stdout;
    assert!(told.contains(&format!("caller: {odd}\n")) && !told.contains("hunter2"), "{told}");

    assert!(assert_replays(&office, &calls[1]).await.contains("answered_by = \"person\""));
    assert!(assert_replays(&office, &by_phone).await.contains("Nobody is in."));

    for (arguments, code, cause) in [
        (&["--from-call", "0000"][..], 2, "holds no call \"0000\""),
        (&["--from-call", id(&by_phone), "--wrong", "99"], 2, "--wrong must be one of this call's turns"),
        (&["--from-call", id(&by_phone), "--output", "agent.toml"], 1, "cannot write agent.toml: File exists"),
        (&["--from-call", id(&by_phone), "--data", "elsewhere"], 1, "elsewhere holds no calls"),
    ] {
        let exit = test(&office, arguments).await;
        assert!(exit.code == Some(code) && exit.stderr.contains(cause), "{exit:?}");
    }
}
