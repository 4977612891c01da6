"""The list of episodes, searched and filtered by what its URL says."""

from typing import Any

from fastapi import Request, Response

from prov_models.questions import EpisodeFilter
from services.gateway.console.api import Api, ApiResult, Calls
from services.gateway.console.rendering import page

_FILTERS = ("text", *(name for name in EpisodeFilter.model_fields if name != "episode"))
_PAGE = 25
_SEARCHES = 4  # pages of matches to sift for one page of episodes


async def episodes(request: Request, api: Calls) -> Response:
    asked = request.query_params
    filters = {name: asked[name] for name in _FILTERS if asked.get(name, "").strip()}
    paging = {name: asked[name] for name in ("after", "limit") if asked.get(name)}
    wanted: dict[str, Any] = {"limit": _PAGE, "reverse": True} | filters | paging
    found = await (_search(api, wanted) if "text" in wanted else api.get("/v1/episodes", **wanted))
    return page(request, "episodes.html", found.status, found=found, filters=filters, paging=paging)


async def _search(api: Api, wanted: dict[str, Any]) -> ApiResult:
    rows: list[dict[str, Any]] = []
    finding = {
        name: wanted.pop(name, None)
        for name in ("text", "since", "until", "clock", "after", "limit")
    }
    for _ in range(_SEARCHES):
        found = await api.get("/v1/find", **finding)
        if found.trouble:
            return found
        if matches := {each["episode"]: each for each in found.value["episodes"]}:
            chosen = await api.get(
                "/v1/episodes", episode=list(matches), limit=len(matches), **wanted
            )
            if chosen.trouble:
                return chosen
            listed = {each["episode"]: each for each in chosen.value["episodes"]}
            rows += [listed[name] | {"found": it} for name, it in matches.items() if name in listed]
        finding["after"] = found.value["next"]
        if finding["after"] is None or len(rows) >= int(finding["limit"]):
            break
    return ApiResult({"episodes": rows, "next": finding["after"]})
