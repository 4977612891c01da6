"""Finding content, and erasing it."""

from collections.abc import Callable
from typing import Annotated

import typer

from deedlog.answers.administration import Erased
from deedlog.errors import Misconfigured, Refused
from deedlog.format.strictjson import given
from deedlog.io.text import counted
from deedlog_services.cli.asking import GatewayOptions, asking
from deedlog_services.cli.options import ASK, OPERATE, Clock, Since, Until
from deedlog_services.cli.prompts import Yes, confirm, failing_for_leftovers
from deedlog_services.runtime.output import cell, print_table, say, warn

app = typer.Typer()
_SHOWN = 20
_OWN = {"deedlog:trace:": "spans", "deedlog:about:": "conclusions"}


@app.command(rich_help_panel=ASK)
@asking
def find(
    cli: GatewayOptions,
    text: Annotated[str, typer.Argument(help="Such as an order number. Case does not count.")],
    since: Since = None,
    until: Until = None,
    clock: Clock = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Only the first so many.")] = None,
) -> None:
    """List the episodes whose content or envelopes hold a text."""
    found = list(cli.patient.find(text, since=since, until=until, clock=clock, limit=limit))
    cli.answer({"episodes": found, "next": None})
    if not found:
        return say("No episode holds that text.")
    rows = (
        (match["episode"], match["recorded_at"], match["matches"], match["events"][:5])
        for match in found
    )
    print_table(("episode", "first recorded", "matches", "in events"), rows)


@app.command(rich_help_panel=OPERATE)
@asking
def erase(
    cli: GatewayOptions,
    episode: Annotated[str | None, typer.Option(help="All of this episode's content.")] = None,
    record: Annotated[int | None, typer.Option(min=0, help="The record at this index.")] = None,
    subject: Annotated[
        str | None,
        typer.Option(
            help="All about this person: a subject, or the user id or e-mail address in traces."
        ),
    ] = None,
    matching: Annotated[
        str | None, typer.Option(help="All content that holds this text, in any case.")
    ] = None,
    reason: Annotated[str | None, typer.Option(help="Why. It is recorded.")] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only show it; with --json, the content too.")
    ] = False,
    skip_held: Annotated[
        bool, typer.Option("--skip-held", help="Erase what no legal hold covers.")
    ] = False,
    wait: Annotated[
        float, typer.Option(min=0, max=3600, help="Seconds to wait for every file to be clean.")
    ] = 60,
    yes: Yes = False,
) -> None:
    """Erase content for good. Envelopes stay, and so does every proof.

    The exit status is 1 while any of it is left in a file, such as a stopped follower's.
    """
    asked = given(episode=episode, record=record, subject=subject, matching=matching)
    if len(asked) != 1:
        raise Misconfigured("give exactly one of --episode, --record, --subject and --matching")
    if not (dry_run or (reason or "").strip()):
        raise Misconfigured("say why with --reason; it is recorded with the erasure")
    ledger = cli.patient
    asked["wait"] = wait
    if dry_run or not yes:
        plan = ledger.erase(**asked, dry_run=True, content=dry_run and cli.as_json)
        if dry_run:
            return _show(cli.answer(plan), say, "Would erase")
        _show(plan, warn if cli.as_json else say, "Would erase")
        if plan["held"] and not (skip_held and plan["episodes"]):
            raise Refused(
                "nothing was erased, because of a legal hold; release it with "
                "`deedlog hold release`, or erase only the rest with --skip-held"
            )
        confirm("Erase it? This cannot be undone.", yes=False)
        asked["size"] = plan["size"]
    done = ledger.erase(**asked, reason=reason, skip_held=skip_held)
    with failing_for_leftovers(done["pending"]):
        cli.answer(done)
        if yes:
            _show(done, say, "Erased")
        say(f"The erasure is record {cell(done['erasures'])}.")


def _show(plan: Erased, tell: Callable[[str], None], verb: str) -> None:
    tell(f"{verb} the content of {_records(plan['count'])}{':' if plan['episodes'] else '.'}")
    episodes = [
        episode for episode in plan["episodes"] if not episode["episode"].startswith(tuple(_OWN))
    ]
    for episode in episodes[:_SHOWN]:
        whole = ", and whatever arrives for it later" if episode["whole"] else ""
        tell(f"  {episode['episode']}: {_records(episode['count'])}{whole}")
    if len(episodes) > _SHOWN:
        tell(f"  and {len(episodes) - _SHOWN:,} more episodes; --json lists them all")
    for prefix, kind in _OWN.items():
        if count := sum(
            episode["count"]
            for episode in plan["episodes"]
            if episode["episode"].startswith(prefix)
        ):
            tell(f"  {kind}: {_records(count)}")
    tell("What stays:")
    tell("  every envelope (ids, names, times, artifact digests), and earlier bundles and backups")
    for held in plan["held"]:
        tell(f"  {_records(held['count'])} under the legal hold {held['hold']}")
    if ranges := plan["envelopes"]:
        listed = ", ".join(
            str(first) if first == last else f"{first}-{last}" for first, last in ranges[:_SHOWN]
        )
        more = ", …" if len(ranges) > _SHOWN else ""
        tell(f"  that very text in the envelopes at {listed}{more}")
    for trace in plan["shared_traces"]:
        tell(f"  the other spans of {trace}, which another run shares")


def _records(count: int) -> str:
    return counted(count, "record")
