"""Latency against cut-ins as the endpoint's setting varies, as a table and a plot."""

import json
import subprocess
from pathlib import Path

from servers import Json

from .chart import COLOURS, GREY, picture, text
from .rows import PEER, US, at
from .sides import PEER_HOME
from .tables import number, table

DEFAULT_VAD_MS = 400
LEFT, RIGHT, TOP, BOTTOM = 60, 730, 66, 330
LATENCY_MS, MOST_CUT_INS = range(200, 551, 50), 20
CURVES = {US: (COLOURS[US], US), "timer": ("#c2570c", "A plain timer"), "Silero": ("#6b7480", "A timer on Silero")}


def sweep(program: Path, shared: Path) -> list[Json]:
    """Silero is measured where Pipecat is installed."""
    sounds, python = [shared / "speech/requests", shared / "speech/kitchen-noise.wav"], PEER_HOME / "venv/bin/python"
    printed = subprocess.check_output([program, *sounds])
    if (PEER_HOME / "pipecat.done").exists():
        printed += subprocess.check_output([python, "-I", Path(__file__).with_name("silero.py"), *sounds])
    return [json.loads(line) for line in printed.splitlines()]


def cut_ins(point: Json) -> float:
    return float(100 * point["cut_in"] / point["turns"])


def curve(points: list[Json], line: str, endpoint: str) -> list[Json]:
    return [point for point in points if (point["line"], point["endpoint"]) == (line, endpoint)]


def against_a_timer(points: list[Json]) -> str:
    """The default setting, beside the timer that is as quick and the quickest that is as safe."""
    lines = []
    for line in ("quiet", "noise"):
        timers = curve(points, line, "timer")
        ours = next(point for point in curve(points, line, US) if point["vad_ms"] == DEFAULT_VAD_MS)
        as_quick = min(timers, key=lambda timer: abs(timer["p50"] - ours["p50"]))
        shown = [(US, ours), ("a timer as quick", as_quick)]
        for name, others in [("a timer as safe", timers), ("Silero, as safe", curve(points, line, "Silero"))]:
            shown += [(name, point) for point in others if point["cut_in"] <= ours["cut_in"]][:1]
        for name, point in shown:
            lines.append([line, name, number(point["p50"]), number(point["p95"]), f"{cut_ins(point):.1f}"])
    return table(["line", "endpoint", "p50 ms", "p95", "cut-ins, %"], lines)


def place(latency_ms: float, share: float) -> tuple[float, float]:
    across = (latency_ms - LATENCY_MS[0]) / (LATENCY_MS[-1] - LATENCY_MS[0])
    return LEFT + across * (RIGHT - LEFT), BOTTOM - share / MOST_CUT_INS * (BOTTOM - TOP)


def axes() -> list[str]:
    marks = [text((LEFT + RIGHT) / 2, BOTTOM + 38, "Median latency, ms", f'text-anchor="middle" {GREY}')]
    for share in range(0, MOST_CUT_INS + 1, 5):
        y = place(0, share)[1]
        marks += [f'<path d="M{LEFT} {y:.0f}H{RIGHT}" stroke="#e3e6ea"/>']
        marks += [text(LEFT - 8, y + 4, f"{share}%", f'text-anchor="end" {GREY}')]
    return marks + [text(place(ms, 0)[0], BOTTOM + 18, str(ms), f'text-anchor="middle" {GREY}') for ms in LATENCY_MS]


def dot(latency_ms: float, share: float, colour: str, label: str) -> list[str]:
    x, y = place(min(latency_ms, LATENCY_MS[-1]), min(share, MOST_CUT_INS))
    circle = f'<circle cx="{x:.0f}" cy="{y:.0f}" r="5" fill="{colour}"/>'
    return [circle, text(x, y + 20, label, 'text-anchor="middle"')]


def plot(points: list[Json], peer: Json | None) -> str:
    marks = axes()
    for order, (endpoint, (colour, name)) in enumerate(CURVES.items()):
        quiet = curve(points, "quiet", endpoint)
        if not quiet:
            continue
        shown = [p for p in quiet if LATENCY_MS[0] <= p["p50"] <= LATENCY_MS[-1] and cut_ins(p) <= MOST_CUT_INS]
        path = " ".join("{:.0f},{:.0f}".format(*place(point["p50"], cut_ins(point))) for point in shown)
        marks += [f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="2.5"/>']
        marks += [text(RIGHT, TOP + 22 + 18 * order, name, f'text-anchor="end" font-weight="600" fill="{colour}"')]
        for point in quiet:
            if (endpoint, point["vad_ms"]) == (US, DEFAULT_VAD_MS):
                marks += dot(point["p50"], cut_ins(point), colour, "default")
    if peer and (latency := at(peer, "latency_ms")):
        marks += dot(latency, cut_ins(peer), COLOURS[PEER], f"{PEER}, on the wire")
    caption = "Turns cut in on, with providers that answer at once and words that give no cue. Down and left is better."
    return picture("Latency against cut-ins, as the wait is varied", caption, BOTTOM + 52, marks)
