"""The two programs that can make the calls. Each gives its summary and its turns."""

import json
import math
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from servers import Json


@dataclass
class Calls:
    uri: str
    at_once: int
    turns: int
    barge: bool = False
    noise_snr: int | None = None

    def options(self) -> list[str]:
        noise = ["--noise-snr", str(self.noise_snr)] if self.noise_snr else []
        return ["--calls", str(self.at_once), "--turns", str(math.ceil(self.turns / self.at_once)), *noise]


def summary_of(command: Sequence[str | Path], log: Path) -> Json:
    with log.open("w") as errors:
        printed = subprocess.run(command, stdout=subprocess.PIPE, stderr=errors, check=False).stdout
    if not printed:
        sys.exit(f"error: the calls were not made:\n{log.read_text()}")
    return dict(json.loads(printed))


def referee(shared: Path, calls: Calls, speech: Path | None, out: Path) -> tuple[Json, list[Json]]:
    command: list[str | Path] = [sys.executable, shared / "tools/referee.py", "barge" if calls.barge else "turns"]
    command += [calls.uri, *calls.options(), "--out", out, *(("--speech", speech) if speech else ())]
    return summary_of(command, out / "caller.log"), json.loads((out / "turns.json").read_text())


def antiphon_bench(
    binary: Path, calls: Calls, speech: Sequence[Path], noise: Path | None, out: Path
) -> tuple[Json, list[Json]]:
    command: list[str | Path] = [binary, "bench", calls.uri, *speech, *calls.options(), "--json"]
    command += [*(("--barge",) if calls.barge else ()), *(("--noise", noise) if noise and calls.noise_snr else ())]
    summary = summary_of(command, out / "caller.log")
    return summary, [
        {key: value for key, value in turn.items() if value is not None} for turn in summary.pop("each_turn")
    ]
