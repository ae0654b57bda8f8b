"""What each side of the comparison runs."""

import contextlib
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path

import tomllib
from servers import Agent, answers, free_port, serving

ROOT = Path(__file__).resolve().parents[2]
PEER_HOME = ROOT / "target/tools/peer"


def agent_file(mock: int | None) -> Path:
    return ROOT / "examples" / ("hosted" if mock else "assistant") / "agent.toml"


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
            pids.append(running.enter_context(serving(llama, out / "llama.log", lambda: answers(port, "/health"))))
            # Piper garbles single tokens, and Smart Turn's second thread would take a core from Whisper.
            command += ["--stack", "local", "--aggregation", "sentence", "--turn-threads", "1"]
            command += ["--llm-url", f"http://127.0.0.1:{port}/v1", "--whisper", converted(shared, whisper)]
            command += ["--piper", PEER_HOME / "voices/en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"]
        log = out / "server.log"
        pids.append(running.enter_context(serving(command, log, lambda: b"ready sip:" in log.read_bytes())))
        yield Agent(f"sip:bot@127.0.0.1:{sip}", pids)


def converted(shared: Path, whisper: str) -> Path:
    folder = PEER_HOME / Path(whisper).name
    # The converter writes this file last.
    if not (folder / "tokenizer.json").exists():
        convert: list[str | Path] = [PEER_HOME / "venv/bin/python", shared / "peer/convert_whisper.py", whisper, folder]
        subprocess.run(convert, check=True, env=os.environ | {"HF_HUB_DISABLE_TELEMETRY": "1"})
    return folder
