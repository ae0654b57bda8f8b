//! Makes the provider that an agent file names, fetching and loading it if it is embedded.

use std::sync::Arc;

use antiphon_agent::{Choice, LlmProvider, SttProvider, TtsProvider, extensions};
use antiphon_local::{Models, OtherLanguage};
use antiphon_providers::{
    AssemblyAi, Deepgram, DeepgramFlux, HostedLlm, HostedTts, Llm, OpenAiRealtime, OpenAiTranscription, ProviderError,
    Stt, Tts,
};

/// `others` are the languages that a caller may speak instead. Only the embedded model listens for them.
pub(crate) async fn stt(
    choice: &Choice<SttProvider>,
    others: &[OtherLanguage],
    models: &Models,
) -> Result<Arc<dyn Stt>, ProviderError> {
    let endpoint = choice.endpoint.clone();
    Ok(match choice.provider {
        SttProvider::Local => models.stt_among(endpoint.model.as_deref(), endpoint.language.as_deref(), others).await?,
        SttProvider::Deepgram => Arc::new(Deepgram::new(endpoint)?),
        SttProvider::DeepgramFlux => Arc::new(DeepgramFlux::new(endpoint)?),
        SttProvider::AssemblyAi => Arc::new(AssemblyAi::new(endpoint)?),
        SttProvider::OpenAi => Arc::new(OpenAiTranscription::new(endpoint)?),
        SttProvider::OpenAiRealtime => Arc::new(OpenAiRealtime::new(endpoint)?),
        SttProvider::Added(name) => extensions::make_stt(name, endpoint)?,
    })
}

pub(crate) async fn llm(choice: &Choice<LlmProvider>, models: &Models) -> Result<Arc<dyn Llm>, ProviderError> {
    let endpoint = choice.endpoint.clone();
    Ok(match choice.provider {
        LlmProvider::Local => models.llm(endpoint.model.as_deref()).await?,
        LlmProvider::OpenAi => Arc::new(HostedLlm::openai(endpoint)?),
        LlmProvider::Groq => Arc::new(HostedLlm::groq(endpoint)?),
        LlmProvider::Azure => Arc::new(HostedLlm::azure(endpoint)?),
        LlmProvider::Dynamo => Arc::new(HostedLlm::dynamo(endpoint)?),
        LlmProvider::Gemini => Arc::new(HostedLlm::gemini(endpoint)?),
        LlmProvider::Anthropic => Arc::new(HostedLlm::anthropic(endpoint)?),
        LlmProvider::OpenAiRealtime => Arc::new(OpenAiRealtime::new(endpoint)?),
        LlmProvider::Added(name) => extensions::make_llm(name, endpoint)?,
    })
}

pub(crate) fn speech_to_speech(choice: &Choice<LlmProvider>) -> Result<Option<OpenAiRealtime>, ProviderError> {
    (choice.provider == LlmProvider::OpenAiRealtime).then(|| OpenAiRealtime::new(choice.endpoint.clone())).transpose()
}

pub(crate) async fn tts(choice: &Choice<TtsProvider>, models: &Models) -> Result<Arc<dyn Tts>, ProviderError> {
    let endpoint = choice.endpoint.clone();
    Ok(match choice.provider {
        TtsProvider::Local => models.tts_for(endpoint.voice.as_deref(), endpoint.language.as_deref()).await?,
        TtsProvider::Cartesia => Arc::new(HostedTts::cartesia(endpoint)?),
        TtsProvider::ElevenLabs => Arc::new(HostedTts::elevenlabs(endpoint)?),
        TtsProvider::Deepgram => Arc::new(HostedTts::aura(endpoint)?),
        TtsProvider::OpenAi => Arc::new(HostedTts::openai(endpoint)?),
        TtsProvider::OpenAiRealtime => Arc::new(OpenAiRealtime::new(endpoint)?),
        TtsProvider::Added(name) => extensions::make_tts(name, endpoint)?,
    })
}
