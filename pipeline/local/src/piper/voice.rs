//! A Piper voice: from a clause to phonemes, to latent frames, to samples.

use std::collections::HashMap;

use antiphon_audio::SampleRate;
use antiphon_providers::{FailureKind, ProviderError};
use parking_lot::Mutex;
use rayon::prelude::*;
use rten::{Model, NodeId, RunOptions};
use rten_tensor::prelude::*;
use rten_tensor::{NdTensor, Tensor};
use serde::Deserialize;

use super::clauses::Clause;
use super::espeak::Espeak;
use super::level::gain_for;
use super::vocoder::Vocoder;
use crate::hub::{ModelFile, is_plain_name};
use crate::{NAME, refused};

/// The latent frames that one thread voices in one step: about 140 ms.
const WINDOW: usize = 12;

/// The voice's `.onnx.json`.
#[derive(Deserialize)]
struct Config {
    audio: Audio,
    espeak: Language,
    inference: Inference,
    phoneme_type: Option<String>,
    phoneme_id_map: HashMap<String, Vec<i32>>,
}

#[derive(Deserialize)]
struct Audio {
    sample_rate: u32,
}

#[derive(Deserialize)]
struct Language {
    voice: String,
}

#[derive(Deserialize)]
struct Inference {
    noise_scale: f32,
    length_scale: f32,
    noise_w: f32,
}

/// A loaded voice.
pub struct Voice {
    pub rate: SampleRate,
    /// Brings it to the line's level.
    pub gain: f32,
    graph: Model,
    options: RunOptions,
    /// Where rten stops: at the vocoder's input or, if there is no `vocoder`, at the samples.
    output: NodeId,
    vocoder: Option<Vocoder>,
    scales: [f32; 3],
    symbols: HashMap<String, Vec<i32>>,
    espeak: Mutex<Espeak>,
}

/// A clause on its way to being sound.
pub struct Speech<'a> {
    vocoder: Option<&'a Vocoder>,
    values: Vec<f32>,
    next_frame: usize,
}

impl Iterator for Speech<'_> {
    type Item = Vec<f32>;

    fn next(&mut self) -> Option<Vec<f32>> {
        let Some(vocoder) = self.vocoder else {
            return Some(std::mem::take(&mut self.values)).filter(|v| !v.is_empty());
        };
        let (start, frames) = (self.next_frame, self.values.len() / vocoder.channels());
        self.next_frame = frames.min(start + WINDOW * rayon::current_num_threads());
        let window = |at: usize| vocoder.run(&self.values, at..frames.min(at + WINDOW));
        let windows: Vec<_> = (start..self.next_frame).into_par_iter().step_by(WINDOW).map(window).collect();
        (start < frames).then(|| windows.concat())
    }
}

impl Voice {
    /// Reads the voice, starts espeak-ng, and measures the voice's loudness.
    pub fn load(onnx: &ModelFile, json: &ModelFile, options: RunOptions) -> Result<Self, ProviderError> {
        let Config { audio, espeak, inference, phoneme_type, phoneme_id_map } = json.json()?;
        if let Some(other) = phoneme_type.filter(|kind| !kind.to_lowercase().ends_with("espeak")) {
            return Err(refused(format!("this voice takes {other:?} phonemes; choose one that takes espeak's")));
        }
        let rate = SampleRate::new(audio.sample_rate).ok_or_else(|| json.damaged("its sample rate is impossible"))?;
        if !espeak.voice.split('/').all(is_plain_name) || !(0.1..=10.0).contains(&inference.length_scale) {
            return Err(json.damaged("its espeak voice or its length_scale is impossible"));
        }
        let espeak = Mutex::new(Espeak::start("espeak-ng", &espeak.voice)?);

        let bytes = onnx.bytes()?;
        let proto = rten_onnx::onnx::ModelProto::parse_buf(&bytes).map_err(|error| onnx.damaged(error))?;
        let vocoder = proto.graph.as_ref().and_then(Vocoder::find);
        let graph = Model::load(bytes).map_err(|error| onnx.damaged(error))?;
        let (output, vocoder) = match vocoder.and_then(|vocoder| Some((graph.find_node(&vocoder.input)?, vocoder))) {
            Some((latent, vocoder)) => (latent, Some(vocoder)),
            None => (*graph.output_ids().first().ok_or_else(|| onnx.damaged("it has no output"))?, None),
        };
        let scales = [inference.noise_scale, inference.length_scale, inference.noise_w];
        let mut voice =
            Self { rate, gain: 1.0, graph, options, output, vocoder, scales, symbols: phoneme_id_map, espeak };

        // Digits, since every language can say them.
        let sample = voice.symbols(&Clause { text: "1 2 3 4 5 6 7 8 9".into(), mark: Some('.') })?;
        let sample = voice.infer(&sample, [0.0, scales[1], 0.0]).map_err(|error| onnx.damaged(error))?;
        voice.gain = gain_for(&sample.flatten().collect::<Vec<_>>());
        Ok(voice)
    }

    /// The clause as the model's symbols, laid out as Piper does it.
    pub fn symbols(&self, clause: &Clause) -> Result<Vec<i32>, ProviderError> {
        let mut phonemes = self.espeak.lock().phonemes(&clause.text)?;
        phonemes.extend(clause.mark);
        phonemes.extend(matches!(clause.mark, Some(',' | ';' | ':')).then_some(' '));
        let mut phonemes = tokenizers::NormalizedString::from(phonemes);
        let known = |symbol: char| self.symbols.get(symbol.encode_utf8(&mut [0; 4]));
        let padded = |ids| [Some(ids), known('_')].into_iter().flatten();
        let symbols = std::iter::once('^').chain(phonemes.nfd().get().chars()).filter_map(known).flat_map(padded);
        Ok(symbols.chain(known('$')).flatten().copied().collect())
    }

    /// Runs everything before the vocoder.
    pub fn speak(&self, symbols: &[i32]) -> Result<Speech<'_>, ProviderError> {
        self.infer(symbols, self.scales).map_err(|error| ProviderError::new(NAME, FailureKind::Garbled, error))
    }

    pub(super) fn infer(&self, symbols: &[i32], scales: [f32; 3]) -> Result<Speech<'_>, Box<dyn std::error::Error>> {
        let mut inputs = vec![
            (self.graph.node_id("input")?, NdTensor::from_data([1, symbols.len()], symbols.to_vec()).into()),
            (self.graph.node_id("input_lengths")?, NdTensor::from([symbols.len() as i32]).into()),
            (self.graph.node_id("scales")?, NdTensor::from(scales).into()),
        ];
        inputs.extend(self.graph.find_node("sid").map(|speaker| (speaker, NdTensor::from([0_i32]).into())));
        let [output] = self.graph.run_n(inputs, [self.output], Some(self.options.clone()))?;
        let values = Tensor::<f32>::try_from(output)?.transposed().to_vec();
        Ok(Speech { vocoder: self.vocoder.as_ref(), values, next_frame: 0 })
    }
}
