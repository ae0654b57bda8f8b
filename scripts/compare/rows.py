"""The rows of the comparison, and what each must show."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from servers import Json

Results = dict[str, dict[str, Json]]
"""Figures by row, then by side."""

US, PEER = "Antiphon", "Pipecat"


@dataclass(frozen=True)
class Target:
    name: str
    measured: float | None
    limit: float
    at_least: bool = False

    @property
    def is_met(self) -> bool:
        if self.measured is None:
            return False
        return self.measured >= self.limit if self.at_least else self.measured <= self.limit


def at(figures: Json, spread: str, percentile: str = "p50") -> float | None:
    return float(figures[spread][percentile]) if figures.get(spread) else None


def ratio(sides: dict[str, Json], limit: float) -> Iterator[Target]:
    if PEER in sides:
        ours, theirs = at(sides[US], "latency_ms"), at(sides[PEER], "latency_ms")
        yield Target("p50 as a share of Pipecat's", ours / theirs if ours and theirs else None, limit)


def gap(larger: float | None, smaller: float | None) -> float | None:
    return None if larger is None or smaller is None else larger - smaller


def cut_ins(ours: Json, limit: float) -> Target:
    return Target("cut-ins, %", 100 * ours["cut_in"] / max(ours["turns"], 1), limit)


def instant(sides: dict[str, Json], _: Results) -> Iterator[Target]:
    yield from ratio(sides, 0.85)
    yield cut_ins(sides[US], 7)


def fast(sides: dict[str, Json], _: Results) -> Iterator[Target]:
    ours = sides[US]
    yield from ratio(sides, 0.75)
    yield Target("turns under 500 ms, %", 100 * ours["under_500_ms"] / max(ours["turns"], 1), 90, at_least=True)
    yield cut_ins(ours, 5)
    yield Target("LLM requests a turn", ours["llm_requests"] / max(ours["turns"], 1), 2.5)
    yield Target("hand-offs p50, ms", at(ours, "hand_offs_ms"), 5)
    yield Target("hand-offs p99, ms", at(ours, "hand_offs_ms", "p99"), 15)


def ahead(sides: dict[str, Json], _: Results) -> Iterator[Target]:
    if PEER in sides:
        lead = gap(at(sides[PEER], "latency_ms"), at(sides[US], "latency_ms"))
        yield Target("p50 below Pipecat's, ms", lead, 100, at_least=True)


def barge(sides: dict[str, Json], _: Results) -> Iterator[Target]:
    ours = sides[US]
    yield Target("silent within, p50, ms", at(ours, "stop_ms"), 200)
    yield Target("silent within, p95, ms", at(ours, "stop_ms", "p95"), 300)
    talked_over = max(ours["turns"] - ours["skipped"], 1)
    yield Target("recorded as `interrupted`, %", 100 * ours["interrupted"] / talked_over, 100, at_least=True)
    yield Target("that or joined, %", 100 * (ours["interrupted"] + ours["joined"]) / talked_over, 100, at_least=True)


def embedded(sides: dict[str, Json], _: Results) -> Iterator[Target]:
    ours = sides[US]
    yield Target("p50, ms", at(ours, "latency_ms"), 500)
    yield from ratio(sides, 0.3)
    yield Target("sustained p50 after that, ms", gap(at(ours, "sustained_ms"), at(ours, "latency_ms")), 300)
    yield Target("longest stall p95, ms", at(ours, "longest_stall_ms", "p95"), 500)
    if ours["words_said"]:
        yield Target("phrase words heard, %", 100 * ours["words_heard"] / ours["words_said"], 85, at_least=True)
    yield cut_ins(ours, 5)


def noise(sides: dict[str, Json], results: Results) -> Iterator[Target]:
    quiet = at(results["embedded"][US], "latency_ms")
    yield Target("p50 above the quiet figure, ms", gap(at(sides[US], "latency_ms"), quiet), 100)


@dataclass(frozen=True)
class Row:
    title: str
    targets: Callable[[dict[str, Json], Results], Iterator[Target]]
    mock: tuple[str, ...] = ()
    """The mock providers' options. With none, the models are the embedded ones."""
    barge: bool = False
    noise_snr: int | None = None


ROWS = {
    "instant": Row("instant providers", instant, ("--profile", "instant")),
    "fast": Row("fast providers", fast, ("--profile", "fast")),
    "typical": Row("typical providers", ahead, ("--profile", "typical")),
    "slow": Row("600 ms first token", ahead, ("--profile", "typical", "--ttft-ms", "600")),
    "barge": Row("barge-in", barge, ("--profile", "fast"), barge=True),
    "embedded": Row("embedded models", embedded),
    "noise": Row("embedded, noise at 15 dB", noise, noise_snr=15),
}
