"""Options and help panels that commands share."""

import os
from pathlib import Path
from typing import Annotated, Literal

import typer

from deedlog.verify import flags

PANELS = RUN, RECORD, ASK, PROVE, OPERATE = "Run", "Record", "Ask", "Prove", "Operate"

Episode = Annotated[str, typer.Argument(help="The episode's id.")]
Url = Annotated[
    str | None,
    typer.Option("--url", envvar="DEEDLOG_URL", help="The gateway; by default 127.0.0.1:4318."),
]
Token = Annotated[
    str | None, typer.Option("--token", envvar="DEEDLOG_TOKEN", help="For a locked ledger.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Dir = Annotated[
    Path | None,
    typer.Option("--dir", help="The data folder; by default DEEDLOG_DIR, or ./deedlog-data."),
]
Store = Annotated[
    str | None,
    typer.Option(
        "--store", metavar="URL", help="Keep the log in this PostgreSQL database, not in SQLite."
    ),
]
Config = Annotated[
    Path | None,
    typer.Option("--config", metavar="FILE", help="A TOML file of settings; or DEEDLOG_CONFIG."),
]
Output = Annotated[
    Path | None, typer.Option("--output", "-o", metavar="FILE", help="By default, standard output.")
]
Key = Annotated[str | None, typer.Option("--key", metavar="VKEY", help=flags.KEY)]
PolicyFile = Annotated[Path | None, typer.Option("--policy", metavar="FILE", help=flags.POLICY)]
Since = Annotated[
    str | None, typer.Option("--from", help="Recorded at or after this date or time.")
]
Until = Annotated[str | None, typer.Option("--to", help="Recorded before this date or time.")]
Clock = Annotated[
    Literal["recorded", "event"] | None,
    typer.Option(help="With event, go by when runs happened, not when they were recorded."),
]
Filter = Annotated[str | None, typer.Option(help="Only episodes with this one.")]


def use_config(path: Path | None) -> None:
    """Have this process and its children read a settings file, and refuse unknown names in it."""
    if path:
        os.environ["DEEDLOG_CONFIG"] = str(path.absolute())
    if os.environ.get("DEEDLOG_CONFIG"):
        from deedlog_services.cli.catalogue import adopt_config

        adopt_config()
