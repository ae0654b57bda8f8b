"""Steps Antiphon and then Pipecat up from one call, on light mocks, and prints how many calls each holds."""

import argparse
import signal
import subprocess
import sys
import time
from pathlib import Path

from compare import sides, tables
from compare.rows import PEER, US

from . import holding
from .step import Setting, measure, turns_each

STEPS = {PEER: [1, 5, 10, 15], US: [1, 20, 50, 100, 200]}
# These are tried for as long as the step before held, and there is time.
FURTHER = {PEER: [20, 30, 45], US: [300, 400, 500, 600, 800]}
LIMIT_S = 14 * 60
# A turn's question, reply and silence, and all else that a step may take when it is overloaded.
TURN_S, AROUND_A_STEP_S = 11, 65


def counts(text: str) -> list[int]:
    calls = sorted({1, *map(int, text.split(","))})
    if calls[0] < 1:
        raise ValueError(text)
    return calls


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench load", description=__doc__)
    parser.add_argument("--binary", type=Path, default=sides.ROOT / "target/release/antiphon")
    parser.add_argument("--shared", type=Path, default=sides.ROOT.parent / "shared", help="the recordings and the peer")
    parser.add_argument("--speech", type=Path, help="a folder of your own recordings")
    parser.add_argument("--steps", type=counts, metavar="N,N", help="our calls at once, after one alone")
    parser.add_argument("--peer-steps", type=counts, metavar="N,N", help="Pipecat's")
    parser.add_argument("--no-peer", action="store_true", help="measure Antiphon alone")
    parser.add_argument("--out", type=Path, default=sides.ROOT / "target/bench", help="for the logs and each turn")
    args = parser.parse_args()
    args.speech = args.speech or args.shared / "speech/requests"
    if not args.speech.is_dir():
        parser.error(f"{args.speech} is no folder: name one of WAV files with --speech")
    return args


def main() -> None:
    # Leaving by an exception stops the servers.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    args = arguments()
    setting = Setting(args.binary.resolve(), args.shared.resolve(), args.speech, args.out.resolve() / "load")
    chosen = {US: args.steps}
    if not args.no_peer and (setting.shared / "peer/pipecat_bot.py").is_file():
        if subprocess.call([sides.ROOT / "scripts/compare/install-peer", setting.shared / "peer"]):
            sys.exit("error: Pipecat could not be installed; --no-peer measures without it")
        chosen[PEER] = args.peer_steps
    else:
        print("Pipecat is left out.\n")

    results: dict[str, holding.Steps] = {side: [] for side in chosen}
    deadline = time.monotonic() + LIMIT_S

    def take_step(side: str, calls: int) -> None:
        results[side].append(measure(side, calls, setting))
        print(side, *holding.line(side, results[side][-1], results[side][0])[1:], sep=" | ", file=sys.stderr)

    for side, steps in chosen.items():
        for calls in steps or STEPS[side]:
            take_step(side, calls)
    # Pipecat has the first claim on the time that is left, since stopping it early would flatter the ratio.
    for side in reversed([side for side, steps in chosen.items() if not steps]):
        for calls in FURTHER[side]:
            if not holding.holds(results[side][-1], results[side][0]):
                break
            if time.monotonic() + TURN_S * turns_each(calls) + AROUND_A_STEP_S > deadline:
                print(f"{side} held its last step, and there was no time for more.\n")
                break
            take_step(side, calls)

    print(f"On {tables.machine()}.\n", holding.every_step(results), holding.verdicts(results), sep="\n")
    if not all(met for *_, met in holding.targets(results)):
        sys.exit("error: a target was missed")


if __name__ == "__main__":
    main()
