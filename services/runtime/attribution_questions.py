"""The parameters of an attribution, which are the same over HTTP and on the bus."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, Field

from deedlog.events import Name
from deedlog.format import times

DEFAULT_DEPTH = 3
Level = Literal["agent", "role", "team", "tool"]
_Bound = Annotated[str, AfterValidator(times.bound)]


class EpisodeOptions(BaseModel):
    target: Name | None = Field(
        None, description="An event's id, or else an artifact's; by default the episode's end."
    )
    artifact: Name | None = Field(None, description="An artifact's id, in place of `target`.")
    depth: int = Field(DEFAULT_DEPTH, ge=0, le=1000, description="How many episodes away to look.")
    assume_bad: bool = Field(False, description="Look for a fault whatever the outcome.")
    judge: bool = Field(False, description="Let the configured model rank the inferred suspects.")


class EpisodeQuestion(EpisodeOptions):
    episode: Name


class AcrossQuestion(BaseModel):
    level: Level = "agent"
    since: _Bound | None = Field(None, description="First recorded at or after this time.")
    until: _Bound | None = Field(None, description="First recorded before this time.")
    task: Name | None = None
    team: Name | None = Field(None, description="Only episodes in which this team took part.")
    max_records: int = Field(
        100_000, ge=1, le=400_000, description="Stop reading older episodes after so many."
    )
