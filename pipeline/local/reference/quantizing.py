"""What our 8-bit models lose against the same weights in f32, run by Transformers."""

import argparse
import json
import math
import re
import subprocess
import wave
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

WHISPER, LLM = "openai/whisper-base", "HuggingFaceTB/SmolLM2-360M-Instruct"
# As in src/llama/perplexity.rs.
PIECE = 512


def words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.lower())


def resampled(audio: Any, ratio: float) -> Any:
    return np.fft.irfft(np.fft.rfft(audio), round(len(audio) * ratio)) * ratio


def telephone(path: Path, speech_end: float) -> Any:
    """What examples/accuracy.rs sends: 8 kHz mu-law that ends 60 ms after the speech. At 16 kHz, from -1 to 1."""
    with wave.open(str(path)) as file:
        audio = resampled(np.frombuffer(file.readframes(file.getnframes()), np.int16), 8000 / file.getframerate())
    audio = audio[: round((speech_end + 0.06) * 8000)]
    biased = np.minimum(np.abs(audio), 32635).astype(int) + 132
    step = 1 << (np.log2(biased).astype(int) - 4)
    return resampled((biased // step * step + step // 2 - 132) * np.sign(audio), 2) / 32768


def reference_accuracy(folder: Path) -> float:
    processor = transformers.WhisperProcessor.from_pretrained(WHISPER)
    model = transformers.WhisperForConditionalGeneration.from_pretrained(WHISPER, dtype=torch.float32)
    found = []
    for clip in json.loads((folder / "clips.json").read_text()):
        inputs = processor(
            telephone(folder / clip["file"], clip["speech_end"]), sampling_rate=16000, return_tensors="pt"
        )
        tokens = model.generate(**inputs, language="en", task="transcribe", max_new_tokens=80)
        heard = words(processor.decode(tokens[0], skip_special_tokens=True))
        found += [word in heard for word in words(" ".join(clip["phrases"]))]
    return 100 * sum(found) / len(found)


def reference_perplexity(text: str) -> float:
    tokens = transformers.AutoTokenizer.from_pretrained(LLM)(text, return_tensors="pt").input_ids
    model = transformers.AutoModelForCausalLM.from_pretrained(LLM, dtype=torch.float32)
    pieces = [piece for piece in tokens.split(PIECE, 1) if piece.numel() > 1]
    loss = sum(float(model(piece, labels=piece).loss) * (piece.numel() - 1) for piece in pieces)
    return math.exp(loss / sum(piece.numel() - 1 for piece in pieces))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("examples", type=Path, help="the folder of the built `accuracy` and `perplexity`")
    parser.add_argument("clips", type=Path, help="a folder with a clips.json")
    parser.add_argument("sentences", type=Path, help="a JSON list of them")
    args = parser.parse_args()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    text = "\n".join(json.loads(args.sentences.read_text()))

    printed = subprocess.check_output([args.examples / "accuracy", args.clips], text=True)
    accuracy = float(re.findall(r"words: ([\d.]+)%", printed)[-1])
    perplexity = float(subprocess.check_output([args.examples / "perplexity"], input=text, text=True))
    with torch.no_grad():
        full_accuracy, full_perplexity = reference_accuracy(args.clips), reference_perplexity(text)
    print("| | ours | `f32` | change |\n|---|---|---|---|")
    print(f"| Words heard | {accuracy:.1f}% | {full_accuracy:.1f}% | {accuracy - full_accuracy:+.1f} points |")
    print(f"| Perplexity | {perplexity:.2f} | {full_perplexity:.2f} | {perplexity / full_perplexity - 1:+.1%} |")


if __name__ == "__main__":
    main()
