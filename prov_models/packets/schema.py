"""The JSON Schema of a packet's five views. Later versions may add members, never change one."""

from typing import Any

from deedlog.verify.packets import FORMAT
from prov_models.packets.facts import Facts

Schema = dict[str, Any]
_TEXT: Schema = {"type": "string"}
_FLAG: Schema = {"type": "boolean"}
_COUNT: Schema = {"type": "integer", "minimum": 0}
_OUTCOME: Schema = {"enum": ["ok", "error", "unknown"]}
_DIGEST: Schema = {"type": "string", "pattern": "^[0-9a-f]{64}$"}


def _object(about: str = "", /, optional: Schema | None = None, **required: Schema) -> Schema:
    found = {
        "type": "object",
        "required": list(required),
        "properties": required | (optional or {}),
    }
    return found | ({"description": about} if about else {})


def _list(item: Schema) -> Schema:
    return {"type": "array", "items": item}


def _maybe(value: Schema) -> Schema:
    return {"anyOf": [value, {"type": "null"}]}


def _ref(name: str) -> Schema:
    return {"$ref": f"#/$defs/{name}"}


_RECORDS = _list(_COUNT)
_WHERE = _object(episode=_TEXT, event=_TEXT, index=_COUNT, agent=_maybe(_TEXT))
_CLAIM = _object(
    "An event's fields as its record holds them, and in `derived` what follows from the episode.",
    record=_COUNT,
    id=_TEXT,
    type=_TEXT,
    derived=_object(
        role=_maybe(_TEXT),
        team=_maybe(_TEXT),
        person=_FLAG,
        after=_list(_object(episode=_TEXT, event=_TEXT, inferred=_FLAG)),
        recovery=_maybe(_object(index=_COUNT, how=_TEXT, inferred=_FLAG)),
        undeclared=_FLAG,
    ),
    optional={
        "status": {"enum": ["ok", "error"]},
        "inferred": _list(_TEXT),
        "data": {"type": "object"},
        "erased": _FLAG,
    },
)
_WHOLE = _object(
    "The packet of a team, or of one agent. A list of integers names records in `trace`.",
    v={"const": FORMAT},
    episode=_TEXT,
    agent=_maybe(_TEXT),
    head=_COUNT,
    signature=_maybe(
        _object(record=_COUNT, leaf_hash=_DIGEST, key=_TEXT, signature=_TEXT, recorded_at=_TEXT)
    ),
    intent=_maybe(_ref("Claim")),
    plan=_object(plans=_RECORDS, decisions=_RECORDS),
    evidence=_list(
        _object(
            id=_TEXT,
            sha256=_maybe(_DIGEST),
            optional=dict.fromkeys(("used", "generated", "cites"), _RECORDS),
        )
    ),
    memory=_object(
        reads=_RECORDS,
        writes=_RECORDS,
        bad_reads=_list(_object(artifact=_TEXT, read=_WHERE, written=_WHERE, review=_COUNT)),
    ),
    tools=_object(calls=_RECORDS, errors=_RECORDS),
    policies=_RECORDS,
    fairness=_maybe(_ref("Check")),
    outcome=_object(
        status=_OUTCOME,
        verdict=_maybe(_COUNT),
        end=_maybe(_ref("Claim")),
        confidence=_maybe(_object(record=_COUNT, confidence={"type": "number"})),
        evaluation=_maybe(_ref("Scores")),
        attribution=_maybe(_ref("Attribution")),
    ),
    resources=_ref("Resources"),
    reviews=_list(_ref("Claim")),
    open_requests=_RECORDS,
    releases=_list(_object(record=_COUNT, head=_COUNT, passed=_FLAG)),
    declarations=_list(_object(index=_COUNT, episode=_TEXT, agent=_TEXT)),
    trace=_list(_ref("Claim")),
    links=_object(
        team=_TEXT,
        agents=_list(_object(name=_TEXT, packet=_TEXT, after=_list(_TEXT))),
        upstream=_list(_object(episode=_TEXT, packet=_TEXT, through=_RECORDS)),
    ),
)
_SAYING = _object(text=_TEXT, records=_RECORDS)
_PLAIN = _object(
    episode=_TEXT,
    agent=_maybe(_TEXT),
    outcome=_OUTCOME,
    summary=_SAYING,
    why=_list(_SAYING),
    how=_list(_SAYING),
    meaning=_list(_SAYING),
    appeal=_list(_SAYING),
)
_CELL = _maybe(_COUNT)
_PUBLIC = _object(
    "Counts over the latest finished episodes. Null means suppressed.",
    smallest_group=_COUNT,
    episodes=_CELL,
    outcomes=_object(ok=_CELL, error=_CELL, unknown=_CELL),
    gates=_object(passed=_CELL, failed=_CELL),
    cohorts=_list(_object(name=_TEXT, episodes=_COUNT, ok=_CELL, error=_CELL)),
)


def schema() -> Schema:
    """`#/$defs/Facts` describes the `facts` of a `packet` record."""
    facts = Facts.model_json_schema(mode="serialization")
    whole = {"packet": _ref("Packet"), "gate": _ref("Gate")}
    proofs = {"v": {"const": 1}, "checkpoint": _TEXT, "head": _TEXT, "records": _list(_object())}
    members: dict[str, Schema] = {
        "user": {"packet": _PLAIN},
        "developer": whole,
        "auditor": whole | proofs,
        "regulator": whole,
        "public": {"packet": _PUBLIC},
    }
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "$id": f"urn:deedlog:schema:packet:{FORMAT}",
        "title": "A view of a Deedlog explanation packet",
        **_object(
            view={"enum": list(members)},
            packet=_object(),
            gate=_object(
                passed=_FLAG,
                recorded=_FLAG,
                checks=_list(_object(name=_TEXT, passed=_maybe(_FLAG))),
            ),
        ),
        "allOf": [
            {"if": _object(view={"const": name}), "then": _object("", None, **required)}
            for name, required in members.items()
        ],
        "$defs": facts.pop("$defs") | {"Facts": facts, "Claim": _CLAIM, "Packet": _WHOLE},
    }
