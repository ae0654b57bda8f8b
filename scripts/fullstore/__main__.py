"""Fills a store through `antiphon import`, serves it, and prints how long each request takes."""

import argparse
import contextlib
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import urllib.parse
import urllib.request
from collections.abc import Iterator
from pathlib import Path

import servers

from .calls import RARE_NUMBER, RARE_WORD, WEEK_MS, Week, id_at, stamp

GOAL_MS = 200
RUNS = 5
OPERATOR = "a-token-for-the-benchmark"
TENANTS = ["north", "rural"]


def requests(end_ms: int) -> dict[str, list[str]]:
    """What the page asks for, by kind. It lists 10 or 20 calls at a time, and the API's default is 50."""
    early = end_ms - WEEK_MS + 3_600_000
    day = f"since={stamp(early)}&until={stamp(early + 86_400_000)}".replace("+00:00", "Z")
    periods = [f"window={seconds}{agent}" for seconds in (900, 86400, 604800) for agent in ("", "&agent=nurse")]

    def calls(*queries: str) -> list[str]:
        return [f"/api/calls?{query}" for query in queries]

    def search(name: str, *terms: str) -> list[str]:
        return calls(*(urllib.parse.urlencode({name: term, "limit": 10}) for term in terms))

    return {
        "Latency figures": [f"/api/stats?{period}" for period in periods],
        "Outcomes": [f"/api/outcomes?{period}" for period in periods],
        "Newest and live calls": calls("", "limit=20", "agent=nurse", "live=true&limit=1000"),
        "The server": ["/api/server"],
        "Deep pages, and a day": calls(f"before={id_at(early)}", f"before={stamp(early)[:-6]}Z", day),
        "Filters": calls(
            "outcome=booked",
            "outcome=emergency",
            "outcome=-&end_cause=media_timeout",
            "gave_up_at=book.day",
            "direction=out&end_cause=busy",
            "agent=reception&direction=out",
            "sip_call_id=absent",
        ),
        "Numbers": search("number", RARE_NUMBER, "202 555 0199", "0142", "142"),
        "Common words": search("q", "a", "tuesday", "date of birth") + calls(f"q=refill&{day}", "q=yes&agent=nurse"),
        "Rare or absent words": search("q", RARE_WORD, "zebra", "(202) 555-0199", "2025550142", "予約の変更"),
        "Common words in an order nobody said": search("q", "appointment the pharmacy", "you that", "your for"),
        "One or two letters that nobody said": search("q", "ж", "hh", "qz"),
        "Messages": [f"/api/messages?{query}" for query in ("done=false", "done=true", "done=true&offset=10000")],
    }


@contextlib.contextmanager
def postgresql(log: Path) -> Iterator[str]:
    """A server with its default settings. Gives its URL."""
    initdb = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None) or Path(shutil.which("initdb") or "")
    port, user = servers.free_port(), "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder, log.open("w") as output:
        if user:
            shutil.chown(folder, user)

        def run(program: str, *arguments: str) -> None:
            command = [str(initdb.with_name(program)), "-D", folder, *arguments]
            subprocess.run(command, user=user, cwd=folder, stdout=output, stderr=output, check=True)

        run("initdb", "--auth=trust", "--username=bench", "--encoding=UTF8", "--locale=C")
        run("pg_ctl", "start", "-o", f"-h 127.0.0.1 -p {port} -k ''")
        try:
            yield f"postgres://bench@127.0.0.1:{port}/postgres"
        finally:
            run("pg_ctl", "stop", "-m", "immediate")


def fill(binary: Path, store: list[str], turns: int) -> None:
    with subprocess.Popen([binary, "import", *store], stdin=subprocess.PIPE, stdout=sys.stderr, text=True) as process:
        assert process.stdin
        process.stdin.writelines(Week(int(time.time() * 1000)).lines(turns))
    if process.returncode:
        sys.exit("error: the store could not be filled")


@contextlib.contextmanager
def serving(binary: Path, store: list[str], log: Path) -> Iterator[int]:
    """No call is made, so the agent's providers are a port of ours on which nothing listens."""
    http = servers.free_port()
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        nobody = f"127.0.0.1:{closed.getsockname()[1]}"
        env = dict.fromkeys(["DEEPGRAM_API_KEY", "OPENAI_API_KEY", "CARTESIA_API_KEY"], "none")
        env |= {"STT_URL": f"ws://{nobody}", "LLM_URL": f"http://{nobody}", "TTS_URL": f"ws://{nobody}"}
        listen = ["--sip", "127.0.0.1:0", "--http", f"127.0.0.1:{http}", "--token", OPERATOR]
        command: list[str | Path] = [binary, "serve", "examples/hosted/agent.toml", *store, *listen]
        with servers.serving(command, log, lambda: servers.answers(http, "/healthz"), env):
            yield http


def ask(port: int, path: str, token: str) -> tuple[float, bytes]:
    request = urllib.request.Request(f"http://127.0.0.1:{port}{path}", headers={"Authorization": f"Bearer {token}"})
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    began = time.perf_counter()
    with direct.open(request, timeout=60) as response:
        body = response.read()
    return (time.perf_counter() - began) * 1000, body


def measure(binary: Path, store: list[str], log: Path, verbose: bool) -> dict[str, float]:
    """For each kind, its slowest single request, whichever token made it, and first requests included."""
    tokens = {"operator": OPERATOR}
    for tenant in TENANTS:
        command: list[str | Path] = [binary, "tokens", "create", "bench", "--may=read", "--tenant", tenant, *store]
        tokens[tenant] = subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()
    slowest: dict[str, float] = {}
    with serving(binary, store, log) as port:
        (oldest,) = json.loads(ask(port, f"/api/calls?q={RARE_WORD}", OPERATOR)[1])["calls"]
        newest = json.loads(ask(port, "/api/calls?limit=50", OPERATOR)[1])["calls"]
        if len(newest) != 50 or not all(call["turns"] for call in newest):
            sys.exit("error: the store does not hold what it was given")
        first_ms = int(oldest["id"].replace("-", "")[:12], 16)
        slowest["One call"] = max(ask(port, f"/api/calls/{oldest['id']}", OPERATOR)[0] for _ in range(RUNS))
        for kind, paths in requests(first_ms + WEEK_MS).items():
            for path, who in ((path, who) for path in paths for who in tokens):
                ms = max(ask(port, path, tokens[who])[0] for _ in range(RUNS))
                slowest[kind] = max(slowest.get(kind, 0), ms)
                if verbose:
                    print(f"{ms:7.1f} ms  {who:8}  {path}", file=sys.stderr)
    return slowest


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, required=True)
    parser.add_argument("--turns", type=int, default=1_000_000)
    parser.add_argument("--verbose", action="store_true", help="print each request's time")
    options = parser.parse_args()
    columns = []
    for is_postgresql in (False, True):
        with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
            store = ["--data", folder]
            if is_postgresql:
                store += ["--database", stack.enter_context(postgresql(Path(folder, "postgresql.log")))]
            fill(options.binary, store, options.turns)
            columns.append(measure(options.binary, store, Path(folder, "server.log"), options.verbose))
    print(f"| slowest request with {options.turns:,} turns, in ms | SQLite | PostgreSQL |\n|---|---|---|")
    for kind in columns[0]:
        print(f"| {kind} | {' | '.join(f'{column[kind]:.0f}' for column in columns)} |")
    if max(ms for column in columns for ms in column.values()) >= GOAL_MS:
        sys.exit(f"error: a request took {GOAL_MS} ms or more")


if __name__ == "__main__":
    main()
