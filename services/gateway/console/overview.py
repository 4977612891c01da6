"""The first page: the state of the ledger, and what most needs a person's eye."""

import asyncio
from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import islice
from typing import Any

from fastapi import Request, Response

from deedlog.answers.episodes import Summary
from deedlog.format import times
from deedlog.format.charter import Charter
from deedlog.log import Selection, Tag
from ledger.store import SignedLog
from prov_models.episodes.conclusions import kind_of
from prov_models.explanation import explanations
from services.gateway import listing
from services.gateway.console.rendering import page
from services.gateway.context import Gateway
from services.gateway.routes.health import read_status

_EPISODES, _RECORDS = 500, 10_000  # the chart reads back until it has the one or the other
_EXPLANATIONS = 100
_REJECTIONS = 8
_BARS = 30
_MINUTE, _HOUR, _DAY = 60, 3600, 86400
_WIDTHS = (1, 5, 15, _MINUTE, 5 * _MINUTE, 15 * _MINUTE, _HOUR, 6 * _HOUR, _DAY, 7 * _DAY)


@dataclass(frozen=True)
class Bar:
    since: str
    until: str
    counts: Counter[str]

    @property
    def total(self) -> int:
        return self.counts.total()


async def overview(request: Request, gateway: Gateway) -> Response:
    status = await read_status(gateway)
    found = await asyncio.to_thread(_read, gateway.log)
    return page(request, "overview.html", status=status, **found)


def _read(log: SignedLog) -> dict[str, Any]:
    latest = listing.page(log, listing.EpisodeFilter(limit=_EPISODES, reverse=True), _RECORDS)
    latest_first = Selection(tag=Tag.type("explanation"), reverse=True, limit=_EXPLANATIONS)
    concluded = islice(log.scan(latest_first), 10 * _EXPLANATIONS)
    newest = islice((it for it in concluded if kind_of(it.event) == "explanation"), _EXPLANATIONS)
    explained = [explanations.read(record, datetime.now(UTC)) for record in newest]
    rejected = log.count_rejections()
    return {
        "checkpoint": log.checkpoint(),
        "key": str(Charter.read(log).log_key),
        "episodes": latest["episodes"],
        "has_more": latest["next"] is not None,
        "totals": Counter(map(_kind, latest["episodes"])),
        "bars": over_time(latest["episodes"]),
        "explanations": sorted(explained, key=lambda each: each["template"] != "uncertain"),
        "rejected": rejected,
        "rejections": log.rejections(max(0, rejected - _REJECTIONS), _REJECTIONS)[::-1],
    }


def over_time(episodes: list[Summary]) -> list[Bar]:
    """Episodes by when they began, in round periods of equal length, with none left out."""
    if not episodes:
        return []
    began = [int(times.parse(each["first_recorded_at"]).timestamp()) for each in episodes]
    first, last = min(began), max(began)
    widest = _DAY * ((last - first) // (_DAY * (_BARS - 1)) + 1)
    width = next((each for each in _WIDTHS if last // each - first // each < _BARS), widest)

    def stamp(period: int) -> str:
        return f"{datetime.fromtimestamp(period * width, UTC):%Y-%m-%dT%H:%M:%S}Z"

    periods = range(first // width, last // width + 1)
    bars = {at: Bar(stamp(at), stamp(at + 1), Counter()) for at in periods}
    for second, episode in zip(began, episodes, strict=True):
        bars[second // width].counts[_kind(episode)] += 1
    return list(bars.values())


def _kind(episode: Summary) -> str:
    outcome = episode["outcome"]
    return "certified" if episode["certified"] and outcome == "ok" else outcome
