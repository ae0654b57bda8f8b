"""Serves an agent, phones it with referee.py, joins what was measured on the wire with /api/calls, and prints a table.

Options that are not listed here go to the referee, such as --turns 40 or --noise-snr 15.
"""

import argparse
import contextlib
import json
import re
import subprocess
import sys
import tempfile
import wave
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import servers
from servers import Json

Row = tuple[str, str]

# The referee leaves 1.5 s after a reply, so a silence this long parts two of them.
BETWEEN_REPLIES_S = 1.4
AUDIBLE = 400
DIGITS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
STAGES = ["vad.silence", "stt.finalize", "llm.dispatch", "llm.ttft", "tts.chunk", "rtp.packetize"]


def phone(args: argparse.Namespace, referee_options: list[str], out: Path) -> tuple[Json, dict[str, Json]]:
    """The referee's summary, and the API's record of each call by its SIP Call-ID."""
    agent, mock = args.agent, None
    with contextlib.ExitStack() as running:
        if args.mock:
            options = ["--profile", args.mock]
            if args.stall_every:
                standby = running.enter_context(servers.mock_providers(args.tools, options, out / "standby.log"))
                agent, url = out / "agent.toml", f"http://127.0.0.1:{standby}/v1"
                agent.write_text(f'{args.agent.read_text()}\n[[llm.standby]]\nprovider = "openai"\nurl = "{url}"\n')
                options = [*options, "--stall-every", str(args.stall_every)]
            mock = running.enter_context(servers.mock_providers(args.tools, options, out / "mock.log"))
        served = running.enter_context(servers.antiphon(args.binary, agent, mock, out))

        referee = [sys.executable, args.tools / "referee.py", args.test, served.uri, "--out", out]
        printed = subprocess.run([*referee, *referee_options], stdout=subprocess.PIPE, check=False).stdout
        if not printed:
            sys.exit("error: the referee gave no result")
        calls = served.records(json.loads((out / "turns.json").read_text()))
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
    actions = Counter(turn["stages"].get("llm.ttft", {}).get("action") for turn in replies)
    if actions["standby_won"] or actions["raced"]:
        yield "Races that the LLM's standby won", share(actions["standby_won"], len(replies))
        yield "Races that it lost", share(actions["raced"], len(replies))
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
    parser.add_argument("--stall-every", type=int, metavar="N", help="stall every Nth LLM request, and add a standby")
    parser.add_argument("--transcriber", type=Path, help="the `accuracy` example, to transcribe the replies with")
    parser.add_argument("--keep", type=Path, help="a folder in which to keep the recordings, records and logs")
    args, referee_options = parser.parse_known_args()
    if args.stall_every and not args.mock:
        parser.error("--stall-every needs --mock")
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
