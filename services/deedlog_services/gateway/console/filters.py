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

_KNOWN = ("without", *(name for name in EpisodeFilter.model_fields if name != "episode"))
_SECONDS = 10
_COUNTED = {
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
    given: dict[str, str]  # as the form shows them, and as links carry them on
    names: dict[Named, KnownNames] = field(default_factory=dict)
    trouble: str | None = None

    @property
    def wanted(self) -> dict[str, Any]:
        """As the API takes them. Here dates are of the run, unless the URL says otherwise."""
        found = {"clock": "event"} | self.given
        return found | ({found.pop("without"): ""} if "without" in found else {})

    def only(self, *keys: str) -> "Filters":
        given = {key: value for key, value in self.given.items() if key in keys}
        return Filters(given, self.names, self.trouble)

    def link(self, path: str = "/episodes", **more: Any) -> str:
        """A period in `more` narrows the one that is given."""
        for key, inner in (("since", max), ("until", min)):
            if more.get(key) and key in self.given:
                more[key] = inner(more[key], self.given[key], key=times.bound)
        return url(path, **self.given | more)

    async def get(self, api: Api, path: str, **more: Any) -> ApiResult:
        if self.trouble:
            return ApiResult(None, self.trouble, 400)
        return await api.get(path, **self.wanted | more)

    def in_words(self, key: str) -> str:
        """For a filter that has no field of its own."""
        value = self.given[key]
        with suppress(InvalidInput):
            match read_path(value) if key == "counted" else None:
                case ("handoff", level, giver, taker), what:
                    ends = [name or f"no known {level}" for name in (giver, taker)]
                    return f"with {what} from {ends[0]} to {ends[1]}"
                case (level, name), measure if measure in _COUNTED:
                    who = f"the {level} {name}" if name else f"someone with no {level}"
                    return f"in which {who} {_COUNTED[measure]}"
        return {
            "without": f"with no {value} on record",
            "failure": f"of the failure group {value}",
            "fault": "with no clear suspect" if value == "unclear" else f"whose fault is {value}",
            "waiting": f"in the inbox as {value}",
        }.get(key) or {"true": key, "false": f"not {key}"}.get(value, f"with the {key} {value}")


async def known_names(gateway: Context, typed: dict[Named, str]) -> dict[Named, KnownNames]:
    """Empty if the summaries do not answer, which the page's own question will then say."""
    with suppress(DeedlogError, TimeoutError):
        async with asyncio.timeout(_SECONDS):
            question = NamesQuestion(typed={kind: it[:1000] for kind, it in typed.items()})
            return await gateway.bus.ask(queries.NAMES, question)
    return {}


async def _read(request: Request, gateway: Gateway) -> Filters:
    asked = {key: it for key in _KNOWN if (it := request.query_params.get(key, "")).strip()}
    typed: dict[Named, str] = {kind: asked[kind] for kind in get_args(Named) if kind in asked}
    given = {key: it if key in LABELS else it.strip() for key, it in asked.items()}
    found = Filters(given, await known_names(gateway, typed))
    for kind in typed.keys() & found.names.keys():
        if len(equal := found.names[kind]["equal"]) > 1:
            found.trouble = f"the {kind} {given[kind]!r} may be {' or '.join(map(repr, equal))}"
        elif equal:
            given[kind] = equal[0]
    if given.get("without", LABELS[0]) not in LABELS:
        found.trouble = f"'without' is one of {', '.join(LABELS)}"
    try:
        bounds = [times.bound(given[key]) for key in ("since", "until") if key in given]
        if bounds[1:] and bounds[0] >= bounds[1]:
            how = "equal, and the second is not included" if len({*bounds}) == 1 else "reversed"
            found.trouble = f"the dates are {how}: from {given['since']} to before {given['until']}"
    except InvalidInput as error:
        found.trouble = str(error)
    return found


Filtered = Annotated[Filters, Depends(_read)]


@dataclass(frozen=True)
class Trail:
    """The cursors of the pages so far, so that a list that is read forwards can be paged back."""

    cursors: list[str]

    @classmethod
    def of(cls, request: Request) -> "Trail":
        return cls([each for each in request.query_params.getlist("after") if each])

    @property
    def after(self) -> str | None:
        return self.cursors[-1] if self.cursors else None
