"""Makes up a week of calls to fictional clinics, as lines for `antiphon import`."""

import json
import random
import uuid
from collections.abc import Iterator
from datetime import datetime, timezone
from typing import TypeVar

from servers import Json

T = TypeVar("T")

WEEK_MS = 7 * 86_400_000
# Each tenant with its agent, and its share of the calls.
DESKS = {("north", "reception"): 60, ("north", "reminders"): 20, ("south", "pharmacy"): 19.8, ("rural", "nurse"): 0.2}
OUTCOMES = {"booked": 35, "moved": 15, "cancelled": 8, "answered": 15, None: 27, "emergency": 0.005}
ENDINGS = {"caller_hung_up": 55, "agent_hung_up": 30, "transferred": 10, "idle": 4.9, "media_timeout": 0.1}
STEPS = ["book.day", "book.time", "identify.birth_date", "identify.name", "move.visit", "refill.medicine"]
# The oldest call alone has these.
RARE_WORD, RARE_NUMBER = "xylophone", "+12025550142"

CALLERS = [
    "Hi, I'd like to make an appointment for next {day} if you have anything.",
    "My name is {name} {name}.",
    "It's {month} {n}, nineteen {n}.",
    "Can I move my appointment to {day} in the afternoon?",
    "Yes, that works for me.",
    "No, I said {day}, not {day}.",
    "I need a refill of my {name}ine, the pharmacy said to call you.",
    "Do you take {name} insurance, and what time do you close on {day}?",
    "{day} please.",
]
AGENTS = [
    "I have {day}, {month} {n} at {n} past ten with Dr. {name}. Would that work for you?",
    "Thank you, {name}. And what is your date of birth?",
    "You are booked for {day}, {month} {n}. Please arrive ten minutes early, and bring your insurance card.",
    "I have sent that request to Dr. {name}. Is there anything else that I can help you with?",
    "We are open from eight to five on weekdays, and the pharmacy closes at six.",
    "Which day would you like to come in?",
]
FILLINGS = {
    "day": ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday"],
    "month": ["January", "February", "March", "April", "May", "June", "July", "August", "September", "October"],
    "n": [str(n) for n in range(1, 60)],
}
SYLLABLES = [onset + rhyme for onset in "bdfghklmnprstvw" for rhyme in ["a", "en", "il", "o", "ur", "ey", "as"]]
# Span, typical milliseconds, ceiling, provider and model.
STAGES = [
    ("vad.silence", 70, 80, None, None),
    ("stt.finalize", 90, 120, "deepgram", "nova-3"),
    ("llm.dispatch", 1, 10, None, None),
    ("llm.ttft", 110, 140, "openai", "gpt-4.1-mini"),
    ("tts.chunk", 100, 150, "cartesia", "sonic-3.5"),
    ("rtp.packetize", 4, 20, None, None),
]


def stamp(ms: int) -> str:
    return datetime.fromtimestamp(ms / 1000, timezone.utc).isoformat(timespec="milliseconds")


def id_at(ms: int, noise: int = 0) -> str:
    """Like a UUID of version 7, it begins with its time."""
    return str(uuid.UUID(int=ms << 80 | noise))


