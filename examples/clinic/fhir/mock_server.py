"""A mock FHIR R4 scheduler with the sample clinic's fictional patients, on loopback. See README.md here."""

import argparse
import base64
import importlib
import json
import secrets
import sqlite3
import sys
import tempfile
import time
from contextlib import closing, suppress
from datetime import date
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit
from zoneinfo import ZoneInfo

from mock_records import SCHEDULE, Query, Records, Refusal, Resource, instant

CLIENT_ID, CLIENT_SECRET = "front-desk", "not-a-real-secret"
FAULTS = ["html-502", "html-200", "hang", "drop", "409"]
KINDS = ["Appointment", "Bundle", "OperationOutcome", "Patient", "Slot"]
HANG_SECONDS = 120


def options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--port", type=int, default=8095, help="0 picks a free one")
    add("--database", type=Path, help="an SQLite file of the clinic's schema (default: the sample data, afresh)")
    add("--zone", type=ZoneInfo, help="the clinic's time zone (default: this machine's)")
    add("--delay", type=float, default=0, metavar="SECONDS", help="how long each FHIR reply takes")
    add("--token-life", type=int, default=300, metavar="SECONDS")
    add("--token-uses", type=int, default=10**9, metavar="N", help="revoke each token, unannounced, after N requests")
    add("--page-size", type=int, default=100, metavar="N")
    add("--lagging", action="store_true", help="a search for one time shows its slot as free, so the write gets a 409")
    add("--reads", choices=FAULTS, nargs="+", default=[], help="what becomes of the first searches for visits or slots")
    add("--writes", choices=FAULTS, nargs="+", default=[], help="the same of the first writes; hang and drop are made")
    add("--validate", action="store_true", help="check all that is served and received with fhir.resources")
    return parser.parse_args()


def check_codes(model: Any) -> None:
    """The library knows the codes that a field may hold, and leaves it to its user to enforce them."""
    for name, field in getattr(type(model), "model_fields", {}).items():
        codes, value = (field.json_schema_extra or {}).get("enum_values"), getattr(model, name)
        for one in value if isinstance(value, list) else [value]:
            if codes and "+" not in codes and isinstance(one, str) and one not in codes:
                raise ValueError(f"{name} cannot be {one}")
            check_codes(one)


class Scheduler(ThreadingHTTPServer):
    def __init__(self, settings: argparse.Namespace) -> None:
        super().__init__(("127.0.0.1", settings.port), Request)
        self.settings, self.url = settings, f"http://127.0.0.1:{self.server_port}"
        # When each token expires, and the uses that it has left.
        self.tokens: dict[str, tuple[float, int]] = {}
        self.models: dict[str, Any] = {}
        if settings.validate:
            library = importlib.import_module("fhir.resources.R4B")
            self.models = {kind: library.get_fhir_model_class(kind) for kind in KINDS}

    def validate(self, resource: Resource) -> None:
        if self.models:
            try:
                check_codes(self.models[resource["resourceType"]].model_validate(resource))
            except ValueError as error:
                print(f"INVALID {error}", file=sys.stderr)
                raise Refusal(400, "structure", "the resource is not valid FHIR") from error

    def search(self, records: Records, kind: str, query: Query) -> Resource:
        controls = dict(query)
        terms = [(name, value) for name, value in query if name not in ("_count", "_offset", "_elements", "_include")]
        times = [value for name, value in terms if name == "start"]
        if self.settings.lagging and kind == "Slot" and len(times) == 1:
            slots = records.search(kind, [term for term in terms if term[0] != "status"])
            found = [records.slot(records.local(instant(slot["start"])), is_held=False) for slot in slots]
        else:
            found = records.search(kind, terms)
        first, size = int(controls.get("_offset", 0)), min(int(controls.get("_count", 20)), self.settings.page_size)
        page = [(one, "match") for one in found[first : first + size]]
        if controls.get("_include") == "Appointment:slot":
            page += [(records.read(slot["reference"]), "include") for one, _ in page for slot in one["slot"]]
        links = [{"relation": "self", "url": f"{self.url}/fhir/{kind}?{urlencode(query)}"}]
        if first + size < len(found):
            rest = urlencode([*(pair for pair in query if pair[0] != "_offset"), ("_offset", first + size)])
            links.append({"relation": "next", "url": f"{self.url}/fhir/{kind}?{rest}"})
        entries = [
            {"fullUrl": f"{self.url}/fhir/{one['resourceType']}/{one['id']}", "resource": one, "search": {"mode": mode}}
            for one, mode in page
        ]
        bundle = {"resourceType": "Bundle", "type": "searchset", "total": len(found), "link": links}
        # FHIR has no empty lists.
        return {**bundle, "entry": entries} if entries else bundle

    def transact(self, records: Records, bundle: Resource) -> Resource:
        self.validate(bundle)
        if bundle["type"] != "transaction":
            raise Refusal(400, "not-supported", "only transactions are taken")
        records.database.execute("BEGIN IMMEDIATE")
        with records.database:
            responses = [{"response": response} for response in records.transact(bundle["entry"])]
        return {"resourceType": "Bundle", "type": "transaction-response", "entry": responses}


