//! While a question plays, voices how the reply to each of its likely answers would begin.

use std::sync::Arc;
use std::time::Duration;

use antiphon_dialog::{Input, Link, Source, State, ToolRun};
use antiphon_providers::{ChatRequest, LlmEvent};
use tokio::sync::mpsc;

use super::phrase_book::PhraseBook;
use crate::Agent;

pub(super) async fn rehearse(agent: Arc<Agent>, state: State, book: Arc<PhraseBook>) {
    let diction = &agent.tongue(state.language()).file.speaking.diction;
    for answer in state.expectation().likely_answers() {
        let (first_words, mut spoken) = mpsc::channel(1);
        let link = DryRun(first_words);
        let opening = tokio::select! {
            biased;
            opening = spoken.recv() => opening,
            _ = agent.responder.reply(state.clone(), Input::Words(answer), &link) => spoken.try_recv().ok(),
        };
        if let Some(sentence) = opening.and_then(|text| diction.sentences(&text).into_iter().next()) {
            book.prepare(sentence.spoken()).await;
        }
    }
}

/// Stops a reply at its first words, or with none where it would cost a request or change anything.
struct DryRun(mpsc::Sender<String>);

impl DryRun {
    async fn stop<T>(&self, words: &str) -> T {
        let _ = self.0.try_send(words.to_owned());
        std::future::pending().await
    }
}

#[async_trait::async_trait]
impl Link for DryRun {
    fn source(&self, _: Source) {}

    async fn say(&self, sentences: &str) {
        self.stop(sentences).await
    }

    async fn write(&self, _: &str) {
        self.stop("").await
    }

    async fn ask(&self, _: Option<String>, _: ChatRequest) -> mpsc::Receiver<LlmEvent> {
        self.stop("").await
    }

    fn llm_is_embedded(&self) -> bool {
        true
    }

    async fn hurried(&self) {
        std::future::pending().await
    }

    async fn settle(&self) {
        self.stop("").await
    }

    async fn working(&self, _: Duration) {}

    async fn ran(&self, _: ToolRun) {}

    fn traceparent(&self) -> Option<String> {
        None
    }
}
