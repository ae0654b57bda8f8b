//! Replaces names, dates of birth and numbers with placeholders, and puts them back.
//!
//! Only names need a model. It reads each sentence once, most often while the caller is still speaking.

mod cues;
mod dates;
mod hiding;
mod names;
mod numbers;
mod numerals;
mod placeholders;
mod request;
mod words;

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use antiphon_providers::{ChatRequest, FailureKind, Job, Message, ProviderError, Urgency};
use hiding::{Hiding, Messages};
use jiff::civil::DateTime;
use names::Labels;
pub use names::Names;
use parking_lot::Mutex;
use placeholders::Placeholders;
use serde_json::{Map, Value};
use tokio_util::task::AbortOnDropHandle;
use words::Words;

/// Sentences that the model has not read: the words of each, by its key.
type Unread = BTreeMap<String, Vec<String>>;

/// One call's secrets. They are held in memory only.
pub struct Redactor {
    model: Arc<dyn Names>,
    never: Arc<HashSet<String>>,
    /// It grows by a sentence for each partial, and ends with the call.
    labels: Arc<Mutex<Labels>>,
    placeholders: Mutex<Placeholders>,
    messages: Mutex<Messages>,
    ahead: Mutex<Option<Ahead>>,
}

/// The model's work on a partial.
struct Ahead {
    keys: Vec<String>,
    job: Job,
    task: AbortOnDropHandle<Result<(), ProviderError>>,
}

impl Redactor {
    pub(crate) fn new(model: Arc<dyn Names>, never: &[String]) -> Self {
        let mut public = HashSet::new();
        for phrase in never {
            public.extend(
                Words::new(phrase)
                    .all
                    .into_iter()
                    .map(|word| word.lower)
                    .filter(|word| word.contains(char::is_alphabetic)),
            );
            public.insert(phrase.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_uppercase).collect());
        }
        let (labels, placeholders, messages, ahead) = Default::default();
        Self { model, never: Arc::new(public), labels, placeholders, messages, ahead }
    }

    /// A copy for a conversation that goes on from here. Neither learns the other's secrets.
    pub fn fork(&self) -> Self {
        Self {
            model: self.model.clone(),
            never: self.never.clone(),
            labels: Arc::new(Mutex::new(self.labels.lock().clone())),
            placeholders: Mutex::new(self.placeholders.lock().clone()),
            messages: Mutex::default(),
            ahead: Mutex::default(),
        }
    }

    /// Redacts a conversation, as the store keeps it. `now` is in the agent's zone.
    pub async fn redact(&self, messages: Vec<Message>, now: DateTime) -> Result<Vec<Message>, ProviderError> {
        Ok(self.redact_whole(ChatRequest { messages, ..ChatRequest::default() }, now).await?.messages)
    }

    /// The same, with the tools' arguments and results.
    pub async fn redact_whole(&self, mut request: ChatRequest, now: DateTime) -> Result<ChatRequest, ProviderError> {
        self.redact_request(&mut None, &mut request, Job::new(Urgency::Partial, None), now).await?;
        Ok(request)
    }

    /// Has the model read what is new in a partial. It replaces the work on the one before.
    pub(crate) fn read_ahead(self: &Arc<Self>, conversation: &[Message]) {
        let mut unread = Unread::new();
        // What is older was read for the last request.
        conversation.iter().rev().take(2).for_each(|message| self.note_unread(&message.text, &mut unread));
        let (keys, mut ahead): (Vec<_>, _) = (unread.keys().cloned().collect(), self.ahead.lock());
        if !keys.is_empty() && ahead.as_ref().is_none_or(|ahead| ahead.keys != keys) {
            let job = Job::new(Urgency::Partial, None);
            let task =
                antiphon_providers::spawn_in_call(read(self.model.clone(), self.labels.clone(), unread, job.clone()));
            *ahead = Some(Ahead { keys, job, task: AbortOnDropHandle::new(task) });
        }
    }

    pub(crate) async fn redact_request(
        &self,
        system: &mut Option<String>,
        request: &mut ChatRequest,
        job: Job,
        now: DateTime,
    ) -> Result<(), ProviderError> {
        let mut unread = Unread::new();
        request::edit(system, request, &mut |text, _| {
            self.note_unread(text, &mut unread);
            text.into()
        });
        let ahead = self.ahead.lock().take();
        if let Some(ahead) = ahead.filter(|ahead| ahead.keys.iter().all(|key| unread.contains_key(key))) {
            ahead.job.raise(job.urgency());
            // If it fails, its sentences are still unread.
            let _ = ahead.task.await;
            unread.retain(|key, _| !self.labels.lock().contains_key(key));
        }
        if !unread.is_empty() {
            read(self.model.clone(), self.labels.clone(), unread, job).await?;
        }

        let (labels, placeholders, messages) =
            (&self.labels.lock(), &mut self.placeholders.lock(), &mut self.messages.lock());
        let mut hiding = Hiding { placeholders, messages, labels, never: &self.never, now };
        // Twice, so that a secret which is recognised in one place is hidden in those before it too.
        request::edit(system, request, &mut |text, origin| {
            hiding.hide(text, origin);
            text.into()
        });
        request::edit(system, request, &mut |text, origin| hiding.hide(text, origin));
        request::allow_placeholders(request);
        Ok(())
    }

    /// Takes from `held` what can be spoken. The start of a placeholder stays there, unless the text `is_whole`.
    pub(crate) fn restore_speech(&self, held: &mut String, is_whole: bool) -> String {
        let (Ok(text) | Err(text)) = self.placeholders.lock().restore(held, is_whole, |secret| &secret.for_speech);
        text
    }

    /// Whether every placeholder stood for something.
    pub(crate) fn restore_arguments(&self, arguments: &mut Map<String, Value>) -> bool {
        arguments.values_mut().all(|argument| self.restore_value(argument))
    }

    fn restore_value(&self, json: &mut Value) -> bool {
        match json {
            Value::String(text) => {
                let restored = self.placeholders.lock().restore(text, true, |secret| &secret.for_tools);
                restored.map(|restored| *text = restored).is_ok()
            }
            Value::Array(items) => items.iter_mut().all(|item| self.restore_value(item)),
            Value::Object(fields) => self.restore_arguments(fields),
            _ => true,
        }
    }

    fn note_unread(&self, text: &str, unread: &mut Unread) {
        if self.messages.lock().contains_key(text) {
            return;
        }
        let words = Words::new(text);
        for (key, sentence) in names::sentences(&words) {
            if !self.labels.lock().contains_key(&key) {
                unread.insert(key, words.all[sentence].iter().map(|word| word.text.replace('’', "'")).collect());
            }
        }
    }
}

async fn read(
    model: Arc<dyn Names>,
    labels: Arc<Mutex<Labels>>,
    unread: Unread,
    job: Job,
) -> Result<(), ProviderError> {
    let found = model.label(unread.values().cloned().collect(), job).await?;
    if !found.iter().map(Vec::len).eq(unread.values().map(Vec::len)) {
        return Err(ProviderError::new(crate::NAME, FailureKind::Garbled, "the model of names left words unread"));
    }
    labels.lock().extend(unread.into_iter().zip(found).map(|((key, words), entities)| {
        let labelled = words.iter().zip(entities).filter(|(word, _)| word.starts_with(char::is_alphanumeric));
        (key, labelled.map(|(_, entity)| entity).collect())
    }));
    Ok(())
}
