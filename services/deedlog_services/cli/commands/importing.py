"""Files in: to a running ledger, or straight to an analysis."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from deedlog.errors import Misconfigured, Unavailable
from deedlog.io.text import counted
from deedlog_services.cli.asking import GatewayOptions, asking
from deedlog_services.cli.attribution_text import print_fault
from deedlog_services.cli.concerns_text import counting, print_concerns
from deedlog_services.cli.options import ASK, OPERATE, RECORD, AsJson
from deedlog_services.runtime.output import cell, print_json, print_rows, print_table, say, warn

if TYPE_CHECKING:
    from deedlog_models.episodes.assembly import Episodes
    from deedlog_services.formats.files.found import Found

app = typer.Typer()
_TOLD = 3
Files = Annotated[
    list[Path],
    typer.Argument(
        metavar="FILE...",
        help="Events, transcripts, sessions or traces; folders of them; - for standard input.",
    ),
]
RosterFile = Annotated[
    Path | None, typer.Option("--roster", help="Agents' roles and teams, as JSON, TOML or CSV.")
]
MappingFile = Annotated[
    Path | None, typer.Option("--mapping", help="Names the attributes of your own spans, in TOML.")
]
OutcomesFile = Annotated[
    Path | None, typer.Option("--outcomes", help="Rules for runs that state no outcome, in TOML.")
]


@app.command("import", rich_help_panel=RECORD)
@asking
def import_files(
    cli: GatewayOptions,
    files: Files,
    roster: RosterFile = None,
    mapping: MappingFile = None,
    outcomes: OutcomesFile = None,
) -> None:
    """Record files and wait for the receipts. Importing one again adds only corrections."""
    from deedlog_services.importer.progress import ImportProgress
    from deedlog_services.importer.sending import episodes_of, send
    from deedlog_services.importer.tally import ImportTally

    progress = ImportProgress()
    tally = ImportTally(progress.warn)
    found = _read(files, roster, mapping, outcomes, progress.warn)
    try:
        send(found, cli.ledger, tally, lambda: progress.show(tally.counts.total()))
    except Unavailable:
        if recorded := tally.counts["recorded"]:
            progress.warn(f"{recorded:,} events were recorded; import again for the rest.")
        raise
    finally:
        progress.clear()
    try:
        tally.place(episodes_of(cli.ledger, tally.traces))
    except Unavailable as error:
        warn(f"The spans are recorded, and become episodes when the bridge reads them: {error}")
        tally.place({"episodes": {}, "requests": {}, "unread": {}})
    for remark in tally.remarks():
        warn(remark)
    result = tally.to_json()
    if cli.as_json:
        print_json(result)
    else:
        episodes, _ = result.pop("episodes"), result.pop("unread", None)
        where = f"Episode {episodes[0]}" if len(episodes) == 1 else f"{len(episodes):,} episodes"
        say(f"{where}: " + ", ".join(f"{count:,} {name}" for name, count in result.items()) + ".")
    raise typer.Exit(1 if result["rejected"] else 0)


@app.command(rich_help_panel=ASK)
def analyze(
    files: Files,
    roster: RosterFile = None,
    mapping: MappingFile = None,
    outcomes: OutcomesFile = None,
    assume_bad: Annotated[
        bool, typer.Option("--assume-bad", help="Look for a fault whatever the outcome.")
    ] = False,
    judge: Annotated[
        bool,
        typer.Option("--judge", help="Send the content to the configured model for its opinion."),
    ] = False,
    check: Annotated[
        bool, typer.Option("--check", help="Exit with 1 if a run failed or has a concern.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Evaluate and attribute the episodes in files, with no server and nothing stored."""
    from deedlog_models.episodes.assembly import Episodes
    from deedlog_models.evaluation.making import evaluate_all
    from deedlog_services.formats.unread import in_words, unread_of
    from deedlog_services.importer.memory import ScratchLedger
    from deedlog_services.importer.tally import ImportTally
    from deedlog_services.runtime.process import collect_seldom

    attribute = _attributing(assume_bad, judge)
    collect_seldom()
    scratch, tally = ScratchLedger(), ImportTally(warn)
    scratch.load(_read(files, roster, mapping, outcomes, warn), tally)
    episodes = Episodes(scratch.log)
    evaluations = evaluate_all(episodes, tally.episodes, scratch.charter.thresholds)
    results: list[dict[str, Any]] = [
        {
            "episode": name,
            "evaluation": evaluations[name],
            "attribution": attribute(episodes, name),
            "unread": unread_of(episodes.get(name)),
        }
        for name in tally.episodes
    ]
    for result in results:
        if tally.unread.pop(result["episode"], None):
            warn(in_words(result["episode"], result["unread"]))
    for remark in tally.remarks():
        warn(remark)
    if as_json:
        print_json(results)
    else:
        _print_analysis(results)
    passed = _passes_check(episodes, results) if check else True
    raise typer.Exit(1 if tally.counts["rejected"] or not passed else 0)


