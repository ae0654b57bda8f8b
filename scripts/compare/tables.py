"""The results as Markdown."""

import platform
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import psutil
from score_calls import STAGES
from servers import Json

from .rows import ROWS, US, Results, Target, at


def machine() -> str:
    info = Path("/proc/cpuinfo")
    named = re.search(r"^model name\s*: (.+)$", info.read_text(), re.MULTILINE) if info.exists() else None
    return f"{psutil.cpu_count()} cores of {named[1] if named else platform.processor() or platform.machine()}"


def table(head: list[str], lines: Iterable[list[str]]) -> str:
    body = ["| " + " | ".join(line) + " |" for line in lines]
    return "\n".join(["| " + " | ".join(head) + " |", "|---" * len(head) + "|", *body, ""]) if body else ""


def number(value: float | None) -> str:
    return "" if value is None else f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def a_turn(figures: Json, key: str) -> str:
    return f"{figures[key] / max(figures['turns'], 1):.2f}" if key in figures else ""


def comparison(results: Results) -> str:
    def line(name: str, side: str, figures: Json) -> list[str]:
        timed = "stop_ms" if ROWS[name].barge else "latency_ms"
        return [
            ROWS[name].title if side == US else "",
            side,
            f"{figures['turns']} ({figures['at_once']})",
            *(number(at(figures, timed, percentile)) for percentile in ("p50", "p95", "p99")),
            *("" if ROWS[name].barge else str(figures[count]) for count in ("over_3_s", "cut_in")),
            str(figures["unanswered"]),
            number(at(figures, "longest_stall_ms", "p95")),
            a_turn(figures, "llm_requests"),
            f"{figures['cpu_s'] / max(figures['turns'], 1):.2f}",
            number(figures["memory_mb"]),
        ]

    head = ["row", "agent", "turns (calls at once)", "p50 ms", "p95", "p99", "over 3 s", "cut-ins", "unanswered"]
    head += ["longest stall, p95 ms", "LLM requests a turn", "CPU s a turn", "memory MB"]
    return table(head, (line(name, *side) for name, sides in results.items() for side in sides.items()))


def stages(results: Results) -> str:
    def line(name: str, ours: Json) -> list[str]:
        return [ROWS[name].title, *(number(at(ours["stages"], stage)) for stage in STAGES)]

    timed = (line(name, sides[US]) for name, sides in results.items() if not ROWS[name].barge)
    return table(["Antiphon's stages, p50 ms", *(f"`{stage}`" for stage in STAGES)], timed)


def targets(results: Results) -> str:
    def lines() -> Iterator[list[str]]:
        for name, sides in results.items():
            for target in [*ROWS[name].targets(sides, results), Target("turns unanswered", sides[US]["unanswered"], 0)]:
                limit = f"{'at least' if target.at_least else 'at most'} {target.limit:g}"
                yield [
                    ROWS[name].title,
                    target.name,
                    limit,
                    number(target.measured),
                    "met" if target.is_met else "**missed**",
                ]

    return table(["row", "figure", "target", "measured", ""], lines())