class Week:
    def __init__(self, end_ms: int) -> None:
        self.end_ms, self.dice = end_ms, random.Random(1)
        # Timings are drawn from a pool, already as JSON, or making them would take longer than storing them.
        self.timings = [json.dumps(self.timing())[1:] for _ in range(5_000)]

    def pick(self, weights: dict[T, float]) -> T:
        return self.dice.choices(list(weights), list(weights.values()))[0]

    def sentence(self, shapes: list[str]) -> str:
        first, *rest = self.dice.choice(shapes).split("{")
        for part in rest:
            kind, after = part.split("}")
            name = kind == "name" and "".join(self.dice.choices(SYLLABLES, k=3)).title()
            first += (name or self.dice.choice(FILLINGS[kind])) + after
        return first

    def timing(self) -> Json:
        stages: Json = {}
        at = 0.0
        for span, typical, ceiling, provider, model in STAGES:
            ms = round(typical * self.dice.lognormvariate(0, 0.3), 3)
            stages[span] = {"start_ms": at, "duration_ms": ms, "ceiling_ms": ceiling, "skipped": False}
            stages[span] |= {
                "provider": provider,
                "model": model,
                "action": "raced" if model and ms > ceiling else None,
            }
            at = round(at + ms, 3)
        wasted = {"wasted_tokens": self.dice.randrange(9), "wasted_characters": 0, "wasted_ms": 0, "lost": []}
        return {
            "source": "llm",
            "keys": "",
            "finished": True,
            "interrupted": False,
            "latency_ms": at,
            "answer_ms": at,
            "budget": "met" if at <= 500 else "missed",
            "fault": None if at <= 500 else "vendor",
            "budget_ms": 500,
            "speculation": {"attempts": 1, "hit": at < 400, "saved_ms": 60.5} | wasted,
            "stages": stages,
            "hand_offs_ms": {"finalize": 0.21, "request": 0.34, "speak": 0.12, "packet": 0.45},
            "input_tokens": self.dice.randrange(300, 900),
            "output_tokens": self.dice.randrange(8, 40),
        }

    def turn(self, number: int, caller_text: str) -> str:
        said = {"id": number, "offset_ms": number * 9_000, "trace_id": f"{self.dice.getrandbits(128):032x}"}
        said |= {"caller_text": caller_text, "agent_text": self.sentence(AGENTS)}
        return f"{json.dumps(said)[:-1]}, {self.dice.choice(self.timings)}"

    def call(self, started_ms: int, number: str, turns: int) -> Json:
        (tenant, agent), outcome = self.pick(DESKS), self.pick(OUTCOMES)
        parties = [f"sip:{number}@pbx.example", "sip:100@antiphon.example"]
        is_out = agent == "reminders"
        return {
            "id": id_at(started_ms, self.dice.getrandbits(80)),
            "sip_call_id": f"{self.dice.getrandbits(64):016x}@pbx.example",
            "tenant": tenant,
            "agent": agent,
            "transport": "sip",
            "direction": "out" if is_out else "in",
            "from": parties[is_out],
            "to": parties[not is_out],
            "started_at": stamp(started_ms),
            "ended_at": stamp(started_ms + turns * 9_000),
            "end_cause": self.pick(ENDINGS),
            "outcome": outcome,
            "gave_up_at": None if outcome else self.dice.choice(STEPS),
            "recorded": False,
        }

    def message(self, call: Json, number: str, is_done: bool) -> Json:
        return {key: call[key] for key in ("tenant", "agent", "from")} | {
            "id": str(uuid.UUID(int=self.dice.getrandbits(128))),
            "call_id": call["id"],
            "taken_at": call["ended_at"],
            "done_at": call["ended_at"] if is_done else None,
            "kind": "caller",
            "call_back": number,
            "confirmed": True,
            "urgent": self.dice.random() < 0.1,
            "text": self.sentence(CALLERS),
        }

    def lines(self, turns: int) -> Iterator[str]:
        """Oldest first. A call has 2 to 12 turns, and one in ten leaves a message."""
        made = 0
        while made < turns:
            number = f"+1{self.dice.randrange(300, 999)}55501{self.dice.randrange(100):02}" if made else RARE_NUMBER
            said = [self.sentence(CALLERS) for _ in range(min(self.dice.randint(2, 12), turns - made))]
            said[0] += "" if made else f" I play the {RARE_WORD}."
            call = self.call(self.end_ms - WEEK_MS + WEEK_MS * made // turns, number, len(said))
            yield f'{json.dumps(call)[:-1]}, "turns": [{", ".join(map(self.turn, range(len(said)), said))}]}}\n'
            if self.dice.random() < 0.1:
                yield json.dumps(self.message(call, number, is_done=made < 0.98 * turns)) + "\n"
            made += len(said)
