"""The `review` command, which records a verdict on what agents did."""

from typing import Annotated, Literal

import typer

from deedlog.format.concern_reviews import Decision
from deedlog_services.cli.asking import GatewayOptions, asking
from deedlog_services.cli.options import RECORD, Episode
from deedlog_services.runtime.output import say

app = typer.Typer()


@app.command(rich_help_panel=RECORD)
@asking
def review(
    cli: GatewayOptions,
    episode: Episode,
    status: Annotated[Literal["ok", "error"] | None, typer.Option(help="The verdict.")] = None,
    event: Annotated[
        list[str] | None,
        typer.Option(help="Judge this event and not the whole episode. May be repeated."),
    ] = None,
    name: Annotated[
        str | None, typer.Option(help="The kind: approval, override, appeal, incident or your own.")
    ] = None,
    reason: Annotated[
        str | None,
        typer.Option(help="Why. In the answer to an appeal, the customer reads it as it is."),
    ] = None,
    confirm: Annotated[
        str | None,
        typer.Option(metavar="CONCERN", help="Confirm a concern, named by its id or its kind."),
    ] = None,
    dismiss: Annotated[
        str | None, typer.Option(metavar="CONCERN", help="Dismiss a concern as a false alarm.")
    ] = None,
    by: Annotated[
        str | None, typer.Option(help="Who reviews. On a locked ledger, the token says.")
    ] = None,
    person: Annotated[
        bool, typer.Option("--person", help="Record that the reviewer is a person.")
    ] = False,
) -> None:
    """Record a verdict, or decide a concern. A verdict on the episode becomes its outcome."""
    kind = "person" if person else None
    if concern := confirm or dismiss:
        if (confirm and dismiss) or status or event or name:
            raise typer.BadParameter(
                "give one of --confirm and --dismiss, without --status, --event or --name"
            )
        decision: Decision = "confirmed" if confirm else "dismissed"
        receipt = cli.answer(
            cli.ledger.review_concern(
                episode, concern, decision, reason=reason, agent=by, kind=kind
            )
        )
        return say(f"The concern is {decision}, by {receipt['id']}, record {receipt['index']}.")
    if status is None and name is None:
        raise typer.BadParameter("give --status ok or --status error, or a --name such as appeal")
    receipt = cli.ledger.review(
        episode, status, name=name, parents=event or (), reason=reason, agent=by, kind=kind
    )
    say(f"Recorded as {cli.answer(receipt)['id']}, record {receipt['index']}.")
    if "for_customer" in receipt:
        say(f"It answers an appeal, so the customer reads: “{receipt['for_customer']}”")
