//! `--log-format json`, and what is said of the limit on open files.

use std::process::Stdio;

use antiphon_tests::collector::{Collector, Protocol};
use antiphon_tests::harness::Antiphon;
use antiphon_tests::harness::phone::soon;
use antiphon_tests::mocks::Fault;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, BufReader};

use super::{json_lines, tireless};
use crate::desk::{QUESTION, agent, desk, text, words};

#[tokio::test]
async fn every_line_is_json_and_a_calls_lines_name_it_and_hold_its_words_only_if_its_agent_asks() {
    let ((vendors, antiphon), collector) = (desk("").await, Collector::start().await);
    let antiphon = tireless(antiphon).and_agent("frank.toml", &agent("frank", &vendors, "trace_text = true"));
    let antiphon = antiphon.envs(collector.environment(Protocol::Http)).env("RUST_LOG", "debug");
    let server = antiphon.args(["--log-format", "json"]).serve().await;
    let (sip, http) = (server.sip.to_string(), server.api.address.to_string());
    let (mut discreet, mut frank, question) = (server.dial("agent").await, server.dial("frank").await, words());
    tokio::join!(discreet.exchange(&question), frank.exchange(&question));
    vendors.update(|script| script.llm.faults = Fault::Refuse(500).always());
    tokio::join!(discreet.exchange(&question), frank.exchange(&question));
    let records = [discreet.hang_up().await, frank.hang_up().await];
    let exit = server.stop().await;

    let lines = json_lines(&(exit.stdout + &exit.stderr));
    assert!(lines.iter().all(|line| ["time", "level", "message"].iter().all(|key| line[key].is_string())));
    let address = |listener| &lines.iter().find(|line| line["listener"] == listener).unwrap()["address"];
    assert_eq!([address("sip"), address("http")], [&sip, &http]);
    for record in &records {
        let own: Vec<_> = lines.iter().filter(|line| line["call_id"] == record["id"]).collect();
        assert!(record["trace_id"].is_string() && own.iter().all(|line| line["trace_id"] == record["trace_id"]));
        let events: Vec<_> = own.iter().filter_map(|line| line["event"].as_str()).collect();
        assert!(matches!(events[..], ["call_started", "turn", .., "call_ended"]), "{events:?}");
        let turn = own.iter().find(|line| line["event"] == "turn").unwrap();
        assert_eq!(turn["turn_trace_id"], record["turns"][0]["trace_id"]);
        // The vendor's refusal is logged by a task of the call's, and not by the call itself.
        assert!(own.iter().any(|line| line["level"] == "warn" && text(&line["message"]).contains("500")), "{own:#?}");
    }
    let quoting: Vec<&Value> = lines.iter().filter(|line| line.to_string().contains(&QUESTION[..14])).collect();
    assert!(!quoting.is_empty() && quoting.iter().all(|line| line["call_id"] == records[1]["id"]), "{quoting:#?}");
}

#[tokio::test]
async fn a_start_that_fails_says_so_in_json() {
    let exit = Antiphon::agent("nme = 'desk'").env("ANTIPHON_LOG_FORMAT", "json").run("serve", "").await;
    let lines = json_lines(&exit.stderr);
    assert!(exit.code == Some(2) && lines.len() == 1 && lines[0]["level"] == "error", "{exit:?}");
    assert!(text(&lines[0]["message"]).contains("agent.toml:1: unknown key `nme`"));
}

#[tokio::test]
async fn the_soft_limit_on_files_is_raised_and_a_hard_one_that_is_too_low_is_named() {
    let (_vendors, antiphon) = desk("").await;
    let binary = std::env::current_exe().unwrap().ancestors().nth(2).unwrap().join("antiphon");
    let script = "ulimit -Sn 128 && ulimit -Hn 856 && \
                  exec \"$0\" serve agent.toml --sip 127.0.0.1:0 --http 127.0.0.1:0 --max-calls 200";
    let mut shell = tokio::process::Command::new("sh");
    shell.args(["-c", script]).arg(binary).current_dir(antiphon.folder()).env_clear().env("OTEL_SDK_DISABLED", "true");
    let mut server = shell.stdout(Stdio::null()).stderr(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
    let warning = soon(BufReader::new(server.stderr.take().unwrap()).lines().next_line()).await.unwrap().unwrap();
    assert!(warning.contains("may open 856 files, enough for about 100 calls, and --max-calls 200"), "{warning}");
}
