"""The callers and the gauges that the long runs share."""

import json
import subprocess
import sys
from pathlib import Path
from typing import IO

from servers import Agent, Json

Checks = dict[str, bool]
"""Each finding, and whether it passes."""


def bench(
    binary: Path, agent: Agent, speech: list[Path], turns: int, calls: int = 1, output: IO[str] | int = subprocess.PIPE
) -> subprocess.Popen[bytes]:
    """Starts callers who each make one call."""
    shape = ["--calls", str(calls), "--turns", str(turns), "--turns-per-call", str(turns)]
    return subprocess.Popen(
        [binary, "bench", agent.uri, *speech, *shape, "--json"], stdout=output, stderr=subprocess.DEVNULL
    )


def turn_length_s(binary: Path, agent: Agent, speech: list[Path]) -> float:
    """Measured on a call that says each recording once, which also warms the server."""
    report = json.loads(bench(binary, agent, speech, turns=len(speech) + 1).communicate()[0])
    (record,) = agent.records(report["each_turn"]).values()
    began = [turn["offset_ms"] for turn in record["turns"] if turn["caller_text"]]
    return float(began[-1] - began[0]) / len(speech) / 1e3


def read_report(path: Path) -> Json:
    return dict(json.loads(path.read_text()))


def gauges(scrape: bytes) -> dict[str, float]:
    series = (line.rsplit(" ", 1) for line in scrape.decode().splitlines() if not line.startswith("#"))
    return {name: float(value) for name, value in series}


def resident_mb(pid: int) -> float:
    """On Linux it leaves out the pages of the binary, which the kernel loads and drops as it likes."""
    if sys.platform == "linux":
        return int(Path(f"/proc/{pid}/status").read_text().split("RssAnon:")[1].split()[0]) / 1024
    return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(pid)])) / 1024
