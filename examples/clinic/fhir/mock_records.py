"""The sample clinic's SQLite file, as FHIR R4 resources: searches and transactions, with no HTTP."""

import hashlib
import json
import operator
import sqlite3
from collections.abc import Callable
from datetime import date, datetime, timedelta, timezone, tzinfo
from typing import Any

Resource = dict[str, Any]
Query = list[tuple[str, str]]

MEMBER_ID = "https://clinic.example/member-id"
INSURANCE_NUMBER = "https://clinic.example/insurance-number"
SCHEDULE = "Schedule/clinic"
VISIT = timedelta(minutes=30)
MOST_DAYS = 400
PREFIXES = {"eq": operator.eq, "gt": operator.gt, "ge": operator.ge, "lt": operator.lt, "le": operator.le}


class Refusal(Exception):
    """Becomes an OperationOutcome."""

    def __init__(self, status: int, code: str, cause: str) -> None:
        super().__init__(cause)
        self.status, self.code = status, code


def instant(text: str) -> datetime:
    at = datetime.fromisoformat(text.replace("Z", "+00:00"))
    if at.tzinfo is None:
        raise Refusal(400, "value", f"{text} has no time zone")
    return at


def bound(text: str) -> tuple[str, datetime]:
    return (text[:2], instant(text[2:])) if text[:2] in PREFIXES else ("eq", instant(text))


def starts(resource: Resource, text: str) -> bool:
    prefix, at = bound(text)
    return bool(PREFIXES[prefix](instant(resource["start"]), at))


def equals(field: str) -> Callable[[Resource, str], bool]:
    return lambda resource, text: bool(resource[field] == text)


# The standard search parameters that the mock has. Any other is refused.
SEARCHES: dict[str, dict[str, Callable[[Resource, str], bool]]] = {
    "Patient": {
        "_id": equals("id"),
        "birthdate": equals("birthDate"),
        "phone": lambda it, text: any(one["value"] == text for one in it["telecom"]),
        "identifier": lambda it, text: any(f"{one['system']}|{one['value']}" == text for one in it["identifier"]),
    },
    "Appointment": {
        "_id": equals("id"),
        "status": equals("status"),
        "date": starts,
        "patient": lambda it, text: any(one["actor"]["reference"] == text for one in it["participant"]),
    },
    "Slot": {"status": equals("status"), "start": starts, "schedule": lambda _, text: text == SCHEDULE},
}


def versioned(resource: Resource) -> Resource:
    """The version follows from the content, so a change that SQL made behind our back has a new one too."""
    return {**resource, "meta": {"versionId": hashlib.sha256(json.dumps(resource).encode()).hexdigest()[:8]}}


