//! An agent's voice by itself, for hearing how a text will sound.

use antiphon_agent::AgentFile;
use antiphon_audio::SampleRate;
use antiphon_local::Models;
use antiphon_providers::ProviderError;

use crate::Agent;
use crate::agent::providers;
use crate::stored::synthesize;

impl Agent {
    /// Voices a text as a call would, with the synthesiser that `file` names first.
    pub async fn audition(
        file: &AgentFile,
        models: &Models,
        text: &str,
        rate: SampleRate,
    ) -> Result<Vec<i16>, ProviderError> {
        let tts = providers::tts(&file.tts.primary, models).await?;
        let (session, mut samples) = (tts.session(rate), Vec::new());
        for sentence in file.speaking.diction.sentences(text) {
            samples.extend(synthesize(&*session, rate, tts.info().name, sentence.spoken()).await?);
        }
        Ok(samples)
    }
}