def _passes_check(episodes: "Episodes", results: list[dict[str, Any]]) -> bool:
    """Whether there are runs, and none failed or has a concern. The result is also printed."""
    from deedlog_models.summaries.rows import blame_of

    failed = concerned = 0
    for result in results:
        name, attribution = result["episode"], result["attribution"]
        # A run in a file will not go on, so an error that it was left with counts as a failure.
        is_left_broken = not episodes.get(name).is_finished and attribution["unrecovered"]
        failed += bool(is_left_broken or blame_of(episodes, name))
        concerned += bool(counting(attribution["concerns"]))
    runs = counted(len(results), "run")
    if not results:
        warn("The check failed: these files hold no run.")
    elif failed or concerned:
        warn(f"The check failed: of {runs}, {failed:,} failed and {concerned:,} had a concern.")
    else:
        warn(f"The check found no failure and no concern in {runs}.")
    return bool(results) and not (failed or concerned)


@app.command(rich_help_panel=OPERATE)
@asking
def reread(
    cli: GatewayOptions,
    episode: Annotated[str | None, typer.Argument(help="By default, every recorded trace.")] = None,
) -> None:
    """Read recorded spans again with today's adapters, and record the corrections."""
    done = cli.answer(cli.ledger.reread(episode))
    events = counted(sum(done["corrected"].values()), "event")
    changed = counted(len(done["corrected"]), "episode")
    say(f"Read {counted(done['traces'], 'trace')}, and recorded {events} in {changed}.")
    if done["erased"]:
        say(f"Left as they are, since spans of theirs are erased: {cell(done['erased'])}")


def _attributing(assume_bad: bool, judge: bool) -> Callable[["Episodes", str], Any]:
    import asyncio

    from deedlog_models.attribution.answer import Inquiry
    from deedlog_models.questions import EpisodeOptions

    chat = None
    if judge:
        from deedlog_services.explainer.settings import ExplainerSettings

        if not (chat := ExplainerSettings.load().chat("judge")):
            raise Misconfigured("there is no judge; set DEEDLOG_JUDGE_URL")
    asked = EpisodeOptions.model_validate({"assume_bad": assume_bad})

    def attribute(episodes: "Episodes", name: str) -> Any:
        inquiry = Inquiry(episodes, name, asked)
        if chat:
            from deedlog_services.explainer.judge import consult

            asyncio.run(consult(chat, inquiry))
        return inquiry.to_json()

    return attribute


def _read(
    files: list[Path],
    roster: Path | None,
    mapping: Path | None,
    outcomes: Path | None,
    note: Callable[[str], None],
) -> Iterator["Found"]:
    from deedlog_services.formats.files.reading import read
    from deedlog_services.formats.outcomes import read_outcomes
    from deedlog_services.formats.roster import read_roster
    from deedlog_services.formats.spans.mapping import read_mapping

    posts = read_roster(roster) if roster else {}
    return read(files, posts, note, read_mapping(mapping), read_outcomes(outcomes))


def _print_analysis(results: list[dict[str, Any]]) -> None:
    if not results:
        return say("No episodes.")
    figures = ("outcome", "pei", "frr", "ti", "certified")
    rows = []
    for result in results:
        fault = result["attribution"]["fault"] or {}
        fault = {"event": "unclear"} if fault.get("weak") else fault
        blame = map(fault.get, ("event", "agent", "basis"))
        measured = (result["evaluation"][name] for name in figures)
        kinds = {concern["kind"] for concern in counting(result["attribution"]["concerns"])}
        rows.append((result["episode"], *measured, *blame, ", ".join(sorted(kinds)) or None))
    print_table(("episode", *figures, "fault", "agent", "basis", "concerns"), rows)
    if len(results) == 1:
        attribution = results[0]["attribution"]
        say()
        print_rows(attribution["agents"], "name steps share dependence", name="agent")
    # Of many episodes, the table says who; of a few, there is room to say why.
    found = [result["attribution"] for result in results]
    told = [
        attribution
        for attribution in found
        if any(attribution[part] for part in ("concerns", "fault", "seen", "altered"))
    ]
    for attribution in told:
        if len(told) > _TOLD and not attribution["concerns"]:
            continue
        if len(results) > 1:
            say(f"\n{attribution['episode']}:")
        if len(told) > _TOLD:
            print_concerns(attribution["concerns"], attribution["episode"])
        else:
            print_fault(attribution)