class Records:
    """One request's view of the file. Its times are in `zone`, and are served in UTC."""

    def __init__(self, database: sqlite3.Connection, zone: tzinfo | None) -> None:
        self.database, self.zone = database, zone

    def search(self, kind: str, query: Query) -> list[Resource]:
        if kind not in SEARCHES:
            raise Refusal(404, "not-supported", f"there are no resources of type {kind}")
        found = self.slots(query) if kind == "Slot" else self.stored(kind)
        for name, values in query:
            if name not in SEARCHES[kind] or not values:
                raise Refusal(400, "not-supported", f"{kind} cannot be searched by {name}={values}")
            found = [one for one in found if any(SEARCHES[kind][name](one, value) for value in values.split(","))]
        return found

    def read(self, reference: str) -> Resource:
        kind, _, key = reference.partition("/")
        if kind == "Slot":
            at = datetime.strptime(key, "%Y%m%d-%H%M")
            found = self.slots_on(at.date())
        else:
            found = self.search(kind, [])
        for resource in found:
            if resource["id"] == key:
                return resource
        raise Refusal(404, "not-found", f"there is no {reference}")

    def transact(self, entries: list[Resource]) -> list[Resource]:
        """Gives each entry's response. The caller commits, or rolls back on a refusal."""
        updates = [entry for entry in entries if entry["request"]["method"] == "PUT"]
        for request in (entry["request"] for entry in updates):
            if request.get("ifMatch") != f'W/"{self.read(request["url"])["meta"]["versionId"]}"':
                raise Refusal(409, "conflict", f"{request['url']} has changed since it was read")
        held = self.held_slots()
        responses = [self.write(entry["request"], entry["resource"]) for entry in entries]
        # Here a slot's status follows from the visits. Other servers rely on the client to keep the two in step.
        now_held = self.held_slots()
        due = {slot: "busy" if slot in now_held else "free" for slot in held ^ now_held}
        sent = {it["request"]["url"]: it["resource"]["status"] for it in updates if it["request"]["url"][:5] == "Slot/"}
        if sent != due:
            raise Refusal(422, "business-rule", f"the slots should have been updated to {due}, not {sent}")
        return responses

    def write(self, request: Resource, resource: Resource) -> Resource:
        kind, key, is_new = resource["resourceType"], resource.get("id"), request["method"] == "POST"
        if request["url"] != (kind if is_new else f"{kind}/{key}") or (is_new and kind != "Appointment"):
            raise Refusal(400, "invalid", f"{request['method']} {request['url']} does not fit its resource")
        if kind == "Patient":
            numbers = {one["system"]: one["value"] for one in resource["identifier"]}
            update = "UPDATE patients SET member_id = ?, insurance_number = ? WHERE id = ?"
            self.database.execute(update, (numbers[MEMBER_ID], numbers.get(INSURANCE_NUMBER), key))
        elif kind == "Appointment":
            key = self.write_visit(None if is_new else key, resource)
        return {"status": "201 Created" if is_new else "200 OK", "location": f"{kind}/{key}"}

    def write_visit(self, key: str | None, visit: Resource) -> int | None:
        slot, [patient] = self.read(visit["slot"][0]["reference"]), visit["participant"]
        if any(instant(visit[edge]) != instant(slot[edge]) for edge in ("start", "end")):
            raise Refusal(422, "business-rule", "the appointment is not at the time of its slot")
        status = "confirmed" if (visit["status"], patient["status"]) == ("booked", "accepted") else visit["status"]
        row = (key, self.read(patient["actor"]["reference"])["id"], self.local(instant(visit["start"])))
        upsert = """INSERT INTO appointments (id, patient, start, reason, status) VALUES (?, ?, ?, ?, ?)
            ON CONFLICT (id) DO UPDATE SET start = excluded.start, reason = excluded.reason, status = excluded.status"""
        try:
            cursor = self.database.execute(upsert, (*row, visit["description"], status))
        except sqlite3.IntegrityError as error:
            raise Refusal(409, "conflict", str(error)) from error
        return int(key) if key else cursor.lastrowid

    def stored(self, kind: str) -> list[Resource]:
        if kind == "Patient":
            return [patient(row) for row in self.database.execute("SELECT * FROM patients")]
        return [self.visit(row) for row in self.database.execute("SELECT * FROM appointments")]

    def visit(self, row: sqlite3.Row) -> Resource:
        accepted = "accepted" if row["status"] == "confirmed" else "needs-action"
        visit = {
            "resourceType": "Appointment",
            "id": str(row["id"]),
            "status": "cancelled" if row["status"] == "cancelled" else "booked",
            "description": row["reason"],
            **self.span(row["start"]),
            "slot": [{"reference": f"Slot/{slot_id(row['start'])}"}],
            "participant": [{"actor": {"reference": f"Patient/{row['patient']}"}, "status": accepted}],
        }
        return versioned(visit)

    def slots(self, query: Query) -> list[Resource]:
        days = [date.fromisoformat(self.local(bound(text)[1])[:10]) for name, text in query if name == "start"]
        if not days or (max(days) - min(days)).days > MOST_DAYS:
            raise Refusal(400, "too-costly", f"give `start` a time, or two within {MOST_DAYS} days")
        every_day = (min(days) + timedelta(days=count) for count in range((max(days) - min(days)).days + 1))
        return [slot for day in every_day for slot in self.slots_on(day)]

    def slots_on(self, day: date) -> list[Resource]:
        select = "SELECT time FROM timetable WHERE weekday = ? AND ? NOT IN holidays ORDER BY time"
        times, held = self.database.execute(select, (day.isoweekday() % 7, f"{day:%m-%d}")), self.held_slots()
        return [self.slot(f"{day}T{time}", f"Slot/{slot_id(f'{day}T{time}')}" in held) for [time] in times]

    def slot(self, start: str, is_held: bool) -> Resource:
        slot = {"resourceType": "Slot", "id": slot_id(start), "schedule": {"reference": SCHEDULE}}
        return versioned({**slot, "status": "busy" if is_held else "free", **self.span(start)})

    def held_slots(self) -> set[str]:
        visits = self.database.execute("SELECT start FROM appointments WHERE status <> 'cancelled'")
        return {f"Slot/{slot_id(start)}" for [start] in visits}

    def span(self, start: str) -> dict[str, str]:
        at = datetime.fromisoformat(start).replace(tzinfo=self.zone).astimezone(timezone.utc)
        return {"start": f"{at:%Y-%m-%dT%H:%M:%SZ}", "end": f"{at + VISIT:%Y-%m-%dT%H:%M:%SZ}"}

    def local(self, at: datetime) -> str:
        return f"{at.astimezone(self.zone):%Y-%m-%dT%H:%M}"


def slot_id(start: str) -> str:
    return f"{datetime.fromisoformat(start):%Y%m%d-%H%M}"


def patient(row: sqlite3.Row) -> Resource:
    numbers = {MEMBER_ID: row["member_id"], INSURANCE_NUMBER: row["insurance_number"]}
    resource = {
        "resourceType": "Patient",
        "id": str(row["id"]),
        "identifier": [{"system": system, "value": value} for system, value in numbers.items() if value],
        "name": [{"family": row["last_name"], "given": [row["first_name"]]}],
        "telecom": [{"system": "phone", "value": row["phone"]}],
        "birthDate": row["born"],
    }
    return versioned(resource)
