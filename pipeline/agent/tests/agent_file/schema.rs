//! The JSON Schema and the docs agree with the reader.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::Value;

use crate::load;

/// Each table of the schema, and a file that holds the unknown key `zzzzzz` there.
const TABLES: &[(&str, &str)] = &[
    ("", "zzzzzz = 1"),
    ("/properties/stt", "stt.zzzzzz = 1"),
    ("/properties/llm", "llm.zzzzzz = 1"),
    ("/properties/tts", "tts.zzzzzz = 1"),
    ("/properties/budget", "budget.zzzzzz = 1"),
    ("/properties/gateway", "gateway.zzzzzz = 1"),
    ("/properties/gateway/properties/quota", "gateway.quota.zzzzzz = 1"),
    ("/properties/gateway/properties/small", "gateway.small.zzzzzz = 1"),
    ("/properties/calls_out", "calls_out.zzzzzz = 1"),
    ("/properties/sip", "sip.zzzzzz = 1"),
    ("/properties/idle", "idle.zzzzzz = 1"),
    ("/properties/fallback", "fallback.zzzzzz = 1"),
    ("/properties/database", "database.zzzzzz = 1"),
    ("/properties/unmatched", "unmatched.zzzzzz = 1"),
    ("/properties/cache", "cache.zzzzzz = 1"),
    ("/properties/phrases", "phrases.zzzzzz = 1"),
    ("/definitions/stt_standby", "stt.standby.zzzzzz = 1"),
    ("/definitions/llm_standby", "llm.standby.zzzzzz = 1"),
    ("/definitions/tts_standby", "tts.standby.zzzzzz = 1"),
    ("/definitions/extra", "llm = { provider = 'openai', key = 'k', model = 'm', extra.zzzzzz = 1 }"),
    ("/definitions/health", "llm = { provider = 'openai', key = 'k', model = 'm', health.zzzzzz = 1 }"),
    ("/properties/start", "start.zzzzzz = 1"),
    ("/definitions/by_hours", "greeting.zzzzzz = 1"),
    ("/definitions/message", "flows.a.steps.message.zzzzzz = 1"),
    ("/definitions/target", "transfers.a.zzzzzz = 1"),
    ("/definitions/rule", "rules.a.zzzzzz = 1"),
    ("/definitions/answer", "answers.a.zzzzzz = 1"),
    ("/definitions/flow", "flows.a.zzzzzz = 1"),
    ("/definitions/flow/properties/on", "flows.a = { steps = { say = 'Hi' }, on.zzzzzz = 1 }"),
    ("/definitions/step", "flows.a.steps.zzzzzz = 1"),
    ("/definitions/branch_table", "flows.a = { steps = { say = 'Hi' }, on.fail.zzzzzz = 1 }"),
    ("/definitions/tool", "tools.a.zzzzzz = 1"),
    ("/definitions/argument", "tools.a = { url = 'http://a.example', arguments.b.zzzzzz = 1 }"),
    ("/definitions/statement", "database.file = 'a.db'\ntools.a.sql.zzzzzz = 1"),
    ("/definitions/webhook", "webhooks.zzzzzz = 1"),
    ("/definitions/tool_step", "tools.a.steps.zzzzzz = 1"),
    ("/definitions/pages", "tools.a = { url = 'http://a.example', pages.zzzzzz = 1 }"),
    ("/definitions/service", "services.a.zzzzzz = 1"),
    ("/definitions/server", "mcp.a.zzzzzz = 1"),
];
/// The same for each list of names.
const CHOICES: &[(&str, &str)] = &[
    ("/properties/stt/properties/provider", "stt.provider = 'zzzzzz'"),
    ("/properties/llm/properties/provider", "llm.provider = 'zzzzzz'"),
    ("/properties/tts/properties/provider", "tts.provider = 'zzzzzz'"),
    ("/definitions/llm_standby/properties/when", "llm.standby.when = 'zzzzzz'"),
    ("/definitions/step/properties/expect", "flows.a.steps.expect = 'zzzzzz'"),
    ("/definitions/argument/properties/type", "tools.a = { url = 'http://a.example', arguments.b = 'zzzzzz' }"),
];

