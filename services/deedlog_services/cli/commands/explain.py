"""Explanations: asked for, or compared with other strategies."""

from typing import Annotated

import typer

from deedlog.answers.explanations import Explanation
from deedlog_services.cli.asking import GatewayOptions, asking
from deedlog_services.cli.options import ASK
from deedlog_services.runtime.output import cell, print_rows, say

app = typer.Typer()
Episode = Annotated[str | None, typer.Argument(help="An episode's id; by default the newest.")]
Context = Annotated[str | None, typer.Option(help="A task in words, instead of an episode.")]


@app.command(rich_help_panel=ASK)
@asking
def explain(
    cli: GatewayOptions,
    episode: Episode = None,
    context: Context = None,
    failure_type: Annotated[
        str | None, typer.Option(help="Look for a recovery from this error_type.")
    ] = None,
) -> None:
    """Say whether anything like this has been certified, and with which figures."""
    episode = _subject(cli, episode, context)
    found = cli.answer(cli.ledger.explain(episode, context=context, failure_type=failure_type))
    say(heading(found))
    say(found["text"])
    if found["precedents"]:
        say()
        rows = ({**row, "age": _age(row["age_seconds"])} for row in found["precedents"])
        columns = "episode similarity pei frr ti index age"
        print_rows(rows, columns, episode="precedent", index="record")
        say("\n`deedlog show` opens a precedent, and `deedlog strategies` compares all attempts.")


@app.command(rich_help_panel=ASK)
@asking
def strategies(cli: GatewayOptions, episode: Episode = None, context: Context = None) -> None:
    """Compare the tool sequences tried on similar tasks, failures included."""
    episode = _subject(cli, episode, context)
    found = cli.answer(cli.ledger.strategies(episode, context=context))
    if not found["strategies"]:
        return say("No similar task has been evaluated.")
    for strategy in found["strategies"]:
        cut = ", ..." if strategy["actions"] > len(strategy["tools"]) else ""
        say(f"Tools: {cell(strategy['tools']) or 'none'}{cut}")
        print_rows(strategy["episodes"], "episode outcome certified similarity pei")
        say()
    if found["more"]:
        say("There are more similar episodes than these.")


def _subject(cli: GatewayOptions, episode: str | None, context: str | None) -> str | None:
    """The episode to ask about: with neither it nor a context, the newest."""
    if episode is not None and context is not None:
        raise typer.BadParameter("give an episode or --context, not both")
    if episode is not None or context is not None:
        return episode
    if newest := next(cli.ledger.episodes(reverse=True, limit=1), None):
        return newest["episode"]
    raise typer.BadParameter("the ledger has no episode yet; describe a task with --context")


def heading(found: Explanation) -> str:
    """The line above an explanation: its episode, template, trigger and record."""
    where = "" if found["episode"] is None else f"{found['episode']}: "
    record = "" if found["index"] is None else f", record {found['index']}"
    reworded = ", reworded by a model" if found["wording"] == "model" else ""
    kind = f"template: {found['template']}, trigger: {found['trigger']}"
    return f"{where}explanation ({kind}{record}{reworded})"


def _age(seconds: float) -> str:
    for unit, length in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= length:
            return f"{seconds // length:.0f} {unit}"
    return f"{seconds:.0f} s"
