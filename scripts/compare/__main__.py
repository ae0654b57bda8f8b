"""Measures the rows that are named, one side after the other, and prints the tables of docs/performance.md."""

import argparse
import contextlib
import json
import signal
import subprocess
import sys
from pathlib import Path

import servers
from servers import Json, fresh, get

from . import agreement, callers, figures, sides, tables, tradeoff
from .chart import chart
from .rows import PEER, ROWS, US, Results, Row

# Embedded models take one call at a time on both sides. On the mocks, more calls at once only make the run shorter.
OUR_CALLS, OUR_MOCK_TURNS, OUR_EMBEDDED_TURNS = 15, 75, 60
CHECKS = ("endpoint", "agreement")


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("rows", nargs="+", choices=[*ROWS, *CHECKS])
    parser.add_argument("--binary", type=Path, default=sides.ROOT / "target/release/antiphon")
    parser.add_argument("--shared", type=Path, default=sides.ROOT.parent / "shared", help="the referee, mocks and peer")
    parser.add_argument("--speech", type=Path, help="a folder of your own recordings")
    parser.add_argument("--noise", type=Path, help="your own recording of noise")
    parser.add_argument("--turns", type=int, help="our turns in a row")
    parser.add_argument("--peer-turns", type=int, default=30, help="Pipecat's turns in a row; 0 leaves it out")
    parser.add_argument("--peer-calls", type=int, default=2, help="Pipecat's calls at once on the mocks")
    parser.add_argument("--out", type=Path, default=sides.ROOT / "target/bench", help="for the chart, logs and sound")
    args = parser.parse_args()
    if min(args.turns is None or args.turns, args.peer_calls, args.peer_turns + 1) < 1:
        parser.error("--turns and --peer-calls must be 1 or more, and --peer-turns 0 or more")
    args.binary, args.shared, args.out = args.binary.resolve(), args.shared.resolve(), args.out.resolve()
    args.has_referee = (args.shared / "tools/referee.py").is_file()
    return args


def lacking(name: str, args: argparse.Namespace) -> str | None:
    """What keeps a row from running."""
    if args.has_referee:
        return "--noise needs --speech" if name == "noise" and args.noise and not args.speech else None
    if name in CHECKS or ROWS[name].mock:
        return f"it needs the referee and the mock providers, and {args.shared}/tools does not have them"
    if not args.speech:
        return "name a folder of WAV files with --speech"
    return "name a recording of noise with --noise" if ROWS[name].noise_snr and not args.noise else None


def measure(row: Row, side: str, args: argparse.Namespace, out: Path, whisper: str = "") -> Json:
    if side == US:
        at_once, turns = (OUR_CALLS, OUR_MOCK_TURNS) if row.mock else (1, OUR_EMBEDDED_TURNS)
        turns = args.turns or turns
    else:
        at_once, turns = args.peer_calls if row.mock else 1, args.peer_turns
    at_once = min(at_once, turns)
    print(f"{row.title}: {side}, {turns} turns", file=sys.stderr)
    with contextlib.ExitStack() as running:
        mocks = servers.mock_providers(args.shared / "tools", row.mock, out / "mock.log")
        mock = running.enter_context(mocks) if row.mock else None
        agent = running.enter_context(
            servers.antiphon(args.binary, sides.agent_file(mock), mock, out)
            if side == US
            else sides.pipecat(args.shared, mock, at_once, whisper, out)
        )

        def requests() -> int:
            return int(json.loads(get(mock, "/stats"))["llm_requests"]) if mock else 0

        calls = callers.Calls(agent.uri, at_once, turns, row.barge, row.noise_snr)
        (cpu_before, _), requests_before = figures.usage(agent.pids), requests()
        if args.speech:
            noise = args.noise or args.shared / "speech/kitchen-noise.wav"
            result, said = callers.antiphon_bench(args.binary, calls, [args.speech], noise, out)
        else:
            result, said = callers.referee(args.shared, calls, None, out)
        cpu, memory = figures.usage(agent.pids)
        result |= {"at_once": at_once, "cpu_s": cpu - cpu_before, "memory_mb": memory}
        result |= figures.from_the_wire(said, set_waits_apart=side == PEER)
        if mock:
            result["llm_requests"] = requests() - requests_before
        if agent.http:
            records = agent.records(said)
            (out / "calls.json").write_text(json.dumps(records, indent=1))
            result |= figures.from_the_api(said, records)
    (out / "figures.json").write_text(json.dumps(result, indent=1))
    return result


def main() -> None:
    # Leaving by an exception stops the servers.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    args = arguments()
    # The row in noise is judged against the quiet one.
    wanted = {*args.rows, *(["embedded"] if "noise" in args.rows else [])}
    names = []
    for name in filter(wanted.__contains__, [*ROWS, *CHECKS]):
        if cause := lacking(name, args):
            print(f"Not run: {name}: {cause}.")
        else:
            names.append(name)
    rows = {name: ROWS[name] for name in names if name in ROWS}
    # Pipecat is not put through the noise: that row asks only what noise costs us.
    has_peer = args.peer_turns and (args.shared / "peer/pipecat_bot.py").is_file()
    shared_rows = [name for name, row in rows.items() if has_peer and not row.noise_snr]
    if shared_rows:
        models = ["models"] if "embedded" in shared_rows else []
        if subprocess.call([Path(__file__).with_name("install-peer"), args.shared / "peer", *models]):
            sys.exit("error: Pipecat could not be installed; --peer-turns 0 measures without it")

    results: Results = {}
    for name, row in rows.items():
        ours = measure(row, US, args, fresh(args.out / name / "antiphon"))
        results[name] = {US: ours}
        if name in shared_rows and ours["stt_model"]:
            results[name][PEER] = measure(row, PEER, args, fresh(args.out / name / "pipecat"), ours["stt_model"])
    if results:
        print(f"On {tables.machine()}.\n")
        print(tables.comparison(results), tables.stages(results), tables.targets(results), sep="\n")
    if picture := chart(results, tables.machine()):
        (args.out / "latency.svg").write_text(picture)
        print(f"The chart is {args.out / 'latency.svg'}.\n")
    if "endpoint" in names:
        points = tradeoff.sweep(args.binary.parent / "examples/endpointing", args.shared)
        args.out.mkdir(parents=True, exist_ok=True)
        (args.out / "endpoint.svg").write_text(tradeoff.plot(points, results.get("instant", {}).get(PEER)))
        print(tradeoff.against_a_timer(points), f"The plot is {args.out / 'endpoint.svg'}.\n", sep="\n")
    if "agreement" in names:
        print(agreement.measure(args.binary, args.shared, fresh(args.out / "agreement")))
    if failures := [cause for row in results.values() for side in row.values() for cause in side["failed_calls"]]:
        sys.exit(f"error: {len(failures)} calls failed; the first: {failures[0]}")


if __name__ == "__main__":
    main()
