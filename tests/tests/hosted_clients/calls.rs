//! The providers as an agent file names them, on calls to the real binary.

use antiphon_tests::harness::{Antiphon, speech};
use antiphon_tests::mocks::{Fault, Interims, Vendors};

use crate::{ms, vendors};

pub async fn steady_vendors() -> Vendors {
    vendors(|script| (script.stt.interims, script.stt.gap) = (Interims::Whole, ms(700))).await
}

pub fn agent(vendors: &Vendors, llm: &str, tts: &str) -> String {
    let stages = [("stt", "deepgram"), ("llm", llm), ("tts", tts)].map(|(stage, name)| {
        let url = vendors.url_of(stage, name);
        format!(
            "[{stage}]\nprovider = '{name}'\nurl = '{url}'\nmodel = '{stage}-1'\nkey = '{}'\ntimeout = '2m'\n",
            Vendors::KEY
        )
    });
    format!("name = 'agent'\nacknowledgements = []\nidle.after = '1h'\n{}", stages.concat())
}

#[tokio::test]
async fn every_provider_answers_a_caller_and_no_failure_shows_the_key() {
    let pairs = [
        ("gemini", "elevenlabs"),
        ("anthropic", "deepgram"),
        ("groq", "openai"),
        ("azure", "cartesia"),
        ("dynamo", "elevenlabs"),
    ];
    let call = async |(llm, tts)| {
        let vendors = steady_vendors().await;
        let server = Antiphon::agent(&agent(&vendors, llm, tts)).env("RUST_LOG", "trace").serve().await;
        let mut call = server.dial("agent").await;
        let turn = call.exchange(&speech::recording("hello-world")).await;
        assert!(
            turn["agent_text"] == "We open at eight on weekdays." && turn["source"] == "llm",
            "{llm}, {tts}: {turn:#}"
        );
        assert!(call.heard().at_pitch(440.0).abs_diff(ms(1_200)) < ms(150), "{llm}, {tts}");

        vendors.update(|script| script.llm.faults = Fault::Refuse(403).always());
        assert_eq!(call.exchange(&speech::recording("hello-world")).await["source"], "fallback");
        let record = call.hang_up().await.to_string();
        let (metrics, exit) = (server.api.text("/metrics").await, server.stop().await);
        assert!(exit.stderr.contains(&format!("{llm}: 127.0.0.1")), "{llm}'s failure is not in the log");
        for text in [record, metrics, exit.stdout, exit.stderr] {
            assert_eq!(text.lines().find(|line| line.contains(Vendors::KEY)), None);
        }
        assert_eq!(vendors.seen().complaints, [""; 0]);
    };
    futures_util::future::join_all(pairs.map(call)).await;
}

#[tokio::test]
async fn a_wrong_model_stops_the_server_with_the_providers_name() {
    for (stage, name) in [("llm", "anthropic"), ("tts", "elevenlabs")] {
        let vendors = steady_vendors().await;
        let file = agent(&vendors, "anthropic", "elevenlabs").replace(&format!("{stage}-1"), Vendors::NO_SUCH);
        let exit = Antiphon::agent(&file).run("serve", "").await;
        assert!(exit.code != Some(0) && exit.stderr.contains(&format!("{name}: ")), "{exit:#?}");
        assert!(exit.stderr.contains("model"), "{exit:#?}");
    }
}

#[tokio::test]
async fn history_keeps_the_words_that_had_sounded_by_the_vendors_times() {
    let call = async |tts| {
        let vendors = steady_vendors().await;
        // Every word takes the mock as long, so a guess from their lengths would be far behind.
        let reply = format!("Well, {}{}.", "uncharacteristically ".repeat(8), "a ".repeat(14).trim_end());
        vendors.update(|script| {
            script.stt.hears.push("Wait, what about Sunday?".into());
            (script.llm.replies, script.tts.word_length) = (vec![reply], ms(400));
        });
        let server = Antiphon::agent(&agent(&vendors, "openai", tts)).serve().await;
        let mut call = server.dial("agent").await;
        call.say(&speech::recording("hello-world")).await;
        call.hears(ms(2_800)).await;
        vendors.update(|script| (script.llm.replies, script.tts.pitch) = (vec!["Yes.".into()], 900.0));
        call.say(&speech::recording("hello-world")).await;
        let record = call.until(|record| record["turns"][1]["finished"] == true).await;
        let recorded = record["turns"][0]["agent_text"].as_str().unwrap().split(' ').count() as f64;
        let heard = call.all_heard().at_pitch(440.0).div_duration_f64(ms(400));
        assert!((recorded - heard).abs() < 1.0, "{tts}: {recorded} words are recorded, and {heard} were heard");
    };
    tokio::join!(call("cartesia"), call("elevenlabs"));
}
