"""What is in the ledger, and how it is doing."""

from enum import StrEnum
from typing import Annotated

import typer

from services.cli.options import ASK, OPERATE, PROVE, AsJson, Since, Token, Until, Url, client
from services.runtime.output import print_json, print_table, say

app = typer.Typer()
Filter = Annotated[str | None, typer.Option(help="Only episodes with this one.")]


class Outcome(StrEnum):
    ok = "ok"
    error = "error"
    unknown = "unknown"


@app.command(rich_help_panel=ASK)
def episodes(
    outcome: Annotated[Outcome | None, typer.Option(help="Only episodes with this one.")] = None,
    certified: Annotated[
        bool | None,
        typer.Option("--certified/--not-certified", help="Only those, or only the rest."),
    ] = None,
    agent: Filter = None,
    role: Filter = None,
    team: Filter = None,
    task: Filter = None,
    since: Since = None,
    until: Until = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Only the newest so many.")] = None,
    url: Url = None,
    token: Token = None,
    as_json: AsJson = False,
) -> None:
    """List episodes, oldest first."""
    newest_first = client(url, token).episodes(
        outcome=outcome.value if outcome else None,
        certified=certified,
        agent=agent,
        role=role,
        team=team,
        task=task,
        since=since,
        until=until,
        reverse=True,
        limit=limit,
    )
    found = list(newest_first)[::-1]
    if as_json:
        print_json({"episodes": found, "next": None})
    elif found:
        columns = ("episode", "outcome", "state", "certified", "steps", "failures", "agents")
        print_table(columns, ([each[name] for name in columns] for each in found))
    else:
        say("No episodes.")


@app.command(rich_help_panel=PROVE)
def key(url: Url = None, token: Token = None, as_json: AsJson = False) -> None:
    """Print the log's verifier key, to hand to those who will verify."""
    found = client(url, token).key()
    if as_json:
        print_json({"key": found})
    else:
        say(found)


@app.command(rich_help_panel=OPERATE)
def rejections(url: Url = None, token: Token = None, as_json: AsJson = False) -> None:
    """List the events that the ledger refused, and why."""
    found = list(client(url, token).rejections())
    if as_json:
        print_json({"rejections": found, "next": None})
    elif found:
        columns = ("at", "source", "episode", "id", "reason")
        print_table(columns, ([each[name] for name in columns] for each in found))
    else:
        say("No rejections.")


@app.command(rich_help_panel=OPERATE)
def status(
    wait: Annotated[bool, typer.Option("--wait", help="First let the followers catch up.")] = False,
    url: Url = None,
    token: Token = None,
    as_json: AsJson = False,
) -> None:
    """Show the log's size, and how far each follower and witness has come."""
    ledger = client(url, token)
    found = ledger.settle(timeout=3600) if wait else ledger.status()
    if as_json:
        return print_json(found)
    state = "down" if "ledger" in found["down"] else "up"
    say(f"The ledger {found['origin']} is {state}, with {found['size']:,} records.")
    say(f"Its key: {ledger.key()}")
    print_table(
        ("follower", "state", "position", "behind", "records passed over"),
        (
            (
                name,
                "down" if name in found["down"] else "up",
                position,
                found["size"] - position,
                found["failures"].get(name),
            )
            for name, position in found["followers"].items()
        ),
    )
    if found["witnesses"]:
        say()
        columns = ("name", "size", "time", "lag_seconds", "error")
        print_table(
            ("witness", "has seen", "last cosigned", "seconds behind", "trouble"),
            ([each[name] for name in columns] for each in found["witnesses"]),
        )
    return None
