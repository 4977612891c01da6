"""The first page: the state of the ledger, and what most needs a person's eye."""

import asyncio
from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import islice
from typing import Any

from fastapi import Request, Response

from deedlog.answers.episodes import Listed, Summaries
from deedlog.format import times
from deedlog.format.charter import Charter
from deedlog.log import Selection, Tag
from deedlog_ledger.store import SignedLog
from deedlog_models.episodes.conclusions import kind_of
from deedlog_models.explanation import explanations
from deedlog_services.gateway.console.api import Calls
from deedlog_services.gateway.console.rendering import page
from deedlog_services.gateway.context import Gateway
from deedlog_services.gateway.routes.health import read_status

_MAX_EPISODES = 500
_TIMEOUT_SECONDS = 10  # for each API call; after that the page shows what it has
_MAX_EXPLANATIONS = 100
_MAX_FAILURE_GROUPS = 3
_MAX_REJECTIONS = 8
_MAX_BARS = 30
_MINUTE, _HOUR, _DAY = 60, 3600, 86400
_EARLIEST_TIME, _LATEST_TIME = (
    -62135510400,
    253402300799,
)  # a sender may give any time that there is
_BAR_SECONDS = (1, 5, 15, _MINUTE, 5 * _MINUTE, 15 * _MINUTE, _HOUR, 6 * _HOUR, _DAY, 7 * _DAY)


@dataclass(frozen=True)
class Bar:
    """One bar of the chart: the episodes that began in a period, counted by outcome."""

    since: str
    until: str
    counts: Counter[str]
    is_partial: bool = False  # older episodes of its period were not read

    @property
    def total(self) -> int:
        return self.counts.total()


async def overview(request: Request, gateway: Gateway, api: Calls) -> Response:
    """The console's first page. Failure groups that are new or growing are shown first."""
    status, api.patience = await read_status(gateway), _TIMEOUT_SECONDS
    listed, certified, inbox, failures = await asyncio.gather(
        api.get("/v1/episodes", limit=_MAX_EPISODES, reverse=True, clock="event"),
        api.get("/v1/episodes", limit=1, certified=True, total=True),
        api.get("/v1/inbox", limit=1),
        api.get("/v1/failures", clock="event"),
    )
    latest = listed.value or Summaries(episodes=[], next=None)
    found = await asyncio.to_thread(_read_from_log, gateway.log, latest)
    found |= {"listed": listed, "certified": certified, "inbox": inbox, "failures": failures}
    groups = failures.value["groups"] if failures.value else []
    pressing = sorted(groups, key=lambda group: not (group["new"] or group["direction"] == "up"))
    return page(
        request, "overview.html", status=status, groups=pressing[:_MAX_FAILURE_GROUPS], **found
    )


def _read_from_log(log: SignedLog, latest: Summaries) -> dict[str, Any]:
    latest_first = Selection(tag=Tag.type("explanation"), reverse=True, limit=_MAX_EXPLANATIONS)
    concluded = islice(log.scan(latest_first), 10 * _MAX_EXPLANATIONS)
    newest = islice(
        (record for record in concluded if kind_of(record.event) == "explanation"),
        _MAX_EXPLANATIONS,
    )
    now = datetime.now(UTC)
    explained = [
        explanations.read(record, now) | {"at": record.header.recorded_at} for record in newest
    ]
    rejected = log.count_rejections()
    return {
        "checkpoint": log.checkpoint(),
        "key": str(Charter.read(log).log_key),
        "episodes": latest["episodes"],
        "bars": over_time(latest["episodes"], latest["next"] is not None),
        "explanations": explained,
        "rejected": rejected,
        "rejections": log.rejections(max(0, rejected - _MAX_REJECTIONS), _MAX_REJECTIONS)[::-1],
    }


def over_time(episodes: list[Listed], has_older: bool = False) -> list[Bar]:
    """Count episodes by when they began, in round periods of equal length, empty ones too.

    `has_older` says that earlier episodes were not read, and marks the first bar as partial.
    """
    if not episodes:
        return []
    began = [int(times.parse(episode["began"]).timestamp()) for episode in episodes]
    first, last = min(began), max(began)
    widest = _DAY * ((last - first) // (_DAY * (_MAX_BARS - 1)) + 1)
    width = next(
        (seconds for seconds in _BAR_SECONDS if last // seconds - first // seconds < _MAX_BARS),
        widest,
    )

    def stamp(period: int) -> str:
        return (
            times.stamp(
                datetime.fromtimestamp(min(max(period * width, _EARLIEST_TIME), _LATEST_TIME), UTC)
            )[:19]
            + "Z"
        )

    periods = range(first // width, last // width + 1)
    bars = {
        period: Bar(stamp(period), stamp(period + 1), Counter(), has_older and period == periods[0])
        for period in periods
    }
    for second, episode in zip(began, episodes, strict=True):
        bars[second // width].counts[_outcome_category(episode)] += 1
    return list(bars.values())


def _outcome_category(episode: Listed) -> str:
    outcome = episode["outcome"]
    return "certified" if episode["certified"] and outcome == "ok" else outcome
