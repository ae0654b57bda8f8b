//! Finds names, with a BERT model that labels tokens, such as `dslim/bert-base-NER`.

mod network;
mod vocabulary;

use std::sync::Arc;

use antiphon_providers::{FailureKind, Job, ProviderError};
use network::{Config, Network};
use vocabulary::Vocabulary;

use crate::bert::POSITIONS;
use crate::hub::{Hub, ModelFile};
use crate::nn::{Checkpoint, log_softmax};
use crate::scheduler::{Priority, Scheduler, Stage};
use crate::{NAME, refused};

/// The model that an agent gets unless it names one.
pub const DEFAULT: &str = "dslim/bert-base-NER";
/// A name that is missed costs more than a word that is hidden, so this is well under a half.
const LIKELY_ENOUGH: f32 = 0.2;

/// What a word is part of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Entity {
    /// No name.
    None,
    /// The name of a place, a firm or a thing.
    Other,
    /// A person's name.
    Person,
}

/// A model's files, on this machine.
pub struct Files {
    config: Config,
    vocabulary: ModelFile,
    weights: ModelFile,
}

/// Finds the files. A model that cannot run is refused before its weights are downloaded.
pub async fn files(model: &str) -> Result<Files, ProviderError> {
    let hub = Hub::from_env()?;
    let config = serde_json::from_value::<Config>(hub.file(model, "config.json").await?.json()?).ok();
    let finds_people = |config: &Config| config.id2label.values().any(|label| entity(label) == Entity::Person);
    let config = config.filter(|config| config.bert.is_supported() && finds_people(config)).ok_or_else(|| {
        refused(format!("{model} is not a BERT model that labels people's names; use a model like {DEFAULT}"))
    })?;
    let (vocabulary, weights) = (hub.file(model, "vocab.txt").await?, hub.file(model, "model.safetensors").await?);
    Ok(Files { config, vocabulary, weights })
}

fn entity(label: &str) -> Entity {
    match label {
        "O" => Entity::None,
        _ if label.ends_with("PER") || label.ends_with("PERSON") => Entity::Person,
        _ => Entity::Other,
    }
}

/// A loaded model.
pub struct Labeller {
    network: Network,
    vocabulary: Vocabulary,
    labels: Vec<Entity>,
}

/// As much of a sentence as the model reads at once.
struct Window {
    sentence: usize,
    tokens: Vec<u32>,
    /// Each word's place in the sentence, and that of its first piece in `tokens`.
    words: Vec<(usize, usize)>,
}

impl Labeller {
    /// Reads the model.
    pub fn load(Files { config, vocabulary, weights }: Files) -> Result<Self, ProviderError> {
        let pieces = Vocabulary::read(&String::from_utf8_lossy(&vocabulary.bytes()?), config.bert.vocab_size);
        let network = Checkpoint::new(&weights.bytes()?).and_then(|checkpoint| Network::load(&config, &checkpoint));
        Ok(Self {
            vocabulary: pieces.map_err(|cause| vocabulary.damaged(cause))?,
            network: network.map_err(|cause| weights.damaged(cause))?,
            labels: config.id2label.values().map(|label| entity(label)).collect(),
        })
    }

    /// `None` if the model's output is not a number.
    async fn label(&self, sentences: &[Vec<String>]) -> Option<Vec<Vec<Entity>>> {
        let mut found: Vec<_> = sentences.iter().map(|words| vec![Entity::None; words.len()]).collect();
        let windows = sentences.iter().enumerate().flat_map(|(at, words)| self.windows(at, words));
        let windows: Vec<_> = windows.collect();
        let mut rest = &windows[..];
        while !rest.is_empty() {
            // A pass is kept short, since more urgent work waits for a layer to end.
            let totals =
                rest.iter().scan(0, |total, window| Some(*total + window.tokens.len()).inspect(|sum| *total = *sum));
            let batch;
            (batch, rest) = rest.split_at(totals.take_while(|&total| total <= POSITIONS).count());
            let sequences: Vec<_> = batch.iter().map(|window| &window.tokens[..]).collect();
            let (logits, mut first) = (self.network.label(&sequences).await, 0);
            for window in batch {
                for &(word, token) in &window.words {
                    let entity = self.judge(&logits[(first + token) * self.labels.len()..][..self.labels.len()])?;
                    found[window.sentence][word] = found[window.sentence][word].max(entity);
                }
                first += window.tokens.len();
            }
        }
        Some(found)
    }

    /// A long sentence is read in windows that overlap, so that each word is seen with its neighbours.
    fn windows(&self, sentence: usize, words: &[String]) -> Vec<Window> {
        const OVERLAP: usize = (POSITIONS - 2) / vocabulary::MOST_PIECES / 2;
        let (pieces, mut windows, mut next) = (self.vocabulary.pieces(words), Vec::new(), 0);
        while next < pieces.len() {
            let mut window = Window { sentence, tokens: vec![self.vocabulary.start], words: Vec::new() };
            next = next.saturating_sub(OVERLAP);
            while let Some(word) = pieces.get(next).filter(|word| window.tokens.len() + word.len() < POSITIONS) {
                window.words.push((next, window.tokens.len()));
                window.tokens.extend(word);
                next += 1;
            }
            window.tokens.push(self.vocabulary.end);
            windows.push(window);
        }
        windows
    }

    fn judge(&self, logits: &[f32]) -> Option<Entity> {
        let chance = |wanted: Entity| -> f32 {
            let labels = self.labels.iter().enumerate().filter(|(_, entity)| **entity == wanted);
            labels.map(|(label, _)| log_softmax(logits, label).exp()).sum()
        };
        logits.iter().all(|logit| logit.is_finite()).then(|| match chance(Entity::Person) {
            LIKELY_ENOUGH.. => Entity::Person,
            _ if chance(Entity::None) < 0.5 => Entity::Other,
            _ => Entity::None,
        })
    }
}

/// A model that finds names.
pub struct NameFinder {
    labeller: Arc<Labeller>,
    scheduler: Scheduler,
}

impl NameFinder {
    pub(crate) fn new(labeller: Arc<Labeller>, scheduler: Scheduler) -> Self {
        Self { labeller, scheduler }
    }

    /// What each word of each sentence is part of. A punctuation mark is a word of its own.
    // The body of an `async fn` is compiled in its caller's crate, which the dev profile does not optimize.
    pub fn label(
        &self,
        sentences: Vec<Vec<String>>,
        job: Job,
    ) -> impl Future<Output = Result<Vec<Vec<Entity>>, ProviderError>> + use<> {
        let labeller = self.labeller.clone();
        let work = async move { labeller.label(&sentences).await };
        let found = self.scheduler.run(Priority::of(Stage::Names, job), work);
        let garbled = || ProviderError::new(NAME, FailureKind::Garbled, "the model of names gave no numbers");
        async move { found.await?.ok_or_else(garbled) }
    }
}
