//! Models that the user keeps in a folder: whole, incomplete, and of the wrong kind.

use std::fs;
use std::path::Path;

use antiphon_local::Models;

use crate::MODELS;

/// Where the hub's cache holds `file`.
fn cached(model: &str, file: &str) -> std::path::PathBuf {
    hf_hub::Cache::from_env().model(model.into()).get(file).unwrap()
}

async fn stt_error(folder: &Path) -> String {
    let error = Models::new().stt(folder.to_str(), None).await.err().unwrap();
    assert!(!error.cause.contains('\n'), "{error}");
    error.cause
}

#[tokio::test]
async fn each_missing_or_half_copied_file_is_named_and_the_whole_folder_loads() {
    let (name, folder) = ("openai/whisper-tiny", tempfile::tempdir().unwrap());
    MODELS.stt(Some(name), None).await.unwrap();
    let files = ["config.json", "tokenizer.json", "model.safetensors"];
    for file in files {
        assert!(stt_error(folder.path()).await.contains(&format!("{file} does not exist")));
        fs::copy(cached(name, file), folder.path().join(file)).unwrap();
    }
    for file in files {
        let (path, whole) = (folder.path().join(file), fs::read(cached(name, file)).unwrap());
        for length in [0, whole.len() / 2] {
            fs::write(&path, &whole[..length]).unwrap();
            let error = stt_error(folder.path()).await;
            assert!(error.contains(&format!("{file} is damaged or incomplete")), "{error}");
        }
        fs::write(&path, whole).unwrap();
    }
    let (path, config) = (folder.path().join(files[0]), fs::read_to_string(cached(name, files[0])).unwrap());
    fs::write(&path, config.replace("\"encoder_layers\": 4", "\"encoder_layers\": 5")).unwrap();
    assert!(stt_error(folder.path()).await.contains("it has no tensor model.encoder.layers.4"));
    fs::write(&path, format!("\u{feff}{}", config.replace('\n', "\r\n"))).unwrap();
    Models::new().stt(folder.path().to_str(), None).await.unwrap().warm().await.unwrap();

    let error = MODELS.llm(folder.path().to_str()).await.err().unwrap();
    assert!(error.cause.contains("its model_type is \"whisper\"") && error.cause.contains("SmolLM2"), "{error}");
}

#[tokio::test]
async fn a_voice_that_is_missing_or_is_no_graph_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let error = async || MODELS.tts(folder.path().to_str()).await.err().unwrap().cause;
    assert!(error().await.contains("holds 0 .onnx files"));
    fs::write(folder.path().join("voice.onnx"), "<html>Sign in</html>").unwrap();
    assert!(error().await.contains("voice.onnx.json does not exist"));
    let settings = r#"{"audio": {"sample_rate": 22050}, "espeak": {"voice": "en"}, "phoneme_id_map": {},
        "inference": {"noise_scale": 0.6, "length_scale": 1, "noise_w": 0.8}}"#;
    fs::write(folder.path().join("voice.onnx.json"), settings).unwrap();
    assert!(error().await.contains("voice.onnx is damaged"));
}

#[tokio::test]
async fn a_name_that_is_no_model_is_refused_before_any_download() {
    for name in ["", "whisper", "../../etc", "a/b/c", "a/b?c"] {
        assert!(MODELS.stt(Some(name), None).await.err().unwrap().cause.contains("neither a hub name"), "{name}");
        assert!(MODELS.tts(Some(name)).await.err().unwrap().cause.contains("neither a voice"), "{name}");
    }
}
