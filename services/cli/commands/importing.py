"""Files in: to a running ledger, or straight to an analysis."""

from pathlib import Path
from typing import Annotated, Any

import typer

from deedlog.errors import Unavailable
from services.cli.asking import Asking, asking
from services.cli.options import ASK, RECORD, AsJson
from services.runtime.output import print_json, print_rows, print_table, say, warn

app = typer.Typer()
Files = Annotated[
    list[Path],
    typer.Argument(
        metavar="FILE...",
        help="Events, chat transcripts or OTLP traces; folders of them; - for standard input.",
    ),
]
RosterFile = Annotated[
    Path | None, typer.Option("--roster", help="Agents' roles and teams, as JSON, TOML or CSV.")
]


@app.command("import", rich_help_panel=RECORD)
@asking
def import_files(cli: Asking, files: Files, roster: RosterFile = None) -> None:
    """Record files and wait for the receipts. Importing one again changes nothing."""
    from services.formats.files.reading import read
    from services.formats.roster import read_roster
    from services.importer.progress import ImportProgress
    from services.importer.sending import episodes_of, send
    from services.importer.tally import ImportTally

    progress = ImportProgress()
    tally = ImportTally(progress.warn)
    found = read(files, read_roster(roster) if roster else {}, progress.warn)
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
        tally.place({})
    result = tally.to_json()
    if cli.as_json:
        print_json(result)
    else:
        episodes = result.pop("episodes")
        where = f"Episode {episodes[0]}" if len(episodes) == 1 else f"{len(episodes):,} episodes"
        say(f"{where}: " + ", ".join(f"{count:,} {name}" for name, count in result.items()) + ".")
    raise typer.Exit(1 if result["rejected"] else 0)


@app.command(rich_help_panel=ASK)
def analyze(
    files: Files,
    roster: RosterFile = None,
    assume_bad: Annotated[
        bool, typer.Option("--assume-bad", help="Look for a fault whatever the outcome.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Evaluate and attribute the episodes in files, with no server and nothing stored."""
    from prov_models.attribution.answer import attribute
    from prov_models.episodes.assembly import Episodes
    from prov_models.evaluation.making import evaluate
    from services.formats.files.reading import read
    from services.formats.roster import read_roster
    from services.importer.memory import Scratch
    from services.importer.tally import ImportTally
    from services.runtime.process import collect_seldom

    collect_seldom()
    scratch, tally = Scratch(), ImportTally(warn)
    scratch.load(read(files, read_roster(roster) if roster else {}, warn), tally)
    episodes = Episodes(scratch.log)
    results = [
        {
            "episode": name,
            "evaluation": evaluate(episodes, name, scratch.charter.thresholds),
            "attribution": attribute(episodes, name, assume_bad=assume_bad),
        }
        for name in tally.episodes
    ]
    if as_json:
        print_json(results)
    else:
        _print_analysis(results)
    raise typer.Exit(1 if tally.counts["rejected"] else 0)


def _print_analysis(results: list[dict[str, Any]]) -> None:
    if not results:
        return say("No episodes.")
    figures = ("outcome", "pei", "frr", "ti", "certified")
    rows = []
    for each in results:
        blame = map((each["attribution"]["fault"] or {}).get, ("event", "agent", "basis"))
        rows.append((each["episode"], *(each["evaluation"][name] for name in figures), *blame))
    print_table(("episode", *figures, "fault", "agent", "basis"), rows)
    if len(results) == 1:
        attribution = results[0]["attribution"]
        say()
        print_rows(attribution["agents"], "name steps share dependence", name="agent")
        if fault := attribution["fault"]:
            say(f"\nThe fault ({fault['basis']}): {fault['reason']}")
