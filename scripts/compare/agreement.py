"""Whether `antiphon bench` and the referee give one agent the same latency on the same clips."""

import json
from pathlib import Path

import numpy as np
import servers
from score_calls import join
from servers import Agent, Json

from . import callers, sides
from .rows import ROWS
from .tables import table

CLIPS, AT_ONCE = 60, 15


def latencies(turns: list[Json], agent: Agent) -> dict[str, tuple[float, float]]:
    """For each clip, its latency on the wire and how far that is above the server's own record.

    An agent's latency on one clip varies from call to call. Its record of the same turn takes that variation out.
    """
    return {
        Path(wire["file"]).name: (wire["latency_ms"], wire["latency_ms"] - ours[-1]["latency_ms"])
        for wire, ours in join(turns, agent.records(turns))
        if "latency_ms" in wire and ours and ours[-1]["latency_ms"] is not None
    }


def measure(binary: Path, shared: Path, out: Path) -> str:
    folder = shared / "speech/requests"
    clips = [clip | {"file": str(folder / clip["file"])} for clip in json.loads((folder / "clips.json").read_text())]
    (out / "clips.json").write_text(json.dumps(clips[:CLIPS]))
    files = [Path(clip["file"]) for clip in clips[:CLIPS]]
    with (
        servers.mock_providers(shared / "tools", ROWS["fast"].mock, out / "mock.log") as mock,
        servers.antiphon(binary, sides.agent_file(mock), mock, out) as agent,
    ):
        calls = callers.Calls(agent.uri, AT_ONCE, CLIPS)
        theirs = latencies(callers.referee(shared, calls, out, out)[1], agent)
        runs = {"the referee": theirs}
        for name, speech in [("with the referee's labels", [out]), ("finding the speech itself", files)]:
            turns = callers.antiphon_bench(binary, calls, speech, None, out)[1]
            runs[f"`antiphon bench`, {name}"] = latencies(turns, agent)

    def line(name: str, run: dict[str, tuple[float, float]]) -> list[str]:
        apart = [abs(above - theirs[file][1]) for file, (_, above) in run.items() if file in theirs]
        distances = ["" if run is theirs else f"{np.percentile(apart, p):.1f}" for p in (50, 95)]
        return [name, str(len(run)), f"{np.median([wire for wire, _ in run.values()]):.1f}", *distances]

    head = ["caller", "turns timed", "latency p50 ms", "from the referee on the same clip, p50 ms", "p95"]
    return table(head, (line(*run) for run in runs.items()))
