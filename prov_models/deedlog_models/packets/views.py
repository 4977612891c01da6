"""The five views of one packet, as JSON. Each reader gets their part of the same evidence."""

from collections.abc import Collection
from typing import Any, Literal, cast

from deedlog.answers.gate import CheckResult
from deedlog.answers.log import Json
from deedlog.answers.packets import OpenGate, PublicView, UserView, WholeView
from deedlog.format.charter import Charter
from deedlog.format.erasures import is_closed
from deedlog_models.packets.contents import PacketSubject, whole
from deedlog_models.packets.facts import in_words
from deedlog_models.packets.plain import plain
from deedlog_models.packets.public import public
from deedlog_models.parts import pick

View = Literal["user", "developer", "auditor", "regulator", "public"]
OPEN_VIEWS = ("user", "public")  # these hold only what was meant for their readers


def view(
    subject: PacketSubject, name: View, reader: Collection[str] = ()
) -> UserView | PublicView | WholeView:
    """Render one view of a packet.

    The `auditor` view is meant to go into a bundle, whose records hold the content.

    `reader` holds the names of the customer who reads the `user` view, if that is known.
    """
    gate, recorded = subject.packet.facts["gate"], subject.packet.record is not None
    # Whatever the checks say of an episode so far, only a recorded packet opens the gate.
    passed = gate["passed"] and recorded
    checks = [pick(CheckResult, check) for check in gate["checks"]]
    brief = OpenGate(passed=passed, recorded=recorded, checks=checks)
    if name == "user":
        return UserView(view=name, packet=plain(subject, reader), gate=brief)
    if name == "public":
        return PublicView(view=name, packet=public(subject.log), gate=brief)
    packet = whole(subject, content=name == "developer")
    if name == "regulator":
        packet["custody"] = _custody(subject)
    gate = in_words(gate) | {"passed": passed, "recorded": recorded}
    return WholeView(view=cast(Any, name), packet=packet, gate=gate)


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
