"""Starts the two agents, and the mock providers that they share."""

import contextlib
import os
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import tomllib
from score_calls import free_port, serving

ROOT = Path(__file__).resolve().parents[2]
PEER_HOME = ROOT / "target/tools/peer"
PEER_READY_WITHIN_S = 300


@dataclass
class Agent:
    uri: str
    pids: list[int]
    http: int | None = None


def agent_file(mock: int | None) -> Path:
    return ROOT / "examples" / ("hosted" if mock else "assistant") / "agent.toml"


@contextlib.contextmanager
def mock_providers(shared: Path, options: Sequence[str], out: Path) -> Iterator[int | None]:
    """Gives their port, or nothing when there are no options."""
    if not options:
        yield None
        return
    port = free_port()
    command: list[str | Path] = [sys.executable, shared / "tools/mock_providers.py", "--port", str(port), *options]
    with serving(command, dict(os.environ), out / "mock.log", port, "/stats"):
        yield port


@contextlib.contextmanager
def antiphon(binary: Path, mock: int | None, out: Path) -> Iterator[Agent]:
    sip, http, env = free_port(), free_port(), dict(os.environ)
    if mock:
        env |= dict.fromkeys(["DEEPGRAM_API_KEY", "OPENAI_API_KEY", "CARTESIA_API_KEY"], "mock") | {
            "STT_URL": f"ws://127.0.0.1:{mock}/v1/listen",
            "LLM_URL": f"http://127.0.0.1:{mock}/v1",
            "TTS_URL": f"ws://127.0.0.1:{mock}/tts/websocket",
        }
    listen = ["--sip", f"127.0.0.1:{sip}", "--http", f"127.0.0.1:{http}"]
    command: list[str | Path] = [binary, "serve", agent_file(mock), "--data", out / "data", *listen]
    with serving(command, env, out / "server.log", http, "/readyz") as pid:
        yield Agent(f"sip:agent@127.0.0.1:{sip}", [pid], http)


@contextlib.contextmanager
def pipecat(shared: Path, mock: int | None, calls: int, whisper: str, out: Path) -> Iterator[Agent]:
    """With the settings that its README finds quickest, and our greeting, prompt and size of Whisper."""
    ours, sip = tomllib.loads(agent_file(mock).read_text()), free_port()
    command: list[str | Path] = [PEER_HOME / "venv/bin/python", shared / "peer/pipecat_bot.py", "--tuned"]
    command += ["--port", str(sip), "--calls", str(calls), "--greeting", ours["greeting"], "--prompt", ours["prompt"]]
    with contextlib.ExitStack() as running:
        pids = []
        if mock:
            command += ["--stack", "mock", "--mock-url", f"http://127.0.0.1:{mock}"]
        else:
            port = free_port()
            llama: list[str | Path] = [PEER_HOME / "llama/bin/llama-server", "-m", PEER_HOME / "smollm2-q8_0.gguf"]
            llama += ["--host", "127.0.0.1", "--port", str(port), "-c", "2048", "-np", "1", "--offline"]
            pids.append(running.enter_context(serving(llama, dict(os.environ), out / "llama.log", port, "/health")))
            # Piper garbles single tokens, and Smart Turn's second thread would take a core from Whisper.
            command += ["--stack", "local", "--aggregation", "sentence", "--turn-threads", "1"]
            command += ["--llm-url", f"http://127.0.0.1:{port}/v1", "--whisper", converted(shared, whisper)]
            command += ["--piper", PEER_HOME / "voices/en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"]
        pids.append(running.enter_context(until_it_says_ready(command, out / "server.log")))
        yield Agent(f"sip:bot@127.0.0.1:{sip}", pids)


def converted(shared: Path, whisper: str) -> Path:
    folder = PEER_HOME / Path(whisper).name
    # The converter writes this file last.
    if not (folder / "tokenizer.json").exists():
        convert: list[str | Path] = [PEER_HOME / "venv/bin/python", shared / "peer/convert_whisper.py", whisper, folder]
        subprocess.run(convert, check=True, env=os.environ | {"HF_HUB_DISABLE_TELEMETRY": "1"})
    return folder


@contextlib.contextmanager
def until_it_says_ready(command: Sequence[str | Path], log: Path) -> Iterator[int]:
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output, cwd=log.parent) as process:
        try:
            deadline = time.monotonic() + PEER_READY_WITHIN_S
            while "ready sip:" not in log.read_text(errors="replace"):
                if process.poll() is not None or time.monotonic() > deadline:
                    sys.exit(f"error: Pipecat did not start:\n{log.read_text(errors='replace')}")
                time.sleep(0.2)
            yield process.pid
        finally:
            # It holds nothing worth saving, and may wait on its SIP stack for long.
            process.kill()
