"""Whether `antiphon bench` and the referee give one agent the same latency on the same clips."""

import json
from pathlib import Path

import numpy as np
from score_calls import Json

from . import callers, sides
from .rows import ROWS
from .tables import table

CLIPS, AT_ONCE = 60, 15


def latencies(turns: list[Json]) -> dict[str, float]:
    return {Path(turn["file"]).name: turn["latency_ms"] for turn in turns if "latency_ms" in turn}


def measure(binary: Path, shared: Path, out: Path) -> str:
    folder = shared / "speech/requests"
    clips = [clip | {"file": str(folder / clip["file"])} for clip in json.loads((folder / "clips.json").read_text())]
    (out / "clips.json").write_text(json.dumps(clips[:CLIPS]))
    files = [Path(clip["file"]) for clip in clips[:CLIPS]]
    with sides.mock_providers(shared, ROWS["fast"].mock, out) as mock, sides.antiphon(binary, mock, out) as agent:
        calls = callers.Calls(agent.uri, AT_ONCE, CLIPS)
        theirs = latencies(callers.referee(shared, calls, out, out)[1])
        lines = [["the referee", str(len(theirs)), f"{np.median(list(theirs.values())):.1f}", ""]]
        for name, speech in [("with the referee's labels", [out]), ("finding the speech itself", files)]:
            ours = latencies(callers.antiphon_bench(binary, calls, speech, None, out)[1])
            apart = np.median([abs(ms - theirs[file]) for file, ms in ours.items() if file in theirs])
            lines.append(
                [f"`antiphon bench`, {name}", str(len(ours)), f"{np.median(list(ours.values())):.1f}", f"{apart:.1f}"]
            )
    return table(["caller", "turns timed", "p50 ms", "from the referee on the same clip, p50 ms"], lines)
