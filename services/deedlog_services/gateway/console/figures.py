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

_SCOPE_FILTERS = ("task", "team", "since", "until", "clock")


async def teams(request: Request, api: Calls, filters: Filtered, level: Level = "team") -> Response:
    """The page of attribution figures by team or another `level`, and of reliability."""
    filters, trail = filters.only(*_SCOPE_FILTERS), Trail.of(request)
    across, reliability = await asyncio.gather(
        filters.get(api, "/v1/attribution", level=level),
        api.get("/v1/reliability", task=filters.given.get("task"), after=trail.after, limit=50),
    )
    found = {"across": across, "reliability": reliability, "path_of": path_of}
    return page(request, "teams.html", level=level, filters=filters, trail=trail, **found)


async def failures(request: Request, api: Calls, filters: Filtered) -> Response:
    """The page that groups similar failures."""
    filters = filters.only(*_SCOPE_FILTERS)
    found = await filters.get(api, "/v1/failures")
    return page(request, "failures.html", filters=filters, found=found, period=_period)


async def compare(
    request: Request, api: Calls, filters: Filtered, by: Dimension = "model"
) -> Response:
    """The page that compares episodes by model or another dimension."""
    filters = filters.only(*_SCOPE_FILTERS)
    found = await filters.get(api, "/v1/compare", by=by)

    def behind(name: str | None) -> dict[str, str]:
        if by == "week" and name:
            return _period(name, by)
        return {by: name} if name else {"without": by}

    return page(request, "compare.html", filters=filters, found=found, by=by, behind=behind)


def _period(first: str, length: str) -> dict[str, str]:
    """The `since` and `until` filters for one day, or for one week such as 2026-W07."""
    since, days = date.fromisoformat(first), timedelta(7 if length == "week" else 1)
    return {"since": str(since), "until": str(since + days) if date.max - since >= days else ""}


async def report(request: Request, api: Calls, filters: Filtered) -> Response:
    """The page that shows the evidence report, with a form for its scope."""
    filters = filters.only(*_SCOPE_FILTERS)
    found = await filters.get(api, "/v1/report")
    body = found.value and Markup(report_layout.page(found.value).body())
    return page(request, "report.html", filters=filters, found=found, body=body)
