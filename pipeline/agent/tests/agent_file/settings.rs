//! What a correct file means.

use std::time::Duration;

use antiphon_agent::{AgentFile, LlmProvider, SttProvider, TtsProvider};
use antiphon_core::{Budget, StandbyWhen};
use antiphon_providers::Secret;
use serde_json::json;

use crate::{HOSTED, KEYS, load, load_bytes};

fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

#[test]
fn a_name_alone_is_an_agent_on_the_embedded_models() {
    let agent = load("", &[]).unwrap();
    let providers = (agent.stt.primary.provider, agent.llm.primary.provider, agent.tts.primary.provider);
    assert_eq!(providers, (SttProvider::Local, LlmProvider::Local, TtsProvider::Local));
    assert_eq!([agent.stt.timeout, agent.llm.timeout, agent.tts.timeout], [ms(3_000), ms(8_000), ms(5_000)]);
    assert_eq!((agent.budget, agent.max_tokens, agent.tenant.as_str()), (Budget::default(), 120, "default"));
    assert_eq!((agent.idle.after, agent.max_call_length), (ms(10_000), ms(3_600_000)));
    assert!(agent.acknowledgements.len() > 2 && agent.greeting.is_none() && !agent.trace_text && !agent.record);
}

#[test]
fn the_examples_load_and_variables_replace_the_vendors_addresses() {
    let assistant = load_bytes(include_bytes!("../../../../examples/assistant/agent.toml"), &[]).unwrap();
    assert_eq!((assistant.name.as_str(), assistant.acknowledgements.len()), ("assistant", 0));

    let hosted =
        load_bytes(HOSTED.as_bytes(), &[&KEYS[..], &[("LLM_URL", "http://127.0.0.1:8090/v1")]].concat()).unwrap();
    assert_eq!(hosted.llm.primary.endpoint.url.as_deref(), Some("http://127.0.0.1:8090/v1"));
    assert_eq!(hosted.stt.primary.endpoint.url.as_deref(), Some("wss://api.deepgram.com/v1/listen"));
    assert_eq!(hosted.tts.primary.endpoint.key, Some(Secret::new("ca")));
}

#[test]
fn every_example_in_the_docs_loads() {
    let blocks: Vec<_> = [include_str!("../../../../docs/agents.md"), include_str!("../../../../docs/providers.md")]
        .iter()
        .flat_map(|page| page.split("```toml\n").skip(1))
        .collect();
    assert!(blocks.len() > 3);
    for block in blocks {
        let text = block.split("```").next().unwrap();
        let variables = [
            &KEYS[..],
            &[
                ("GROQ_API_KEY", "gq"),
                ("GEMINI_API_KEY", "ge"),
                ("AZURE_API_VERSION", "1"),
                ("AZURE_OPENAI_API_KEY", "az"),
            ],
        ]
        .concat();
        let loaded =
            if text.starts_with("name") { load_bytes(text.as_bytes(), &variables) } else { load(text, &variables) };
        loaded.unwrap();
    }
}

#[test]
fn the_agents_own_words_and_limits_are_read() {
    let text = "version = 1\nnumbers = ['100', '+1 (555) 555-0100']\nmax_call_length = '1h 30m'\ntrace_text = true\n\
                record = '${RECORD}'\nllm.max_tokens = 60\nstt.timeout = '1.5 s'\nidle.after = '20s'\nfallback.give_up = 'Bye.'";
    let agent = load(text, &[("RECORD", "true")]).unwrap();
    assert_eq!(agent.numbers, ["100", "+15555550100"]);
    assert_eq!([agent.max_call_length, agent.stt.timeout, agent.idle.after], [ms(5_400_000), ms(1_500), ms(20_000)]);
    assert_eq!((agent.max_tokens, agent.trace_text, agent.record, &*agent.fallback.give_up), (60, true, true, "Bye."));
}

