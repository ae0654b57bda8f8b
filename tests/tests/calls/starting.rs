//! `init` and `models pull`, in a folder that holds nothing of the checkout.

use antiphon_tests::harness::Antiphon;
use antiphon_tests::mocks::{Script, Vendors};

/// Nothing listens there.
const NO_HUB: &str = "http://127.0.0.1:9";

#[tokio::test]
async fn the_starter_agent_passes_its_own_scripts_and_is_never_overwritten() {
    let antiphon = Antiphon::file("my shop");
    assert_eq!(antiphon.run("init", "").await.code, Some(0));
    let exit = antiphon.run("test", "").await;
    assert!(exit.code == Some(0) && exit.stdout.contains("leaves a message"), "{exit:?}");

    let agent = antiphon.folder().join("my shop/agent.toml");
    std::fs::write(&agent, "name = \"mine\"").unwrap();
    let exit = antiphon.run("init", "").await;
    assert!(exit.code == Some(2) && exit.stderr.contains("agent.toml exists"), "{exit:?}");
    assert_eq!(std::fs::read_to_string(agent).unwrap(), "name = \"mine\"");
}

#[tokio::test]
async fn a_pulled_voice_speaks_with_no_hub() {
    let vendors = Vendors::start(Script::default()).await;
    let hosted = Antiphon::agent(
        r#"name = "a"
        stt = { provider = "deepgram", url = "${STT_URL}", key = "${DEEPGRAM_API_KEY}" }
        llm = { provider = "openai", url = "${LLM_URL}", key = "${OPENAI_API_KEY}" }"#,
    );
    let antiphon = hosted.clone().envs(vendors.environment()).env("HF_HOME", hosted.folder().join("cache"));
    let say = antiphon.clone().args(["Hello", "--out", "hello.wav"]).env("HF_ENDPOINT", NO_HUB);
    let pull = antiphon.without_agents().args(["pull", "agent.toml"]);

    let exit = pull.clone().env("HF_ENDPOINT", NO_HUB).run("models", "").await;
    assert!(exit.code == Some(1) && exit.stderr.contains("cannot download"), "{exit:?}");
    assert_eq!(say.run("say", "").await.code, Some(1));

    assert_eq!(pull.run("models", "").await.code, Some(0));
    assert_eq!(say.run("say", "").await.code, Some(0));
    assert!(hound::WavReader::open(antiphon.folder().join("hello.wav")).unwrap().duration() > 1_000);
    assert_eq!(vendors.seen().llm_connections, 0);

    let agent = antiphon.folder().join("agent.toml");
    std::fs::write(&agent, format!("languages = ['es']\n{}", std::fs::read_to_string(&agent).unwrap())).unwrap();
    let exit = pull.env("HF_ENDPOINT", NO_HUB).run("models", "").await;
    assert!(exit.code == Some(1) && exit.stderr.contains("es_MX"), "a robotic voice is no download: {exit:?}");
}
