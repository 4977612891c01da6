"""Figures across episodes: fault, handoffs and reliability."""

import asyncio

from fastapi import Request, Response

from prov_models.questions import Level
from services.gateway.console.api import Calls
from services.gateway.console.rendering import page


async def teams(
    request: Request,
    api: Calls,
    level: Level = "team",
    task: str = "",
    since: str = "",
    until: str = "",
    clock: str = "",
    after: str = "",
) -> Response:
    filters = {"task": task or None, "since": since or None, "until": until or None}
    filters["clock"] = clock or None
    across, reliability = await asyncio.gather(
        api.get("/v1/attribution", level=level, **filters),
        api.get("/v1/reliability", task=task or None, after=after or None, limit=50),
    )
    return page(
        request, "teams.html", level=level, filters=filters, across=across, reliability=reliability
    )