#[test]
fn the_turn_scales_the_stages_and_a_named_ceiling_overrides_its_share() {
    let budget = load("[budget]\nturn = '960ms'\npause = '80ms'\nttft = '100ms'", &[]).unwrap().budget;
    assert_eq!([budget.pause, budget.stt, budget.ttft, budget.tts], [ms(80), ms(240), ms(100), ms(300)]);
    for turn in (100..3_000).step_by(97) {
        assert_eq!(load(&format!("budget.turn = '{turn}ms'"), &[]).unwrap().budget.turn, ms(turn));
    }
}

#[test]
fn standbys_race_unless_they_are_the_embedded_llm() {
    let text = "[[llm.standby]]\nprovider = 'openai'\n[[llm.standby]]\nprovider = 'local'\n\
                [[llm.standby]]\nwhen = 'late'\n[tts.standby]\nprovider = 'local'";
    let agent = load(text, &KEYS).unwrap();
    let whens: Vec<_> = agent.llm.standbys.iter().map(|standby| standby.when).collect();
    assert_eq!(whens, [StandbyWhen::Late, StandbyWhen::Failed, StandbyWhen::Late]);
    assert_eq!(agent.tts.standbys[0].when, StandbyWhen::Late);
}

#[test]
fn the_vendors_key_is_sent_to_the_vendor_alone() {
    let key = |url: &str| load(&format!("[llm]\nprovider = 'openai'\n{url}"), &KEYS).unwrap().llm.primary.endpoint.key;
    assert_eq!(key(""), Some(Secret::new("oa")));
    assert_eq!(key("url = 'https://api.openai.com/v1'"), Some(Secret::new("oa")));
    assert_eq!(key("url = 'https://api.openai.com.example/v1'"), None);
    assert_eq!(key("url = 'http://127.0.0.1:8000/v1'\nkey = ''"), None);
}

#[test]
fn variables_have_defaults_and_an_escape_and_are_expanded_once() {
    let variables = [("A", "${B}"), ("EMPTY", "")];
    let agent = load("prompt = '${A} ${B:-b} ${EMPTY:-c} $${D} $5 {e}'", &variables).unwrap();
    assert_eq!(agent.prompt.unwrap(), "${B} b c ${D} $5 {e}");
}

#[test]
fn extra_values_keep_their_types() {
    let text = "[llm]\nprovider = 'openai'\nextra.query = { term = ['a', 'b'], n = 2 }\nextra.headers.X-Team = '${T}'\n\
                [llm.extra.body]\ntemperature = 0.5\nseed = 1_000\nstop = [' ']\nnvext = { on = true }";
    let extra = load(text, &[("T", "blue"), KEYS[1]]).unwrap().llm.primary.endpoint.extra;
    assert_eq!(extra.query, [("term", "a"), ("term", "b"), ("n", "2")].map(|(k, v)| (k.to_owned(), v.to_owned())));
    assert_eq!(extra.headers["X-Team"].expose(), "blue");
    assert_eq!(json!(extra.body), json!({"temperature": 0.5, "seed": 1000, "stop": [" "], "nvext": {"on": true}}));
}

#[test]
fn a_models_path_is_relative_to_the_file_and_a_hub_name_is_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir_all(folder.path().join("models/small")).unwrap();
    let path = folder.path().join("agent.toml");
    let text = "name = 'a'\nstt.model = 'models/small'\nllm.model = 'owner/model'\ntts.voice = '~/small'\ntts.model = './models'";
    std::fs::write(&path, text).unwrap();
    let models = folder.path().join("models").display().to_string();
    let agent = AgentFile::load_with(&path, &|_| Some(models.clone())).unwrap();
    assert_eq!(agent.stt.primary.endpoint.model.unwrap(), format!("{models}/small"));
    assert_eq!(agent.tts.primary.endpoint.voice.unwrap(), format!("{models}/small"));
    assert_eq!(agent.tts.primary.endpoint.model.unwrap(), models);
    assert_eq!(agent.llm.primary.endpoint.model.unwrap(), "owner/model");
}
