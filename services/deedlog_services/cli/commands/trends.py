"""What people ask of many episodes."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Literal

import typer

from deedlog.answers.evaluation import Estimate
from deedlog.answers.trends import Change, Compared, Dimension, FailureGroup, Waiting, WaitKind
from deedlog.format.strictjson import given
from deedlog_services.cli.asking import GatewayOptions, asking
from deedlog_services.cli.attribution_text import census, rate_of
from deedlog_services.cli.options import ASK, Clock, Filter, Output, Since, Until
from deedlog_services.runtime.output import cell, pass_on, print_rows, print_table, save, say, warn

app = typer.Typer()
_BARS = "·▁▂▃▄▅▆▇█"


@app.command(rich_help_panel=ASK)
@asking
def failures(
    cli: GatewayOptions,
    team: Filter = None,
    task: Filter = None,
    since: Since = None,
    until: Until = None,
    clock: Clock = None,
    limit: Annotated[
        int | None, typer.Option(min=1, max=200, help="The largest so many groups.")
    ] = None,
) -> None:
    """Group like failures and like concerns, and show each group's trend."""
    scope = given(team=team, task=task, since=since, until=until, clock=clock, limit=limit)
    found = cli.answer(cli.ledger.failures(**scope))
    say(f"Episodes: {found['episodes']:,}. {census(found)}")
    for group in found["groups"]:
        say()
        _print_group(group, found["trend_by"])
    if found["omitted"]:
        say(f"\n{found['omitted']:,} more failures are in smaller groups.")
    if found["omitted_concern_groups"]:
        say(f"\n{found['omitted_concern_groups']:,} smaller groups of concerns are left out.")
    if found["groups"]:
        say("\n`deedlog episodes --failure ID` lists a group's episodes.")