class Request(BaseHTTPRequestHandler):
    server: Scheduler
    protocol_version = "HTTP/1.1"

    def handle(self) -> None:
        # A caller may hang up while a request is under way.
        with suppress(ConnectionError):
            super().handle()

    def do_GET(self) -> None:
        self.serve(None, [] if self.path.startswith("/fhir/Patient") else self.server.settings.reads)

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.path == "/token":
            self.issue_token(dict(parse_qsl(body.decode())))
        else:
            self.serve(body, self.server.settings.writes)

    def issue_token(self, form: dict[str, str]) -> None:
        basic = base64.b64encode(f"{CLIENT_ID}:{CLIENT_SECRET}".encode()).decode()
        if self.headers.get("Authorization") != f"Basic {basic}" or form.get("grant_type") != "client_credentials":
            return self.reply(401, "application/json", json.dumps({"error": "invalid_client"}))
        token, settings = secrets.token_urlsafe(), self.server.settings
        self.server.tokens[token] = (time.monotonic() + settings.token_life, settings.token_uses)
        issued = {"access_token": token, "token_type": "bearer", "expires_in": settings.token_life}
        self.reply(200, "application/json", json.dumps(issued))

    def serve(self, body: bytes | None, faults: list[str]) -> None:
        due, fault = time.monotonic() + self.server.settings.delay, None
        try:
            self.check_token()
            fault = faults.pop(0) if faults else None
            if fault in ("html-502", "html-200"):
                return self.reply(int(fault[-3:]), "text/html", "<!doctype html><h1>Down for maintenance</h1>")
            if fault == "409":
                raise Refusal(409, "conflict", "somebody else was quicker")
            status, resource = 200, self.resource(body)
            self.server.validate(resource)
        except (Refusal, sqlite3.OperationalError) as error:
            # `antiphon test` remakes the database between calls, while a call that has ended may still be asking.
            refusal = error if isinstance(error, Refusal) else Refusal(503, "transient", str(error))
            issue = {"severity": "error", "code": refusal.code, "diagnostics": str(refusal)}
            status, resource = refusal.status, {"resourceType": "OperationOutcome", "issue": [issue]}
            self.server.validate(resource)
        if status == 200 and fault in ("hang", "drop"):
            self.log_request(fault)
            time.sleep(HANG_SECONDS if fault == "hang" else 0)
            self.close_connection = True
            return
        time.sleep(max(0, due - time.monotonic()))
        self.reply(status, "application/fhir+json", json.dumps(resource))

    def check_token(self) -> None:
        token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        expires, uses = self.server.tokens.get(token, (0, 0))
        if time.monotonic() > expires or uses == 0:
            raise Refusal(401, "expired", "the token is unknown or has expired")
        self.server.tokens[token] = (expires, uses - 1)

    def resource(self, body: bytes | None) -> Resource:
        url, settings = urlsplit(self.path), self.server.settings
        path = url.path.removeprefix("/fhir").strip("/")
        with closing(sqlite3.connect(f"{settings.database.resolve().as_uri()}?mode=rw", uri=True)) as database:
            database.row_factory = sqlite3.Row
            records = Records(database, settings.zone)
            try:
                if body is not None:
                    return self.server.transact(records, json.loads(body))
                if "/" in path:
                    return records.read(path)
                return self.server.search(records, path, parse_qsl(url.query, keep_blank_values=True))
            except (KeyError, TypeError, ValueError) as error:
                raise Refusal(400, "invalid", f"the request cannot be read: {error!r}") from error

    def reply(self, status: int, kind: str, text: str) -> None:
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
        print(code, self.command, self.path, file=sys.stderr)


def make_sample(path: Path) -> Path:
    clinic = Path(__file__).resolve().parent.parent
    sql = "".join((clinic / name).read_text(encoding="utf-8") for name in ("schema.sql", "seed.sql"))
    with closing(sqlite3.connect(path)) as database:
        database.executescript(sql.replace(":today", f"'{date.today()}'"))
    return path


def main() -> None:
    settings = options()
    with tempfile.TemporaryDirectory() as folder, Scheduler(settings) as scheduler:
        settings.database = settings.database or make_sample(Path(folder) / "clinic.db")
        print(
            f"export CLINIC_TOOLS=fhir/tools.toml FHIR_URL={scheduler.url}/fhir FHIR_TOKEN_URL={scheduler.url}/token",
            f"FHIR_CLIENT_ID={CLIENT_ID} FHIR_CLIENT_SECRET={CLIENT_SECRET} FHIR_SCHEDULE={SCHEDULE}",
            flush=True,
        )
        with suppress(KeyboardInterrupt):
            scheduler.serve_forever()


if __name__ == "__main__":
    main()
