"""Who is responsible: for one episode, or across them."""

import sys
from typing import Annotated, Any, Literal

import typer

from deedlog_services.cli.asking import GatewayOptions, asking
from deedlog_services.cli.attribution_text import print_across, print_agreement, print_attribution
from deedlog_services.cli.options import ASK, Clock, Since, Until
from deedlog_services.runtime.output import warn

app = typer.Typer()
_ONE, _MANY = "With an episode", "Across episodes"
Level = Literal["agent", "role", "team", "tool"]


def _option(panel: str, help: str, *flags: str, **checks: Any) -> Any:
    return typer.Option(*flags, help=help, rich_help_panel=panel, **checks)


@app.command(rich_help_panel=ASK)
@asking
def attribute(
    cli: GatewayOptions,
    episode: Annotated[str | None, typer.Argument(help="Without one, across episodes.")] = None,
    target: Annotated[
        str | None, _option(_ONE, "An event's or artifact's id; by default the episode's end.")
    ] = None,
    artifact: Annotated[str | None, _option(_ONE, "An artifact's id, as the target.")] = None,
    depth: Annotated[
        int | None, _option(_ONE, "How many episodes away to look; by default 3.", min=0)
    ] = None,
    assume_bad: Annotated[
        bool, _option(_ONE, "Look for a fault whatever the outcome.", "--assume-bad")
    ] = False,
    judge: Annotated[
        bool, _option(_ONE, "Ask the configured model's opinion too.", "--judge")
    ] = False,
    level: Annotated[Level | None, _option(_MANY, "What a row is; by default an agent.")] = None,
    task: Annotated[str | None, _option(_MANY, "Only episodes of this task.")] = None,
    team: Annotated[str | None, _option(_MANY, "Only episodes with this team.")] = None,
    since: Since = None,
    until: Until = None,
    clock: Clock = None,
    max_records: Annotated[
        int | None, _option(_MANY, "Only the newest episodes with so many records.", min=1)
    ] = None,
    as_csv: Annotated[bool, _option(_MANY, "Print the rows as CSV.", "--csv")] = False,
) -> None:
    """Say who contributed to a result, who answers for it, and whose fault it was."""
    one: dict[str, Any] = {"target": target, "artifact": artifact, "depth": depth}
    one |= {"assume_bad": assume_bad, "judge": judge}
    many: dict[str, Any] = {"level": level, "task": task, "team": team, "max_records": max_records}
    many["clock"] = clock
    if episode is None:
        _refuse(one, "needs an episode")
    else:
        flags = many | {"from": since, "to": until, "csv": as_csv}
        _refuse(flags, "is for figures across episodes, so name no episode")
    if as_csv and cli.as_json:
        raise typer.BadParameter("give --csv or --json, not both")

    asked: dict[str, Any] = many | {"level": level or "agent", "since": since, "until": until}
    if episode is not None:
        print_attribution(cli.answer(cli.ledger.attribution(episode, **one)))
    elif as_csv:
        response = cli.ledger.request("GET", "/v1/attribution", params=asked | {"format": "csv"})
        sys.stdout.buffer.write(response.content)
        if response.headers.get("Deedlog-Complete") == "false":
            warn("deedlog: these rows are not complete; narrow the question or raise --max-records")
    else:
        print_across(cli.answer(cli.ledger.attribution_across(**asked)))


@app.command(rich_help_panel=ASK)
@asking
def agreement(
    cli: GatewayOptions,
    limit: Annotated[
        int | None, typer.Option(min=1, help="The latest reviewed episodes; by default 200.")
    ] = None,
) -> None:
    """Say how often reviewers agreed with attribution, and confirmed each kind of concern."""
    print_agreement(cli.answer(cli.ledger.agreement(limit=limit)))


def _refuse(flags: dict[str, Any], why: str) -> None:
    for name, value in flags.items():
        if value is not None and value is not False:
            raise typer.BadParameter(f"--{name.replace('_', '-')} {why}")
