"""Explanation packets, the gate for pipelines, readiness, and the report over a period."""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from deedlog.format import strictjson
from deedlog.format.strictjson import given
from deedlog_services.cli.asking import GatewayOptions, asking
from deedlog_services.cli.options import (
    ASK,
    PROVE,
    Clock,
    Episode,
    Key,
    Output,
    PolicyFile,
    Since,
    Until,
)
from deedlog_services.runtime.output import print_json, print_table, save, say, warn

app = typer.Typer()
View = Literal["user", "developer", "auditor", "regulator", "public"]
Format = Literal["json", "markdown", "html"]
_SUFFIXES: dict[str, Format] = {".json": "json", ".md": "markdown", ".html": "html", ".htm": "html"}
AsFormat = Annotated[
    Format | None, typer.Option("--format", help="By default, what the file's name suggests.")
]


@app.command(rich_help_panel=ASK)
@asking
def packet(
    cli: GatewayOptions,
    episode: Episode,
    view: Annotated[View, typer.Option(help="For whom.")] = "developer",
    agent: Annotated[str | None, typer.Option(help="One agent's packet.")] = None,
    gate: Annotated[
        bool, typer.Option("--gate", help="Show the gate's checks, and exit 1 if it failed.")
    ] = False,
    format: AsFormat = None,
    output: Output = None,
) -> None:
    """Show an episode's explanation packet. The auditor's view, as JSON, verifies offline."""
    from deedlog_services.pages import packet_layout

    shown = cli.ledger.packet(episode, view=view, agent=agent)
    if output or format or cli.as_json or not gate:
        to_verify = view == "auditor" and (output or not sys.stdout.isatty())
        usual: Format = "json" if to_verify else "markdown"
        _put(shown, packet_layout.page, _format(format, output, cli.as_json, usual), output)
    if not gate:
        return
    if output or not (format or cli.as_json):
        _print_gate(shown["gate"])
    if not shown["gate"]["passed"]:
        raise typer.Exit(1)


@app.command(rich_help_panel=ASK)
@asking
def readiness(
    cli: GatewayOptions,
    agent: Annotated[str | None, typer.Argument(help="Only this agent.")] = None,
    since: Since = None,
    until: Until = None,
    clock: Clock = None,
    episodes: Annotated[int | None, typer.Option(min=1, help="Only the latest so many.")] = None,
) -> None:
    """Show what each agent really records, and what it used but never declared."""
    answer = cli.answer(
        cli.ledger.readiness(agent, since=since, until=until, clock=clock, episodes=episodes)
    )
    read = f"{'' if answer['complete'] else 'the latest '}{answer['episodes']:,} episodes"
    if not (agents := answer["agents"]):
        return say(f"{f'{agent!r} took no step' if agent else 'No agent took a step'} in {read}.")
    print_table(
        ["agent", "declared", *agents[0]["counts"]],
        [
            [agent_row["name"], agent_row["declaration"] is not None]
            + [
                f"{counts['recorded']}/{counts['of']}" if counts["of"] else None
                for counts in agent_row["counts"].values()
            ]
            for agent_row in agents
        ],
    )
    say(f"\nIn how many of its episodes each is recorded; for tool_io, of its calls. Read: {read}.")
    for agent_row in agents:
        for use in agent_row["undeclared"]:
            at = use["example"]
            say(
                f"Undeclared: {agent_row['name']} used the {use['kind']} {use['name']} "
                f"({use['uses']}x, first as {at['event']} in {at['episode']})."
            )
        for bad in agent_row["bad_reads"]:
            at, by = bad["read"], bad["written"]
            say(
                f"Bad memory: {agent_row['name']} read {bad['artifact']} ({at['event']} in "
                f"{at['episode']}), written by {by['event']} in {by['episode']} ({bad['basis']} "
                f"link). Record {bad['review']} judged that {bad['judged']} bad."
            )
        if agent_row["omitted"]:
            say(f"And {agent_row['omitted']:,} more for {agent_row['name']}.")


@app.command(rich_help_panel=PROVE)
@asking
def report(
    cli: GatewayOptions,
    since: Since = None,
    until: Until = None,
    clock: Clock = None,
    team: Annotated[str | None, typer.Option(help="Only episodes with this team.")] = None,
    task: Annotated[str | None, typer.Option(help="Only runs of this task.")] = None,
    evidence: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Also write the bundles there, under a signed manifest."),
    ] = None,
    min_group: Annotated[int, typer.Option(min=1, help="Smaller cohorts are too few.")] = 20,
    audit: Annotated[bool, typer.Option(help="Audit the whole log for the report.")] = True,
    key: Key = None,
    policy: PolicyFile = None,
    format: AsFormat = None,
    output: Output = None,
) -> None:
    """Write a printable report that maps a period's evidence to requirements."""
    from deedlog.command import trust
    from deedlog_services.cli import reporting
    from deedlog_services.pages import report_layout

    trusted = trust(key, policy) if key or policy else None
    ledger = cli.patient
    scope = given(since=since, until=until, clock=clock, team=team, task=task, min_group=min_group)
    made = reporting.fetch_evidence(ledger, scope, evidence) if evidence else ledger.report(**scope)
    audited = reporting.audited(ledger, made["checkpoint"], trusted) if audit else None
    shown = {**made, "audit": audited}
    usual: Format = "markdown" if output is None and sys.stdout.isatty() else "html"
    _put(shown, report_layout.page, _format(format, output, cli.as_json, usual), output)
    if evidence:
        _put(shown, report_layout.page, "html", evidence / "report.html")
        warn(f"`deedlog verify {evidence} --key VKEY` checks the evidence.")
    if audited and not audited["verified"]:
        warn(f"deedlog: the audit FAILED: {audited['error']}")
        raise typer.Exit(1)


def _format(given: Format | None, output: Path | None, as_json: bool, usual: Format) -> Format:
    if as_json and given not in (None, "json"):
        raise typer.BadParameter(f"--json and --format {given} cannot both be given")
    suggested = _SUFFIXES.get(output.suffix.lower()) if output else None
    return "json" if as_json else given or suggested or usual


def _put(value: Any, lay_out: Any, format: Format, output: Path | None) -> None:
    to_file = output is not None and str(output) != "-"
    if format == "json" and not to_file:
        return print_json(value)
    if format == "json":
        content = strictjson.dumps(value) + b"\n"
    else:
        page = lay_out(value)
        content = (page.html() if format == "html" else page.markdown()).encode()
    if output and to_file:
        save([content], output)
        return warn(f"Wrote {output}.")
    sys.stdout.buffer.write(content)


def _print_gate(gate: Mapping[str, Any]) -> None:
    def result(check: dict[str, Any]) -> str:
        failure = "warning" if check["mode"] == "warn" else "FAILED"
        return {True: "passed", None: "n/a", False: failure}[check["passed"]]

    rows = [[check["name"], result(check), check.get("detail")] for check in gate["checks"]]
    print_table(["check", "result", "detail"], rows)
    why = "" if gate["recorded"] else ", since the episode has not ended"
    say(f"\nThe gate {'passed' if gate['passed'] else 'FAILED'}{why}.")
