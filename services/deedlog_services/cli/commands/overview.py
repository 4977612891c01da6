"""What is in the ledger, and how it is doing."""

from typing import Annotated, Literal

import typer

from deedlog.answers.concerns import ConcernKind
from deedlog.format.strictjson import given
from deedlog.io.text import counted
from deedlog_services.cli.asking import GatewayOptions, asking
from deedlog_services.cli.options import ASK, OPERATE, PROVE, Clock, Filter, Since, Until
from deedlog_services.runtime.output import print_rows, print_table, say

app = typer.Typer()
Outcome = Literal["ok", "error", "unknown"]


@app.command(rich_help_panel=ASK)
@asking
def episodes(
    cli: GatewayOptions,
    outcome: Annotated[Outcome | None, typer.Option(help="Only episodes with this one.")] = None,
    certified: Annotated[
        bool | None,
        typer.Option("--certified/--not-certified", help="Only those, or only the rest."),
    ] = None,
    agent: Filter = None,
    role: Filter = None,
    team: Filter = None,
    task: Filter = None,
    tool: Filter = None,
    model: Filter = None,
    version: Filter = None,
    prompt: Filter = None,
    environment: Filter = None,
    failed: Annotated[
        bool | None, typer.Option("--failed/--not-failed", help="Only failures, or only the rest.")
    ] = None,
    failure: Annotated[
        str | None, typer.Option(help="Only this group of `deedlog failures`.")
    ] = None,
    concern: Annotated[
        Literal["any", ConcernKind] | None,
        typer.Option(help="Only those with an open or confirmed concern of this kind."),
    ] = None,
    counted: Annotated[
        str | None, typer.Option(help="Only those behind a count, such as team/fleet/errors.")
    ] = None,
    since: Since = None,
    until: Until = None,
    clock: Clock = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Only the newest so many.")] = None,
) -> None:
    """List episodes, oldest first."""
    wanted = given(outcome=outcome, certified=certified, since=since, until=until)
    wanted |= given(agent=agent, role=role, team=team, task=task, tool=tool, clock=clock)
    wanted |= given(model=model, version=version, prompt=prompt, environment=environment)
    wanted |= given(failed=failed, failure=failure, concern=concern, counted=counted)
    found = list(cli.ledger.episodes(**wanted, reverse=True, limit=limit))[::-1]
    cli.answer({"episodes": found, "next": None})
    if not found:
        return say("No episodes.")
    rows = [{**row, "certified": "pending"} if row["certified"] is None else row for row in found]
    concerns = " concerns" * any(row["concerns"] for row in found)
    print_rows(rows, f"episode outcome state certified steps failures{concerns} agents")


@app.command(rich_help_panel=PROVE)
@asking
def key(cli: GatewayOptions) -> None:
    """Print the log's verifier key, to hand to those who will verify."""
    say(cli.answer({"key": cli.ledger.key()})["key"])


@app.command(rich_help_panel=OPERATE)
@asking
def rejections(cli: GatewayOptions) -> None:
    """List the events that the ledger refused, and why."""
    found = list(cli.ledger.rejections())
    cli.answer({"rejections": found, "next": None})
    if not found:
        return say("No rejections.")
    print_rows(found, "at source episode id code reason")


@app.command(rich_help_panel=OPERATE)
@asking
def status(
    cli: GatewayOptions,
    wait: Annotated[bool, typer.Option("--wait", help="First let the followers catch up.")] = False,
) -> None:
    """Show the log's size, and how far each follower and witness has come."""
    found = cli.answer(cli.ledger.settle(timeout=3600) if wait else cli.ledger.status())
    size, followers = found["size"], found["followers"]
    state = {name: "down" if name in found["down"] else "up" for name in ("ledger", *followers)}
    state |= {
        name: f"stalled for {seconds:,} s" for name, seconds in found.get("stalled", {}).items()
    }
    say(f"The ledger {found['origin']} is {state['ledger']}, with {size:,} records.")
    say(f"Its key: {cli.ledger.key()}")
    rows = (
        (name, state[name], position, size - position, found["failures"].get(name))
        for name, position in followers.items()
    )
    print_table(("follower", "state", "position", "behind", "records passed over"), rows)
    for idle in found.get("unplaced", []):
        say()
        say(f"{counted(idle['traces'], 'trace')} made no episode. {idle['reason']}")
        say(f"  The latest is {idle['trace']}; record {idle['record']} is one of its spans.")
    if undecided := found.get("undecided"):
        say()
        say(
            f"No outcome follows from {counted(undecided['scores'], 'score')}: the scale or the "
            "meaning is not known. Say what a score means in a file for the setting `outcomes`, "
            "and run `deedlog reread`."
        )
        say(f"  The latest is in record {undecided['record']}, of the trace {undecided['trace']}.")
    instances = found.get("instances", [])
    if len({instance["service"] for instance in instances}) < len(instances):
        say()
        print_rows(instances, "name state position", name="instance")
    if found["witnesses"]:
        say()
        headings = {"name": "witness", "size": "has seen", "time": "last cosigned"}
        headings |= {"lag_seconds": "seconds behind", "error": "trouble"}
        print_rows(found["witnesses"], " ".join(headings), **headings)
