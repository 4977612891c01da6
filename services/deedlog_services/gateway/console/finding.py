"""Lists of episodes: those that a search or filters choose, and those that wait for a person."""

import asyncio
from collections.abc import Iterable
from typing import Any

from fastapi import Request, Response

from deedlog.answers.trends import Named, WaitKind
from deedlog.log import Log, Selection, is_run
from deedlog_models.episodes.content import complaint_in
from deedlog_models.episodes.starts import start_of
from deedlog_services.gateway.console.api import Api, ApiResult, Calls
from deedlog_services.gateway.console.filters import Filtered, Filters, Trail, known_names
from deedlog_services.gateway.console.rendering import page
from deedlog_services.gateway.console.wording import gist
from deedlog_services.gateway.context import Gateway

_PAGE_SIZE = 25
_MAX_SEARCH_PAGES = 4  # pages of matches to sift for one page of episodes
_NAME_KINDS: tuple[Named, ...] = ("agent", "tool", "team", "role")


async def episodes(
    request: Request,
    gateway: Gateway,
    api: Calls,
    filters: Filtered,
    text: str = "",
    content: bool = False,
    limit: int | None = None,
) -> Response:
    """The page that lists and searches episodes.

    If `text` is the name of an agent, tool, team or role, the page lists the episodes with that
    name. Otherwise, or if `content` is set, it searches the records for the text.
    """
    text, trail = text.strip(), Trail.of(request)
    names = await known_names(gateway, dict.fromkeys(_NAME_KINDS, text)) if text else {}
    unfiltered_kinds = [kind for kind in _NAME_KINDS if kind in names and kind not in filters.given]
    meant = next(
        ((kind, name) for kind in unfiltered_kinds if not content for name in names[kind]["equal"]),
        None,
    )
    paging = {"after": trail.after, "limit": limit or _PAGE_SIZE}
    if text and not meant:
        found = await _search(api, filters, {"text": text} | paging)
    else:
        paging |= dict([meant]) if meant else {}
        found = await filters.get(api, "/v1/episodes", reverse=True, total=True, **paging)
    listed = found.value["episodes"] if found.value else ()
    return page(
        request,
        "episodes.html",
        found.status,
        found=found,
        goals=await asyncio.to_thread(goals, gateway.log, listed),
        filters=filters,
        search={"text": text, "content": "true" * content, "limit": limit},
        meant=meant,
        alike=[
            (kind, name)
            for kind in unfiltered_kinds
            for name in names[kind]["holding"][:5]
            if (kind, name) != meant
        ],
        trail=trail,
    )


async def _search(api: Api, filters: Filters, parameters: dict[str, Any]) -> ApiResult:
    """Search for a text, and keep the matching episodes that also pass the filters."""
    rows: list[dict[str, Any]] = []
    outside: list[dict[str, Any]] = []  # matches in records of no run, such as unread spans
    period = filters.only("since", "until", "clock")
    others = filters.only(*filters.given.keys() - period.given.keys())
    # The clock costs a look at each episode, and without dates it decides nothing.
    parameters |= {} if period.given.keys() - {"clock"} else {"clock": "recorded"}
    for _ in range(_MAX_SEARCH_PAGES):
        found = await period.get(api, "/v1/find", **parameters)
        if found.trouble:
            return found
        if matches := {match["episode"]: match for match in found.value["episodes"]}:
            among = {"episode": list(matches), "limit": len(matches)}
            if (chosen := await others.get(api, "/v1/episodes", **among)).trouble:
                return chosen
            listed = {row["episode"]: row for row in chosen.value["episodes"]}
            outside += [match for name, match in matches.items() if not is_run(name)]
            rows += [
                listed[name] | {"found": match} for name, match in matches.items() if name in listed
            ]
        parameters["after"] = found.value["next"]
        if parameters["after"] is None or len(rows) >= parameters["limit"]:
            break
    return ApiResult({"episodes": rows, "outside": outside, "next": parameters["after"]})


async def inbox(
    request: Request, gateway: Gateway, api: Calls, filters: Filtered, kind: WaitKind | None = None
) -> Response:
    """The page of what waits for a person, with each episode's goal and what was said."""
    filters, trail = filters.only("team"), Trail.of(request)
    found = await filters.get(api, "/v1/inbox", kind=kind, after=trail.after, limit=_PAGE_SIZE)
    waiting = found.value["waiting"] if found.value else ()

    def read() -> dict[str, Any]:
        records = (
            gateway.log.record(entry["index"]) for entry in waiting if entry["kind"] != "stale"
        )
        said = {
            record.index: (record.event.agent, gist(complaint_in(record.data), 300))
            for record in records
        }
        return {"goals": goals(gateway.log, waiting), "said": said}

    more = await asyncio.to_thread(read)
    return page(request, "inbox.html", found=found, filters=filters, kind=kind, trail=trail, **more)


def goals(log: Log, rows: Iterable[dict[str, Any]]) -> dict[str, str | None]:
    """The goal of each row's episode, cut to one line, or None if it was erased.

    Goals are read from the log, since no summary holds content.
    """
    found: dict[str, str | None] = {}
    for name in {row["episode"] for row in rows}:
        start = start_of(log, name)
        is_erased = (start or log.select(Selection(episode=name, limit=1))[0]).content is None
        found[name] = None if is_erased else gist((start and start.data.get("goal")) or "", 160)
    return found
