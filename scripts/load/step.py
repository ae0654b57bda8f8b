"""One step: a fresh server, so many callers at once, and what that cost."""

import contextlib
import json
import math
import statistics
import threading
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import psutil
import servers
from compare import callers, figures, sides
from compare.rows import PEER, US
from servers import Json

# Few callers take more turns each, so that a percentile has something to stand on.
FEWEST_TURNS_EACH, MOST_TURNS_EACH, TURNS_WANTED = 3, 8, 20
SAMPLE_EVERY_S = 1
# The mocks' replies. A record holds only the words that were played.
REPLY_WORDS = 22


@dataclass
class Setting:
    binary: Path
    shared: Path
    speech: Path
    out: Path


def turns_each(calls: int) -> int:
    return min(max(math.ceil(TURNS_WANTED / calls), FEWEST_TURNS_EACH), MOST_TURNS_EACH)


@contextlib.contextmanager
def watching(pids: list[int]) -> Iterator[Json]:
    """What these processes used during the block, and how busy the whole machine was. It is filled in at the end."""
    used: Json = {}
    (cpu_before, idle_mb), over = figures.usage(pids), threading.Event()
    memory, busy = [idle_mb], []

    def sample() -> None:
        psutil.cpu_percent()
        while not over.wait(SAMPLE_EVERY_S):
            memory.append(sum(psutil.Process(pid).memory_info().rss for pid in pids) / 1e6)
            busy.append(psutil.cpu_percent())

    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        yield used
    finally:
        over.set()
        sampler.join()
    used |= {"cpu_s": figures.usage(pids)[0] - cpu_before, "idle_mb": idle_mb, "peak_mb": max(memory)}
    used["machine_busy"] = statistics.median(busy or [0])


def without_an_answer(said: list[Json], records: dict[str, Json]) -> int:
    """The turns for which the API shows no reply from the LLM that was played to its end."""

    def is_real(turn: Json) -> bool:
        return bool(turn["source"] == "llm" and len(turn["agent_text"].split()) == REPLY_WORDS)

    asked = Counter(turn["sip_call_id"] for turn in said)
    return sum(max(0, turns - sum(map(is_real, records[call_id]["turns"]))) for call_id, turns in asked.items())


def measure(side: str, calls: int, setting: Setting) -> Json:
    out = servers.fresh(setting.out / f"{side.lower()}-{calls}")
    with (
        servers.light_providers(setting.binary, out / "mock.log") as mock,
        servers.antiphon(setting.binary, sides.agent_file(mock), mock, out)
        if side == US
        else sides.pipecat(setting.shared, mock, calls, "", out) as agent,
    ):
        order = callers.Calls(agent.uri, calls, calls * turns_each(calls))
        with watching(agent.pids) as used:
            result, said = callers.antiphon_bench(setting.binary, order, [setting.speech], None, out)
        result |= used | figures.from_the_wire(said, set_waits_apart=side == PEER) | {"at_once": calls}
        if agent.http:
            result["without_an_answer"] = without_an_answer(said, agent.records(said))
    (out / "figures.json").write_text(json.dumps(result | {"each_turn": said}, indent=1))
    return result