fn read(path: &str) -> String {
    std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)).unwrap()
}

fn schema() -> Value {
    serde_json::from_str(&read("docs/agent.schema.json")).unwrap()
}

/// The names that the reader offers in place of a wrong one.
fn offered(file: &str) -> BTreeSet<String> {
    let error = load(file, &[]).unwrap_err();
    let (_, names) = error.split_once("; expected ").or(error.split_once("; use ")).expect(&error);
    names.split('`').skip(1).step_by(2).map(String::from).collect()
}

fn closed_tables(value: &Value) -> usize {
    let inside = value.as_object().into_iter().flat_map(|table| table.values()).map(closed_tables);
    usize::from(value["additionalProperties"] == false) + inside.sum::<usize>()
}

#[test]
fn the_schema_has_exactly_the_keys_and_names_that_the_reader_takes() {
    let schema = schema();
    assert_eq!(closed_tables(&schema), TABLES.len());
    for (pointer, file) in TABLES {
        let keys = schema.pointer(pointer).unwrap()["properties"].as_object().unwrap().keys();
        assert_eq!(keys.cloned().collect::<BTreeSet<_>>(), offered(file), "{pointer}");
    }
    for (pointer, file) in CHOICES {
        let names = schema.pointer(pointer).unwrap()["anyOf"][0]["enum"].clone();
        assert_eq!(serde_json::from_value::<BTreeSet<String>>(names).unwrap(), offered(file), "{pointer}");
    }
}

#[test]
fn the_schema_takes_the_examples_and_refuses_what_the_reader_refuses() {
    let validator = jsonschema::validator_for(&schema()).unwrap();
    let json = |text: &str| serde_json::to_value(toml::from_str::<toml::Table>(text).unwrap()).unwrap();
    let files = ["assistant/agent", "hosted/agent", "clinic/agent", "clinic/flows", "clinic/rules", "clinic/answers"];
    let guide = ["agents", "languages", "includes"].map(|page| read(&format!("docs/{page}.md"))).concat();
    let blocks = guide.split("```toml\n").skip(1).map(|block| block.split("```").next().unwrap().to_owned());
    for text in files.map(|file| read(&format!("examples/{file}.toml"))).into_iter().chain(blocks) {
        assert_eq!(validator.validate(&json(&text)).map_err(|error| error.to_string()), Ok(()));
    }
    assert!(validator.is_valid(&json(&read("examples/second-clinic/agent.toml"))));
    assert!(!validator.is_valid(&json("greeting = { en = 'Hello', fr = 'Bonjour' }")));
    for wrong in
        ["record = 3", "idle.after = 10", "flows.a.keys = '1'", "answers.a.say = 'Hi'", "cache.max_entries = 0"]
    {
        assert!(load(wrong, &[]).is_err() && !validator.is_valid(&json(wrong)), "{wrong}");
    }
}

#[test]
fn the_docs_name_every_key_and_give_each_phrase_as_it_is() {
    let (schema, docs) = (
        schema(),
        read("docs/agents.md")
            + &read("docs/hours-and-messages.md")
            + &read("docs/call-start.md")
            + &read("docs/tools.md"),
    );
    // An argument's other keys are JSON Schema's own.
    for (pointer, _) in TABLES.iter().filter(|(pointer, _)| *pointer != "/definitions/argument") {
        for key in schema.pointer(pointer).unwrap()["properties"].as_object().unwrap().keys() {
            let forms = [format!("`{key}`"), format!("[{key}"), format!(".{key}"), format!("{key} = ")];
            assert!(forms.iter().any(|form| docs.contains(form)), "{pointer}: {key}");
        }
    }
    for (key, text) in load("", &[]).unwrap().script.phrases.all() {
        assert_eq!(schema["properties"]["phrases"]["properties"][key]["default"], text);
        assert!(docs.contains(&format!("| `{key}` | {text} |")), "{key}");
    }
}
