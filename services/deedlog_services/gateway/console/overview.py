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

_EPISODES = 500
_SECONDS = 10  # for them; the rest of the page says what is wrong
_EXPLANATIONS = 100
_GROUPS = 3
_REJECTIONS = 8
_BARS = 30
_MINUTE, _HOUR, _DAY = 60, 3600, 86400
_FIRST, _LAST = -62135510400, 253402300799  # a sender may give any time that there is
_WIDTHS = (1, 5, 15, _MINUTE, 5 * _MINUTE, 15 * _MINUTE, _HOUR, 6 * _HOUR, _DAY, 7 * _DAY)


@dataclass(frozen=True)
class Bar:
    since: str
    until: str
    counts: Counter[str]
    is_partial: bool = False  # older episodes of its period were not read

    @property
    def total(self) -> int:
        return self.counts.total()


async def overview(request: Request, gateway: Gateway, api: Calls) -> Response:
    status, api.patience = await read_status(gateway), _SECONDS
    listed, certified, inbox, failures = await asyncio.gather(
        api.get("/v1/episodes", limit=_EPISODES, reverse=True, clock="event"),
        api.get("/v1/episodes", limit=1, certified=True, total=True),
        api.get("/v1/inbox", limit=1),
        api.get("/v1/failures", clock="event"),
    )
    latest = listed.value or Summaries(episodes=[], next=None)
    found = await asyncio.to_thread(_read, gateway.log, latest)
    found |= {"listed": listed, "certified": certified, "inbox": inbox, "failures": failures}
    groups = failures.value["groups"] if failures.value else []
    pressing = sorted(groups, key=lambda it: not (it["new"] or it["direction"] == "up"))
    return page(request, "overview.html", status=status, groups=pressing[:_GROUPS], **found)


def _read(log: SignedLog, latest: Summaries) -> dict[str, Any]:
    latest_first = Selection(tag=Tag.type("explanation"), reverse=True, limit=_EXPLANATIONS)
    concluded = islice(log.scan(latest_first), 10 * _EXPLANATIONS)
    newest = islice((it for it in concluded if kind_of(it.event) == "explanation"), _EXPLANATIONS)
    now = datetime.now(UTC)
    explained = [explanations.read(it, now) | {"at": it.header.recorded_at} for it in newest]
    rejected = log.count_rejections()
    return {
        "checkpoint": log.checkpoint(),
        "key": str(Charter.read(log).log_key),
        "episodes": latest["episodes"],
        "bars": over_time(latest["episodes"], latest["next"] is not None),
        "explanations": explained,
        "rejected": rejected,
        "rejections": log.rejections(max(0, rejected - _REJECTIONS), _REJECTIONS)[::-1],
    }


def over_time(episodes: list[Listed], has_older: bool = False) -> list[Bar]:
    """Episodes by when they began, in round periods of equal length, with none left out."""
    if not episodes:
        return []
    began = [int(times.parse(each["began"]).timestamp()) for each in episodes]
    first, last = min(began), max(began)
    widest = _DAY * ((last - first) // (_DAY * (_BARS - 1)) + 1)
    width = next((each for each in _WIDTHS if last // each - first // each < _BARS), widest)

    def stamp(period: int) -> str:
        return (
            times.stamp(datetime.fromtimestamp(min(max(period * width, _FIRST), _LAST), UTC))[:19]
            + "Z"
        )

    periods = range(first // width, last // width + 1)
    bars = {
        at: Bar(stamp(at), stamp(at + 1), Counter(), has_older and at == periods[0])
        for at in periods
    }
    for second, episode in zip(began, episodes, strict=True):
        bars[second // width].counts[_kind(episode)] += 1
    return list(bars.values())


def _kind(episode: Listed) -> str:
    outcome = episode["outcome"]
    return "certified" if episode["certified"] and outcome == "ok" else outcome
