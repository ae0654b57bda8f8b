"""Serves an agent, phones it with referee.py, joins what was measured on the wire with /api/calls, and prints a table.

Options that are not listed here go to the referee, such as --turns 40 or --noise-snr 15.
"""

import argparse
import contextlib
import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
import wave
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

Json = dict[str, Any]
Row = tuple[str, str]

# The first start downloads the models.
READY_WITHIN_S = 900
# The referee leaves 1.5 s after a reply, so a silence this long parts two of them.
BETWEEN_REPLIES_S = 1.4
AUDIBLE = 400
DIGITS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
STAGES = ["vad.silence", "stt.finalize", "llm.dispatch", "llm.ttft", "tts.chunk", "rtp.packetize"]


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def get(port: int, path: str) -> bytes:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(f"http://127.0.0.1:{port}{path}", timeout=10) as response:
        return bytes(response.read())


@contextlib.contextmanager
def serving(command: Sequence[str | Path], env: dict[str, str], log: Path, port: int, ready: str) -> Iterator[int]:
    """Runs a server, from when its path `ready` answers until the block ends. Gives its process ID."""
    with log.open("w") as output, subprocess.Popen(command, env=env, stdout=output, stderr=output) as process:
        try:
            deadline = time.monotonic() + READY_WITHIN_S
            while True:
                with contextlib.suppress(OSError):
                    get(port, ready)
                    break
                if process.poll() is not None or time.monotonic() > deadline:
                    sys.exit(f"error: {command[0]} did not start:\n{log.read_text()}")
                time.sleep(0.2)
            yield process.pid
        finally:
            process.terminate()


def phone(args: argparse.Namespace, referee_options: list[str], out: Path) -> tuple[Json, dict[str, Json]]:
    """The referee's summary, and the API's record of each call by its SIP Call-ID."""
    sip, http, env = free_port(), free_port(), dict(os.environ)
    with contextlib.ExitStack() as servers:
        if args.mock:
            port = free_port()
            mock = [sys.executable, args.tools / "mock_providers.py", "--port", str(port), "--profile", args.mock]
            servers.enter_context(serving(mock, env, out / "mock.log", port, "/stats"))
            env |= dict.fromkeys(["DEEPGRAM_API_KEY", "OPENAI_API_KEY", "CARTESIA_API_KEY"], "mock") | {
                "STT_URL": f"ws://127.0.0.1:{port}/v1/listen",
                "LLM_URL": f"http://127.0.0.1:{port}/v1",
                "TTS_URL": f"ws://127.0.0.1:{port}/tts/websocket",
            }
        listen = ["--sip", f"127.0.0.1:{sip}", "--http", f"127.0.0.1:{http}"]
        serve = [args.binary, "serve", args.agent, "--data", out / "data", *listen]
        servers.enter_context(serving(serve, env, out / "server.log", http, "/readyz"))

        referee = [sys.executable, args.tools / "referee.py", args.test, f"sip:agent@127.0.0.1:{sip}", "--out", out]
        printed = subprocess.run([*referee, *referee_options], stdout=subprocess.PIPE, check=False).stdout
        if not printed:
            sys.exit("error: the referee gave no result")
        calls = {}
        for call_id in {turn["sip_call_id"] for turn in json.loads((out / "turns.json").read_text())}:
            (listed,) = json.loads(get(http, f"/api/calls?sip_call_id={call_id}"))["calls"]
            calls[call_id] = json.loads(get(http, f"/api/calls/{listed['id']}"))
    (out / "calls.json").write_text(json.dumps(calls, indent=1))
    return json.loads(printed), calls


def join(said: list[Json], calls: dict[str, Json]) -> list[tuple[Json, list[Json]]]:
    """Each of the referee's turns with the API's turns for it: several after a cut-in, none if they do not line up."""
    joined: list[tuple[Json, list[Json]]] = []
    for call_id, call in calls.items():
        groups: list[list[Json]] = []
        for turn in call["turns"]:
            if turn["source"] == "prompt":
                continue
            if groups and groups[-1][-1]["interrupted"]:
                groups[-1].append(turn)
            else:
                groups.append([turn])
        wire = [turn for turn in said if turn["sip_call_id"] == call_id]
        joined += zip(wire, groups if len(groups) == len(wire) else [[] for _ in wire], strict=True)
    return joined


def words(text: str) -> list[str]:
    """Lower case, with each digit as a word of its own."""
    found = re.findall(r"[a-z]+|[0-9]", text.lower().replace("'", ""))
    return [DIGITS[int(word)] if word.isdigit() else word for word in found]


def edits(expected: list[str], heard: list[str]) -> int:
    row = list(range(len(heard) + 1))
    for word in expected:
        above, row = row, [row[0] + 1]
        for at, other in enumerate(heard):
            row.append(min(row[-1] + 1, above[at + 1] + 1, above[at] + (word != other)))
    return row[-1]


