"""A timer on Silero, a neural VAD, for the same clips and noise as tests/micro/examples/endpointing.rs.

It runs in Pipecat's environment, which has the model, and prints the same lines.
"""

import importlib.metadata
import json
import sys
import wave
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

RATE, WINDOW, CONTEXT, AROUND_S = 8000, 256, 32, 3
# Silero's own thresholds.
BEGINS, GOES_ON = 0.5, 0.35
NOISE_UNDER_SPEECH_DB, PLACES_IN_THE_NOISE = 15, 4


def read(path: Path) -> Any:
    with wave.open(str(path)) as file:
        audio = np.frombuffer(file.readframes(file.getnframes()), np.int16)
        ratio = RATE / file.getframerate()
    return np.fft.irfft(np.fft.rfft(audio), round(len(audio) * ratio)) * ratio


def speech_level(audio: Any) -> float:
    powers = (audio[: len(audio) // 160 * 160].reshape(-1, 160) ** 2).mean(1)
    return float(np.sqrt(powers[powers > powers.mean() / 100].mean()))


def speech_times(model: Any, audio: Any) -> Any:
    """When each window of speech ends, in milliseconds."""
    state, speaking, times = np.zeros((2, 1, 128), np.float32), False, []
    for end in range(CONTEXT + WINDOW, len(audio), WINDOW):
        window = (audio[None, end - WINDOW - CONTEXT : end] / 32768).astype(np.float32)
        probability, state = model.run(None, {"input": window, "state": state, "sr": np.array(RATE)})
        if speaking := probability.item() > (GOES_ON if speaking else BEGINS):
            times.append(1000 * end / RATE)
    return np.array(times)


def main(folder: Path, noise: Any) -> None:
    onnxruntime.disable_telemetry_events()
    file = importlib.metadata.distribution("pipecat-ai").locate_file("pipecat/audio/vad/data/silero_vad.onnx")
    model = onnxruntime.InferenceSession(str(file))
    clips, random = json.loads((folder / "clips.json").read_text()), np.random.default_rng(1)
    for line in ("quiet", "noise"):
        heard = []
        for clip in clips * (PLACES_IN_THE_NOISE if line == "noise" else 1):
            speech = read(folder / clip["file"])
            audio = np.pad(speech, AROUND_S * RATE)
            gain = speech_level(speech) / noise.std() / 10 ** (NOISE_UNDER_SPEECH_DB / 20)
            kitchen = gain * np.resize(np.roll(noise, random.integers(len(noise))), len(audio))
            audio += kitchen if line == "noise" else random.uniform(-20, 20, len(audio))
            heard.append(speech_times(model, audio) - 1000 * (AROUND_S + clip["speech_end"]))
        for wait in range(80, 481, 16):
            replies = [times[np.diff(times, append=np.inf) > wait][0] + wait for times in heard if len(times)]
            timed = [reply for reply in replies if reply >= 0]
            point = {"line": line, "endpoint": "Silero", "vad_ms": wait, "turns": len(heard)}
            spread = {f"p{share}": round(np.percentile(timed, share)) for share in (50, 95)}
            print(json.dumps(point | spread | {"cut_in": len(heard) - len(timed)}))


if __name__ == "__main__":
    main(Path(sys.argv[1]), read(Path(sys.argv[2])))
