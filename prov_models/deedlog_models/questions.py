"""The questions that the services answer, in the same form over HTTP and NATS.

No question can set a threshold or a rule of the gate. Where a question has `size`, it asks for an
answer that reflects at least that many records. Classes are described in comments, because pydantic
would publish a docstring in the API's schema.
"""

from itertools import islice
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    AliasChoices,
    BaseModel,
    ConfigDict,
    Field,
    WrapValidator,
    model_validator,
)

from deedlog.answers.concerns import ConcernKind
from deedlog.answers.trends import ClockName, Dimension, Named, WaitKind
from deedlog.errors import InvalidInput
from deedlog.events import Artifacts, Name
from deedlog.format import times
from deedlog.log import PAGE_RECORDS

Size = Annotated[int | None, Field(ge=0, lt=2**62)]
Bound = Annotated[str, AfterValidator(times.bound)]  # one end of a period
TRACE_ID = "^[0-9a-fA-F]{32}$"
DEFAULT_DEPTH = 3
Level = Literal["agent", "role", "team", "tool"]
Clock = Annotated[
    ClockName,
    Field(description="`recorded` goes by the ledger's clock, and `event` by when runs happened."),
]


class StrictModel(BaseModel):
    """Refuses unknown fields, without making an error for each of thousands."""

    model_config = ConfigDict(extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _first_fields(cls, given: Any) -> Any:
        return dict(islice(given.items(), 64)) if isinstance(given, dict) else given


# A question about one episode.
class AboutEpisode(BaseModel):
    episode: Name
    size: Size = None


# A question about either a recorded episode or a context that the asker describes.
class AboutSituation(BaseModel):
    episode: Name | None = None
    context: str | dict[str, Any] | list[Any] | None = Field(
        None, description="A goal and its context, in words or as JSON."
    )
    failure_type: Name | None = Field(None, description="Only recoveries from this `error_type`.")
    size: Size = None

    @model_validator(mode="after")
    def _has_one_subject(self) -> Self:
        if (self.episode is None) == (self.context is None):
            raise InvalidInput("give either 'episode' or 'context'")
        if self.context is not None and (not self.context or str(self.context).isspace()):
            raise InvalidInput("'context' is empty; describe the task in words")
        return self


# A search for the precedents of a situation.
class AboutPrecedents(AboutSituation):
    patience: float | None = Field(
        None, ge=0, le=45, description="Seconds to wait for memory before calling it unavailable."
    )


# A request for a page of reliability figures, grouped at `level`.
class AboutReliability(BaseModel):
    level: Literal["task", "agent", "role", "team", "all"] = "task"
    task: Name | None = Field(None, description="Only runs of this task.")
    k: int = Field(4, ge=1, le=16, description="Give pass^1 up to pass^k.")
    limit: int = Field(100, ge=1, le=250)
    after: Name | None = None
    size: Size = None


# Which result of an episode to trace back, and how.
class EpisodeOptions(BaseModel):
    target: Name | None = Field(
        None, description="An event's id, or else an artifact's; by default the episode's end."
    )
    artifact: Name | None = Field(None, description="An artifact's id, in place of `target`.")
    depth: int = Field(DEFAULT_DEPTH, ge=0, le=1000, description="How many episodes away to look.")
    assume_bad: bool = Field(False, description="Look for a fault whatever the outcome.")
    judge: bool = Field(False, description="Let the configured model rank the inferred suspects.")


# `EpisodeOptions`, with the episode that they apply to.
class EpisodeQuestion(EpisodeOptions):
    episode: Name


ValueText = Annotated[
    str, Field(min_length=1, max_length=2000, description="A value in any spelling, or a passage.")
]


# A value whose source is to be traced.
class ValueOptions(BaseModel):
    value: ValueText
    event: Name | None = Field(
        None, description="As this step holds it, where equal values have different sources."
    )


# `ValueOptions`, with the episode that holds the value.
class ValueQuestion(ValueOptions):
    episode: Name


# A request for agreement figures over the latest reviewed episodes.
class AgreementQuestion(BaseModel):
    limit: int = Field(200, ge=1, le=1000, description="The latest reviewed episodes to read.")


# Selects episodes by when they began.
class Period(BaseModel):
    since: Bound | None = Field(None, description="Began at or after this time.")
    until: Bound | None = Field(None, description="Began before this time.")
    clock: Clock = "recorded"


# Selects episodes by period, task and team.
class EpisodeScope(Period):
    task: Name | None = None
    team: Name | None = Field(None, description="Only episodes in which this team took part.")


# A request for attribution across many episodes, grouped at `level`.
class AcrossQuestion(EpisodeScope):
    level: Level = "agent"
    max_records: int | None = Field(
        None, ge=1, lt=2**62, description="Only the newest episodes that hold so many records."
    )


_Label = Annotated[str | None, Field(description="As a row of /v1/compare; empty for none.")]


# The filters by which episodes can be listed.
class EpisodeFilter(Period):
    outcome: Literal["ok", "error", "unknown"] | None = None
    certified: bool | None = None
    agent: str | None = None
    role: str | None = None
    team: str | None = None
    task: str | None = None
    tool: str | None = None
    model: _Label = None
    version: _Label = None
    prompt: _Label = None
    environment: _Label = None
    finished: bool | None = Field(None, description="It has an end or a verdict.")
    evaluated: bool | None = None
    failed: bool | None = Field(None, description="It counts as a failure.")
    failure: str | None = Field(None, description="The id of a group of /v1/failures.")
    fault: Literal["recorded", "inferred", "unclear"] | None = None
    concern: Literal["any", ConcernKind] | None = Field(
        None, description="It has an open or confirmed concern of this kind."
    )
    waiting: WaitKind | None = Field(None, description="It is in the inbox for this.")
    counted: str | None = Field(
        None, description="Those behind a count, such as `team/fleet/errors`; see the reference."
    )
    episode: list[Name] = Field([], max_length=PAGE_RECORDS, description="Only among these.")


# A request for one page of the episodes that the filters choose.
class ListQuestion(EpisodeFilter):
    limit: int = Field(100, ge=1, le=PAGE_RECORDS)
    after: Size = None
    reverse: bool = Field(False, description="Newest first.")
    total: bool = Field(False, description="Also count all that the filters choose.")


# Names as someone typed them, to be looked up among the recorded ones.
class NamesQuestion(BaseModel):
    typed: dict[Named, Annotated[str, Field(max_length=10_000)]] = Field(
        {}, description="For each kind, a name as someone typed it."
    )


# A request for the largest groups of similar failures.
class FailuresQuestion(EpisodeScope):
    limit: int = Field(100, ge=1, le=200, description="The largest so many groups.")


# A request to compare runs along the dimension `by`.
class CompareQuestion(EpisodeScope):
    by: Dimension = "model"


# A request for one page of the items that wait for a person.
class InboxQuestion(BaseModel):
    kind: WaitKind | None = None
    team: Name | None = Field(None, description="Only episodes in which this team took part.")
    limit: int = Field(PAGE_RECORDS, ge=1, le=PAGE_RECORDS)
    after: Size = None


# A request for what each agent really records.
class ReadinessQuestion(Period):
    agent: Name | None = None
    episodes: int | None = Field(None, ge=1, lt=2**62, description="Only the latest so many.")


# The episodes that a report covers.
class ReportScope(EpisodeScope, StrictModel):
    # A misspelt filter that was passed over would give the report of another scope.
    min_group: int = Field(20, ge=1, description="Smaller cohorts are too few to tell.")

    @model_validator(mode="after")
    def _begins_before_it_ends(self) -> Self:
        if self.since and self.until and self.since >= self.until:
            raise InvalidInput("a period must begin before it ends, and its end is not part of it")
        return self


# A result that an agent puts to the gate before releasing it.
class Proposal(StrictModel):
    # A misspelt `cites` that was passed over would let a result through unchecked.
    status: Literal["ok", "error"] = Field(
        "ok", validation_alias=AliasChoices("status", "outcome"), description="The outcome."
    )
    output: Any = Field(None, description="The result. It is kept as erasable content.")
    cites: Artifacts = Field((), description="What the result cites.")


# A `Proposal`, with the episode that it belongs to.
class GateQuestion(Proposal):
    episode: Name
    size: Size = None


# A question about traces, by their ids.
class AboutTraces(BaseModel):
    traces: list[Annotated[str, Field(pattern=TRACE_ID)]] = Field(max_length=PAGE_RECORDS)
    size: Size = None


# A request to read recorded traces again.
class AboutRereading(BaseModel):
    episode: Name | None = Field(None, description="Without one, every recorded trace.")
    after: Annotated[str, Field(pattern=TRACE_ID)] | None = None
    size: Size = None


# A question that takes no parameters.
class EmptyQuestion(BaseModel):
    pass


def _by_subject(fields: Any, _: object) -> EpisodeQuestion | AcrossQuestion:
    is_across = "episode" not in fields and fields.keys() & AcrossQuestion.model_fields
    return (AcrossQuestion if is_across else EpisodeQuestion).model_validate(fields)


AttributionQuestion = Annotated[EpisodeQuestion | AcrossQuestion, WrapValidator(_by_subject)]
