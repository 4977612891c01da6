"""The part of `Client` that asks about many episodes."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal, TypedDict, Unpack

from deedlog.answers.trends import (
    ClockName,
    Comparison,
    Dimension,
    Failures,
    Notice,
    Waiting,
    WaitKind,
)
from deedlog.format import strictjson
from deedlog.http.transport import Transport


class Selecting(TypedDict, total=False):
    """The filters that select episodes by team, task and period."""

    team: str | None
    task: str | None
    since: str | None
    until: str | None
    clock: ClockName | None


class MoreFilters(TypedDict, total=False):
    """The further filters that `GET /v1/episodes` takes."""

    tool: str | None
    model: str | None
    version: str | None
    prompt: str | None
    environment: str | None
    finished: bool | None
    evaluated: bool | None
    failed: bool | None
    failure: str | None
    fault: Literal["recorded", "inferred", "unclear"] | None
    concern: str | None  # a kind, or `any`
    waiting: WaitKind | None
    counted: str | None
    episode: list[str] | None


class _OfSteps(Selecting, MoreFilters, total=False):
    """Every filter that `steps` takes."""


def checked(filters: Mapping[str, object], known: type) -> dict[str, Any]:
    """Refuse unknown names in `**filters`, since a misspelt one would select everything."""
    if unknown := filters.keys() - known.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    return dict(filters)


class Trends(Transport):
    """The methods of `Client` that ask about many episodes at once."""

    def failures(self, *, limit: int | None = None, **among: Unpack[Selecting]) -> Failures:
        """Group similar failures, with the largest group first."""
        return self.get("/v1/failures", limit=limit, **checked(among, Selecting))

    def compare(self, by: Dimension = "model", **among: Unpack[Selecting]) -> Comparison:
        """Success, failures, tokens, cost and duration, and the changes beyond chance."""
        return self.get("/v1/compare", by=by, **checked(among, Selecting))

    def inbox(self, kind: WaitKind | None = None, *, team: str | None = None) -> Iterator[Waiting]:
        """What waits for a person, oldest first."""
        return self.pages("/v1/inbox", "waiting", kind=kind, team=team)

    def notices(self) -> list[Notice]:
        """The notices that `notify` would send, the latest 500 of each kind."""
        return self.get("/v1/notices")["notices"]

    def steps(
        self, *, content: bool = False, **filters: Unpack[_OfSteps]
    ) -> Iterator[dict[str, Any]]:
        """One flat row for each step, as `pandas.DataFrame` takes them."""
        asked = {"format": "jsonl", "content": content, **checked(filters, _OfSteps)}
        with self.stream("GET", "/v1/steps", params=asked) as response:
            partial_line = b""
            for chunk in response.iter_bytes():  # a line may hold what `iter_lines` would split at
                *lines, partial_line = (partial_line + chunk).split(b"\n")
                yield from map(strictjson.loads, lines)
