"""What in an episode waits for a person. A reviewer's verdict on the episode deals with all but
appeals and incidents, which a review must name."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, cast

from deedlog.answers.trends import Waiting, WaitKind
from deedlog.format.records import Record
from deedlog_models.attribution.fault.causes import mended_outage
from deedlog_models.episodes.conclusions import kind_of
from deedlog_models.episodes.model import EpisodeGraph, is_override
from deedlog_models.evaluation.metrics import failure_type
from deedlog_models.packets.facts import HeldPacket


def waiting(
    episode: EpisodeGraph, concluded: Sequence[Record], packet: HeldPacket | None, certified: bool
) -> Iterator[Waiting]:
    """A `stale` one is given for every open episode. It waits only once it is old enough."""

    def item(kind: WaitKind, record: Record) -> Waiting:
        since, id = record.header.recorded_at, record.event.id
        return Waiting(episode=episode.name, kind=kind, since=since, index=record.index, event=id)

    yield from (item(cast(WaitKind, it.event.name), it.record) for it in episode.open_requests)
    reviews = episode.of_type("review")
    seen = max(
        (it.index for it in reviews if it is episode.verdict or is_override(it.event)), default=-1
    )
    if blocked := _blocked(concluded, packet, seen):
        yield item("gate", blocked)
    if not certified and (doubt := _doubt(episode, concluded, seen)):
        yield item("uncertain", doubt)
    if not episode.is_finished and (episode.start or episode.steps):
        yield item("stale", episode.records[-1])


def _blocked(concluded: Sequence[Record], packet: HeldPacket | None, seen: int) -> Record | None:
    """A refused release; or an ended run that fails for more than a gap in what it recorded."""
    packets = (HeldPacket.of(each) for each in concluded if each.event.type == "packet")
    for last in [each for each in packets if each.facts["kind"] == "release"][-1:]:
        if last.record and last.record.index > seen and not last.facts["gate"]["passed"]:
            return last.record
    checks = packet.facts["gate"]["checks"] if packet and seen < 0 else ()
    failed = {it["name"] for it in checks if it["passed"] is False and it["mode"] == "block"}
    return packet.record if packet and failed - {"completeness"} else None


def _doubt(episode: EpisodeGraph, concluded: Sequence[Record], seen: int) -> Record | None:
    """The first explanation that found no precedent and asked for oversight, and still would.

    One that a person asked for has had a person's eye.
    """
    replaced = {each.event.supersedes for each in concluded}
    for record in concluded:
        said = record.event.facts or {}
        if kind_of(record.event) == "explanation" and record.event.id not in replaced:
            asks = said["template"] == "uncertain" and said.get("oversight", True)
            if (
                asks
                and said["trigger"] != "asked"
                and said["head"] > seen
                and not _has_passed(episode, said)
            ):
                return record
    return None


def _has_passed(episode: EpisodeGraph, said: Mapping[str, Any]) -> bool:
    """Whether it was about an outage that a retry has mended since."""
    if said["trigger"] not in ("recovery", "drift"):
        return False
    kind = said["failure_type"]
    alike = [it.id for it in episode.failures if failure_type(it.event) == kind]
    return any(mended_outage(episode, id) for id in alike[-1:] or [said["event"]])
