"""Finds what in an episode waits for a person.

A reviewer's verdict on the episode settles every item except appeals, incidents and concerns, which
a review must name.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import takewhile
from typing import Any, cast

from deedlog.answers.trends import Waiting, WaitKind
from deedlog.format.records import Record
from deedlog_models.attribution.fault.causes import mended_outage
from deedlog_models.concerns.standing import StandingConcern
from deedlog_models.episodes.conclusions import kind_of
from deedlog_models.episodes.model import EpisodeGraph, is_override
from deedlog_models.episodes.reviews import failed_reviews
from deedlog_models.evaluation.metrics import failure_type
from deedlog_models.packets.facts import HeldPacket


def waiting(
    episode: EpisodeGraph,
    concluded: Sequence[Record],
    certified: bool,
    concerns: Sequence[StandingConcern],
) -> Iterator[Waiting]:
    """Yield the episode's items for the inbox.

    Every unfinished episode with a start or a step gets a `stale` item, which counts as waiting
    only once it is old enough.
    """

    def item(kind: WaitKind, record: Record) -> Waiting:
        since, id = record.header.recorded_at, record.event.id
        return Waiting(episode=episode.name, kind=kind, since=since, index=record.index, event=id)

    yield from (
        item(cast(WaitKind, request.event.name), request.record)
        for request in episode.open_requests
    )
    if undecided := next((standing for standing in concerns if standing.state == "open"), None):
        yield item("concern", undecided.concern.seen.record)
    reviews = episode.of_type("review")
    last_verdict = max(
        (
            review.index
            for review in reviews
            if review is episode.verdict or is_override(review.event)
        ),
        default=-1,
    )
    if blocked := _blocked(episode, concluded, last_verdict):
        yield item("gate", blocked)
    # A concern has already brought the run before a person, and with a better reason.
    is_settled = certified or any(standing.counts for standing in concerns)
    if not is_settled and (doubt := _doubt(episode, concluded, last_verdict)):
        yield item("uncertain", doubt)
    if not episode.is_finished and (episode.start or episode.steps):
        yield item("stale", episode.records[-1])


def _blocked(
    episode: EpisodeGraph, concluded: Sequence[Record], last_verdict: int
) -> Record | None:
    """A refused release; or an ended run that fails for more than a gap in what it recorded.

    Every late event leads to a new packet. The run waits from the first of those that have failed
    in a row, so that it keeps its place in the inbox and is told of once.
    """
    packets = [HeldPacket.of(record) for record in concluded if record.event.type == "packet"]
    for last in [held for held in packets if held.facts["kind"] == "release"][-1:]:
        if last.record and last.record.index > last_verdict and not last.facts["gate"]["passed"]:
            return last.record
    if last_verdict >= 0 or not episode.is_finished:
        return None
    newest_first = (held for held in reversed(packets) if held.facts["kind"] != "release")
    failing = list(takewhile(_needs_a_person, newest_first))
    return failing[-1].record if failing else None


def _needs_a_person(packet: HeldPacket) -> bool:
    # A concern is an item of its own kind.
    return any(
        check["passed"] is False and check["mode"] == "block"
        for check in packet.facts["gate"]["checks"]
        if check["name"] not in ("completeness", "concerns")
    )


def _doubt(episode: EpisodeGraph, concluded: Sequence[Record], last_verdict: int) -> Record | None:
    """The first explanation that found no precedent and asked for oversight, and still would.

    One that a person asked for has had a person's eye.
    """
    replaced = {record.event.supersedes for record in concluded}
    for record in concluded:
        facts = record.event.facts or {}
        if kind_of(record.event) == "explanation" and record.event.id not in replaced:
            asks = facts["template"] == "uncertain" and facts.get("oversight", True)
            if (
                asks
                and facts["trigger"] != "asked"
                and facts["head"] > last_verdict
                and not _has_passed(episode, facts)
            ):
                return record
    return None


def _has_passed(episode: EpisodeGraph, facts: Mapping[str, Any]) -> bool:
    """Whether it was about a failure that has been mended since, with nothing else amiss.

    An outage is mended by a retry. Any other failure waits for the run's end, as when failing tests
    are made to pass.
    """
    if facts["trigger"] not in ("recovery", "drift"):
        return False
    kind = facts["failure_type"]
    alike = [failure.id for failure in episode.failures if failure_type(failure.event) == kind]
    if any(mended_outage(episode, id) for id in alike[-1:] or [facts["event"]]):
        return True
    has_ended_well = episode.has_ended and episode.outcome != "error"
    are_all_mended = all(failure.id in episode.recoveries for failure in episode.failures)
    return bool(alike and has_ended_well and are_all_mended and not failed_reviews(episode))
