//! `antiphon bench`, against our own server.

use std::path::{Path, PathBuf};

use antiphon_tests::harness::{Antiphon, Server, phone, speech};
use serde_json::Value;

use crate::bad_input::fails;
use crate::desk::{desk, ms, number, text, words};

fn write_wav(path: PathBuf, samples: &[i16]) -> PathBuf {
    let sample_format = hound::SampleFormat::Int;
    let spec = hound::WavSpec { channels: 1, sample_rate: 8_000, bits_per_sample: 16, sample_format };
    let mut file = hound::WavWriter::create(&path, spec).unwrap();
    samples.iter().for_each(|&sample| file.write_sample(sample).unwrap());
    path
}

/// Silence on both sides, which must not count as speech.
fn question(folder: &Path) -> PathBuf {
    write_wav(folder.join("question.wav"), &[speech::silence(ms(900)), words(), speech::silence(ms(900))].concat())
}

async fn bench(server: &Server, options: &[&str]) -> Value {
    let bench = Antiphon::file(format!("sip:agent@{}", server.sip));
    let exit = bench.clone().args([question(bench.folder())]).args(options).args(["--json"]).run("bench", "").await;
    assert_eq!(exit.code, Some(0), "{exit:#?}");
    serde_json::from_str(&exit.stdout).unwrap()
}

#[tokio::test]
async fn the_latency_on_the_wire_is_the_one_that_the_server_recorded() {
    let (vendors, antiphon) = desk("greeting = \"Hello.\"").await;
    vendors.update(|script| script.llm.first_token_delay = ms(700));
    let server = antiphon.serve().await;
    let report = bench(&server, &["--calls", "2", "--turns", "2", "--turns-per-call", "1"]).await;
    assert_eq!([&report["calls"], &report["turns"], &report["unanswered"]], [4, 4, 0], "{report:#}");
    assert!(number(&report["latency_ms"]["p50"]) > 700.0, "{report:#}");
    assert!(number(&report["reply_s"]["p50"]) > 0.1, "{report:#}");
    // Every packet of the agent's is timed, silent or not, so each call gives far more than a second of them.
    assert!(number(&report["pacing_error_ms"]["n"]) > 4.0 * 50.0, "{report:#}");
    let mut closest = f64::MAX;
    for turn in report["each_turn"].as_array().unwrap() {
        let listed = server.api.text(&format!("/api/calls?sip_call_id={}", text(&turn["sip_call_id"]))).await;
        let listed: Value = serde_json::from_str(&listed).unwrap();
        let call = server.api.text(&format!("/api/calls/{}", text(&listed["calls"][0]["id"]))).await;
        let call: Value = serde_json::from_str(&call).unwrap();
        if let Some((theirs, ours)) = call["turns"][1]["latency_ms"].as_f64().zip(turn["latency_ms"].as_f64()) {
            closest = closest.min((theirs - ours).abs());
        }
    }
    // The two find the end of a fading word each in its own way.
    assert!(closest < 100.0, "{closest} ms apart at best: {report:#}");
}

#[tokio::test]
async fn talking_over_a_long_reply_times_its_stop() {
    let (vendors, antiphon) = desk("greeting = \"Hello.\"").await;
    let server = antiphon.serve().await;
    vendors.update(|script| script.llm.replies = vec!["On and on. ".repeat(30), "Yes.".into()]);
    let report = bench(&server, &["--barge", "--turns", "1"]).await;
    assert_eq!([&report["skipped"], &report["unanswered"], &report["stop_ms"]["n"]], [0, 0, 1], "{report:#}");
}

#[tokio::test]
async fn what_cannot_be_said_or_dialled_is_named() {
    let nobody = phone::socket().await;
    let bench = Antiphon::file(format!("sip:{}", nobody.local_addr().unwrap()));
    let folder = bench.folder();
    std::fs::write(folder.join("notes.wav"), "not sound").unwrap();
    std::fs::create_dir(folder.join("empty")).unwrap();
    write_wav(folder.join("silent.wav"), &[0; 8_000]);
    for (path, cause) in
        [("notes.wav", "WAV file"), ("empty", "no recording"), ("silent.wav", "is silent"), ("gone.wav", "")]
    {
        fails(&bench.clone().args([path]), "bench", 2, &[path, cause]).await;
    }
    fails(&bench.clone().args([question(folder)]).args(["--patience", "1"]), "bench", 1, &["no answer from"]).await;
}
