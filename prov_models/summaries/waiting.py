"""What in an episode waits for a person. A reviewer's verdict on the episode deals with all but
appeals and incidents, which a review must name."""

from collections.abc import Iterator, Sequence
from typing import cast

from deedlog.answers.trends import Waiting, WaitKind
from deedlog.format.records import Record
from prov_models.attribution.fault.causes import mended_outage
from prov_models.episodes.conclusions import kind_of
from prov_models.episodes.model import EpisodeGraph, is_override
from prov_models.packets.facts import HeldPacket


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
    return packet.record if packet and seen < 0 and {*packet.blocking} - {"completeness"} else None


def _doubt(episode: EpisodeGraph, concluded: Sequence[Record], seen: int) -> Record | None:
    """The first explanation that found no precedent and asked for oversight, and still would."""
    replaced = {each.event.supersedes for each in concluded}
    is_mended = episode.failures and mended_outage(episode, episode.failures[-1].id)
    for record in concluded:
        said = record.event.facts or {}
        if kind_of(record.event) == "explanation" and record.event.id not in replaced:
            asks = said["template"] == "uncertain" and said.get("oversight", True)
            has_passed = (
                is_mended and said["failure_type"] and said["trigger"] in ("recovery", "drift")
            )
            if asks and said["head"] > seen and not has_passed:
                return record
    return None
