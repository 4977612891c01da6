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

_PAGE = 25
_SEARCHES = 4  # pages of matches to sift for one page of episodes
_SEARCHED: tuple[Named, ...] = ("agent", "tool", "team", "role")


async def episodes(
    request: Request,
    gateway: Gateway,
    api: Calls,
    filters: Filtered,
    text: str = "",
    content: bool = False,
    limit: int | None = None,
) -> Response:
    """A text that is a name finds that one's episodes, unless it is to be found in `content`."""
    text, trail = text.strip(), Trail.of(request)
    names = await known_names(gateway, dict.fromkeys(_SEARCHED, text)) if text else {}
    free = [kind for kind in _SEARCHED if kind in names and kind not in filters.given]
    meant = next(((k, it) for k in free if not content for it in names[k]["equal"]), None)
    paging = {"after": trail.after, "limit": limit or _PAGE}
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
        alike=[(k, it) for k in free for it in names[k]["holding"][:5] if (k, it) != meant],
        trail=trail,
    )


async def _search(api: Api, filters: Filters, finding: dict[str, Any]) -> ApiResult:
    rows: list[dict[str, Any]] = []
    outside: list[dict[str, Any]] = []  # matches in records of no run, such as unread spans
    period = filters.only("since", "until", "clock")
    others = filters.only(*filters.given.keys() - period.given.keys())
    # The clock costs a look at each episode, and without dates it decides nothing.
    finding |= {} if period.given.keys() - {"clock"} else {"clock": "recorded"}
    for _ in range(_SEARCHES):
        found = await period.get(api, "/v1/find", **finding)
        if found.trouble:
            return found
        if matches := {each["episode"]: each for each in found.value["episodes"]}:
            among = {"episode": list(matches), "limit": len(matches)}
            if (chosen := await others.get(api, "/v1/episodes", **among)).trouble:
                return chosen
            listed = {each["episode"]: each for each in chosen.value["episodes"]}
            outside += [match for name, match in matches.items() if not is_run(name)]
            rows += [listed[name] | {"found": it} for name, it in matches.items() if name in listed]
        finding["after"] = found.value["next"]
        if finding["after"] is None or len(rows) >= finding["limit"]:
            break
    return ApiResult({"episodes": rows, "outside": outside, "next": finding["after"]})


async def inbox(
    request: Request, gateway: Gateway, api: Calls, filters: Filtered, kind: WaitKind | None = None
) -> Response:
    filters, trail = filters.only("team"), Trail.of(request)
    found = await filters.get(api, "/v1/inbox", kind=kind, after=trail.after, limit=_PAGE)
    waiting = found.value["waiting"] if found.value else ()

    def read() -> dict[str, Any]:
        asking = (gateway.log.record(it["index"]) for it in waiting if it["kind"] != "stale")
        said = {it.index: (it.event.agent, gist(complaint_in(it.data), 300)) for it in asking}
        return {"goals": goals(gateway.log, waiting), "said": said}

    more = await asyncio.to_thread(read)
    return page(request, "inbox.html", found=found, filters=filters, kind=kind, trail=trail, **more)


def goals(log: Log, rows: Iterable[dict[str, Any]]) -> dict[str, str | None]:
    """They are read from the log, since no summary holds content. None is one that was erased."""
    found: dict[str, str | None] = {}
    for name in {row["episode"] for row in rows}:
        start = start_of(log, name)
        is_erased = (start or log.select(Selection(episode=name, limit=1))[0]).content is None
        found[name] = None if is_erased else gist((start and start.data.get("goal")) or "", 160)
    return found
