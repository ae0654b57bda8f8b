//! The voice, with our own vocoder run in windows, against ONNX Runtime on the whole graph.

use super::*;
use crate::reference::recorded;

#[derive(serde::Deserialize)]
struct Expected {
    symbols: Vec<i32>,
    length: usize,
    every_97th: Vec<f32>,
}

#[tokio::test]
async fn without_noise_it_gives_what_onnx_runtime_gives() {
    let ([onnx, json], expected) = (files("en_US-ljspeech-medium").await.unwrap(), recorded::<Expected>("piper"));
    let voice = Voice::load(&onnx, &json, Default::default()).unwrap();
    let hello = clauses::Clause { text: "Hello world".into(), mark: Some('.') };
    assert_eq!(voice.symbols(&hello).unwrap(), expected.symbols);

    let samples: Vec<f32> = voice.infer(&expected.symbols, [0.0, 1.0, 0.0]).unwrap().flatten().collect();
    assert_eq!(samples.len(), expected.length);
    let error: f32 = samples.iter().step_by(97).zip(&expected.every_97th).map(|(a, b)| (a - b).powi(2)).sum();
    let decibels = 10.0 * (error / expected.every_97th.iter().map(|x| x * x).sum::<f32>()).log10();
    // G.711 itself adds noise at about -38 dB.
    assert!(decibels < -40.0, "{decibels} dB");
}
