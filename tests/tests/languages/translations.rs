//! `languages` and `[translations]` in the agent file, and `antiphon check`.

use antiphon_agent::AgentFile;
use antiphon_tests::harness::{Antiphon, repository};
use antiphon_understand::Language;

use crate::load;

const SHOP: &str = r#"name = "shop"
languages = ["en", "es-MX"]
greeting = { en = "Hello.", es = "Hola." }
[answers.hours]
examples = ["when are you open"]
say = "At nine."
[flows.order]
examples = { en = ["an order"], es = ["un pedido"] }
steps = [
  { id = "size", expect = "choice", options = ["small", "large"], ask = "Which size?" },
  { say = "One {{size}}." },
]
"#;
const SPANISH: &str = r#"[translations.es]
keys = "9"
answers.hours.examples = ["a qué hora abren"]
values = { small = "pequeño", large = ["grande", "enorme"] }
texts = { "At nine." = "A las nueve.", "Which size?" = "¿De qué tamaño?", "One {{size}}." = "Uno {{size}}." }
"#;

fn with(agent: &str, spanish: &str) -> Result<AgentFile, String> {
    load(&[
        ("agent.toml", &format!("include = ['shop.toml', 'es.toml']\n{agent}")),
        ("shop.toml", SHOP),
        ("es.toml", spanish),
    ])
}

fn gaps(file: &AgentFile) -> Vec<String> {
    file.gaps.iter().map(|gap| format!("{}: {}", gap.line.unwrap(), gap.cause)).collect()
}

#[test]
fn each_language_is_the_same_agent_in_other_words() {
    let file = with("", SPANISH).unwrap();
    let spanish = &file.translations[0];
    assert_eq!(gaps(&file), [""; 0]);
    assert_eq!([file.language(), spanish.language()], Language::ALL);
    assert_eq!([&file, spanish].map(|file| file.greeting.as_deref().unwrap()), ["Hello.", "Hola."]);
    assert_eq!(spanish.script.answers[0].examples, ["a qué hora abren"]);
    assert_eq!(spanish.script.flows[0].examples, ["un pedido"]);
    assert!(format!("{:?}", spanish.script.flows[0].steps).contains("¿De qué tamaño?"));
    assert_eq!([&file, spanish].map(|file| file.stt.primary.endpoint.language.as_deref()), [None, Some("es-MX")]);

    let spanish_only = with("languages = ['es']", SPANISH).unwrap();
    assert!(
        spanish_only.translations.is_empty() && format!("{:?}", spanish_only.script.answers).contains("A las nueve.")
    );
    assert!(with("languages = ['en']", "").unwrap().gaps.is_empty());
}

#[test]
fn every_built_in_text_has_its_spanish() {
    let file = load(&[("agent.toml", "name = 'a'\nlanguages = ['en', 'es']")]).unwrap();
    let texts = |file: &AgentFile| {
        let (idle, fallback) = (&file.idle, &file.fallback);
        let own =
            [&idle.prompt, &idle.goodbye, &fallback.apology, &fallback.not_heard, &fallback.noisy, &fallback.give_up];
        let own = own.into_iter().chain([&fallback.hand_over]).chain(&file.acknowledgements).cloned();
        own.chain(file.script.phrases.all().into_iter().map(|(_, text)| text.to_owned())).collect::<Vec<_>>()
    };
    let spanish = texts(&file.translations[0]);
    assert_eq!(texts(&file).into_iter().filter(|text| spanish.contains(text)).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn a_gap_gives_its_line_and_what_to_add() {
    let expected = [
        "5: `answers.hours.examples` has no Spanish; add `examples` under [translations.es.answers.hours]",
        "6: `answers.hours.say` has no Spanish; add \"At nine.\" = \"...\" under [translations.es.texts]",
        "10: `flows.order.steps.options` has no Spanish; add \"small\" = \"...\" under [translations.es.values]",
        "10: `flows.order.steps.options` has no Spanish; add \"large\" = \"...\" under [translations.es.values]",
        "10: `flows.order.steps.ask` has no Spanish; add \"Which size?\" = \"...\" under [translations.es.texts]",
        "11: `flows.order.steps.say` has no Spanish; add \"One {{size}}.\" = \"...\" under [translations.es.texts]",
    ];
    assert_eq!(gaps(&with("", "").unwrap()), expected);
}

#[test]
fn a_text_that_is_overridden_loses_its_old_translation() {
    let spanish = format!("{SPANISH}idle.prompt = '¿Sigue en Spokes?'");
    let files = [
        ("second.toml", "include = 'agent.toml'\nanswers.hours.say = 'At ten.'\nidle.prompt = 'Still with Chains?'"),
        ("agent.toml", "include = ['shop.toml', 'es.toml']\nidle.prompt = 'Still with Spokes?'"),
        ("shop.toml", SHOP),
        ("es.toml", &spanish),
    ];
    assert_eq!(load(&files[1..]).unwrap().translations[0].idle.prompt, "¿Sigue en Spokes?");
    let second = load(&files).unwrap();
    assert_eq!(second.gaps.iter().map(|gap| gap.line.unwrap()).collect::<Vec<_>>(), [2, 3], "{:?}", gaps(&second));
    assert_eq!(second.translations[0].idle.prompt, "Still with Chains?");
}

#[test]
fn a_mistake_in_a_translation_names_its_own_line() {
    let changed = |from: &str, to: &str| with("", &SPANISH.replace(from, to)).unwrap_err();
    for (error, expected) in [
        (changed("Uno {{size}}", "Uno {{talla}}"), "es.toml:5: `say` names the unknown value \"talla\""),
        (
            changed("answers.hours", "answers.hour"),
            "es.toml:3: `translations.es.answers.hour` translates nothing in [answers]; did you mean `hours`?",
        ),
        (
            changed("answers.hours.examples", "flows.order.steps"),
            "es.toml:3: unknown key `translations.es.flows.order.steps`",
        ),
        (changed("keys = \"9\"", "keys = \"nueve\""), "es.toml:2: `translations.es.keys` must be up to 8 of the keys"),
        (changed("translations.es", "translations.sp"), "es.toml:1: unknown key `translations.sp`"),
        (
            with("flows.order.keys = '9'", SPANISH).unwrap_err(),
            "es.toml:2: `translations.es.keys` is \"9\", which `flows.order` has",
        ),
        (with("languages = ['en', 'fr']", SPANISH).unwrap_err(), "agent.toml:2: `languages` cannot hold \"fr\""),
        (with("languages = ['es', 'es-ES']", SPANISH).unwrap_err(), "agent.toml:2: `languages` names Spanish twice"),
        (
            load(&[("a.toml", "name = 'a'\n[translations.es]")]).unwrap_err(),
            "a.toml:2: `translations` needs `languages`",
        ),
    ] {
        assert!(error.starts_with(expected), "{error}");
    }
}

#[tokio::test]
async fn check_fails_on_a_gap_and_finds_none_in_the_clinic() {
    let lacking = Antiphon::agent(SHOP).run("check", "").await;
    assert_eq!(lacking.code, Some(2));
    assert!(lacking.stderr.contains("agent.toml:6: `answers.hours.say` has no Spanish"), "{lacking:#?}");
    let clinic = Antiphon::file(repository("examples/clinic/agent.toml")).run("check", "").await;
    assert_eq!((clinic.code, &*clinic.stderr), (Some(0), ""));
}
