"""One episode's events: all of them, or only those that matter."""

from typing import Annotated, Any

import typer

from deedlog.answers.episodes import Detail
from deedlog.errors import NotFound
from deedlog.format import strictjson
from deedlog_services.cli.asking import GatewayOptions, asking
from deedlog_services.cli.options import ASK, Episode
from deedlog_services.runtime.output import cell, print_json, print_table, say

app = typer.Typer()
Events = list[dict[str, Any]]
_GIST_KEYS = ("error", "reason", "text", "goal", "output", "rationale", "value", "input")
_GIST_CHARACTERS = 70


@app.command(rich_help_panel=ASK)
@asking
def show(
    cli: GatewayOptions,
    episode: Episode,
    errors: Annotated[bool, typer.Option("--errors", help="Only the events that failed.")] = False,
    around: Annotated[str | None, typer.Option(help="Only the events around this one.")] = None,
    context: Annotated[int, typer.Option(min=0, help="With --around: how many a side.")] = 3,
    path: Annotated[
        bool, typer.Option("--path", help="Only the path from the fault to the outcome.")
    ] = False,
    assume_bad: Annotated[
        bool, typer.Option("--assume-bad", help="With --path: whatever the outcome.")
    ] = False,
    full: Annotated[bool, typer.Option("--full", help="Print each event whole.")] = False,
) -> None:
    """Show an episode's events, in the order that they were recorded."""
    if errors + path + (around is not None) > 1:
        raise typer.BadParameter("give only one of --errors, --around and --path")
    if assume_bad and not path:
        raise typer.BadParameter("--assume-bad needs --path")
    found = cli.ledger.episode(episode)
    events: Events = found["events"]
    note = None
    if errors:
        events = [event for event in events if event.get("status") == "error"]
        note = None if events else "No event failed."
    elif around is not None:
        at = next((at for at, event in enumerate(events) if event["id"] == around), None)
        if at is None:
            raise NotFound(f"the episode {episode!r} has no event {around!r}")
        events = events[max(0, at - context) : at + context + 1]
    elif path:
        events, note = _path(cli, found, assume_bad)
    cli.answer({**found, "events": events})
    _print(found, events, note, full)


def _path(cli: GatewayOptions, found: Detail, assume_bad: bool) -> tuple[Events, str | None]:
    answer = cli.ledger.attribution(found["episode"], assume_bad=assume_bad)
    if not (fault := answer["fault"]):
        return [], answer["note"]
    known = {event["index"]: event for event in found["events"]}
    hops = answer["fault_path"]
    for name in {hop["episode"] for hop in hops if hop["index"] not in known}:
        known |= {event["index"]: event for event in cli.ledger.episode(name)["events"]}
    title = "Fault (recorded)" if fault["basis"] == "recorded" else "Suspect (inferred)"
    note = f"{title}: {fault['reason']} The path from it is {fault['path']}."
    if fault["weak"]:
        note = f"{fault['reason']} That is only a place to read, and this is the path from it."
    if omitted := answer["omitted"].get("fault_path"):
        note += f" {omitted:,} events in its middle are left out."
    return [known[hop["index"]] for hop in hops], note


def _print(found: Detail, events: Events, note: str | None, full: bool) -> None:
    figures = [f"outcome {found['outcome']}", found["state"]]
    figures += [f"{name} {found[name]:,}" for name in ("steps", "failures")]
    figures += [f"{name} {value:,.10g}" for name, value in found["usage"].items()]
    say(f"{found['episode']}: {', '.join(figures)}")
    agents = [
        agent + " (inferred)" * (agent in found["inferred_agents"]) for agent in found["agents"]
    ]
    say(f"Agents: {cell(agents) or 'none'}")
    if found["concerns"]:
        say(f"Concerns (inferred): {cell(found['concerns'])}. `deedlog attribute` shows why.")
    for gap in found["unread"]:
        say(f"Not understood, so steps may be missing: {cell(gap['what'])} ({cell(gap['where'])})")
    if note:
        say(note)
    if events:
        say()
    if full:
        for event in events:
            print_json(event)
    elif events:
        headings = ("record", "id", "agent", "type", "name", "status", "content")
        superseded = {event.get("supersedes") for event in found["events"]}
        print_table(headings, (_row(event, found["episode"], superseded) for event in events))
    for finding in found["findings"][:10]:
        say(f"Note: {finding['kind']} at {finding['event']} ({finding['other']['id']}).")
    concluded = sorted(
        found["conclusions"] + found["inferences"], key=lambda conclusion: conclusion["index"]
    )
    if conclusions := [
        f"{conclusion.get('name') or conclusion['type']} {conclusion['index']}"
        for conclusion in concluded
    ]:
        say(f"\nConclusions, by record: {cell(conclusions[-10:])}")


def _row(event: dict[str, Any], home: str, superseded: set[str | None]) -> list[object]:
    here = event["episode"] == home
    id = event["id"] if here else f"{event['id']} in {event['episode']}"
    to = cell(event.get("to", []))
    agent = event.get("agent") and (f"{event['agent']} > {to}" if to else event["agent"])
    status = " ".join(event[key] for key in ("status", "error_type") if key in event)
    status += " (corrected later)" if here and id in superseded else ""
    index, name = event["index"], event.get("name")
    return [index, id, agent, event["type"], name, status or None, _gist(event)]


def _gist(event: dict[str, Any]) -> str:
    if event.get("erased"):
        return "(erased)"
    data = event.get("data", {})
    value = next((data[key] for key in _GIST_KEYS if data.get(key)), None)
    if value is None:
        value = (
            event.get("steps")
            or {key: item for key, item in data.items() if item and key != "role"}
            or ""
        )
    text = value if isinstance(value, str) else strictjson.dumps(value).decode()
    text = " ".join(text[: 10 * _GIST_CHARACTERS].split())
    return text if len(text) <= _GIST_CHARACTERS else text[: _GIST_CHARACTERS - 1] + "…"
