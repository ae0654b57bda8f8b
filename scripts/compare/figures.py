"""What is worked out from one side's calls."""

import contextlib
from collections.abc import Sequence

import numpy as np
import psutil
from score_calls import STAGES, join, words
from servers import Json

# Pipecat waits for this much silence when Smart Turn judges a turn unfinished.
SMART_TURN_WAIT_MS = 3000


def spread(values: Sequence[float]) -> Json | None:
    if not values:
        return None
    return {"n": len(values), **{f"p{p}": round(float(np.percentile(values, p)), 1) for p in (50, 95, 99)}}


def usage(pids: list[int]) -> tuple[float, float]:
    """The CPU seconds so far and the resident megabytes of these processes and their children."""
    seconds = megabytes = 0.0
    for parent in map(psutil.Process, pids):
        for process in [parent, *parent.children(recursive=True)]:
            with contextlib.suppress(psutil.NoSuchProcess):
                seconds += sum(process.cpu_times()[:2])
                megabytes += process.memory_info().rss / 1e6
    return seconds, megabytes


def from_the_wire(turns: list[Json], set_waits_apart: bool) -> Json:
    latencies = [turn["latency_ms"] for turn in turns if "latency_ms" in turn]
    counted = [ms for ms in latencies if ms < SMART_TURN_WAIT_MS or not set_waits_apart]
    return {
        "latency_ms": spread(counted),
        "over_3_s": sum(ms >= SMART_TURN_WAIT_MS for ms in latencies),
        "under_500_ms": sum(ms < 500 for ms in latencies),
    }


def was_joined(turn: Json) -> bool:
    """The caller went on before they could have heard the reply, so both halves became one turn."""
    return any(attempt["reason"] == "joined" for attempt in turn["speculation"]["lost"])


def from_the_api(turns: list[Json], calls: dict[str, Json]) -> Json:
    joined = join(turns, calls)
    every = [turn for call in calls.values() for turn in call["turns"]]
    stamped = [turn["stages"] for turn in every if turn["answer_ms"] is not None]
    talked_over = [ours[0] for wire, ours in joined if ours and "stop_ms" in wire]
    hand_offs = [turn["hand_offs_ms"] for turn in every]
    heard = [(wire, words(" ".join(turn["caller_text"] for turn in ours))) for wire, ours in joined]
    phrase_words = [word in text for wire, text in heard for word in words(" ".join(wire.get("phrases", [])))]
    return {
        "interrupted": sum(turn["interrupted"] for turn in talked_over),
        "joined": sum(was_joined(turn) for turn in talked_over if not turn["interrupted"]),
        "stt_model": next((stages["stt.finalize"]["model"] for stages in stamped), None),
        "words_said": len(phrase_words),
        "words_heard": sum(phrase_words),
        "hand_offs_ms": spread([sum(filter(None, each.values())) for each in hand_offs if each]),
        "stages": {stage: spread([stages[stage]["duration_ms"] for stages in stamped]) for stage in STAGES},
    }