def transcribe_replies(transcriber: Path, out: Path, call_ids: list[str]) -> dict[str, str]:
    """What the agent can be heard to say in each call's recording."""
    folder, clips = out / "replies", []
    folder.mkdir(exist_ok=True)
    for call_id in call_ids:
        with wave.open(str(out / f"{call_id}.wav")) as file:
            rate, agent = file.getframerate(), np.frombuffer(file.readframes(file.getnframes()), np.int16)[1::2]
        loud = np.flatnonzero(np.abs(agent) > AUDIBLE)
        for run in np.split(loud, np.flatnonzero(np.diff(loud) > BETWEEN_REPLIES_S * rate) + 1) if len(loud) else []:
            name, reply = f"{call_id}-{run[0]}.wav", agent[max(0, run[0] - rate // 5) : run[-1] + rate // 5]
            with wave.open(str(folder / name), "wb") as clip:
                clip.setparams((1, 2, rate, 0, "NONE", ""))
                clip.writeframes(reply.tobytes())
            clips.append({"file": name, "speech_start": 0, "speech_end": len(reply) / rate, "phrases": []})
    (folder / "clips.json").write_text(json.dumps(clips))
    heard = dict.fromkeys(call_ids, "")
    for line in subprocess.run([transcriber, folder], stdout=subprocess.PIPE, check=True).stdout.splitlines():
        if line.startswith(b"{"):
            result = json.loads(line)
            heard[result["file"].rsplit("-", 1)[0]] += " " + result["text"]
    return heard


def share(part: int, whole: int) -> str:
    return f"{part} of {whole} ({100 * part / max(whole, 1):.1f}%)"


def spread(values: list[float]) -> str:
    return ", ".join(f"p{p} {np.percentile(values, p):.0f}" for p in (50, 95)) + " ms" if values else "none"


def wire_rows(summary: Json) -> Iterator[Row]:
    yield "Calls", f"{summary['calls']}, {len(summary['failed_calls'])} failed, {summary['dropped_by_agent']} dropped"
    yield "Turns unanswered", share(summary["unanswered"], summary["turns"])
    yield "Turns cut in on or skipped", share(summary["cut_in"] + summary["skipped"], summary["turns"])
    yield "Sequence gaps", str(summary["sequence_gaps"])
    for key, name in [
        ("latency_ms", "Latency"),
        ("sustained_ms", "Latency to sustained speech"),
        ("longest_stall_ms", "Longest silence in a reply"),
        ("pacing_error_ms", "Pacing error"),
        ("referee_lag_ms", "The referee's own lag"),
    ]:
        if summary[key]:
            yield name, ", ".join(f"{p} {summary[key][p]}" for p in ("p50", "p95", "p99")) + " ms"


def api_rows(joined: list[tuple[Json, list[Json]]]) -> Iterator[Row]:
    yield "Turns found in the API", share(sum(bool(turns) for _, turns in joined), len(joined))
    timed = [(wire, turns[-1]) for wire, turns in joined if turns and "latency_ms" in wire]
    gaps = [abs(api["latency_ms"] - wire["latency_ms"]) for wire, api in timed if api["latency_ms"] is not None]
    yield "API latency, distance from the wire's", spread(gaps)
    replies = [turns[-1] for _, turns in joined if turns]
    real = [turn for turn in replies if turn["answer_ms"] is not None and turn["answer_ms"] == turn["latency_ms"]]
    yield "Replies whose first sound is the answer", share(len(real), len(replies))
    openings = Counter(" ".join(words(turn["agent_text"])[:3]) for turn in replies)
    for opening, count in openings.most_common(1):
        yield "Commonest opening", f'"{opening}": {share(count, len(replies))}'
    for stage in STAGES:
        yield f"`{stage}`", spread([api["stages"][stage]["duration_ms"] for _, api in timed if stage in api["stages"]])


def hearing_rows(joined: list[tuple[Json, list[Json]]]) -> Iterator[Row]:
    heard = [(wire, words(" ".join(turn["caller_text"] for turn in turns))) for wire, turns in joined]
    if phrases := [word in text for wire, text in heard for word in words(" ".join(wire.get("phrases", [])))]:
        yield "Phrase words in `caller_text`", share(sum(phrases), len(phrases))
    if numbers := [words(wire["digits"]) == text for wire, text in heard if "digits" in wire]:
        yield "Numbers heard exactly", share(sum(numbers), len(numbers))


def intelligibility_row(calls: dict[str, Json], heard: dict[str, str]) -> Row:
    played = {key: words(" ".join(turn["agent_text"] for turn in call["turns"])) for key, call in calls.items()}
    errors = sum(edits(text, words(heard[key])) for key, text in played.items())
    return "Word errors, recorded replies against `agent_text`", share(errors, sum(map(len, played.values())))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("test", choices=("turns", "digits"))
    parser.add_argument("agent", type=Path)
    parser.add_argument("--tools", type=Path, required=True, help="the folder of referee.py and mock_providers.py")
    parser.add_argument("--binary", type=Path, default=Path("target/release/antiphon"))
    parser.add_argument("--mock", metavar="PROFILE", help="point the agent at mock_providers.py, with this profile")
    parser.add_argument("--transcriber", type=Path, help="the `accuracy` example, to transcribe the replies with")
    parser.add_argument("--keep", type=Path, help="a folder in which to keep the recordings, records and logs")
    args, referee_options = parser.parse_known_args()
    for needed in (args.tools / "referee.py", args.binary, args.transcriber):
        if needed and not needed.is_file():
            parser.error(f"{needed} does not exist")

    with tempfile.TemporaryDirectory() as scratch:
        out = args.keep or Path(scratch)
        out.mkdir(parents=True, exist_ok=True)
        summary, calls = phone(args, referee_options, out)
        joined = join(json.loads((out / "turns.json").read_text()), calls)
        rows = [*wire_rows(summary), *api_rows(joined)]
        # The mock's words mean nothing.
        if not args.mock:
            rows += hearing_rows(joined)
        if args.transcriber:
            rows.append(intelligibility_row(calls, transcribe_replies(args.transcriber, out, list(calls))))
    print("| Figure | Measured |\n|---|---|")
    for name, value in rows:
        print(f"| {name} | {value} |")
    if summary["failed_calls"]:
        sys.exit(f"error: calls failed: {summary['failed_calls']}")


if __name__ == "__main__":
    main()
