//! Whose fault a late turn was, and `antiphon report`.

use antiphon_tests::harness::{Antiphon, Exit};
use antiphon_tests::mocks::{Fault, Faults, LlmScript};
use serde_json::{Value, json};

use crate::bad_input::fails;
use crate::desk::{ANSWER, agent, desk, ms, number, provider, vendors, words};

const TERMS: &str = "\u{feff}[[vendor]]\r
provider = \"openai\"\r
sla = \"2s\"\r
per_million_input_tokens = 1000\r
per_million_output_tokens = 4000.0\r
[[vendor]]\r
per_million_characters = 100\r
per_minute = 6\r
";

async fn report(antiphon: &Antiphon, arguments: &[&str]) -> Exit {
    let exit = antiphon.without_agents().args(arguments).run("report", "").await;
    assert_eq!((exit.code, &*exit.stderr), (Some(0), ""));
    exit
}

async fn tables(antiphon: &Antiphon, arguments: &[&str]) -> Value {
    serde_json::from_str(&report(antiphon, &[arguments, &["--format", "json"]].concat()).await.stdout).unwrap()
}

fn row<'a>(table: &'a Value, key: &str, value: &str) -> &'a Value {
    table.as_array().unwrap().iter().find(|row| row[key] == value).unwrap_or_else(|| panic!("no {value} in {table:#}"))
}

#[tokio::test]
async fn the_vendors_own_timings_say_whether_the_network_its_queue_or_the_prompt_was_late() {
    let blame = async |part: &str, delay: fn(&mut LlmScript), expected: &str| {
        let vendors = vendors().await;
        let file = agent("agent", &vendors, &format!("prompt = \"{}\"", "Be brief and kind. ".repeat(200)))
            .replace("provider = \"openai\"", "provider = \"groq\"")
            .replace(&format!("\"{}\"", vendors.llm_url()), &format!("\"{}\"", vendors.url_of("llm", "groq")));
        let server = Antiphon::agent(&file).serve().await;
        vendors.update(|script| delay(&mut script.llm));
        let turn = server.dial("agent").await.exchange(&words()).await;
        assert_eq!([&turn["cause"], &turn["fault"]], ["ttft", expected], "{turn:#}");
        assert!(number(&turn["ttft_split_ms"][part]) > 3_900.0, "{turn:#}");
    };
    tokio::join!(
        blame("network", |llm| llm.read_delay = ms(4_000), "network"),
        blame("queue", |llm| llm.queue_delay = ms(4_000), "vendor"),
        blame("prefill", |llm| llm.first_token_delay = ms(4_000), "prompt_size"),
    );
}

#[tokio::test]
async fn a_turn_has_its_four_hand_offs_and_a_delay_of_ours_is_our_fault() {
    let (_vendors, antiphon) = desk("").await;
    let server = antiphon.args(["--delay", "rtp=4000"]).serve().await;
    let turn = server.dial("agent").await.exchange(&words()).await;
    let [finalize, request, speak, packet] =
        ["finalize", "request", "speak", "packet"].map(|name| number(&turn["hand_offs_ms"][name]));
    let took = |stage: &str| number(&turn["stages"][stage]["duration_ms"]);
    assert!(finalize > 0.0 && speak > 0.0 && speak < took("tts.chunk") && request >= took("llm.dispatch"), "{turn:#}");
    assert_eq!((packet, &turn["fault"]), (took("rtp.packetize"), &json!("own_stage")));
}

