"""Figures across episodes: teams, groups of failures, comparisons and the report."""

import asyncio
from datetime import date, timedelta

from fastapi import Request, Response
from markupsafe import Markup

from deedlog.answers.trends import Dimension
from deedlog_models.questions import Level
from deedlog_models.summaries.counts import path_of
from deedlog_services.gateway.console.api import Calls
from deedlog_services.gateway.console.filters import Filtered, Trail
from deedlog_services.gateway.console.rendering import page
from deedlog_services.pages import report_layout

_AMONG = ("task", "team", "since", "until", "clock")


async def teams(request: Request, api: Calls, filters: Filtered, level: Level = "team") -> Response:
    filters, trail = filters.only(*_AMONG), Trail.of(request)
    across, reliability = await asyncio.gather(
        filters.get(api, "/v1/attribution", level=level),
        api.get("/v1/reliability", task=filters.given.get("task"), after=trail.after, limit=50),
    )
    found = {"across": across, "reliability": reliability, "path_of": path_of}
    return page(request, "teams.html", level=level, filters=filters, trail=trail, **found)


async def failures(request: Request, api: Calls, filters: Filtered) -> Response:
    filters = filters.only(*_AMONG)
    found = await filters.get(api, "/v1/failures")
    return page(request, "failures.html", filters=filters, found=found, period=_period)


async def compare(
    request: Request, api: Calls, filters: Filtered, by: Dimension = "model"
) -> Response:
    filters = filters.only(*_AMONG)
    found = await filters.get(api, "/v1/compare", by=by)

    def behind(name: str | None) -> dict[str, str]:
        if by == "week" and name:
            return _period(name, by)
        return {by: name} if name else {"without": by}

    return page(request, "compare.html", filters=filters, found=found, by=by, behind=behind)


def _period(first: str, length: str) -> dict[str, str]:
    """`first` is a day, or a week such as 2026-W07."""
    since, days = date.fromisoformat(first), timedelta(7 if length == "week" else 1)
    return {"since": str(since), "until": str(since + days) if date.max - since >= days else ""}


async def report(request: Request, api: Calls, filters: Filtered) -> Response:
    filters = filters.only(*_AMONG)
    found = await filters.get(api, "/v1/report")
    body = found.value and Markup(report_layout.page(found.value).body())
    return page(request, "report.html", filters=filters, found=found, body=body)
