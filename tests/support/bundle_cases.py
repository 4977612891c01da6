"""Bundles that every verifier must accept, and bundles that every verifier must refuse."""

import copy
import json
import re
from typing import NamedTuple

from deedlog.format import b64
from deedlog.format.charter import Charter
from deedlog.keys import SigningKey
from deedlog.log import about
from deedlog.tlog.notes import Note, VerifierKey
from tests.support import scenario
from tests.support.forgery import Forgery, forgeries

_GONE = object()


class Case(NamedTuple):
    name: str
    bundle: str  # as JSON
    key: str
    verifies: bool


def bundle_cases(path):
    """Every case, from a new ledger in the folder `path`."""
    ledger = scenario.build(path)
    key = ledger.key
    bundle = ledger.bundle(withhold=["span"], members={"packet": {"view": "auditor"}})
    for name, sound in _sound(ledger, bundle):
        yield Case(name, json.dumps(sound), key, True)
    text = json.dumps(bundle, indent=1, sort_keys=True)
    yield Case("indented, sorted and with CRLF", text.replace("\n", "\r\n"), key, True)
    yield Case("the log's newest key", text, str(Charter.read(ledger.log).log_key), True)

    stranger = SigningKey(b"x" * 32).public
    yield Case("another key of that name", text, str(VerifierKey(ledger.origin, stranger)), False)
    yield Case("another log's key", text, str(VerifierKey("elsewhere", stranger)), False)
    yield Case("cut off", text[:-40], key, False)
    yield Case("a repeated member", text.replace("{", '{"episode": "other",', 1), key, False)
    for name, changed in (*_each_part(bundle, bundle), *_by_hand(ledger, bundle)):
        yield Case(name, json.dumps(changed), key, False)
    for name, forgery, _ in forgeries(ledger):
        yield Case(f"forged: {name}", json.dumps(forgery.bundle()), key, False)


def _sound(ledger, bundle):
    yield "whole", bundle
    yield "nothing withheld", ledger.bundle()
    yield "with its causes", ledger.bundle(scenario.EPISODE, "catalogue")
    yield "an open episode with no conclusion", ledger.bundle("unrelated")
    yield "made by other code", Forgery(ledger).bundle()
    yield "a member that the report must name as unchecked", bundle | {"comment": "seen"}
    unknown = f"— someone.example {b64.encode(bytes(68))}\n"
    yield "an unknown signature", bundle | {"checkpoint": bundle["checkpoint"] + unknown}


def _each_part(bundle, value, path=()):
    """The bundle with each value changed, each member dropped, and each list disturbed."""
    name = ".".join(map(str, path))
    if path:
        yield f"{name} dropped", _with(bundle, path, _GONE)
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            # Record 0's facts are many, and all are compared in one step.
            if "facts" not in path[:-1]:
                yield from _each_part(bundle, value[key], (*path, key))
    if isinstance(value, list) and value:
        yield f"{name} lengthened", _with(bundle, path, [*value, value[-1]])
        if value != value[::-1]:
            yield f"{name} reversed", _with(bundle, path, value[::-1])
    elif isinstance(value, str) and "\n" in value:
        lines = value.split("\n")
        for number in (number for number, line in enumerate(lines) if line):
            changed = [*lines[:number], _changed(lines[number]), *lines[number + 1 :]]
            yield f"{name} line {number} changed", _with(bundle, path, "\n".join(changed))
    elif not isinstance(value, dict | list):
        yield f"{name} changed", _with(bundle, path, _changed(value))


def _by_hand(ledger, bundle):
    records = bundle["records"]
    at = {each["event"]["id"]: number for number, each in enumerate(records)}

    def record(id, **fields):
        return _with(bundle, ("records", at[id]), records[at[id]] | fields)

    plan = records[at["plan"]]
    bare = {name: value for name, value in plan["event"].items() if name != "data"}
    yield "content removed neatly", record("plan", salt=None, content=None, event=bare)
    content = b64.encode(b'{"n":1}')
    yield (
        "content replaced neatly",
        record("plan", content=content, event=bare | {"data": {"n": 1}}),
    )
    joined = b64.decode(plan["salt"], "") + b64.decode(plan["content"], "")
    yield (
        "content moved into the salt",
        record("plan", salt=b64.encode(joined), content="", event=bare),
    )
    yield "a field added to an event", record("plan", event=plan["event"] | {"status": "error"})
    data = plan["event"]["data"] | {"n": 2**70 + 1}
    yield "a large integer off by one", record("plan", event=bare | {"data": data})
    span = ledger.bundle()["records"][at["span"]]
    yield "withheld content put back", record("span", **span)
    for number in range(len(records) - 1):
        swapped = [*records[:number], records[number + 1], records[number], *records[number + 2 :]]
        yield f"records {number} and {number + 1} swapped", bundle | {"records": swapped}
    other = ledger.bundle("unrelated")
    mixed = sorted([*records, other["records"][-1]], key=lambda each: each["index"])
    yield "a true record of another episode added", bundle | {"records": mixed}
    yield "another bundle's head note", bundle | {"head": other["head"]}
    yield "the checkpoint as its head note", bundle | {"head": bundle["checkpoint"]}
    yield "no records", bundle | {"records": []}
    yield "true for 1", bundle | {"v": True}
    yield "a gap under a true head", Forgery(ledger).bundle(omit=[ledger.index("plan")])
    silent = Forgery(ledger).bundle(omit=[ledger.index("why", about(scenario.EPISODE))])
    text = re.sub(r',\{"episode":"deedlog:about:[^}]*\}', "", Note.parse(silent["head"]).text)
    yield "no word on the conclusions", silent | {"head": Forgery(ledger).sign(text)}
    older = Forgery(ledger)
    older.records.pop()
    yield "an older head note", Forgery(ledger).bundle() | {"head": older.bundle()["head"]}


def _changed(value):
    if isinstance(value, bool):
        return not value
    if isinstance(value, int | float):
        return value + 1
    if not value:
        return "AAAA"
    at = len(value) * 2 // 3
    other = "1" if value[at] == "0" else "0" if value[at].isdigit() else "BA"[value[at] != "A"]
    return value[:at] + other + value[at + 1 :]


def _with(tree, path, value):
    key, *rest = path
    changed = copy.copy(tree)
    if rest:
        changed[key] = _with(tree[key], rest, value)
    elif value is _GONE:
        del changed[key]
    else:
        changed[key] = value
    return changed
