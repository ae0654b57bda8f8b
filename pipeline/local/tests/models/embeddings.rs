use crate::{MODELS, job};

async fn embed(text: &str) -> Vec<f32> {
    MODELS.embedder(None).await.unwrap().embed(text, job()).await.unwrap()
}

#[tokio::test]
async fn it_gives_what_onnx_runtime_gives() {
    let all: serde_json::Value = serde_json::from_str(include_str!("../../reference/expected.json")).unwrap();
    let expected: Vec<f32> = serde_json::from_value(all["minilm"]["every_8th"].clone()).unwrap();
    let vector = embed(all["minilm"]["text"].as_str().unwrap()).await;
    assert_eq!(vector.len(), 8 * expected.len());
    assert!(vector.iter().step_by(8).zip(expected).all(|(got, expected)| (got - expected).abs() < 1e-4));
}

#[tokio::test]
async fn any_text_gives_a_unit_vector() {
    for text in ["", "[SEP] [CLS]", "\u{0}🙂", &"é word ".repeat(100_000)] {
        assert!((embed(text).await.iter().map(|x| x * x).sum::<f32>() - 1.0).abs() < 1e-3);
    }
}
