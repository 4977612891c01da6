"""The filters that pages share, read from a URL as a person typed them."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Annotated, Any, get_args

from fastapi import Depends, Request

from deedlog.answers.trends import KnownNames, Named
from deedlog.errors import DeedlogError, InvalidInput
from deedlog.format import times
from deedlog_models.questions import EpisodeFilter, NamesQuestion
from deedlog_models.summaries.counts import read_path
from deedlog_models.summaries.rows import LABELS
from deedlog_services.gateway.console.api import Api, ApiResult
from deedlog_services.gateway.console.wording import url
from deedlog_services.gateway.context import Context, Gateway
from deedlog_services.runtime import queries

_FILTER_NAMES = ("without", *(name for name in EpisodeFilter.model_fields if name != "episode"))
_NAMES_TIMEOUT_SECONDS = 10
_MEASURE_PHRASES = {
    "episodes": "took a step",
    "steps": "took a step",
    "errors": "had a step fail",
    "failures_originated": "was at fault, recorded or inferred",
    "originated_recorded": "was at fault, as recorded",
    "originated_inferred": "was at fault, by inference",
    "harmed": "failed on good input",
    "repaired": "repaired bad input",
    "tokens": "used tokens",
    "cost_usd": "reported a cost",
    "cost_usd_estimated": "had a cost estimated",
}


@dataclass
class Filters:
    """The filters in a page's URL, the known names that match them, and any error in them."""

    given: dict[str, str]  # as the form shows them, and as links carry them on
    names: dict[Named, KnownNames] = field(default_factory=dict)
    trouble: str | None = None

    @property
    def wanted(self) -> dict[str, Any]:
        """The filters as the API's parameters.

        Dates refer to when a run happened, unless the URL chooses another `clock`.
        """
        found = {"clock": "event"} | self.given
        return found | ({found.pop("without"): ""} if "without" in found else {})

    def only(self, *keys: str) -> "Filters":
        """A copy that keeps only the named filters."""
        given = {key: value for key, value in self.given.items() if key in keys}
        return Filters(given, self.names, self.trouble)

    def link(self, path: str = "/episodes", **more: Any) -> str:
        """The URL of `path` with these filters and `more`. A period in `more` can only narrow."""
        for key, narrower in (("since", max), ("until", min)):
            if more.get(key) and key in self.given:
                more[key] = narrower(more[key], self.given[key], key=times.bound)
        return url(path, **self.given | more)

    async def get(self, api: Api, path: str, **more: Any) -> ApiResult:
        """Call an API route with these filters, or give a 400 result if they are invalid."""
        if self.trouble:
            return ApiResult(None, self.trouble, 400)
        return await api.get(path, **self.wanted | more)

    def in_words(self, key: str) -> str:
        """Describe a filter that has no form field, such as "with no team on record"."""
        value = self.given[key]
        with suppress(InvalidInput):
            match read_path(value) if key == "counted" else None:
                case ("handoff", level, giver, taker), what:
                    ends = [name or f"no known {level}" for name in (giver, taker)]
                    return f"with {what} from {ends[0]} to {ends[1]}"
                case (level, name), measure if measure in _MEASURE_PHRASES:
                    who = f"the {level} {name}" if name else f"someone with no {level}"
                    return f"in which {who} {_MEASURE_PHRASES[measure]}"
        return {
            "without": f"with no {value} on record",
            "failure": f"of the failure group {value}",
            "fault": "with no clear suspect" if value == "unclear" else f"whose fault is {value}",
            "waiting": f"in the inbox as {value}",
        }.get(key) or {"true": key, "false": f"not {key}"}.get(value, f"with the {key} {value}")


async def known_names(gateway: Context, typed: dict[Named, str]) -> dict[Named, KnownNames]:
    """Look up the names on record that match what a person typed.

    The result is empty if the summaries service does not answer. The page's main query then reports
    that.
    """
    with suppress(DeedlogError, TimeoutError):
        async with asyncio.timeout(_NAMES_TIMEOUT_SECONDS):
            question = NamesQuestion(typed={kind: text[:1000] for kind, text in typed.items()})
            return await gateway.bus.ask(queries.NAMES, question)
    return {}


async def _read_filters(request: Request, gateway: Gateway) -> Filters:
    asked = {
        key: raw for key in _FILTER_NAMES if (raw := request.query_params.get(key, "")).strip()
    }
    typed: dict[Named, str] = {kind: asked[kind] for kind in get_args(Named) if kind in asked}
    given = {key: text if key in LABELS else text.strip() for key, text in asked.items()}
    filters = Filters(given, await known_names(gateway, typed))
    for kind in typed.keys() & filters.names.keys():
        if len(equal := filters.names[kind]["equal"]) > 1:
            filters.trouble = f"the {kind} {given[kind]!r} may be {' or '.join(map(repr, equal))}"
        elif equal:
            given[kind] = equal[0]
    if given.get("without", LABELS[0]) not in LABELS:
        filters.trouble = f"'without' is one of {', '.join(LABELS)}"
    try:
        bounds = [times.bound(given[key]) for key in ("since", "until") if key in given]
        if bounds[1:] and bounds[0] >= bounds[1]:
            how = "equal, and the second is not included" if len({*bounds}) == 1 else "reversed"
            filters.trouble = (
                f"the dates are {how}: from {given['since']} to before {given['until']}"
            )
    except InvalidInput as error:
        filters.trouble = str(error)
    return filters


Filtered = Annotated[Filters, Depends(_read_filters)]


@dataclass(frozen=True)
class Trail:
    """The cursors of the pages so far, so that a list that is read forwards can be paged back."""

    cursors: list[str]

    @classmethod
    def of(cls, request: Request) -> "Trail":
        return cls([cursor for cursor in request.query_params.getlist("after") if cursor])

    @property
    def after(self) -> str | None:
        """The cursor of the present page, or None on the first page."""
        return self.cursors[-1] if self.cursors else None
