from pathlib import Path

from pydantic import Field

from deedlog_services.runtime.settings import Settings


class BridgeSettings(Settings):
    roster: Path | None = Field(
        None, description="A file with the roles and teams of the agents in traces."
    )
    mapping: Path | None = Field(
        None, description="A TOML file that names the attributes of a framework of your own."
    )
    outcomes: Path | None = Field(
        None, description="A TOML file of rules that give an outcome to traces that state none."
    )
    run_ended_after: float = Field(
        2, ge=0, description="Seconds of quiet before a run with no missing span is published."
    )
    run_quiet_after: float = Field(
        8, ge=0, description="Seconds of quiet before a run that lacks a parent span is published."
    )
    run_held_at_most: float = Field(
        30, ge=0, description="Seconds after which a run that never goes quiet is published so far."
    )
