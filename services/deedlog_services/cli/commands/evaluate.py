"""How well episodes went, how steadily, and by which thresholds."""

from typing import Annotated, Any, Literal

import typer

from deedlog.answers.evaluation import Estimate, Evaluation, ReliabilityRow
from deedlog_services.cli.asking import GatewayOptions, asking
from deedlog_services.cli.options import ASK, OPERATE, Episode
from deedlog_services.runtime.output import cell, print_json, print_rows, print_table, say

app = typer.Typer()
Level = Literal["task", "agent", "role", "team", "all"]


@app.command(rich_help_panel=ASK)
@asking
def evaluate(
    cli: GatewayOptions,
    episode: Episode,
    check: Annotated[
        bool,
        typer.Option(
            "--check", help="Recompute it here from the records; exit 1 unless it agrees."
        ),
    ] = False,
) -> None:
    """Show an episode's PEI, FRR and TI, and whether it is certified."""
    found = cli.ledger.evaluation(episode)
    if not check:
        return _print_evaluation(cli.answer(found))
    from deedlog_models.evaluation import evaluations

    checked = evaluations.check(cli.ledger.log, episode)
    if cli.as_json:
        print_json({**found, "check": checked})
    else:
        _print_evaluation(found)
        _print_check(checked)
    raise typer.Exit(0 if checked["result"] == "matches" else 1)


@app.command(rich_help_panel=ASK)
@asking
def reliability(
    cli: GatewayOptions,
    level: Annotated[Level, typer.Option(help="What a row is.")] = "task",
    task: Annotated[str | None, typer.Option(help="Only runs of this task.")] = None,
    k: Annotated[int, typer.Option("-k", min=1, max=16, help="The k of pass^k.")] = 4,
) -> None:
    """Compare success rate, pass^k and the spread of PEI across episodes, with 95% intervals."""
    rows = list(cli.ledger.reliability(level, task=task, k=k))
    cli.answer({"level": level, "rows": rows, "next": None})
    if not rows:
        return say(f"No evaluated episode has any {'task' if level == 'all' else level}.")
    headings = (level, "episodes", "certified", "success", f"pass^{k}", "mean PEI", "PEI deviation")
    print_table(headings, map(_reliability_row, rows))


@app.command(rich_help_panel=OPERATE)
@asking
def thresholds(
    cli: GatewayOptions,
    changes: Annotated[
        list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Such as pei=0.9.")
    ] = None,
) -> None:
    """Show the thresholds, or change them from here on by a recorded act."""
    wanted = dict(map(_assignment, changes or ()))
    found = cli.answer(cli.ledger.set_thresholds(**wanted) if wanted else cli.ledger.thresholds())
    print_table(
        ("threshold", "value"),
        ((name, f"{value:g}") for name, value in found["thresholds"].items()),
    )
    say(f"Set by record {found['index']}.")


def _assignment(text: str) -> tuple[str, float]:
    name, _, value = text.partition("=")
    try:
        return name.strip().replace("-", "_"), float(value)
    except ValueError:
        raise typer.BadParameter(f"{text!r} is not NAME=NUMBER", param_hint="--set") from None


def _reliability_row(row: ReliabilityRow) -> list[object]:
    estimates = (row["success_rate"], row["pass_k"][-1], row["pei"], row["pei_deviation"])
    return [row["name"], row["episodes"], row["certified"], *map(_estimate, estimates)]


def _estimate(estimate: Estimate) -> str:
    if estimate["low"] is None:
        return cell(estimate["value"])
    return "{value:.2f} ({low:.2f} to {high:.2f})".format_map(estimate)


def _print_evaluation(found: Evaluation) -> None:
    verdict = "certified" if found["certified"] else "not certified"
    source = "provisional" if found["index"] is None else f"record {found['index']}"
    say(f"{found['episode']}: {found['state']}, outcome {found['outcome']}, {verdict} ({source})")
    if found["outcome_basis"] not in (None, "declared"):
        say(f"  the outcome's basis: {found['outcome_basis']} {found['outcome_by'] or ''}".rstrip())
    for reason in found["reasons"]:
        say(f"  because {reason}")
    if found["pei"] is None:
        say("  three runs of its task that are known to have succeeded would give the optimum")
    for flag in found["flags"]:
        say(f"  note: {flag}")
    optimum = f"optimum {found['optimal']} ({found['pei_basis']})"
    optimum = optimum if found["pei_basis"] else "no known optimum"
    say(f"PEI {cell(found['pei']):<4}  actions {found['actions']}, {optimum}")
    say(
        f"FRR {cell(found['frr']):<4}  failures {found['failures']}, "
        f"recovered {found['recovered']} ({found['recovered_by_inference']} by inference)"
    )
    shares = ", ".join(f"{name} {share:.2f}" for name, share in found["transparency"].items())
    say(f"TI  {cell(found['ti'])}  {shares}")
    levels = {"agent": found["agents"], "role": found["roles"], "team": found["teams"]}
    if rows := [
        {**row, "level": level}
        for level, level_rows in levels.items()
        for row in level_rows
        if row["name"]
    ]:
        say()
        print_rows(rows, "level name steps actions failures pei frr ti")


def _print_check(check: dict[str, Any]) -> None:
    say()
    for name, values in check["differences"].items():
        say(f"{name} differs: recorded {values['recorded']}, recomputed {values['recomputed']}")
    if check["erased"]:
        say(
            f"Its inputs were erased (the content of {len(check['erased'])} records), "
            "so TI, FRR and certification cannot be recomputed."
        )
    if not check["differences"]:
        say("The rest matches." if check["erased"] else "Recomputed from the records: it matches.")
