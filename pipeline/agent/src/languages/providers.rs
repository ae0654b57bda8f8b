//! Sets the recognisers and the voices to a language, where its translation has not.

use antiphon_core::speech::Language;

use crate::file::AgentFile;
use crate::stage::{Choice, StageConfig, TtsProvider};

/// Deepgram's name for several languages at once.
const SEVERAL: &str = "multi";
/// Each of Aura's voices has one language.
const AURA_SPANISH: &str = "aura-2-celeste-es";

/// `original` is the agent as it was written.
pub(super) fn adapt(
    file: &mut AgentFile,
    original: &AgentFile,
    language: Language,
    tag: &str,
    is_translated: bool,
) -> Result<(), &'static str> {
    if file.stt.standbys.len() != original.stt.standbys.len() || file.tts.standbys.len() != original.tts.standbys.len()
    {
        return Err("must leave [stt] and [tts] with as many standbys in one language as in another");
    }
    let set_language = |own: &mut Option<String>, written: &Option<String>| {
        let is_inherited = is_translated && own == written && own.as_deref() != Some(SEVERAL);
        if is_inherited || (own.is_none() && tag != Language::English.tag()) {
            *own = Some(tag.into());
        }
    };
    for (choice, written) in choices_mut(&mut file.stt).zip(choices(&original.stt)) {
        set_language(&mut choice.endpoint.language, &written.endpoint.language);
    }
    for (choice, written) in choices_mut(&mut file.tts).zip(choices(&original.tts)) {
        let (endpoint, written) = (&mut choice.endpoint, &written.endpoint);
        set_language(&mut endpoint.language, &written.language);
        if matches!(choice.provider, TtsProvider::Local | TtsProvider::Deepgram) {
            if is_translated && (&endpoint.voice, &endpoint.model) == (&written.voice, &written.model) {
                (endpoint.voice, endpoint.model) = (None, None);
            }
            let is_unnamed = endpoint.voice.is_none() && endpoint.model.is_none();
            if choice.provider == TtsProvider::Deepgram && language == Language::Spanish && is_unnamed {
                endpoint.model = Some(AURA_SPANISH.into());
            }
        }
    }
    Ok(())
}

fn choices<P>(stage: &StageConfig<P>) -> impl Iterator<Item = &Choice<P>> {
    std::iter::once(&stage.primary).chain(stage.standbys.iter().map(|standby| &standby.choice))
}

fn choices_mut<P>(stage: &mut StageConfig<P>) -> impl Iterator<Item = &mut Choice<P>> {
    std::iter::once(&mut stage.primary).chain(stage.standbys.iter_mut().map(|standby| &mut standby.choice))
}
