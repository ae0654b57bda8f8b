//! What a hosted LLM and the store see of a caller's details. The people are fictional.

use antiphon_tests::harness::{Antiphon, speech};
use antiphon_tests::mocks::{Interims, Script, Vendors};
use serde_json::Value;

use crate::{agent, answer, talk};

const WHO: &str = "Hello, this is Marisol Quintero, born on the fifth of March, nineteen eighty-four.";
const NUMBERS: &str =
    "My phone is four one five, five five five, oh one three two, and my card is 4111 1111 1111 1111.";
const SECRETS: [&str; 9] = ["marisol", "quintero", "march", "eighty", "1984", "five five", "0132", "4111", "1111"];

const PATIENTS: &str = r#"
gateway.redact = true
database.schema = "schema.sql"
tools.find.arguments = { last_name = "string", born = "string" }
tools.find.sql = "SELECT first_name, member FROM patients WHERE last_name = :last_name AND born = :born"
"#;
const SCHEMA: &str = "CREATE TABLE patients (first_name TEXT, last_name TEXT, born TEXT, member INTEGER);
    INSERT INTO patients VALUES ('Marisol', 'Quintero', '1984-03-05', 7731905);";

async fn vendors() -> Vendors {
    let mut script = Script::default();
    script.stt.hears = vec![WHO.into(), NUMBERS.into()];
    (script.stt.interims, script.stt.gap) = (Interims::Whole, std::time::Duration::from_millis(700));
    script.tts.word_length = std::time::Duration::from_millis(60);
    script.llm.cued =
        vec![("this is", "Thanks, [NAME_1] [NAME_2], born [DOB_1]."), ("My phone", "I have [PHONE_1] and [CARD_1].")];
    Vendors::start(script).await
}

/// Long enough to have held the words that the mock hears in it.
fn sentence() -> Vec<i16> {
    speech::recording("hello-world").repeat(3)
}

fn assert_none_in(text: &str, secrets: &[&str]) {
    let text = text.to_lowercase();
    assert!(!secrets.iter().any(|secret| text.contains(secret)), "{text}");
}

fn all_sent(vendors: &Vendors) -> String {
    vendors.seen().llm_requests.iter().map(|request| request.body.to_string()).collect()
}

fn transcript(record: &Value) -> Vec<&str> {
    let turns = record["turns"].as_array().unwrap().iter();
    turns.flat_map(|turn| [&turn["caller_text"], &turn["agent_text"]]).map(|text| text.as_str().unwrap()).collect()
}

#[tokio::test]
async fn on_a_call_the_llm_never_gets_what_was_spoken_and_the_caller_hears_it_read_back() {
    let vendors = vendors().await;
    let server = Antiphon::agent(&agent("desk", &vendors, "gateway.redact = true")).serve().await;
    let mut call = server.dial("desk").await;
    for read_back in [
        "Thanks, Marisol Quintero, born fifth of March, nineteen eighty-four.",
        "I have four one five, five five five, oh one three two and 4111 1111 1111 1111.",
    ] {
        let turn = call.exchange(&sentence()).await;
        assert!(turn["agent_text"] == read_back && turn["interrupted"] == false, "{turn:#}");
        assert!(turn["gateway"]["gateway.redaction"]["ceiling_ms"] == 50.0, "{turn:#}");
        assert!(!call.heard().audible().is_zero());
    }
    let seen = vendors.seen();
    let voiced = seen.tts_texts.join(" ").to_lowercase().replace(',', "");
    for said in ["marisol quintero", "fifth of march", "five five five oh one three two", "four one one one"] {
        assert!(voiced.contains(said), "{said}: {voiced}");
    }
    assert_none_in(&all_sent(&vendors), &SECRETS);
    let history = [
        ("user", "Hello, this is [NAME_1] [NAME_2], born on the [DOB_1]."),
        ("assistant", "Thanks, [NAME_1] [NAME_2], born [DOB_1]."),
        ("user", "My phone is [PHONE_1], and my card is [CARD_1]."),
    ];
    assert_eq!(seen.llm_requests.last().unwrap().messages()[1..], history);
    assert!(server.api.text("/metrics").await.contains(r#"stage="gateway.redaction""#));
}

#[tokio::test]
async fn a_tool_gets_the_real_values_and_its_result_is_redacted_in_turn() {
    let vendors = vendors().await;
    let find = r#"@find {"last_name": "[NAME_2]", "born": "[DOB_1]"}"#;
    vendors
        .update(|script| script.llm.cued = vec![("this is", find), ("rows", "[NAME_1], you are member [NUMBER_1].")]);
    let antiphon = Antiphon::agent(&agent("desk", &vendors, PATIENTS));
    std::fs::write(antiphon.folder().join("schema.sql"), SCHEMA).unwrap();
    let server = antiphon.serve().await;
    let (text, details) = answer(&server, talk("desk", &[WHO])).await;
    assert_eq!((&*text, &details["tools"][0]), ("Marisol, you are member 7731905.", &"find".into()));
    answer(&server, talk("desk", &[WHO, &text, "Thank you."])).await;
    assert!(all_sent(&vendors).contains("Tools already run"));
    assert_none_in(&all_sent(&vendors), &[&SECRETS[..], &["7731905"]].concat());
}

#[tokio::test]
async fn stored_transcripts_hold_placeholders_from_calls_and_from_chat() {
    let vendors = vendors().await;
    vendors.update(|script| script.llm.cued = vec![("this is", "Thank you, Marisol.")]);
    let antiphon = Antiphon::agent(&agent("desk", &vendors, "gateway.redact_transcripts = true"));
    let typed = antiphon.run("chat", &format!("{WHO}\n")).await;
    assert_eq!(typed.stdout, "Thank you, Marisol.\n", "{typed:?}");

    let server = antiphon.serve().await;
    let mut call = server.dial("desk").await;
    call.exchange(&sentence()).await;
    let stored = ["Hello, this is [NAME_1] [NAME_2], born on the [DOB_1].", "Thank you, [NAME_1]."];
    assert_eq!(transcript(&call.hang_up().await), stored);
    let chat = server.api.calls("").await.pop().unwrap();
    assert_eq!(transcript(&server.api.get(&format!("/api/calls/{}", chat["id"].as_str().unwrap())).await), stored);
    server.stop().await;
    let on_disk = String::from_utf8_lossy(&std::fs::read(antiphon.data().join("calls.sqlite")).unwrap()).into_owned();
    assert!(on_disk.contains("[NAME_2]"));
    assert_none_in(&on_disk, &["marisol", "quintero", "eighty"]);
}
