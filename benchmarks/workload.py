"""The events that the benchmarks send: about 900 bytes each, 20 to an episode.

The peers' environment imports this too, so it needs only the standard library.
"""

import json
import random
from collections.abc import Iterable, Iterator
from hashlib import sha256
from itertools import islice
from typing import Any

EPISODE_EVENTS = 20
CALL_INPUT = {"order": 17, "reason": "The parcel came damaged, and the customer wants a refund."}
CALL_OUTPUT = {"refunded": 42.5, "currency": "EUR", "items": ["lamp", "bulb"]}
_WORDS = "the parcel came damaged and its owner asks for a refund of order after two late days"
_TEXT = " ".join([_WORDS] * 6)


def episode_name(number: int) -> str:
    """Names come in no order, like UUIDs, which is the hard case for an index."""
    return sha256(b"%d" % number).hexdigest()[:32]


def event(number: int, brief: str = "notes") -> dict[str, Any]:
    """A start, 18 steps in a chain that uses and makes one artifact, and an end.

    The start's long text is under `brief`. As `context` it is embedded with the goal.
    """
    run, at = divmod(number, EPISODE_EVENTS)
    name = episode_name(run)
    fields: dict[str, Any] = {
        "episode": name,
        "id": f"e{at}",
        "time": f"2026-01-31T09:{run % 60:02}:{at:02}.{number % 999_983:06}Z",
    }
    text = f"{number} {_TEXT}"
    failed = run % 5 == 0
    if at == 0:
        data = {"goal": f"Refund order {run}, which came damaged.", brief: text + text[:200]}
        return fields | {"type": "episode.started", "task": f"task-{run % 50}", "data": data}
    if at == EPISODE_EVENTS - 1:
        status = "error" if failed else "ok"
        return fields | {"type": "episode.ended", "status": status, "data": {"output": text}}
    fields |= {
        "type": ("model", "tool", "decision")[at % 3],
        "name": f"name-{at % 7}",
        "agent": f"agent-{at % 4}",
        "role": "executor",
        "team": f"team-{at % 2}",
        "status": "error" if failed and at == 16 else "ok",
        "parents": [f"e{at - 1}"] if at > 1 else [],
    }
    if fields["type"] == "model":
        fields["usage"] = {"input_tokens": 400 + at, "output_tokens": 90}
    if at == 1:
        fields["used"] = [f"order:{name}"]
    if at == EPISODE_EVENTS - 2:
        fields["generated"] = [f"report:{name}"]
    return fields | {"data": {"input": {"order": run, "query": text[:130]}, "output": text}}


def events(start: int, stop: int, brief: str = "notes") -> Iterator[dict[str, Any]]:
    return (event(number, brief) for number in range(start, stop))


def numeric_events(start: int, stop: int) -> Iterator[dict[str, Any]]:
    """The same events, with texts that are full of figures, as quotes and reports are."""
    for number in range(start, stop):
        dice, made = random.Random(number), event(number)
        if "output" in made["data"]:
            prices = (f"{dice.randint(1, 40)} at {dice.uniform(5, 900):.2f} EUR" for _ in range(16))
            made["data"]["output"] = f"The order has items {', and '.join(prices)}."
        yield made


def logs_run(name: str, megabytes: float) -> list[dict[str, Any]]:
    """A run that fails after its calls have returned so much of a server's log."""
    dice, calls = random.Random(name), 14

    def line() -> str:
        return (
            f"2026-01-31T09:{dice.randrange(60):02}:{dice.randrange(60):02}Z"
            f" worker-{dice.randrange(99)}"
            f" GET /orders/{dice.randrange(10**6)} took {dice.uniform(1, 900):.1f} ms"
        )

    made: list[dict[str, Any]] = [{"type": "episode.started", "data": {"goal": "Find the outage"}}]
    for call in range(calls):
        output = "\n".join(line() for _ in range(int(megabytes * 1e6 / calls / 64)))
        data = {"input": {"path": f"/var/log/shop/app.{call}.log"}, "output": output}
        made.append({"type": "tool", "name": "read_log", "agent": "analyst", "data": data})
    made.append({"type": "episode.ended", "status": "error", "data": {"output": "It is 4711."}})
    return [{"episode": name, "id": f"e{at}", **fields} for at, fields in enumerate(made)]


def messages(values: Iterable[object], size: int) -> Iterator[bytes]:
    """Bodies of `size` events each, as JSON Lines."""
    lines = (json.dumps(value, separators=(",", ":")).encode() for value in values)
    while group := list(islice(lines, size)):
        yield b"\n".join(group)
