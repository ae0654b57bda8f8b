//! What is stored of a call, how it is found again, and the scripts that are made from it. The people are fictional.

mod from_call;
mod messages;
mod scripts;
mod stored;

use antiphon_tests::harness::{Antiphon, Exit};
use antiphon_tests::mocks::Vendors;
use serde_json::Value;

const DENTIST: &str = include_str!("dentist.toml");
const NUMBER: &str = "+16175550142";
const MOVE: &str = "I need to move a visit\n617 555 0142\nThe filling\nJune 3rd\n";

fn office(agent: &str) -> Antiphon {
    let office = Antiphon::agent(agent);
    std::fs::write(office.folder().join("dentist.sql"), include_str!("dentist.sql")).unwrap();
    office
}

/// The dentist, with the mocks in place of its models.
fn hosted(vendors: &Vendors, more: &str) -> Antiphon {
    let stage = |stage: &str, provider: &str, url: String| {
        format!("[{stage}]\nprovider = '{provider}'\nurl = '{url}'\ntimeout = '2m'\nkey = '{}'\n", Vendors::KEY)
    };
    let stages = [
        stage("stt", "deepgram", vendors.stt_url()),
        stage("llm", "openai", vendors.llm_url()),
        stage("tts", "cartesia", vendors.tts_url()),
    ];
    office(&format!("{more}\n{}{}", DENTIST.split_once("[stt]").unwrap().0, stages.concat()))
}

async fn chat(office: &Antiphon, flags: &[&str], lines: &str) -> Exit {
    let exit = office.clone().args(["--now", "2031-05-06T08:10"]).args(flags).run("chat", lines).await;
    assert_eq!(exit.code, Some(0), "{exit:?}");
    exit
}

async fn test(office: &Antiphon, arguments: &[&str]) -> Exit {
    office.without_agents().args(arguments).run("test", "").await
}

fn id(call: &Value) -> &str {
    call["id"].as_str().unwrap()
}
