//! What scripts can set and assert beyond words and tools, and how often they pass.

use antiphon_tests::harness::Antiphon;
use antiphon_tests::mocks::{Script, Vendors};

use crate::{DENTIST, hosted, office, test};

fn with_script(office: Antiphon, script: &str) -> Antiphon {
    std::fs::write(office.folder().join("a.test.toml"), script).unwrap();
    office
}

const RIGHT: &str = r#"
from = "6175550142"
[[call]]
turns = [
  { press = "2", message = false, language = "en" },
  { say = "My tooth broke", values.message.text = "My tooth broke", not.step = "message.text" },
  { say = "Yes", understood.answers.message.urgent = true, message = { text = "tooth", urgent = true } },
]
message.call_back = "6175550142"
[[call]]
messages = "failed"
turns = [{ press = "2" }, "My tooth broke", { say = "Yes", never = "It is sent", message = false }]
[[call]]
turns = [{ press = "0", transfers_to = "desk", sends_keys = "" }]
[[call]]
direction = "out"
answered_by = "machine"
vars.office = "Elm Street"
turns = [{ says = "call Elm Street", ends = "hang_up" }]
"#;

#[tokio::test]
async fn messages_values_transfers_and_calls_out_are_asserted_and_each_check_can_fail() {
    let office = with_script(office(DENTIST), RIGHT);
    let exit = test(&office, &["a.test.toml"]).await;
    assert!(exit.stdout.ends_with("4 passed, 0 failed\n"), "{exit:?}");
    assert!(test(&office, &["--shard", "2/3"]).await.stdout.starts_with("ok   ./a.test.toml: call 2\n1 passed"));

    let wrong = r#"
[[call]]
turns = [{ press = "2" }, "My tooth broke", { say = "No", message.urgent = true, values.message.text = "x", language = "es", understood.x = 1, not.outcome = "message" }]
message = false
[[call]]
turns = [{ press = "0", transfers_to = "nurse", sends_keys = "1" }]
"#;
    let exit = test(&with_script(office.clone(), wrong), &["a.test.toml"]).await;
    for fault in [
        "3: expected a message like {\"urgent\":true}, but found [{\"text\":\"My tooth broke\"",
        "3: expected the values",
        "3: expected the language `es`, but it was `en`",
        "3: expected the agent to understand {\"x\":1}",
        "3: the agent did just what `not` rules out",
        "6: expected the target `nurse`, but it was `desk`",
        "6: expected the keys sent `1`, but it was none",
    ] {
        assert!(exit.stdout.contains(fault), "{fault}: {exit:?}");
    }
    for (line, cause) in [("vars.ofice = 'x'", "did you mean `office`?"), ("answered_by = 'machine'", "add direction")]
    {
        let exit = test(&with_script(office.clone(), &format!("{line}\n{wrong}")), &["a.test.toml"]).await;
        assert!(
            exit.code == Some(2) && exit.stderr.contains("a.test.toml:1:") && exit.stderr.contains(cause),
            "{exit:?}"
        );
    }
}

#[tokio::test]
async fn repeating_gives_the_share_of_the_llms_replies_that_pass() {
    let mut script = Script::default();
    script.llm.replies = ["To confuse flies.", "To confuse flies.", "To confuse flies.", "Nobody knows."]
        .repeat(2)
        .into_iter()
        .map(Into::into)
        .collect();
    let vendors = Vendors::start(script).await;
    let calls = "[[call]]\nname = 'zebras'\nturns = [{ say = 'Why are zebras striped?', says = 'flies' }]";
    let office = with_script(hosted(&vendors, ""), calls);
    let exit = test(&office, &["a.test.toml", "--repeat", "4"]).await;
    assert_eq!(exit.code, Some(1));
    for line in [
        "FAIL a.test.toml: zebras: passed 3 of 4 (75%)\n     line 3: the LLM's reply passed 3 of 4 (75%)\n",
        "agent: Nobody knows.",
        "a.test.toml:3: expected the agent to say \"flies\" (in 1 of 4)\n",
        "Replies from an LLM passed 3 of 4 (75%)\n",
    ] {
        assert!(exit.stdout.contains(line), "{line}: {exit:?}");
    }
    assert_eq!(test(&office, &["--repeat", "4", "--min-pass", "75"]).await.code, Some(0));
    assert_eq!(test(&office, &["--repeat", "0"]).await.code, Some(2));
}
