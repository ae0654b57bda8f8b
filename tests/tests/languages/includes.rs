//! `include` and `[vars]`.

use antiphon_tests::harness::{Antiphon, repository};

use crate::load;

const SHOP: &str = r#"name = "shop"
numbers = ["100"]
greeting = "{{vars.shop}}, hello."
include = ["parts/answers.toml", "parts/tools.toml"]
vars = { shop = "Spokes", host = "a.example" }
unrelated = ["one"]
tts = { provider = "cartesia", key = "secret", voice = "v" }
"#;
const ANSWERS: &str = r#"unrelated = ["two"]
answers.hours = { examples = ["when is {{vars.shop}} open"], say = "At nine." }
answers.prices = { examples = ["how much"], say = "Ten dollars." }
"#;
const TOOLS: &str = "tools.stock = { url = 'http://a.example/stock' }";

fn made_from_shop(agent: &str) -> Result<antiphon_agent::AgentFile, String> {
    load(&[
        ("agent.toml", agent),
        ("other.toml", "tools.orders = { url = 'http://b.example/orders' }"),
        ("shop/agent.toml", SHOP),
        ("shop/parts/answers.toml", ANSWERS),
        ("shop/parts/tools.toml", TOOLS),
    ])
}

#[test]
fn an_including_file_overrides_key_by_key() {
    let own = "name = 'second'\ninclude = 'shop/agent.toml'\nvars.shop = 'Chains'\nunrelated = ['three']\n\
        answers.prices.say = 'Free.'\nanswers.parking = { examples = ['parking'], say = 'Outside.' }\ntts.provider = 'local'";
    let file = made_from_shop(own).unwrap();
    assert_eq!((&*file.name, file.greeting.as_deref()), ("second", Some("Chains, hello.")));
    let names: Vec<_> = file.script.answers.iter().map(|answer| &answer.name).collect();
    assert_eq!(names, ["parking", "hours", "prices"]);
    assert_eq!(file.script.answers[1].examples, ["when is Chains open"]);
    assert_eq!(file.script.answers[2].examples, ["how much"]);
    assert!(format!("{:?}", file.script.answers[2].say).contains("Free."));
    assert_eq!(file.script.unrelated, ["three", "one", "two"]);
    assert!(file.numbers.is_empty() && file.tts.primary.endpoint.key.is_none());

    let same = made_from_shop("include = 'shop/agent.toml'\nanswers.prices = false").unwrap();
    assert_eq!((&same.numbers[..], same.script.answers.len()), (&["100".to_owned()][..], 1));
    assert_ne!(same.hash, file.hash);
}

#[test]
fn one_included_file_can_be_replaced() {
    let with =
        |replace: &str| made_from_shop(&format!("\ninclude = [{{ file = 'shop/agent.toml', replace = {replace} }}]"));
    let file = with("{ 'tools.toml' = 'other.toml' }").unwrap();
    assert_eq!(file.tools.tools.iter().map(|tool| &tool.name).collect::<Vec<_>>(), ["orders"]);
    let unused = with("{ 'tool.toml' = 'other.toml' }").unwrap_err();
    assert!(unused.starts_with("agent.toml:2: `replace` names \"tool.toml\""), "{unused}");
    assert!(with("{ 'tools.toml' = 'absent.toml' }").unwrap_err().contains("absent.toml, which is no file"));
    assert!(with("{ tools.toml = 'other.toml' }").unwrap_err().contains("needs quotes"));
}

#[test]
fn a_path_is_relative_to_the_file_that_it_is_written_in() {
    let database = "[database]\nschema = 'schema.sql'\n[tools.a]\nsql = 'SELECT 1 AS one'";
    let files = [("a.toml", "name = 'a'\ninclude = 'in/b.toml'"), ("in/b.toml", database)];
    load(&[&files[..], &[("in/schema.sql", "CREATE TABLE t (a);")]].concat()).unwrap();
    assert!(
        load(&[&files[..], &[("schema.sql", "CREATE TABLE t (a);")]].concat()).unwrap_err().starts_with("in/b.toml:2:")
    );
}

#[test]
fn each_mistake_names_its_own_file_and_line() {
    let top = ("a.toml", "name = 'a'\ninclude = ['b.toml', 'c.toml']");
    for (b, c, expected) in [
        ("\n\ninclude = [\n'none.toml']", "", "b.toml:4: `include` names none.toml, which is no file"),
        (
            "include = 'c.toml'",
            "\ninclude = './b.toml'",
            "c.toml:2: `include` goes round in a circle: b.toml includes c.toml includes b.toml",
        ),
        (
            "",
            "include = 'a.toml'",
            "c.toml:1: `include` goes round in a circle: a.toml includes c.toml includes a.toml",
        ),
        ("include = '.'", "", "b.toml:1: `include` names"),
        ("idle.after = '5s'", "\n[idle]\nafter = '6s'", "c.toml:3: `idle.after` is in an earlier file too"),
        (
            "idle.after = '5s'",
            "\n\nidle.promt = 'Hello?'",
            "c.toml:3: unknown key `idle.promt`; did you mean `idle.prompt`?",
        ),
        ("", "\nprompt = \"open", "c.toml:2: invalid TOML"),
        (
            "vars.shop = 'A'",
            "greeting = '{{vars.shp}}'",
            "c.toml:1: `greeting` uses `vars.shp`, which is not set; did you mean `vars.shop`?",
        ),
    ] {
        let error = load(&[top, ("b.toml", b), ("c.toml", c)]).unwrap_err();
        assert!(error.starts_with(expected), "{error}");
    }
    // Two files may need a third.
    load(&[top, ("b.toml", "include = 'c.toml'"), ("c.toml", "greeting = 'Hi.'")]).unwrap();
}

#[tokio::test]
async fn the_second_clinic_is_short_and_answers_for_itself_in_both_languages() {
    let path = repository("examples/second-clinic/agent.toml");
    assert!(std::fs::read_to_string(&path).unwrap().lines().count() < 20);
    let both = Antiphon::file(&path).args([repository("examples/clinic/agent.toml")]).run("check", "").await;
    assert_eq!(both.code, Some(0), "{both:#?}");
    let chat = Antiphon::file(&path).run("chat", "where are you located\n¿Cuál es la dirección de la clínica?\n").await;
    for expected in ["Oak Hill Pediatrics", "40 Oak Hill Road", "Puede estacionarse en la calle"] {
        assert!(chat.stdout.contains(expected), "{chat:#?}");
    }
    assert!(!chat.stdout.contains("Maple"), "{chat:#?}");
}
