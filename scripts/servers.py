"""Runs the servers that the benchmarks call."""

import contextlib
import json
import os
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Json = dict[str, Any]

# The first start downloads the models.
READY_WITHIN_S = 900
STOP_WITHIN_S = 3


@dataclass
class Agent:
    uri: str
    pids: list[int]
    http: int = 0
    """Only Antiphon has an API."""

    def records(self, turns: list[Json]) -> dict[str, Json]:
        """The API's record of each call that these turns were in, by its SIP Call-ID."""
        calls = {}
        for call_id in {turn["sip_call_id"] for turn in turns}:
            (listed,) = json.loads(get(self.http, f"/api/calls?sip_call_id={call_id}"))["calls"]
            calls[call_id] = json.loads(get(self.http, f"/api/calls/{listed['id']}"))
        return calls


def fresh(folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    return folder


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def get(port: int, path: str) -> bytes:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(f"http://127.0.0.1:{port}{path}", timeout=10) as response:
        return bytes(response.read())


def answers(port: int, path: str) -> bool:
    try:
        get(port, path)
    except OSError:
        return False
    return True


@contextlib.contextmanager
def serving(
    command: Sequence[str | Path], log: Path, is_ready: Callable[[], bool], env: dict[str, str] | None = None
) -> Iterator[int]:
    """Runs a server, from when it is ready until the block ends. Gives its process ID."""
    with log.open("w") as output:
        process = subprocess.Popen(command, env=os.environ | (env or {}), stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + READY_WITHIN_S
        while not is_ready():
            if process.poll() is not None or time.monotonic() > deadline:
                sys.exit(f"error: {command[0]} did not start:\n{log.read_text(errors='replace')}")
            time.sleep(0.2)
        yield process.pid
    finally:
        process.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(STOP_WITHIN_S)
        process.kill()
        process.wait()


@contextlib.contextmanager
def mock_providers(tools: Path, options: Sequence[str], log: Path) -> Iterator[int]:
    """Gives their port."""
    port = free_port()
    command: list[str | Path] = [sys.executable, tools / "mock_providers.py", "--port", str(port), *options]
    with serving(command, log, lambda: answers(port, "/stats")):
        yield port


@contextlib.contextmanager
def light_providers(binary: Path, log: Path) -> Iterator[int]:
    """Our own mocks, which are built as an example beside `binary`. Gives their port."""
    port = free_port()
    command: list[str | Path] = [binary.parent / "examples/light_providers", "--port", str(port)]
    with serving(command, log, lambda: answers(port, "/stats")):
        yield port


@contextlib.contextmanager
def antiphon(binary: Path, agent: Path, mock: int | None, out: Path) -> Iterator[Agent]:
    sip, http, env = free_port(), free_port(), {}
    if mock:
        env = dict.fromkeys(["DEEPGRAM_API_KEY", "OPENAI_API_KEY", "CARTESIA_API_KEY"], "mock") | {
            "STT_URL": f"ws://127.0.0.1:{mock}/v1/listen",
            "LLM_URL": f"http://127.0.0.1:{mock}/v1",
            "TTS_URL": f"ws://127.0.0.1:{mock}/tts/websocket",
        }
    listen = ["--sip", f"127.0.0.1:{sip}", "--http", f"127.0.0.1:{http}"]
    # A call that a caller has abandoned must not hold up the stop.
    env["ANTIPHON_DRAIN_TIMEOUT"] = "0"
    command: list[str | Path] = [binary, "serve", agent, "--data", out / "data", *listen]
    with serving(command, out / "server.log", lambda: answers(http, "/readyz"), env) as pid:
        yield Agent(f"sip:agent@127.0.0.1:{sip}", [pid], http)
