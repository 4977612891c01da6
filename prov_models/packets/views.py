"""The five views of one packet, as JSON. Each reader gets their part of the same evidence."""

from typing import Literal

from deedlog.format.charter import Charter
from deedlog.format.erasures import is_closed
from prov_models.packets.contents import Json, PacketSubject, whole
from prov_models.packets.plain import plain
from prov_models.packets.public import public

View = Literal["user", "developer", "auditor", "regulator", "public"]
OPEN_VIEWS = ("user", "public")  # these hold no tool input or output, and no memory


def view(subject: PacketSubject, name: View) -> Json:
    """The `auditor` view is these members in a bundle, whose records hold the content."""
    gate, recorded = subject.packet.facts.gate, subject.packet.record is not None
    # Whatever the checks say of an episode so far, only a recorded packet opens the gate.
    verdict = {"passed": gate.passed and recorded, "recorded": recorded}
    if name in OPEN_VIEWS:
        checks = [each.model_dump(include={"name", "mode", "passed"}) for each in gate.checks]
        packet = plain(subject) if name == "user" else public(subject.log)
        return {"view": name, "packet": packet, "gate": verdict | {"checks": checks}}
    packet = whole(subject, content=name == "developer")
    if name == "regulator":
        packet["custody"] = _custody(subject)
    return {"view": name, "packet": packet, "gate": gate.to_json() | verdict}


def _custody(subject: PacketSubject) -> Json:
    records = subject.episode.records
    return {
        "records": len(records),
        "signed": sum(record.header.signature is not None for record in records),
        "erased": sum(record.content is None for record in records),
        "closed": is_closed(subject.log, subject.episode.name),
        "first_recorded_at": records[0].header.recorded_at,
        "last_recorded_at": records[-1].header.recorded_at,
        "retention_seconds": Charter.read(subject.log).retention,
    }
