"""The `demo` command, which runs scripted agents against a fresh ledger."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from deedlog_services.cli.options import RUN, AsJson
from deedlog_services.runtime.output import print_json, say, warn

app = typer.Typer()


@app.command(rich_help_panel=RUN)
def demo(
    problems: Annotated[
        int, typer.Option(min=1, max=10_000, help="How many delivery problems to solve.")
    ] = 120,
    seed: Annotated[int, typer.Option(help="Another seed gives other problems.")] = 0,
    advice: Annotated[bool, typer.Option(help="Let the agents ask how to recover.")] = True,
    stay: Annotated[bool, typer.Option("--stay", help="Keep the ledger up, to explore.")] = False,
    dir: Annotated[
        Path | None, typer.Option(help="Keep the ledger in this new folder, not a temporary one.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Run two teams of agents against a fresh ledger, and show what Deedlog makes of it."""
    from deedlog_services.demo import highlights
    from deedlog_services.demo.stage import fresh_ledger
    from deedlog_services.demo.teams import simulate

    warn("Starting a fresh ledger. The first run downloads an embedding model of 90 MB.")
    with fresh_ledger(
        dir, ["ledger", "gateway", "graph", "evaluator", "explainer", "summaries"]
    ) as stage:
        if trouble := stage.memory_trouble():
            warn(f"No precedent can be found, so the agents get no advice: {trouble}")
        warn(f"The dispatch and fleet teams are solving {problems:,} delivery problems.")
        runs = []
        for run in simulate(stage.recorder, problems, seed=seed, advice=advice and not trouble):
            runs.append(run)
            if sys.stderr.isatty():
                end = "" if len(runs) < problems else "\r\x1b[K"
                print(f"\r{len(runs):,} of {problems:,}", end=end, file=sys.stderr, flush=True)
        found = highlights.gather(stage.client, runs, stage.key)
        url, nats = stage.deployment.url, stage.deployment.settings.nats
        if as_json:
            print_json(found | {"memory_trouble": trouble, "url": url, "nats": nats})
        else:
            highlights.show(found)
        if stay:
            stage.recorder.close()
            episode = found["attribution"]["episode"]
            (warn if as_json else say)(
                f"\nThe ledger stays up until Ctrl-C. Open {url}/episodes/{episode}, or try:\n"
                f"  export DEEDLOG_URL={url} DEEDLOG_NATS={nats}\n"
                f"  deedlog attribute {episode}\n"
                f"  deedlog explain {episode}"
            )
            stage.deployment.wait()
        elif not as_json:
            again = f"deedlog up --dir {dir}" if dir else "deedlog demo --stay"
            say(f"\nTo explore it in a browser: {again}")
