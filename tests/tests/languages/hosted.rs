//! A change of language with hosted providers, which are mocks.

use antiphon_tests::harness::{Antiphon, speech};
use antiphon_tests::mocks::{Interims, Script, Vendors};

use crate::text;

#[tokio::test]
async fn a_key_changes_the_recogniser_the_voice_and_the_prompt_and_names_are_respelled() {
    let mut script = Script::default();
    (script.stt.interims, script.stt.gap) = (Interims::Whole, std::time::Duration::from_millis(700));
    (script.stt.hears, script.llm.replies) = (vec!["¿Quién me atiende?".into()], vec!["Ximena, a las 3:30.".into()]);
    let vendors = Vendors::start(script).await;
    let (key, stt, llm, tts) = (Vendors::KEY, vendors.stt_url(), vendors.llm_url(), vendors.tts_url());
    let agent = format!(
        r#"name = "shop"
        languages = ["en", "es"]
        greeting = {{ en = "This is Ximena.", es = "Habla Ximena." }}
        acknowledgements = []
        idle.after = "1h"
        pronounce.Ximena = {{ en = "Heemena", es = "Jimena" }}
        stt = {{ provider = "deepgram", url = "{stt}", key = "{key}", timeout = "2m" }}
        llm = {{ provider = "openai", url = "{llm}", key = "{key}", timeout = "2m" }}
        tts = {{ provider = "cartesia", url = "{tts}", key = "{key}", voice = "ann", timeout = "2m" }}
        translations.es = {{ keys = "9", offer = "Para español, oprima 9.", tts.voice = "lucia" }}"#
    );
    let server = Antiphon::agent(&agent).serve().await;
    let mut call = server.dial("shop").await;
    assert_eq!(text(&call.reply().await["agent_text"]), "This is Ximena. Para español, oprima 9.");
    let streams_before = vendors.seen().stt_streams.len();
    call.press("9").await;
    assert_eq!(text(&call.reply().await["agent_text"]), "Habla Ximena.");
    let turn = call.exchange(&speech::recording("hello-world")).await;
    assert_eq!([&turn["agent_text"], &turn["language"]], ["Ximena, a las 3:30.", "es"]);

    let seen = vendors.seen();
    let spanish = ("language".to_owned(), "es".to_owned());
    assert!(
        !seen.stt_streams[streams_before - 1].contains(&spanish) && seen.stt_streams[streams_before].contains(&spanish)
    );
    let context = seen.tts_contexts.last().unwrap();
    assert!(context["language"] == "es" && context["voice"].to_string().contains("lucia"), "{context}");
    let voiced = seen.tts_texts.join(" ");
    for expected in ["This is Heemena.", "Para español, oprima nueve.", "Jimena, a las tres y media."] {
        assert!(voiced.contains(expected) && !voiced.contains("Ximena"), "{voiced}");
    }
    let request = seen.llm_requests.last().unwrap();
    assert!(request.messages().iter().any(|(role, text)| *role == "system" && text.contains("Reply only in Spanish")));
    assert!(seen.complaints.is_empty(), "{:?}", seen.complaints);
    call.hang_up().await;
}
