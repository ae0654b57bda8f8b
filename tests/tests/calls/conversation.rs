//! Turn-taking, as the caller hears it.

use antiphon_tests::harness::{Antiphon, speech};
use antiphon_tests::mocks::Fault;

use crate::desk::{ANSWER, PITCH, QUESTION, desk, ms, number, text, vendors, words, words_in};

/// Ten seconds of the TTS mock.
fn long_answer() -> String {
    "We are open from eight in the morning until six. ".repeat(5).trim().into()
}

#[tokio::test]
async fn the_hosted_example_greets_answers_and_remembers() {
    let vendors = vendors().await;
    vendors.update(|script| script.stt.hears.push("And on Sunday?".into()));
    let server = Antiphon::hosted(&vendors).serve().await;
    let mut call = server.dial("hosted").await;
    let greeting = call.reply().await;
    assert_eq!((text(&greeting["agent_text"]), text(&greeting["source"])), ("Hello, how can I help?", "prompt"));
    assert!(greeting["latency_ms"].is_null() && greeting["caller_text"] == "");
    assert_eq!(words_in(&call.heard(), PITCH), 5);

    for question in [QUESTION, "And on Sunday?"] {
        let turn = call.exchange(&words()).await;
        assert_eq!(["caller_text", "agent_text", "source"].map(|key| text(&turn[key])), [question, ANSWER, "llm"]);
        assert!(number(&turn["latency_ms"]) > 0.0 && turn["interrupted"] == false, "{turn:#}");
        assert_eq!(words_in(&call.heard(), PITCH), 6);
    }
    let seen = vendors.seen();
    let asked = seen.llm_requests.last().unwrap();
    assert!(asked.messages().ends_with(&[("user", QUESTION), ("assistant", ANSWER), ("user", "And on Sunday?")]));
    assert!(asked.warm && seen.complaints.is_empty(), "{seen:#?}");
    assert!(call.is_unbroken());

    assert_eq!(call.hang_up().await["end_cause"], "caller_hung_up");
    let exit = server.stop().await;
    assert_eq!(exit.stdout.lines().filter(|line| line.contains(" turn ") && line.contains("ttft")).count(), 2);
    assert!(!exit.stdout.contains("Sunday") && !exit.stderr.contains("Sunday"), "{exit:#?}");
}

#[tokio::test]
async fn t9_words_over_the_agent_stop_it_and_history_keeps_only_what_was_played() {
    let (vendors, antiphon) = desk("").await;
    vendors.update(|script| {
        script.stt.hears.push("Wait, what about Sunday?".into());
        script.llm.replies = vec![long_answer()];
    });
    let server = antiphon.serve().await;
    let mut call = server.dial("agent").await;
    call.say(&words()).await;
    call.hears(ms(1000)).await;
    vendors.update(|script| (script.llm.replies, script.tts.pitch) = (vec![ANSWER.into()], 900.0));
    call.say(&words()).await;
    let record = call.until(|record| record["turns"][1]["finished"] == true).await;

    let (cut, played) = (&record["turns"][0], text(&record["turns"][0]["agent_text"]));
    assert!(cut["interrupted"] == true && long_answer().starts_with(played), "{cut:#}");
    let (recorded, heard) = (played.split(' ').count() as u32, words_in(&call.all_heard(), PITCH));
    assert!(heard < 40 && recorded.abs_diff(heard) <= 2, "{recorded} words are recorded, and {heard} were heard");
    assert_eq!(words_in(&call.heard(), PITCH), 0);
    let seen = vendors.seen();
    let messages = seen.llm_requests.last().unwrap().messages();
    assert!(messages.ends_with(&[("assistant", played), ("user", "Wait, what about Sunday?")]), "{messages:?}");
}

#[tokio::test]
async fn t6_a_murmur_over_the_agent_pauses_it_and_every_word_is_still_heard() {
    let (vendors, antiphon) = desk("").await;
    vendors.update(|script| {
        script.stt.hears.push("Mm-hm.".into());
        script.llm.replies = vec!["We are open from eight in the morning until six, on every day but Sunday.".into()];
    });
    let server = antiphon.serve().await;
    let mut call = server.dial("agent").await;
    call.say(&words()).await;
    call.hears(ms(600)).await;
    let turn = call.exchange(&speech::recording("digits/1")).await;
    assert!(turn["interrupted"] == false && turn["caller_text"] == QUESTION, "{turn:#}");
    assert_eq!(words_in(&call.all_heard(), PITCH), 15);
    assert!(call.all_heard().stretches().len() > 1);
}

#[tokio::test]
async fn s11_keys_stop_the_agent_and_make_one_turn() {
    let (vendors, antiphon) = desk(&format!("greeting = \"{}\"", long_answer())).await;
    let server = antiphon.serve().await;
    let mut call = server.dial("agent").await;
    call.hears(ms(400)).await;
    call.press("1123#").await;
    let record = call.until(|record| record["turns"][1]["finished"] == true).await;
    assert_eq!(record["turns"][0]["interrupted"], true);
    assert_eq!(["keys", "caller_text", "agent_text"].map(|key| text(&record["turns"][1][key])), ["1123#", "", ANSWER]);
    assert!(words_in(&call.all_heard(), PITCH) < 40);
    assert!(vendors.seen().llm_requests.last().unwrap().messages().last().unwrap().1.contains("1123#"));
}

#[tokio::test]
async fn t10_a_silent_caller_is_prompted_and_then_hears_a_goodbye_and_a_bye() {
    let (_vendors, antiphon) = desk("[idle]\nafter = \"1s\"\nprompt = \"Hello?\"\ngoodbye = \"Bye for now.\"").await;
    let server = antiphon.serve().await;
    let mut call = server.dial("agent").await;
    let record = call.hung_up().await;
    assert_eq!([0, 1].map(|turn| text(&record["turns"][turn]["agent_text"])), ["Hello?", "Bye for now."]);
    assert_eq!((text(&record["end_cause"]), words_in(&call.all_heard(), PITCH)), ("idle", 4));
}

#[tokio::test]
async fn r9_a_failed_request_ends_in_speech_and_the_next_turn_works() {
    let (vendors, antiphon) = desk("[fallback]\napology = \"Say again?\"").await;
    let server = antiphon.serve().await;
    let mut call = server.dial("agent").await;
    vendors.update(|script| script.llm.faults = Fault::Refuse(500).always());
    let turn = call.exchange(&words()).await;
    assert_eq!((text(&turn["source"]), words_in(&call.heard(), PITCH)), ("fallback", 2));
    vendors.update(|script| script.llm.faults = Default::default());
    assert_eq!(call.exchange(&words()).await["agent_text"], ANSWER);
}
