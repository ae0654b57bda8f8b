//! The vendors' own SDKs judge what the mocks say, and what the clients ask.

use std::collections::BTreeSet;

use antiphon_tests::mocks::{Fault, sdk_verdict};
use serde_json::json;

use crate::tts_conformance::{PHRASES, interrupt, speak, words};
use crate::{llm_conformance, ms, tts_conformance, vendors};

#[tokio::test]
async fn every_message_passes_its_vendors_types() {
    let vendors = vendors(|script| (script.llm.reasoning, script.tts.chunk_delay) = (Some("Hm.".into()), ms(2))).await;
    for name in ["openai", "groq", "azure", "dynamo", "llama_cpp", "gemini", "anthropic"] {
        llm_conformance::use_tools(name, &vendors).await;
    }
    for name in ["cartesia", "elevenlabs", "deepgram", "openai"] {
        let session = tts_conformance::session(name, &vendors);
        interrupt(&*session, 50).await;
        words(&*session, &PHRASES).await;
        vendors.update(|script| script.tts.faults = Fault::ErrorAfter(1).once());
        speak(&*session, &PHRASES[..1]).await.unwrap_err();
    }
    let messages = vendors.typed_messages();
    let sdks: BTreeSet<_> = messages.iter().filter_map(|(name, _)| name.split('.').next()).collect();
    assert_eq!(sdks, ["anthropic", "cartesia", "deepgram", "elevenlabs", "google", "groq", "openai"].into());
    vendors.check_against_sdks().await;
}

#[tokio::test]
async fn the_check_finds_a_wrong_type_and_a_misspelt_field() {
    let messages =
        [json!({"type": "Flushed", "sequence_id": "one"}), json!({"type": "Flushed", "sequence_id": 1, "sequnce": 1})];
    let faults = sdk_verdict(&messages.map(|message| ("deepgram.speak.v1.types:SpeakV1Flushed".into(), message)))
        .await
        .unwrap_err();
    assert!(faults.contains("refuses") && faults.contains("has no field .sequnce"), "{faults}");
}
