"""Runs one long call, or bursts of calls at a full node, on examples/hosted and the light mocks."""

import argparse
import json
import os
import sys
from pathlib import Path

import servers

from . import burst, hour

ROOT = Path(__file__).resolve().parents[2]
SOUNDS = Path(os.environ.get("ASTERISK_SOUNDS", "/usr/share/asterisk/sounds/en_US_f_Allison"))
# One sentence each, so that no caller is cut in on.
SPEECH = [SOUNDS / f"{name}.wav" for name in ["conf-onlyperson", "vm-nobodyavail", "conf-getpin"]]


def main() -> None:
    parser = argparse.ArgumentParser(prog="soak", description=__doc__)
    parser.add_argument("run", choices=["hour", "burst"])
    parser.add_argument("--binary", type=Path, required=True, help="with examples/light_providers beside it")
    parser.add_argument("--minutes", type=float, default=60, help="the length of the long call")
    parser.add_argument("--calls", type=int, default=100, help="the live calls that the bursts meet")
    parser.add_argument("--out", type=Path, default=ROOT / "target/soak", help="logs and samples go in a folder in it")
    args = parser.parse_args()
    out = servers.fresh(args.out / args.run)
    file, example = out / "agent.toml", json.dumps(str(ROOT / "examples/hosted/agent.toml"))
    file.write_text(f"include = {example}\nmax_call_length = '24h'\nmax_calls = {args.calls}\n")
    with (
        servers.light_providers(args.binary, out / "mock.log") as mock,
        servers.antiphon(args.binary, file, mock, out) as agent,
    ):
        if args.run == "hour":
            checks = hour.run(args.binary, agent, SPEECH, args.minutes, out)
        else:
            checks = burst.run(args.binary, agent, SPEECH, args.calls, out)
    for finding, passes in checks.items():
        print("pass:" if passes else "FAIL:", finding)
    sys.exit(0 if all(checks.values()) else 1)


main()
