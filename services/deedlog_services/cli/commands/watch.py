"""Explanations and notices, as they come."""

import contextlib
import time
from typing import TYPE_CHECKING, Annotated

import typer

from deedlog.answers.trends import Notice
from deedlog.errors import Unavailable
from deedlog.format import strictjson
from deedlog_services.cli.asking import GatewayOptions
from deedlog_services.cli.commands.explain import heading
from deedlog_services.cli.options import ASK, Token, Url
from deedlog_services.runtime.output import say, warn

if TYPE_CHECKING:
    from deedlog.client import Client

app = typer.Typer()
_POLL_SECONDS, _NOTICES_EVERY = 0.25, 3


@app.command(rich_help_panel=ASK)
def watch(
    episode: Annotated[str | None, typer.Argument(help="Only this episode.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Begin with the earlier ones.")] = False,
    limit: Annotated[int | None, typer.Option(min=1, help="Stop after so many.")] = None,
    notices: Annotated[
        bool | None,
        typer.Option(
            help="What `notify` tells of. On unless an episode, --limit or --json is given."
        ),
    ] = None,
    url: Url = None,
    token: Token = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON Lines.")] = False,
) -> None:
    """Show explanations, new failures, changes and what waits for a person, until interrupted."""
    ledger = GatewayOptions(url, token).ledger
    after = None if everything else ledger.log.size() - 1
    next(ledger.explanations(episode, after=after), None)  # a refusal comes before the greeting
    is_wanted = not (episode or limit or as_json) if notices is None else notices
    news = _NoticePoller(ledger, everything) if is_wanted else None
    warn(f"Watching for explanations{' and notices' * is_wanted}. Ctrl-C stops it.")
    shown, is_away = 0, False

    def show(found: object, text: str) -> None:
        nonlocal shown
        say(strictjson.dumps(found).decode() if as_json else text)
        if (shown := shown + 1) == limit:
            raise typer.Exit

    with contextlib.suppress(KeyboardInterrupt):
        while True:
            try:
                # From the log and not from the bus, so that a break in the connection loses none.
                for found in ledger.explanations(episode, after=after):
                    show(found, f"{heading(found)}\n  {found['text'] or '(erased)'}")
                    after = found["index"]
                for notice in news.since_last() if news else ():
                    show(
                        notice,
                        f"{notice['topic']}: {notice['text']}\n  {ledger.url}{notice['path']}",
                    )
                is_away = False
            except Unavailable as error:
                if not is_away:
                    warn(f"deedlog: {error}; trying again")
                is_away = True
            time.sleep(_POLL_SECONDS)


class _NoticePoller:
    """Polls the ledger for notices, and returns each one only once."""

    def __init__(self, ledger: "Client", everything: bool) -> None:
        self._ledger = ledger
        self._shown_ids: set[str] = set()
        self._due = 0.0
        if not everything:
            with contextlib.suppress(Unavailable):
                self.since_last()

    def since_last(self) -> list[Notice]:
        from deedlog_models.summaries.news import untold

        if (began := time.monotonic()) < self._due:
            return []
        found = untold(self._ledger.notices(), self._shown_ids)
        self._shown_ids.update(id for notice in found for id in (notice["id"], *notice["covers"]))
        self._due = began + max(_NOTICES_EVERY, 10 * (time.monotonic() - began))
        return found
