"""Prints `expected.json`: what each model's reference implementation gives for the tests' inputs.

Needs torch, transformers and onnxruntime from PyPI, and Debian's asterisk-core-sounds-en-wav.
"""

import json
import unicodedata
import wave
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import torch
import transformers
from huggingface_hub import hf_hub_download

Record = dict[str, Any]


def leading(logits: torch.Tensor) -> list[list[tuple[int, float]]]:
    """The three likeliest tokens at each step, with their log-probabilities."""
    values, tokens = logits.log_softmax(-1).topk(3)
    steps = zip(tokens.tolist(), values.tolist(), strict=True)
    return [[(token, round(value, 3)) for token, value in zip(*step, strict=True)] for step in steps]


def greedy(model: Any, key: str, prompt: list[int], end: int, **inputs: Any) -> Record:
    """Decodes with nothing suppressed or penalised."""
    tokens = list(prompt)
    while True:
        logits = model(**{key: torch.tensor([tokens])}, **inputs).logits[0]
        if (token := int(logits[-1].argmax())) == end or len(tokens) == len(prompt) + 20:
            return {"prompt": prompt, "written": tokens[len(prompt) :], "leading": leading(logits[len(prompt) - 1 :])}
        tokens.append(token)


def whisper() -> Record:
    name, sound = "openai/whisper-tiny", "all-circuits-busy-now"
    with wave.open(f"/usr/share/asterisk/sounds/en/{sound}.wav") as file:
        # Each sample twice, so that no resampler comes into the comparison.
        audio = np.frombuffer(file.readframes(file.getnframes()), np.int16).repeat(2) / 32768
    features = transformers.WhisperFeatureExtractor()(audio, sampling_rate=16000, return_tensors="pt").input_features
    model = transformers.WhisperForConditionalGeneration.from_pretrained(name, dtype=torch.float32)
    encoded = model.get_encoder()(features)
    prompt = [50258, 50259, 50359, 50363]
    return {"sound": sound, **greedy(model, "decoder_input_ids", prompt, 50257, encoder_outputs=encoded)}


def llama() -> Record:
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    system, user = "You answer the phone for a bicycle shop. Be brief.", "What is the capital of France?"
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    messages = [{"role": "system", "content": system}, {"role": "user", "content": user}]
    prompt = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_dict=True)["input_ids"]
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    return {"system": system, "user": user, **greedy(model, "input_ids", prompt, tokenizer.eos_token_id)}


def piper() -> Record:
    repository, voice = "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    ids = json.loads(Path(hf_hub_download(repository, f"{voice}.json")).read_text())["phoneme_id_map"]
    phonemes = unicodedata.normalize("NFD", "həlˈəʊ wˈɜːld.")
    symbols = [symbol for phoneme in f"^{phonemes}" for symbol in ids[phoneme] + ids["_"]] + ids["$"]
    inputs = {"input": [symbols], "input_lengths": [len(symbols)], "scales": np.array([0, 1, 0], np.float32)}
    samples = onnxruntime.InferenceSession(hf_hub_download(repository, voice)).run(None, inputs)[0].ravel()
    return {"symbols": symbols, "length": len(samples), "every_97th": [round(float(x), 5) for x in samples[::97]]}


def minilm() -> Record:
    name, text = "Xenova/all-MiniLM-L6-v2", "We can't make it on Tuesday, Zoë's got a cold."
    tokenizer = transformers.BertTokenizerFast(tokenizer_file=hf_hub_download(name, "tokenizer.json"))
    session = onnxruntime.InferenceSession(hf_hub_download(name, "onnx/model.onnx"))
    mean = session.run(None, dict(tokenizer([text], return_token_type_ids=True)))[0][0].mean(0)
    return {"text": text, "every_8th": [round(float(x), 5) for x in (mean / np.linalg.norm(mean))[::8]]}


if __name__ == "__main__":
    onnxruntime.disable_telemetry_events()
    with torch.no_grad():
        lines = [f'"{model.__name__}": {json.dumps(model())}' for model in (whisper, llama, piper, minilm)]
    print("{\n" + ",\n".join(lines) + "\n}")
