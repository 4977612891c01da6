"""How well episodes went, how steadily, and by which thresholds."""

from enum import StrEnum
from typing import Annotated, Any

import typer

from services.cli.options import ASK, OPERATE, AsJson, Episode, Token, Url, client
from services.runtime.output import cell, print_json, print_table, say

app = typer.Typer()


class ReliabilityLevel(StrEnum):
    task = "task"
    agent = "agent"
    role = "role"
    team = "team"
    all = "all"


@app.command(rich_help_panel=ASK)
def evaluate(
    episode: Episode,
    check: Annotated[
        bool,
        typer.Option(
            "--check", help="Recompute it here from the records; exit 1 unless it agrees."
        ),
    ] = False,
    url: Url = None,
    token: Token = None,
    as_json: AsJson = False,
) -> None:
    """Show an episode's PEI, FRR and TI, and whether it is certified."""
    ledger = client(url, token)
    found = ledger.evaluation(episode)
    if check:
        from prov_models.evaluation import evaluations

        found["check"] = evaluations.check(ledger.log, episode)
    if as_json:
        print_json(found)
    else:
        _print_evaluation(found)
    if check and found["check"]["result"] != "matches":
        raise typer.Exit(1)


@app.command(rich_help_panel=ASK)
def reliability(
    level: Annotated[ReliabilityLevel, typer.Option(help="What a row is.")] = ReliabilityLevel.task,
    task: Annotated[str | None, typer.Option(help="Only runs of this task.")] = None,
    k: Annotated[int, typer.Option("-k", min=1, max=16, help="The k of pass^k.")] = 4,
    url: Url = None,
    token: Token = None,
    as_json: AsJson = False,
) -> None:
    """Compare success rate, pass^k and the spread of PEI across episodes, with 95% intervals."""
    rows = list(client(url, token).reliability(level.value, task=task, k=k))
    if as_json:
        return print_json({"level": level, "rows": rows, "next": None})
    if not rows:
        return say(f"No evaluated episode names any {'task' if level == 'all' else level}.")
    return print_table(
        (level, "episodes", "certified", "success", f"pass^{k}", "mean PEI", "PEI deviation"),
        (
            (
                *(row[name] for name in ("name", "episodes", "certified")),
                *map(_estimate, (row["success_rate"], row["pass_k"][-1])),
                *map(_estimate, (row["pei"], row["pei_deviation"])),
            )
            for row in rows
        ),
    )


@app.command(rich_help_panel=OPERATE)
def thresholds(
    changes: Annotated[
        list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Such as pei=0.9.")
    ] = None,
    url: Url = None,
    token: Token = None,
    as_json: AsJson = False,
) -> None:
    """Show the thresholds, or change them from here on by a recorded act."""
    wanted = dict(map(_assignment, changes or ()))
    ledger = client(url, token)
    found = ledger.set_thresholds(**wanted) if wanted else ledger.thresholds()
    if as_json:
        return print_json(found)
    print_table(("threshold", "value"), ((k, f"{v:g}") for k, v in found["thresholds"].items()))
    return say(f"Set by record {found['index']}.")


def _assignment(text: str) -> tuple[str, float]:
    name, _, value = text.partition("=")
    try:
        return name.strip().replace("-", "_"), float(value)
    except ValueError:
        raise typer.BadParameter(f"{text!r} is not NAME=NUMBER", param_hint="--set") from None


def _estimate(estimate: dict[str, Any]) -> str:
    if estimate["low"] is None:
        return cell(estimate["value"])
    return "{value:.2f} ({low:.2f} to {high:.2f})".format_map(estimate)


def _print_evaluation(found: dict[str, Any]) -> None:
    verdict = "certified" if found["certified"] else "not certified"
    source = "provisional" if found["index"] is None else f"record {found['index']}"
    say(f"{found['episode']}: {found['state']}, outcome {found['outcome']}, {verdict} ({source})")
    for reason in found["reasons"]:
        say(f"  because {reason}")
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
    columns = ("name", "steps", "actions", "failures", "pei", "frr", "ti")
    rows = [
        (level, *(row[name] for name in columns))
        for level in ("agent", "role", "team")
        for row in found[f"{level}s"]
        if row["name"] is not None
    ]
    if rows:
        say()
        print_table(("level", *columns[:4], "PEI", "FRR", "TI"), rows)
    if "check" in found:
        say()
        _print_check(found["check"])


def _print_check(check: dict[str, Any]) -> None:
    for name, values in check["differences"].items():
        say(f"{name} differs: recorded {values['recorded']}, recomputed {values['recomputed']}")
    if check["erased"]:
        say(
            f"Its inputs were erased (the content of {len(check['erased'])} records), "
            "so TI, FRR and certification cannot be recomputed."
        )
    if not check["differences"]:
        say("The rest matches." if check["erased"] else "Recomputed from the records: it matches.")
