//! Peers that we did not write complete calls.

use antiphon_tests::harness::phone::{sipp, soon};
use antiphon_tests::harness::{Antiphon, Baresip, Server, Sound, speech};
use serde_json::Value;

use crate::desk::{ANSWER, PITCH, QUESTION, desk, ms, number, text, words};

/// The smallest embedded models. They get all the time that they need, and a caller's pause is not an end.
const EMBEDDED: &str = r#"
name = "agent"
prompt = "Answer in one brief sentence."
acknowledgements = []
budget.turn = "1500ms"
idle.after = "1h"
stt = { model = "openai/whisper-tiny", timeout = "1m" }
llm = { model = "HuggingFaceTB/SmolLM2-135M-Instruct", max_tokens = 12, timeout = "1m" }
tts = { timeout = "1m" }
"#;

/// One turn with baresip: the turn, and what baresip heard.
async fn baresip_turn(server: &Server, parameters: &str, codec: &str, said: &[i16]) -> (Value, Sound) {
    let phone = Baresip::dial(&format!("sip:agent@{}{parameters}", server.sip), codec, said);
    let live = server.api.until("live=true", |record| record["turns"][0]["finished"] == true).await;
    let heard = phone.hang_up().await;
    let record = server.api.until(&format!("q={}", text(&live["id"])), |record| !record["ended_at"].is_null()).await;
    assert_eq!((text(&record["end_cause"]), text(&record["media"]["codec"])), ("caller_hung_up", codec));
    assert!(number(&record["media"]["packets_received"]) > 50.0, "{record:#}");
    (record["turns"][0].clone(), heard)
}

#[tokio::test]
async fn baresip_speaks_and_hears_pcmu_over_tcp_and_g722_and_opus_over_udp() {
    let (_vendors, antiphon) = desk("").await;
    let server = antiphon.serve().await;
    for (parameters, codec) in [(";transport=tcp", "PCMU"), ("", "G722"), ("", "opus")] {
        let (turn, heard) = baresip_turn(&server, parameters, codec, &words()).await;
        assert_eq!((text(&turn["caller_text"]), text(&turn["agent_text"])), (QUESTION, ANSWER));
        // Its jitter buffer still holds the end of the 1.2 s.
        assert!(heard.at_pitch(PITCH) > ms(700), "{codec}: {:?}", heard.at_pitch(PITCH));
    }
}

#[tokio::test]
async fn baresip_is_understood_and_answered_aloud_by_the_embedded_models() {
    let server = Antiphon::agent(EMBEDDED).serve().await;
    for (codec, said, key_words) in [
        ("PCMU", speech::recording("conf-onlyperson"), "only person in this conference"),
        ("opus", speech::spoken(speech::JOHN, "Tell me something about the weather.").await, "about the weather"),
    ] {
        let (turn, heard) = baresip_turn(&server, "", codec, &said).await;
        assert!(text(&turn["caller_text"]).to_lowercase().contains(key_words), "{turn:#}");
        assert_eq!(turn["source"], "llm");
        let spoken = text(&turn["agent_text"]).split_whitespace().count() as u32;
        assert!(spoken > 0 && heard.audible() > ms(100) * spoken, "{:?} for {turn:#}", heard.audible());
    }
}

#[tokio::test]
async fn sipp_completes_calls_over_udp_and_tcp() {
    let (_vendors, antiphon) = desk("").await;
    let server = antiphon.serve().await;
    for transport in ["u1", "t1"] {
        let sipp = sipp(server.sip, &["-sn", "uac", "-t", transport, "-m", "10", "-r", "20", "-d", "1000"]);
        let output = soon(sipp.wait_with_output()).await.unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
    soon(async { while !server.api.calls("live=true").await.is_empty() {} }).await;
    let calls = server.api.calls("").await;
    assert_eq!(calls.len(), 20);
    for call in calls {
        // SIPp echoes what we send.
        assert!(call["end_cause"] == "caller_hung_up" && number(&call["media"]["packets_received"]) > 0.0, "{call:#}");
    }
}
