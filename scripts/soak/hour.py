"""One long call. It passes if memory and latency are as level at its end as near its start."""

import math
import statistics
import subprocess
import time
from pathlib import Path

from servers import Agent

from . import stage

SAMPLE_EVERY_S = 5
MOST_GROWTH_MB = 4.0
MOST_SLOWING_MS = 20.0


def memory_during(caller: subprocess.Popen[bytes], pid: int, log: Path) -> list[float]:
    samples, began = [], time.monotonic()
    with log.open("w", buffering=1) as lines:
        while caller.poll() is None:
            samples.append(stage.resident_mb(pid))
            print(f"{time.monotonic() - began:.0f},{samples[-1]:.2f}", file=lines)
            time.sleep(SAMPLE_EVERY_S)
    return samples


def by_sixths(values: list[float]) -> list[float]:
    return [statistics.median(values[len(values) * n // 6 : len(values) * (n + 1) // 6]) for n in range(6)]


def run(binary: Path, agent: Agent, speech: list[Path], minutes: float, out: Path) -> stage.Checks:
    turns = max(12, math.ceil(minutes * 60 * 1.02 / stage.turn_length_s(binary, agent, speech)))
    began = time.monotonic()
    with (out / "turns.json").open("w") as output:
        caller = stage.bench(binary, agent, speech, turns=turns, output=output)
        memory = by_sixths(memory_during(caller, agent.pids[0], out / "memory.csv"))
    lasted = (time.monotonic() - began) / 60
    report = stage.read_report(out / "turns.json")
    timed = [turn["latency_ms"] for turn in report["each_turn"] if turn["latency_ms"] is not None]
    latency = by_sixths(timed)
    print("| sixth of the call | 1 | 2 | 3 | 4 | 5 | 6 |\n|---|---|---|---|---|---|---|")
    print("| resident MB, median |", " | ".join(f"{mb:.1f}" for mb in memory), "|")
    print("| latency in ms, median |", " | ".join(f"{ms:.0f}" for ms in latency), "|\n")
    grew, slowed = memory[-1] - memory[0], latency[-1] - latency[0]
    is_one_call = (report["calls"], report["dropped_by_agent"], report["failed_calls"]) == (1, 0, [])
    return {
        f"one call lasted {lasted:.1f} minutes": is_one_call and lasted >= minutes,
        f"{report['unanswered']} of {turns} turns went unanswered": (report["turns"], report["unanswered"])
        == (turns, 0),
        f"memory changed by {grew:+.1f} MB; the limit is {MOST_GROWTH_MB:.0f}": grew <= MOST_GROWTH_MB,
        f"latency changed by {slowed:+.0f} ms; the limit is {MOST_SLOWING_MS:.0f}": slowed <= MOST_SLOWING_MS,
    }
