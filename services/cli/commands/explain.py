"""Explanations: asked for, compared with other strategies, or watched as they come."""

import contextlib
import time
from typing import Annotated

import typer

from deedlog.answers.explanations import Explanation
from deedlog.errors import Unavailable
from deedlog.format import strictjson
from services.cli.asking import Asking, asking
from services.cli.options import ASK, Token, Url
from services.runtime.output import cell, print_rows, say, warn

app = typer.Typer()
Episode = Annotated[str | None, typer.Argument(help="An episode's id; by default the newest.")]
Context = Annotated[str | None, typer.Option(help="A task in words, instead of an episode.")]
_POLL_SECONDS = 0.25


@app.command(rich_help_panel=ASK)
@asking
def explain(
    cli: Asking,
    episode: Episode = None,
    context: Context = None,
    failure_type: Annotated[
        str | None, typer.Option(help="Look for a recovery from this error_type.")
    ] = None,
) -> None:
    """Say whether anything like this has been certified, and with which figures."""
    episode = _subject(cli, episode, context)
    found = cli.answer(cli.ledger.explain(episode, context=context, failure_type=failure_type))
    say(_heading(found))
    say(found["text"])
    if found["precedents"]:
        say()
        rows = ({**row, "age": _age(row["age_seconds"])} for row in found["precedents"])
        columns = "episode similarity pei frr ti index age"
        print_rows(rows, columns, episode="precedent", index="record")
        say("\n`deedlog show` opens a precedent, and `deedlog strategies` compares all attempts.")


@app.command(rich_help_panel=ASK)
@asking
def strategies(cli: Asking, episode: Episode = None, context: Context = None) -> None:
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


@app.command(rich_help_panel=ASK)
def watch(
    episode: Annotated[str | None, typer.Argument(help="Only this episode.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Begin with the earlier ones.")] = False,
    limit: Annotated[int | None, typer.Option(min=1, help="Stop after so many.")] = None,
    url: Url = None,
    token: Token = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON Lines.")] = False,
) -> None:
    """Show explanations as triggers raise them, until interrupted."""
    ledger = Asking(url, token).ledger
    after = None if everything else ledger.log.size() - 1
    next(ledger.explanations(episode, after=after), None)  # a refusal comes before the greeting
    warn("Watching for explanations. Ctrl-C stops it.")
    shown, is_away = 0, False
    with contextlib.suppress(KeyboardInterrupt):
        while True:
            # From the log and not from the bus, so that a break in the connection loses none.
            news = ledger.explanations(episode, after=after)
            try:
                for found in news:
                    text = f"{_heading(found)}\n  {found['text'] or '(erased)'}"
                    say(strictjson.dumps(found).decode() if as_json else text)
                    after, shown = found["index"], shown + 1
                    if shown == limit:
                        return
                is_away = False
            except Unavailable as error:
                if not is_away:
                    warn(f"deedlog: {error}; trying again")
                is_away = True
            time.sleep(_POLL_SECONDS)


def _subject(cli: Asking, episode: str | None, context: str | None) -> str | None:
    """The episode to ask about: with neither it nor a context, the newest."""
    if episode is not None and context is not None:
        raise typer.BadParameter("give an episode or --context, not both")
    if episode is not None or context is not None:
        return episode
    if newest := next(cli.ledger.episodes(reverse=True, limit=1), None):
        return newest["episode"]
    raise typer.BadParameter("the ledger has no episode yet; describe a task with --context")


def _heading(found: Explanation) -> str:
    where = "" if found["episode"] is None else f"{found['episode']}: "
    record = "" if found["index"] is None else f", record {found['index']}"
    reworded = ", reworded by a model" if found["wording"] == "model" else ""
    return f"{where}{found['template']} (trigger: {found['trigger']}{record}{reworded})"


def _age(seconds: float) -> str:
    for unit, length in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= length:
            return f"{seconds // length:.0f} {unit}"
    return f"{seconds:.0f} s"
