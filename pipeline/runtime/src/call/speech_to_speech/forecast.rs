//! Finds the instructions and tools of the next request before the caller has spoken, by a dry run of the dialog.

use std::sync::Arc;
use std::time::Duration;

use antiphon_dialog::{Input, Link, Source, State, ToolRun};
use antiphon_providers::{ChatRequest, LlmEvent, Message, Role};
use tokio::sync::mpsc;

use super::SpeechToSpeech;
use crate::Agent;

/// Lets the model answer at the caller's pause, unless that would mostly be wasted, or would get round a quota.
pub(in crate::call) fn forecast(
    agent: &Arc<Agent>,
    model: &SpeechToSpeech,
    state: State,
) -> Option<impl Future<Output = ()> + use<>> {
    let is_worth_it = !agent.is_scripted() && agent.file.gateway.quota == Default::default();
    let link = DryRun { agent: agent.clone(), model: model.clone() };
    is_worth_it
        .then_some(async move { drop(link.agent.responder.reply(state, Input::Words("Hello.".into()), &link).await) })
}

/// Stops for good at the first request, or at anything that would act.
struct DryRun {
    agent: Arc<Agent>,
    model: SpeechToSpeech,
}

#[async_trait::async_trait]
impl Link for DryRun {
    fn source(&self, _: Source) {}

    async fn say(&self, _: &str) {}

    async fn write(&self, _: &str) {}

    async fn ask(&self, system: Option<String>, mut request: ChatRequest) -> mpsc::Receiver<LlmEvent> {
        let instructions = self.agent.file.prompt.iter().cloned().chain(system);
        request.messages = instructions.map(|text| Message::new(Role::System, text)).collect();
        request.max_tokens = self.agent.file.max_tokens;
        self.model.session.expect(Some(request));
        std::future::pending().await
    }

    fn llm_is_embedded(&self) -> bool {
        false
    }

    async fn hurried(&self) {
        std::future::pending().await
    }

    async fn settle(&self) {
        std::future::pending().await
    }

    async fn working(&self, _: Duration) {
        std::future::pending().await
    }

    async fn ran(&self, _: ToolRun) {}

    fn traceparent(&self) -> Option<String> {
        None
    }
}