#[tokio::test]
async fn the_report_agrees_with_what_the_vendors_were_sent() {
    let (primary, standby) = (vendors().await, vendors().await);
    let file = agent("agent", &primary, "rules.hours = { keys = \"9\", say = \"Eight.\" }");
    let antiphon =
        Antiphon::agent(&(file + &provider("llm.standby", &standby) + "when = \"failed\"\nmodel = \"=1+1, b\""));
    std::fs::write(antiphon.folder().join("terms.toml"), TERMS).unwrap();
    let server = antiphon.serve().await;
    let (mut call, voiced_before) = (server.dial("agent").await, primary.seen().tts_texts.len());
    let mut turns = Vec::new();
    for (keys, delay, faults) in
        [("1#", 0, Faults::default()), ("1#", 4_000, Faults::default()), ("1#", 0, Fault::Refuse(500).always())]
    {
        primary.update(|script| (script.llm.first_token_delay, script.llm.faults) = (ms(delay), faults));
        call.press(keys).await;
        turns.push(call.reply().await);
    }
    call.press("9").await;
    call.reply().await;
    call.hang_up().await;
    server.stop().await;

    let all = tables(&antiphon, &["--terms", "terms.toml"]).await;
    let (speed, usage) = (row(&all["vendors"], "model", "gpt-4.1-mini"), row(&all["usage"], "model", "gpt-4.1-mini"));
    assert_eq!(["requests", "errors", "sla_ms", "breaches"].map(|key| number(&speed[key])), [2.0, 1.0, 2_000.0, 1.0]);
    assert!(number(&speed["p50_ms"]) < 2_000.0 && number(&speed["p99_ms"]) >= 3_900.0, "{speed:#}");
    let reported = |key: &str| turns[..2].iter().map(|turn| number(&turn[key])).sum::<f64>();
    let (input, output) = (number(&usage["input_tokens"]), number(&usage["output_tokens"]));
    assert_eq!(
        (input - number(&usage["estimated_tokens"]), output),
        (reported("input_tokens"), reported("output_tokens"))
    );
    assert!((number(&usage["cost"]) - (input * 0.001 + output * 0.004)).abs() < 1e-5, "{usage:#}");
    let characters: usize = primary.seen().tts_texts[voiced_before..].iter().map(String::len).sum();
    assert_eq!(row(&all["usage"], "stage", "tts")["characters"], characters);
    assert!(characters >= 3 * (ANSWER.len() - 2) && number(&row(&all["usage"], "stage", "stt")["cost"]) > 0.4);
    assert_eq!(["llm", "rule"].map(|source| &row(&all["sources"], "source", source)["turns"]), [3, 1]);
    assert!(all["faults"].as_array().unwrap().iter().any(|row| row["fault"] == "vendor" && row["cause"] == "ttft"));

    let lenient = tables(&antiphon, &["--sla", "llm=1m", "--since", "1d", "--agent", "agent"]).await;
    assert_eq!(row(&lenient["vendors"], "model", "gpt-4.1-mini")["breaches"], 0);
    assert!(lenient["summary"][0]["cost"].is_null());
    for filter in [["--until", "2020-01-01"], ["--tenant", "other"], ["--agent", "other"]] {
        assert_eq!(tables(&antiphon, &filter).await["summary"][0]["calls"], 0);
    }
    let csv = report(&antiphon, &["--format", "csv"]).await.stdout;
    assert!(csv.starts_with("table,calls,") && csv.contains(",llm,openai,\"'=1+1, b\","), "{csv}");
    let table = report(&antiphon, &[]).await.stdout;
    assert!(table.contains("VENDORS\nstage  provider") && table.contains("gpt-4.1-mini"), "{table}");
}

#[tokio::test]
async fn an_attempt_that_the_caller_talks_past_is_speculations_share() {
    let (vendors, antiphon) = desk("[budget]\nturn = \"8s\"\nvad = \"7s\"").await;
    let server = antiphon.serve().await;
    let mut call = server.dial("agent").await;
    call.say(&words()).await;
    vendors.until(|seen| seen.tts_texts.iter().any(|text| text.ends_with("weekdays."))).await;
    call.exchange(&words()).await;
    call.hang_up().await;
    server.stop().await;
    let usage = tables(&antiphon, &[]).await["usage"].take();
    for stage in ["llm", "tts"] {
        assert!((20.0..90.0).contains(&number(&row(&usage, "stage", stage)["speculation_percent"])), "{usage:#}");
    }
}

#[tokio::test]
async fn mistakes_in_the_reports_input_are_named() {
    let antiphon = Antiphon::agent("").without_agents();
    fails(&antiphon, "report", 1, &["holds no calls", "--data"]).await;
    assert!(!antiphon.data().exists());
    std::fs::create_dir(antiphon.data()).unwrap();
    std::fs::write(antiphon.data().join("calls.sqlite"), "This is a letter, and no database at all.").unwrap();
    fails(&antiphon, "report", 1, &["calls.sqlite"]).await;
    let with_terms = antiphon.clone().args(["--terms", "terms.toml"]);
    fails(&with_terms, "report", 2, &["cannot read terms.toml"]).await;
    for (wrong, named) in [("per_minute = -1", "price"), ("sla = \"300\"", "unit"), ("per_hour = 1", "per_minute")] {
        std::fs::write(antiphon.folder().join("terms.toml"), format!("[[vendor]]\n{wrong}")).unwrap();
        fails(&with_terms, "report", 2, &["terms.toml:2:", named]).await;
    }
    fails(&antiphon.args(["--since", "1h", "--until", "2h"]), "report", 2, &["--since"]).await;
}
