//! When redaction runs, and what happens when it cannot.

use std::sync::Arc;

use antiphon_gateway::{Gateway, GatewayStage, Names};
use antiphon_local::{Entity, Models};
use antiphon_providers::{FailureKind, Job, LlmEvent, ProviderError};

use crate::desk::{Blind, Desk, Model, REDACT, file, talk};

struct Broken(Result<Vec<Vec<Entity>>, ProviderError>);

#[async_trait::async_trait]
impl Names for Broken {
    async fn label(&self, _: Vec<Vec<String>>, _: Job) -> Result<Vec<Vec<Entity>>, ProviderError> {
        self.0.clone()
    }
}

#[tokio::test]
async fn if_the_model_of_names_fails_nothing_is_sent() {
    let failing = Broken(Err(ProviderError::new("local", FailureKind::Unavailable, "it stopped")));
    for names in [Some(failing), Some(Broken(Ok(Vec::new()))), None] {
        let gateway = Gateway::new(&file(REDACT), names.map(|names| Arc::new(names) as _), None);
        let desk = Desk::on(&gateway, Model::new("large", false));
        desk.session.read_ahead(talk(&["This is Ada Quill."]).messages);
        let outcome = desk.ask(None, talk(&["This is Ada Quill."])).await;
        assert!(matches!(&outcome.events[..], [LlmEvent::Failed(error)] if error.cause.contains("redaction failed")));
        assert!(outcome.stamps.withheld() && outcome.note(GatewayStage::Redaction) == Some("failed"));
        assert!(desk.model.asked.lock().is_empty() && desk.model.hints.lock().is_empty());
    }
}

#[tokio::test]
async fn the_model_reads_a_partial_and_not_the_final_that_only_adds_punctuation() {
    let names = Arc::new(Blind::default());
    let desk = Desk::on(&Gateway::new(&file(REDACT), Some(names.clone()), None), Model::new("large", false));
    desk.session.read_ahead(talk(&["please ring Ada tomorrow"]).messages);
    desk.sent(&["Please ring Ada, tomorrow."]).await;
    desk.sent(&["Please ring Ada, tomorrow.", "Certainly.", "Yes, 415 555 0132."]).await;
    assert_eq!(*names.0.lock(), ["please ring Ada tomorrow", "Certainly ."]);
}

#[tokio::test]
async fn the_embedded_llm_gets_the_real_words() {
    let desk =
        Desk::on(&Gateway::new(&file(REDACT), Some(Arc::new(Blind::default())), None), Model::new("local", true));
    assert_eq!(desk.sent(&["My name is Ada."]).await, "My name is Ada.");
}

#[tokio::test]
async fn an_agent_that_asks_for_nothing_loads_no_model_and_sends_what_was_said() {
    let unused = file("gateway = { redact = false, names_model = 'no/such/model' }");
    let desk = Desk::on(&Gateway::load(&unused, &Models::new(), None).await.unwrap(), Model::new("large", false));
    let outcome = desk.ask(None, talk(&["My name is Ada."])).await;
    let sent: Vec<_> = desk.model.last().messages.into_iter().map(|message| message.text).collect();
    assert_eq!(sent, [unused.prompt.unwrap(), "My name is Ada.".into()]);
    let stages: Vec<_> = outcome.stamps.all().iter().map(|stamp| &stamp.stage.name()["gateway.".len()..]).collect();
    assert_eq!(stages, ["tokens", "compaction", "connect", "first_token", "after_stream"]);

    let needed = file("gateway = { redact = true, names_model = 'no/such/model' }");
    assert!(Gateway::load(&needed, &Models::new(), None).await.is_err());
}
