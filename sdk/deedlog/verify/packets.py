"""Checks the packet in a verified bundle against the signed records beside it.

The ledger's head note covers the packet as a whole. That alone would let a ledger show one thing
and record another, so its figures and each of its claims are compared with their records too.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from deedlog.bundles import VerifiedBundle
from deedlog.errors import InvalidInput, VerificationFailed
from deedlog.events import is_step
from deedlog.format import strictjson
from deedlog.format.records import Record
from deedlog.log import about

FORMAT = 1
# The fields of an event that a claim repeats.
CLAIMED = (
    *("id", "type", "agent", "on_behalf_of", "name", "status", "error_type", "time", "task"),
    *("steps", "confidence", "score", "to", "used", "generated", "cites", "usage"),
    *("kind", "owner", "version", "model", "tools", "policies", "inferred"),
)
UNVERIFIED = (
    *("derived", "detail", "plan", "evidence", "memory", "tools", "policies"),
    *("open_requests", "declarations", "links"),
)


@dataclass(frozen=True)
class VerifiedPacket:
    """A packet whose claims were found to match the records in its bundle."""

    record: int | None  # None for a provisional packet, whose figures no record holds
    head: int
    gate_passed: bool
    claims: int
    later: int  # records of the episode that came after the packet's head
    agent: str | None

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"unverified": list(UNVERIFIED)}

    def describe(self) -> Iterator[str]:
        if self.record is None:
            yield "Packet: provisional. No record holds its figures, so they are NOT verified."
        else:
            gate = f"The gate {'passed' if self.gate_passed else 'FAILED'} at record {self.head}"
            yield f"Packet: signed by the explainer in record {self.record}. {gate}."
        yield f"  {self.claims:,} claims match the records that they cite."
        if self.later:
            yield f"  The episode has {self.later:,} later records, which it does not reflect."
        own = ", the agent's resources" if self.agent else ""
        yield (
            f"  NOT recomputed, and only the ledger's word: its groupings of steps, links{own}, "
            "declarations, wording, and all under 'derived'."
        )


def verify_packet(bundle: VerifiedBundle) -> VerifiedPacket | None:
    """Check a bundle's packet against its records. Returns None if it holds no packet."""
    packet = bundle.members.get("packet")
    if not isinstance(packet, dict) or "signature" not in packet:
        return None
    if packet.get("v") != FORMAT:
        raise InvalidInput(f"the packet is not of format {FORMAT}; a newer Deedlog may read it")
    try:
        return _verify(bundle, packet, bundle.members["gate"])
    except (KeyError, TypeError, AttributeError):
        raise VerificationFailed("the packet is malformed, or cites a record not here") from None


def _verify(bundle: VerifiedBundle, packet: Mapping[str, Any], gate: Any) -> VerifiedPacket:
    name, outcome = bundle.episode, packet["outcome"]
    records = [entry.record for entry in bundle.entries]
    events = {record.index: record for record in records if record.event.episode == name}
    # The bundle's replay has shown that a record of this type is signed by a service that may.
    packets = {
        record.index: record
        for record in records
        if (record.event.episode, record.event.type) == (about(name), "packet")
    }
    _check_same("episode", packet["episode"], name)
    lone = filter(None, (packet["intent"], outcome["end"], outcome["confidence"]))
    claims = [*lone, *packet["trace"], *packet["reviews"]]
    for claim in claims:
        fields = events[claim["record"]].event.fields()
        implied = () if claim is outcome["confidence"] else CLAIMED
        for key in {*claim, *implied} - {"record", "derived"}:
            _check_same(f"{key!r} of record {claim['record']}", claim.get(key), fields.get(key))
    _check_nothing_left_out(
        packet, [record for record in events.values() if record.index <= packet["head"]]
    )
    for release in packet["releases"]:
        facts = packets[release["record"]].statement["facts"]
        recorded = [facts["head"], facts["gate"]["passed"]]
        _check_same("release", [release["head"], release["passed"]], recorded)
    if opinion := outcome.get("opinion"):
        conclusions = {
            record.index: record for record in records if record.event.episode == about(name)
        }
        facts = conclusions[opinion["index"]].statement["facts"]
        chosen = [[choice["episode"], choice["event"]] for choice in opinion["choices"]]
        _check_same("opinion", [opinion["model"], chosen], [facts["model"], facts["choices"]])
    if outcome["verdict"] is not None:
        _check_same("verdict", outcome["status"], events[outcome["verdict"]].event.status)
    record = packets[packet["signature"]["record"]] if packet["signature"] else None
    if record:
        _check_figures(packet, gate, record)
    elif gate["passed"]:
        raise VerificationFailed("the packet says that the gate passed, but no record does")
    head, signed_in = packet["head"], record.index if record else None
    later = sum(index > head for index in events)
    return VerifiedPacket(signed_in, head, gate["passed"], len(claims), later, packet["agent"])


def _check_nothing_left_out(packet: Mapping[str, Any], records: Sequence[Record]) -> None:
    """Check that the packet claims every step and review that is not superseded."""
    claimed = {claim["record"] for claim in (*packet["trace"], *packet["reviews"])}
    named = {record.event.supersedes for record in records}
    for record in records:
        event = record.event
        is_due = is_step(event.type) and packet["agent"] in (None, event.agent)
        # Of two corrections of one event, the earlier gives way too.
        may_give_way = event.id in named or event.supersedes
        if (is_due or event.type == "review") and record.index not in claimed and not may_give_way:
            raise VerificationFailed(f"the packet leaves out record {record.index}")


def _check_figures(packet: Mapping[str, Any], gate: Any, record: Record) -> None:
    facts, outcome = record.statement["facts"], packet["outcome"]
    checks = [
        {name: value for name, value in check.items() if name != "detail"}
        for check in gate["checks"]
    ]
    shown = {
        "kind": "outcome",
        "head": packet["head"],
        "outcome": outcome["status"],
        "evaluation": outcome["evaluation"],
        "attribution": outcome["attribution"],
        "gate": {"passed": gate["passed"], "policy": gate["policy"], "checks": checks},
    } | ({} if packet["agent"] else {"resources": packet["resources"]})
    for key, value in shown.items():
        _check_same(key, value, facts.get(key))
    _check_same(
        "fairness",
        packet["fairness"],
        next((check for check in checks if check["name"] == "parity"), None),
    )
    listed = [
        (concern["kind"], concern["index"], concern["seen"]["index"], concern["state"])
        for concern in packet.get("concerns", ())
    ]
    recorded = [
        (concern["kind"], concern["began"], concern["seen"], concern["state"])
        for concern in facts.get("concerns", ())
    ]
    _check_same("list of concerns", sorted(listed), sorted(recorded))
    _check_same("signature", packet["signature"], signature_of(record))


def signature_of(record: Record) -> dict[str, Any]:
    """Who signed a packet's record, and when it was recorded."""
    header = record.header
    signed = {"key": header.key, "signature": header.signature, "recorded_at": header.recorded_at}
    return {"record": record.index, "id": record.event.id, "leaf_hash": record.hash.hex()} | signed


def _check_same(what: str, shown: Any, recorded: Any) -> None:
    if strictjson.fingerprint(shown) != strictjson.fingerprint(recorded):
        raise VerificationFailed(f"the packet's {what} is not what was recorded")