def _print_group(group: FailureGroup, by: str) -> None:
    who = ", ".join(
        f"{level} {cell(name)}"
        for level in ("agent", "role", "team", "tool")
        if (name := group.get(level))
    )
    inferred = group["count"] - group["recorded"]
    blame = f"{who}; {'concern' if group['concern'] else 'kind'} {group['kind']}"
    blame += f"; {inferred:,} inferred" * bool(inferred)
    blame = blame if group["clear"] else "no clear suspect"
    say(f"{group['id']}  {group['count']:,}{' (new)' * group['new']}  {blame}")
    if group["message"]:
        say(f"  {'' if group['concern'] else 'such as: '}{group['message']}")
    most = max(1, *(point["count"] for point in group["trend"]))
    bars = "".join(_BARS[-(-8 * point["count"] // most)] for point in group["trend"])
    going = f", going {group['direction']}" if group["direction"] else ""
    say(f"  {group['first'][:10]} to {group['last'][:10]}{going}; each {by} with runs: {bars}")


@app.command(rich_help_panel=ASK)
@asking
def compare(
    cli: GatewayOptions,
    by: Annotated[Dimension, typer.Option(help="What a row is.")] = "model",
    team: Filter = None,
    task: Filter = None,
    since: Since = None,
    until: Until = None,
    clock: Clock = None,
) -> None:
    """Compare success, failures, tokens, cost and duration, and flag changes beyond chance."""
    scope = given(team=team, task=task, since=since, until=until, clock=clock)
    found = cli.answer(cli.ledger.compare(by, **scope))
    if not found["rows"]:
        is_timed = (since or until) and not clock
        return say("No episodes." + " `--clock event` goes by when runs happened." * bool(is_timed))
    means = ("tokens a run", "USD a run", "USD in all", "seconds a run")
    print_table(
        (by, "episodes", "running", "success", "failures", *means), map(_compared, found["rows"])
    )
    say("\nSuccess is among known outcomes. Brackets hold 95% intervals.")
    if found["omitted"]:
        say(f"{found['omitted']:,} older rows are left out.")
    for change in found["changes"]:
        say(_changed(change, by))
    if len(found["rows"]) > 1 and not found["changes"]:
        say("No difference is beyond chance.")
    elif by == "week" and not clock and len(found["rows"]) == 1:
        say("With `--clock event`, weeks are those in which the runs happened.")


def _compared(row: Compared) -> list[object]:
    spent = row["cost_usd"]
    notes = ["estimated"] * (row["cost_basis"] == "estimated") + [
        f"{row['unpriced']:,} unpriced"
    ] * bool(row["unpriced"])
    return [
        row["name"],
        row["episodes"],
        row["running"],
        rate_of(row["success_rate"]),
        rate_of(row["failure_rate"]),
        _mean(row["tokens_per_episode"]),
        _mean(row["cost_usd_per_episode"]),
        " ".join(["-" if spent is None else _figure(spent), *notes]),
        _mean(row["seconds_per_episode"]),
    ]


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 1000 else f"{value:.3g}"


def _mean(mean: Estimate) -> str | None:
    value, *bounds = (
        _figure(figure)
        for figure in (mean["value"] or 0, mean["low"], mean["high"])
        if figure is not None
    )
    return f"{value} [{', '.join(bounds)}]" if bounds else value if mean["n"] else None


def _changed(change: Change, by: Dimension) -> str:
    sides = change["before"], change["after"]
    before, after = map(rate_of if change["measure"] == "failure_rate" else _mean, sides)
    names = f"from {cell(change['from'])} to {cell(change['to'])}"
    if by == "week":
        names = f"between the weeks up to {change['from']} and those from {change['to']} on"
    chance = "below 0.0001" if change["p"] < 1e-4 else f"{change['p']:.1g}"
    what = f"{change['measure'].replace('_', ' ')} {change['direction']}"
    return f"Changed {names}: {what}, from {before} to {after} (p {chance})."


@app.command(rich_help_panel=ASK)
@asking
def inbox(
    cli: GatewayOptions,
    kind: Annotated[WaitKind | None, typer.Option(help="Only this kind.")] = None,
    team: Filter = None,
) -> None:
    """List what waits: concerns, appeals, incidents, blocked gates, uncertain and stale runs."""
    found = list(cli.ledger.inbox(kind, team=team))
    cli.answer({"waiting": found, "counts": Counter(item["kind"] for item in found), "next": None})
    if not found:
        return say("Nothing waits.")
    rows = [{**item, "concerns": _concerns_in_words(item)} for item in found]
    has_concerns = any(item["kind"] == "concern" for item in found)
    print_rows(rows, "since kind episode event" + " concerns" * has_concerns)
    say("\n`deedlog review` deals with each. For an appeal or an incident, name its event.")
    if has_concerns:
        say("`deedlog attribute` shows a concern's passages; --confirm or --dismiss decides it.")


def _concerns_in_words(item: Waiting) -> list[str]:
    return [f"{concern['kind']} ({concern['agent']})" for concern in item.get("concerns", ())]


@app.command(rich_help_panel=ASK)
@asking
def steps(
    cli: GatewayOptions,
    episode: Annotated[list[str] | None, typer.Argument(help="By default, every episode.")] = None,
    format: Annotated[
        Literal["csv", "jsonl"] | None,
        typer.Option("--format", "-f", help="By default the file's, or csv."),
    ] = None,
    content: Annotated[
        bool, typer.Option("--content", help="Add inputs, outputs and errors.")
    ] = False,
    team: Filter = None,
    task: Filter = None,
    since: Since = None,
    until: Until = None,
    clock: Clock = None,
    output: Output = None,
) -> None:
    """Write one flat table of steps, as CSV or JSON Lines."""
    is_lines = cli.as_json or (output and output.suffix.lower() in (".jsonl", ".ndjson"))
    if cli.as_json and format == "csv":
        raise typer.BadParameter("give --format csv or --json, not both")
    names = [cli.ledger.episode(name)["episode"] for name in episode or ()]
    params = given(episode=names, team=team, task=task, since=since, until=until, clock=clock)
    params |= {"format": format or ("jsonl" if is_lines else "csv"), "content": content}
    with cli.patient.stream("GET", "/v1/steps", params=params) as response:
        if output is None or output == Path("-"):
            return pass_on(response)
        warn(f"Wrote {output}: {save(response.iter_bytes(), output):,} bytes.")
