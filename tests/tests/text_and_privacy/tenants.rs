//! A tenant's own keys and quota.

use std::process::Stdio;

use antiphon_tests::harness::{Antiphon, speech};
use antiphon_tests::mocks::{Script, Vendors};
use tokio::io::AsyncWriteExt;

use crate::{agent, answer, post, talk};

const MASTER: &str = "00112233445566778899aabbccddeeff00112233445566778899aabbccddeeff";

/// `antiphon keys ACTION agent.toml NAME...`: its status, and all that it printed.
async fn keys(antiphon: &Antiphon, action: &str, name: &[&str], input: &str) -> (Option<i32>, String) {
    let binary = std::env::current_exe().unwrap().ancestors().nth(2).unwrap().join("antiphon");
    let mut command = tokio::process::Command::new(binary);
    command
        .args(["keys", action, "agent.toml"])
        .args(name)
        .current_dir(antiphon.folder())
        .env("ANTIPHON_MASTER_KEY", MASTER);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let _ = child.stdin.take().unwrap().write_all(input.as_bytes()).await;
    let output = child.wait_with_output().await.unwrap();
    (output.status.code(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[tokio::test]
async fn an_operator_sets_a_tenants_key_and_it_is_used_in_place_of_the_servers() {
    let vendors = Vendors::start(Script::default()).await;
    let antiphon = Antiphon::agent(&agent("desk", &vendors, "tenant = 'acme'\ngateway.keys = 'keys.json'"));
    let antiphon = antiphon.env("LLM_KEY", "the-servers-own").env("ANTIPHON_MASTER_KEY", MASTER);
    assert_eq!(keys(&antiphon, "set", &["LLM_KEY"], &format!("{}\r\n", Vendors::KEY)).await.0, Some(0));
    assert_eq!(keys(&antiphon, "list", &[], "").await, (Some(0), "LLM_KEY\n".into()));
    assert!(!std::fs::read_to_string(antiphon.folder().join("keys.json")).unwrap().contains(Vendors::KEY));
    assert_eq!(answer(&antiphon.serve().await, talk("desk", &["Hello?"])).await.1["source"], "llm");

    let (status, printed) = keys(&antiphon, "set", &["sk-pasted-by-mistake"], "").await;
    assert!(status == Some(2) && !printed.contains("sk-pasted"), "{printed}");
    assert_eq!(keys(&antiphon, "remove", &["LLM_KEY"], "").await.0, Some(0));
    let refused = antiphon.run("chat", "").await;
    assert!(refused.code == Some(1) && refused.stderr.contains("openai"), "{refused:?}");
}

#[tokio::test]
async fn a_tenants_agents_share_one_quota_and_another_tenant_is_untouched() {
    let vendors = Vendors::start(Script::default()).await;
    let limited = agent("sales", &vendors, "tenant = 'acme'\ngateway.quota.tokens_per_minute = 1");
    let antiphon = Antiphon::agent(&limited)
        .and_agent("support.toml", &agent("support", &vendors, "tenant = 'acme'"))
        .and_agent("other.toml", &agent("other", &vendors, ""));
    let server = antiphon.serve().await;
    answer(&server, talk("sales", &["What time do you open?"])).await;
    let asked = vendors.seen().llm_requests.len();

    let refused = post(&server, talk("support", &["Hello?"])).await;
    assert!(refused.status() == 429 && refused.headers().contains_key("retry-after"));
    let turn = server.dial("support").await.exchange(&speech::recording("hello-world")).await;
    assert!(turn["source"] == "fallback" && turn["agent_text"].as_str().unwrap().starts_with("Sorry"), "{turn:#}");
    assert_eq!(vendors.seen().llm_requests.len(), asked);
    answer(&server, talk("other", &["Hello?"])).await;

    let rival = limited.replace("sales", "billing").replace("= 1", "= 2");
    let exit = antiphon.and_agent("billing.toml", &rival).run("serve", "").await;
    assert!(exit.code == Some(2) && exit.stderr.contains("different quotas"), "{exit:?}");
}
