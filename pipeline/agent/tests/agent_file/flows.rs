//! What `antiphon check` finds wrong with flows.

use antiphon_agent::AgentFile;

use crate::load;

const TOOL: &str =
    "tools.stock = { url = 'http://shop.example/{{part}}', arguments.part = 'string', pick.price = 'price' }";

/// The error for a flow with these steps, which begin on line 6.
fn error_in(steps: &str) -> String {
    load(&format!("{TOOL}\n[flows.order]\nkeys = '1'\nsteps = [\n{steps}\n]"), &[]).unwrap_err()
}

#[test]
fn an_unknown_name_is_reported_with_its_line_and_the_nearest_known_one() {
    let found = "{ id = 'found', call = 'stock', with.part = 'bell' },\n";
    for (step, cause) in [
        ("{ call = 'stok' }", "unknown tool \"stok\"; did you mean `stock`?"),
        ("{ call = 'stock', with.prat = 'a' }", "unknown argument \"prat\"; did you mean `part`?"),
        ("{ call = 'stock' }", "lacks an argument; add with.part"),
        ("{ say = 'It is {{fuond.price}}.' }", "unknown value \"fuond\"; did you mean `found`?"),
        ("{ say = 'It is {{found.prise}}.' }", "unknown field \"prise\"; did you mean `price`?"),
        ("{ expect = 'choice', from = 'found', label = '{{item.cost}}', ask = 'Which?' }", "unknown field \"cost\""),
        ("{ say = 'Hi.', goto = 'ordre' }", "unknown step or flow \"ordre\"; did you mean `order`?"),
        ("{ expect = 'yes_no', ask = 'Sure?', on.no.again = 'fond' }", "unknown step \"fond\"; did you mean `found`?"),
        ("{ expect = 'yes_no', ask = 'Sure?', on.maybe = 'end' }", "unknown result \"maybe\""),
        ("{ transfer = 'desk' }", "unknown transfer target \"desk\""),
        ("{ say = '{{later}}' }, { id = 'later', expect = 'text', ask = 'What?' }", "has no answer yet"),
        ("{ expect = 'date', length = 4, ask = 'When?' }", "means nothing for what this step expects"),
    ] {
        let error = error_in(&format!("{found}{step}"));
        assert!(error.starts_with("agent.toml:7: ") && error.contains(cause), "{error}");
    }
}

#[test]
fn what_no_call_can_reach_is_reported() {
    for first in ["{ say = 'Bye.', hang_up = true }", "{ expect = 'yes_no', ask = 'Sure?', on.yes = 'end' }"] {
        let error = error_in(&format!("{first},\n{{ say = 'Never.' }}"));
        assert!(error.starts_with("agent.toml:7: this step of `order` is unreachable"), "{error}");
    }
    assert!(load("flows.lost.steps = [{ say = 'Hi.' }]", &[]).unwrap_err().contains("`flows.lost` is unreachable"));
    let circle = "[flows.a]\nkeys = '1'\nneeds = 'x'\ngives = 'x'\nsteps = [{ id = 'x', expect = 'text', ask = 'X?' }]";
    assert!(load(circle, &[]).unwrap_err().contains("needs itself"));
}

#[test]
fn steps_that_go_round_with_no_way_out_are_reported() {
    for steps in [
        "{ id = 'a', say = 'Hi.', goto = 'a' }",
        "{ id = 'a', say = 'Hi.' },\n{ say = 'Ho.', goto = 'a' }",
        "{ id = 'a', expect = 'date', ask = 'When?', goto = 'a' }",
        "{ say = 'Hi.', goto = 'order' }",
    ] {
        let error = error_in(steps);
        assert!(error.starts_with("agent.toml:6: this step of `order` leads back to itself"), "{error}");
    }
    let menu = "[flows.a]\nkeys = '1'\nsteps = [{ expect = 'yes_no', ask = 'More?' }, { say = 'Hi.', goto = 'a' }]";
    assert!(load(menu, &[]).is_ok());
    assert!(
        load(&format!("unmatched = {{ say = 'Hi.', message = 'a' }}\n{menu}"), &[])
            .unwrap_err()
            .contains("no `suggest`")
    );
}

#[test]
fn an_answer_that_is_always_skipped_cannot_be_used() {
    let error = error_in(
        "{ expect = 'date', ask = 'When?', goto = 'sure' },
        { id = 'time', expect = 'time', ask = 'What time?' },
        { id = 'sure', expect = 'yes_no', ask = 'At {{time}}?', on.no.again = 'time' }",
    );
    assert!(error.starts_with("agent.toml:8: this step of `order` uses `time`, which every path"), "{error}");
}

#[test]
fn a_transfer_target_cannot_break_out_of_its_header() {
    for target in ["sip:a@b>\\r\\nX: y", "http://desk.example", "sip:"] {
        assert!(load(&format!("transfers.desk = \"{target}\""), &[]).unwrap_err().contains("must be a URI"));
    }
}

#[test]
fn an_included_file_is_read_as_saved_and_named_in_its_own_errors() {
    let folder = tempfile::tempdir().unwrap();
    let with = |included: &str| {
        std::fs::write(folder.path().join("agent.toml"), "name = 'shop'\ninclude = 'more.toml'").unwrap();
        std::fs::write(folder.path().join("more.toml"), included).unwrap();
        AgentFile::load(&folder.path().join("agent.toml"))
    };
    let file = with("\u{feff}[answers.hours]\r\nexamples = ['when are you open']\r\nsay = 'At nine.'\r\n").unwrap();
    assert_eq!(file.script.answers[0].name, "hours");
    let error = with("\n[answers.hours]\nsay = 'At nine.'").unwrap_err();
    assert!(error.file.ends_with("more.toml") && error.line == Some(2), "{error}");
    assert!(load("include = 'missing.toml'", &[]).unwrap_err().starts_with("agent.toml:2: `include` names"));
}
