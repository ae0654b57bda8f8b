//! `check` and `chat`.

use antiphon_tests::harness::{Antiphon, repository};
use antiphon_tests::mocks::{Script, Vendors};
use serde_json::Value;

use crate::bad_input::fails;
use crate::desk::{ANSWER, desk, text};

#[tokio::test]
async fn check_passes_every_example_and_contacts_nobody() {
    let vendors = Vendors::start(Script::default()).await;
    let examples = repository("examples").read_dir().unwrap().map(|folder| folder.unwrap().path().join("agent.toml"));
    let examples: Vec<_> = examples.filter(|file| file.is_file()).collect();
    assert!(examples.len() >= 2);
    for example in examples {
        let exit = Antiphon::file(&example).envs(vendors.environment()).run("check", "").await;
        assert_eq!((exit.code, &*exit.stderr), (Some(0), ""), "{}", example.display());
    }
    let seen = vendors.seen();
    assert_eq!((seen.stt_streams.len(), seen.llm_connections, seen.tts_connections), (0, 0, 0));
}

#[tokio::test]
async fn check_finds_a_number_that_two_agents_share() {
    let first = Antiphon::agent("name = \"sales\"\nnumbers = [\"555-0100\"]");
    let both = first.and_agent("other.toml", "name = \"support\"\nnumbers = [\"555 0100\"]");
    fails(&both, "check", 2, &["other.toml", "agent.toml", "0100"]).await;
}

#[tokio::test]
async fn chat_prints_the_greeting_and_a_line_for_each_line_and_keeps_the_call() {
    let (vendors, antiphon) = desk("greeting = \"Hello.\"").await;
    vendors.update(|script| script.llm.replies.push("Closed on **Sunday**.".into()));
    let typed = "\u{feff}When do you open?\r\n\nAnd \"Sunday\"?";
    let exit = antiphon.clone().args(["--json", "--from", "+15550123"]).run("chat", typed).await;
    assert_eq!((exit.code, &*exit.stderr), (Some(0), ""));
    let lines: Vec<Value> = exit.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let said: Vec<_> = lines.iter().map(|line| (text(&line["agent_text"]), text(&line["source"]))).collect();
    assert_eq!(said, [("Hello.", "prompt"), (ANSWER, "llm"), ("", "prompt"), ("Closed on Sunday.", "llm")]);
    assert!(lines.iter().all(|line| line["tools"] == serde_json::json!([])));
    let seen = vendors.seen();
    let history = [("user", "When do you open?"), ("assistant", ANSWER), ("user", "And \"Sunday\"?")];
    assert!(seen.llm_requests.last().unwrap().messages().ends_with(&history), "{seen:#?}");

    let kept = antiphon.serve().await.api.calls("").await;
    assert_eq!(["transport", "from"].map(|key| text(&kept[0][key])), ["chat", "+15550123"]);
    assert_eq!(antiphon.run("chat", "Hi\n").await.stdout, format!("Hello.\n{ANSWER}\n"));
}
