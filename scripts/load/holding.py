"""What it is to hold so many calls, and the tables that show it."""

from collections.abc import Iterator
from itertools import takewhile

from compare.rows import PEER, US, at
from compare.tables import number, table
from servers import Json

Steps = list[Json]
"""One side's figures, from one call upwards."""

LATENCY_MARGIN_MS, REPLY_MARGIN, PACING_LIMIT_MS, MOST_SPOILT = 50, 0.02, 10, 0.10
FEWEST_CALLS, LEAST_RATIO, MOST_MB_A_CALL = 200, 10, 2
# From 20 to 200 calls, the cost of one may rise this much and still be called in line.
MOST_GROWTH = 1.25


def faults(step: Json, alone: Json) -> Iterator[str]:
    """Why a step does not hold, judged against the same side's one call."""
    if step["failed_calls"] or step["dropped_by_agent"] or step["most_at_once"] < step["at_once"]:
        yield "failed calls"
    if step["unanswered"] or step.get("without_an_answer"):
        yield "unanswered turns"
    if max(step["cut_in"], step["skipped"]) > MOST_SPOILT * step["turns"]:
        yield "cut-ins"
    latency, base = at(step, "latency_ms", "p95"), at(alone, "latency_ms", "p95")
    if latency is None or base is None or latency > base + LATENCY_MARGIN_MS:
        yield "latency"
    lengths = [(at(step, "reply_s", share), at(alone, "reply_s", share)) for share in ("p50", "p95")]
    if any(length is None or base is None or abs(length - base) > REPLY_MARGIN * base for length, base in lengths):
        yield "reply length"
    pacing = at(step, "pacing_error_ms", "p99")
    if pacing is None or pacing >= PACING_LIMIT_MS:
        yield "pacing"


def holds(step: Json, alone: Json) -> bool:
    return not any(faults(step, alone))


def held(steps: Steps) -> int:
    """The last step before the first that does not hold."""
    return max((int(step["at_once"]) for step in takewhile(lambda step: holds(step, steps[0]), steps)), default=0)


def held_at_best(steps: Steps) -> int:
    """The peer is forgiven a step that fails below one that holds."""
    return max((int(step["at_once"]) for step in steps if holds(step, steps[0])), default=0)


def cpu_a_call(step: Json) -> float:
    """In percent of a core, with setting up and hanging up."""
    return float(100 * step["cpu_s"] / max(step["call_s"], 1))


def cpu_in_all(step: Json) -> float:
    return cpu_a_call(step) * int(step["at_once"])


def memory_a_call(step: Json, alone: Json) -> float:
    """Over a server that has had no call. Pipecat builds its pipelines ahead, so that of the first step is used."""
    return float((step["peak_mb"] - alone["idle_mb"]) / step["at_once"])


def line(side: str, step: Json, alone: Json) -> list[str]:
    return [
        side if step is alone else "",
        str(step["at_once"]),
        *(str(step[count]) for count in ("turns", "cut_in", "over_3_s")),
        *(number(at(step, "latency_ms", share)) for share in ("p50", "p95")),
        *(number(at(step, "reply_s", share)) for share in ("p50", "p95")),
        number(at(step, "pacing_error_ms", "p99")),
        *map(number, (cpu_a_call(step), memory_a_call(step, alone), step["peak_mb"], round(step["machine_busy"]))),
        "yes" if holds(step, alone) else "no: " + ", ".join(faults(step, alone)),
    ]


def every_step(results: dict[str, Steps]) -> str:
    head = ["agent", "calls", "turns", "cut-ins", "over 3 s", "latency p50, ms", "p95", "reply p50, s", "p95"]
    head += ["pacing error p99, ms", "CPU a call, % of a core", "MB a call", "MB in all", "machine busy, %", "holds"]
    return table(head, (line(side, step, steps[0]) for side, steps in results.items() for step in steps))


def targets(results: dict[str, Steps]) -> Iterator[tuple[str, str, float, bool]]:
    """Each with its limit, what was measured, and whether it is met."""
    ours = results[US]
    yield "calls held", f"at least {FEWEST_CALLS}", held(ours), held(ours) >= FEWEST_CALLS
    if PEER in results:
        theirs = held_at_best(results[PEER])
        if not theirs:
            yield "calls that Pipecat held", "at least 1, or there is nothing to compare", 0, False
        # It may hold any number short of its next step, so that is shown too.
        beyond = [int(step["at_once"]) for step in results[PEER] if step["at_once"] > theirs][:1]
        named = [(f"Pipecat's {theirs}", theirs), *((f"Pipecat's next step, {calls}", calls) for calls in beyond)]
        for name, calls in named:
            if calls:
                yield f"times {name}", f"at least {LEAST_RATIO}", held(ours) / calls, held(ours) >= LEAST_RATIO * calls
    by_calls = {step["at_once"]: step for step in ours}
    if 20 in by_calls and 200 in by_calls:
        few, many = by_calls[20], by_calls[200]
        memory = [memory_a_call(step, ours[0]) for step in ours if step["at_once"] >= 20]
        yield (
            "MB a call, the most from 20 calls up",
            f"under {MOST_MB_A_CALL}",
            max(memory),
            max(memory) < MOST_MB_A_CALL,
        )
        for name, growth in [
            ("CPU", cpu_a_call(many) / cpu_a_call(few)),
            ("memory", memory_a_call(many, ours[0]) / memory_a_call(few, ours[0])),
        ]:
            yield f"{name} a call at 200, over that at 20", f"at most {MOST_GROWTH}", growth, growth <= MOST_GROWTH
    if {20, 100, 200} <= by_calls.keys():
        # What a server needs with no call flatters the figures above, and is no part of a slope.
        for name, total in [("CPU", cpu_in_all), ("memory", lambda step: float(step["peak_mb"]))]:
            low, middle, high = (total(by_calls[calls]) for calls in (20, 100, 200))
            growth = ((high - middle) / 100) / max((middle - low) / 80, 1e-9)
            name = f"{name} of one more call above 100, over that below"
            yield name, f"at most {MOST_GROWTH}", growth, growth <= MOST_GROWTH


def verdicts(results: dict[str, Steps]) -> str:
    lines = (
        [name, limit, number(value), "met" if met else "**missed**"] for name, limit, value, met in targets(results)
    )
    return table([US, "target", "measured", ""], lines)
