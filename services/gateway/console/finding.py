"""The list of episodes, searched and filtered by what its URL says."""

import asyncio
from typing import Any

from fastapi import Request, Response
from pydantic import ValidationError

from deedlog.events import describe
from deedlog.log import Log
from services.gateway import listing
from services.gateway.console.api import Api, ApiResult, Calls
from services.gateway.console.rendering import page
from services.gateway.context import Gateway

_FILTERS = ("text", "outcome", "certified", "agent", "role", "team", "task", "since", "until")
_PAGE = 25
_SEARCHES = 4  # pages of matches to sift for one page of episodes


async def episodes(request: Request, gateway: Gateway, api: Calls) -> Response:
    asked = request.query_params
    filters = {name: asked[name] for name in _FILTERS if asked.get(name, "").strip()}
    paging = {name: asked[name] for name in ("after", "limit") if asked.get(name)}
    newest = {"limit": _PAGE, "reverse": True}
    try:
        wanted = listing.EpisodeFilter.model_validate(newest | filters | paging)
    except ValidationError as error:
        found = ApiResult(None, describe(error), 400)
    else:
        if "text" in filters:
            found = await _search(api, gateway.log, filters["text"], wanted)
        else:
            found = ApiResult(await asyncio.to_thread(listing.page, gateway.log, wanted))
    return page(request, "episodes.html", found.status, found=found, filters=filters, paging=paging)


async def _search(api: Api, log: Log, text: str, wanted: listing.EpisodeFilter) -> ApiResult:
    rows: list[dict[str, Any]] = []
    after = wanted.after
    period = wanted.model_dump(include={"since", "until"})
    for _ in range(_SEARCHES):
        found = await api.get("/v1/find", text=text, after=after, limit=wanted.limit, **period)
        if found.trouble:
            return found
        matches = {each["episode"]: each for each in found.value["episodes"]}
        summaries = await asyncio.to_thread(listing.among, log, wanted, matches)
        rows += [each | {"found": matches[each["episode"]]} for each in summaries]
        if (after := found.value["next"]) is None or len(rows) >= wanted.limit:
            break
    return ApiResult({"episodes": rows, "next": after})
