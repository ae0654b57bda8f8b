"""Calls fill the node, and bursts of more keep coming. It passes if those are refused and the live ones do not slow."""

import select
import socket
import time
import uuid
from collections import Counter
from pathlib import Path
from urllib.parse import urlsplit

from servers import Agent, Json, get

from . import stage

TURNS = 5
BURST = 200
BETWEEN_BURSTS_S = 1.0
MOST_SLOWING_MS = 50.0
OFFER = "v=0\r\no=- 1 1 IN IP4 127.0.0.1\r\ns=-\r\nc=IN IP4 127.0.0.1\r\nt=0 0\r\nm=audio {} RTP/AVP 0\r\n"


def request(method: str, uri: str, port: int, call: str, to: str, body: str = "") -> bytes:
    return (
        f"{method} {uri} SIP/2.0\r\nVia: SIP/2.0/UDP 127.0.0.1:{port};branch=z9hG4bK{call}\r\nMax-Forwards: 70\r\n"
        f"From: <sip:burst@127.0.0.1>;tag=1\r\nTo: {to}\r\nCall-ID: {call}\r\nCSeq: 1 {method}\r\n"
        f"Contact: <sip:burst@127.0.0.1:{port}>\r\nContent-Type: application/sdp\r\n"
        f"Content-Length: {len(body)}\r\n\r\n{body}"
    ).encode()


def burst(phone: socket.socket, uri: str) -> Counter[str]:
    """Counts the final responses. As a phone does, it repeats an INVITE that has none after half a second."""
    port, waiting, answers = phone.getsockname()[1], {uuid.uuid4().hex for _ in range(BURST)}, Counter[str]()
    for _ in range(8):
        for call in waiting:
            phone.send(request("INVITE", uri, port, call, f"<{uri}>", OFFER.format(port)))
        while waiting and select.select([phone], [], [], 0.5)[0]:
            first, *lines = phone.recv(65_535).decode(errors="replace").split("\r\n")
            headers = dict(line.split(": ", 1) for line in lines if ": " in line)
            if first.startswith("SIP/2.0 ") and first[8] != "1" and headers["Call-ID"] in waiting:
                waiting.remove(headers["Call-ID"])
                phone.send(request("ACK", uri, port, headers["Call-ID"], headers["To"]))
                answers[first[8:11] + (" with Retry-After" if "Retry-After" in headers else "")] += 1
    return answers + Counter({"nothing": len(waiting)})


def live_calls(agent: Agent) -> float:
    return stage.gauges(get(agent.http, "/metrics"))["antiphon_live_calls"]


def under_bursts(binary: Path, agent: Agent, speech: list[Path], calls: int, out: Path) -> tuple[Json, Counter[str]]:
    """The bursts stop a turn before the first caller leaves, who would free a line."""
    lasting, answers = stage.turn_length_s(binary, agent, speech) * (TURNS - 1), Counter[str]()
    with out.open("w") as output, socket.socket(type=socket.SOCK_DGRAM) as phone:
        phone.connect(("127.0.0.1", urlsplit("//" + agent.uri.removeprefix("sip:")).port))
        callers, until = stage.bench(binary, agent, speech, TURNS, calls, output), time.monotonic() + lasting
        while time.monotonic() < until:
            if live_calls(agent) == calls:
                answers += burst(phone, agent.uri)
            time.sleep(BETWEEN_BURSTS_S)
        callers.wait()
    return stage.read_report(out), answers


def run(binary: Path, agent: Agent, speech: list[Path], calls: int, out: Path) -> stage.Checks:
    with (out / "calm.json").open("w") as output:
        stage.bench(binary, agent, speech, TURNS, calls, output).wait()
    calm = stage.read_report(out / "calm.json")["latency_ms"]
    report, answers = under_bursts(binary, agent, speech, calls, out / "bursts.json")
    pressed, lost = (
        report["latency_ms"],
        len(report["failed_calls"]) + report["dropped_by_agent"] + report["unanswered"],
    )
    return {
        f"the excess got {dict(answers)}": set(answers) == {"503 with Retry-After"},
        f"{calls} live calls lost {lost} calls or turns": lost == 0,
        f"their p50 went from {calm['p50']:.0f} to {pressed['p50']:.0f} ms, and their p95 from {calm['p95']:.0f} to "
        f"{pressed['p95']:.0f} ms": pressed["p95"] <= calm["p95"] + MOST_SLOWING_MS,
    }
