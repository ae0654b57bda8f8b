//! `antiphon call`, against our own server.

use antiphon_tests::harness::{Antiphon, Sound, phone};

use crate::desk::{PITCH, desk, text, words, words_in};

#[tokio::test]
async fn a_file_and_keys_are_sent_in_turn_and_all_that_the_agent_says_is_saved() {
    let script =
        "greeting = \"Hello there.\"\nrules.done = { keys = \"9\", say = \"Goodbye for now.\", hang_up = true }";
    let (_vendors, antiphon) = desk(script).await;
    let server = antiphon.serve().await;
    let call = Antiphon::file(format!("agent@{}", server.sip));
    Sound(words()).write(&call.folder().join("My question.WAV"), 44_100);
    let options = ["--no-transcript", "--silence", "4", "--from", "+16175550142", "-o", "reply.wav"];
    let turns = ["My question.WAV", "/press 9", "/press 1"];
    let exit = call.clone().args(turns).args(options).run("call", "").await;

    assert_eq!(exit.code, Some(1), "{exit:#?}");
    assert!(exit.stderr.contains("ended with 1 of its 3 turns left") && exit.stdout.contains("[after "), "{exit:#?}");
    assert_eq!(words_in(&Sound::read(&call.folder().join("reply.wav"), 0), PITCH), 2 + 6 + 3);
    let record = server.api.until("", |record| record["end_cause"] == "agent_hung_up").await;
    assert!(text(&record["from"]).contains("+16175550142") && record["turns"][2]["keys"] == "9", "{record:#}");
}

#[tokio::test]
async fn typed_words_are_spoken_to_the_embedded_models_and_the_reply_is_printed() {
    let script = r#"name = "shop"
        greeting = "Good morning."
        acknowledgements = []
        idle.after = "1h"
        rules.hours = { keywords = ["open", "tomorrow"], say = "We are closed on Sunday." }
        unmatched.say = "Pardon?""#;
    let server = Antiphon::agent(script).serve().await;
    let call = Antiphon::file(format!("sip:shop@{}", server.sip)).args(["--patience", "60"]);
    let exit = call.run("call", "\u{feff}Are you open tomorrow?\r\n\r\ngone.wav\n").await;
    assert_eq!(exit.code, Some(0), "{exit:#?}");
    assert!(exit.stdout.to_lowercase().contains("sunday") && exit.stderr.contains("gone.wav"), "{exit:#?}");
    assert!(exit.stdout.contains("saved: call-"), "{exit:#?}");
    server.api.until("", |record| record["end_cause"] == "caller_hung_up").await;
}

#[tokio::test]
async fn what_cannot_be_said_saved_or_dialled_is_named_and_leaves_no_file() {
    let nobody = phone::socket().await;
    let call = Antiphon::file(nobody.local_addr().unwrap().to_string()).args(["--no-transcript", "--patience", "1"]);
    std::fs::write(call.folder().join("memo.m4a"), b"\0\0\0\x20ftypM4A ").unwrap();
    Sound(words()).write(&call.folder().join("hello.wav"), 8_000);
    let mistakes: [(&[&str], _, _); 6] = [
        (&["memo.m4a"], 2, "memo.m4a: it is not a WAV file; convert it"),
        (&["gone.wav"], 2, "gone.wav: No such file"),
        (&["/press x"], 2, "/press takes"),
        (&["hello.wav", "-o", "./hello.wav"], 2, "is one of the turns"),
        (&["hello.wav", "-o", "missing/reply.wav"], 2, "cannot write missing/reply.wav"),
        (&["hello.wav"], 1, "is `antiphon serve` running"),
    ];
    for (arguments, code, cause) in mistakes {
        let exit = call.clone().args(arguments).run("call", "").await;
        assert!(exit.code == Some(code) && exit.stderr.contains(cause), "{exit:#?}");
    }
    assert_eq!(call.folder().read_dir().unwrap().count(), 2);
}
