"""The PROV graph: queries, exports and lineage."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from deedlog.errors import InvalidInput, Misconfigured
from deedlog.io.text import decode_text
from deedlog_models.rdf.formats import FORMATS, GRAPH_FORMATS, TABLE_FORMATS, format_named
from deedlog_services.cli.asking import GatewayOptions, asking
from deedlog_services.cli.attribution_text import print_lineage
from deedlog_services.cli.options import ASK, Clock, Since, Token, Until, Url
from deedlog_services.runtime.output import (
    pass_on,
    print_json,
    print_rows,
    print_table,
    save,
    say,
    warn,
)

app = typer.Typer()
_RESULT_FORMATS = TABLE_FORMATS | GRAPH_FORMATS
Wait = Annotated[
    bool, typer.Option("--wait/--no-wait", help="First let the graph catch up with the log.")
]


@app.command(rich_help_panel=ASK)
@asking
def sparql(
    cli: GatewayOptions,
    words: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="QUERY", help="The query, or - for standard input; with --saved, NAME=VALUE."
        ),
    ] = None,
    file: Annotated[Path | None, typer.Option(help="Read the query from a file.")] = None,
    saved: Annotated[str | None, typer.Option(metavar="NAME", help="Run a named query.")] = None,
    param: Annotated[
        list[str] | None,
        typer.Option("--param", "-p", metavar="NAME=VALUE", help="A named query's parameter."),
    ] = None,
    list_saved: Annotated[bool, typer.Option("--list", help="List the named queries.")] = False,
    format: Annotated[str | None, typer.Option(help=", ".join(_RESULT_FORMATS))] = None,
    timeout: Annotated[float | None, typer.Option(help="Stop after so many seconds.")] = None,
    wait: Wait = True,
) -> None:
    """Run a SPARQL query. The prefixes dl, id, prov, rdf, rdfs and xsd are declared."""
    from deedlog.http.paths import segment

    ledger, words = cli.ledger, words or []
    if list_saved:
        listed = cli.answer(ledger.get("/v1/queries"))
        return print_rows(listed["queries"], "name parameters description")
    if format is not None and format not in _RESULT_FORMATS:
        raise Misconfigured(f"--format takes {', '.join(_RESULT_FORMATS)}, not {format!r}")
    _check_json(cli.as_json, format)
    params: dict[str, Any] = {"wait": wait, "timeout": timeout}
    usual = ("json", "jsonld" if cli.as_json else "turtle")
    accepted = [format] if format else usual
    headers = {"Accept": ", ".join(_RESULT_FORMATS[name] for name in accepted)}
    if saved and not file:
        params = _parameters([*words, *(param or ())]) | params
        path = f"/v1/queries/{segment(saved, 'the name of a query')}"
        request = ledger.stream("GET", path, params=params, headers=headers)
    elif len(words) + bool(file) == 1 and not (param or saved):
        form = {"query": _read_query(file or words[0])}
        request = ledger.stream("POST", "/sparql", params=params, headers=headers, data=form)
    else:
        raise Misconfigured("give one query in quotes, or --file, or --saved with its parameters")
    with request as response:
        if format or "json" not in response.headers["content-type"]:
            return pass_on(response)
        response.read()
    return _print_results(cli.answer(ledger.json(response)))


@app.command(rich_help_panel=ASK)
def export(
    episode: Annotated[str | None, typer.Argument(help="By default, every episode.")] = None,
    format: Annotated[
        str | None,
        typer.Option(
            "--format", "-f", help=f"{', '.join(FORMATS)}. By default the file's, or turtle."
        ),
    ] = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Write a file.")] = None,
    since: Since = None,
    until: Until = None,
    clock: Clock = None,
    url: Url = None,
    token: Token = None,
    as_json: Annotated[bool, typer.Option("--json", help="Short for --format provjson.")] = False,
) -> None:
    """Export an episode, a period or the whole ledger as W3C PROV, or as a picture."""
    from deedlog.http.paths import episode_path

    if episode is not None and (since or until):
        raise Misconfigured("give an episode or a period, not both")
    output = None if output == Path("-") else output
    suffix = output.suffix.lower() if output else ""
    by_suffix = next(
        (name for name, candidate in FORMATS.items() if f".{candidate.extension}" == suffix), None
    )
    try:
        format = format_named(format or by_suffix or ("provjson" if as_json else "turtle"))
    except InvalidInput as error:
        raise Misconfigured(str(error)) from None
    _check_json(as_json and output is None, format)
    path = "/v1/prov" if episode is None else episode_path(episode, "prov")
    params = {"format": format, "since": since, "until": until, "clock": clock}
    with GatewayOptions(url, token).ledger.stream("GET", path, params=params) as response:
        if output is None:
            return pass_on(response)
        size = save(response.iter_bytes(), output)
    if as_json:
        return print_json({"file": str(output), "format": format, "bytes": size})
    return say(f"Wrote {output}: {size:,} bytes of {format}.")


@app.command(rich_help_panel=ASK)
@asking
def lineage(
    cli: GatewayOptions,
    artifact: Annotated[str | None, typer.Argument(help="An artifact's id.")] = None,
    episode: Annotated[str | None, typer.Option(help="The episode that holds --value.")] = None,
    value: Annotated[
        str | None, typer.Option(help="A value in any spelling, or a passage.")
    ] = None,
    forward: Annotated[bool, typer.Option("--forward", help="What it reached.")] = False,
    depth: Annotated[int | None, typer.Option(min=0, help="Follow only so many links.")] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Nodes; by default 10,000.")] = None,
    wait: Wait = True,
) -> None:
    """Show where an artifact or a value came from, or everything that an artifact reached."""
    if episode is not None and value is not None:
        if artifact is not None or forward or depth is not None or limit is not None:
            raise Misconfigured("--value takes no artifact, --forward, --depth or --limit")
        chain = cli.answer(cli.ledger.value_lineage(episode, value))
        return print_lineage(chain, chain["hops"][-1]["episode"])
    if artifact is None or episode is not None or value is not None:
        raise Misconfigured("give an artifact's id, or both --episode and --value")
    found = cli.ledger.lineage(artifact, forward=forward, depth=depth, limit=limit, wait=wait)
    if events := cli.answer(found)["events"]:
        shown = ({**event, "inferred": event["inferred"] or None} for event in events)
        columns = "index episode event type name agent team basis inferred"
        print_rows(shown, columns, inferred="inferred fields")
        say()
    elif not found["truncated"]:
        say(f"No recorded event {'used or cited' if forward else 'generated'} {artifact}.")
    decisions = [event for event in events if event["type"] == "decision"]
    summary = {key.capitalize(): found[key] for key in ("agents", "teams", "artifacts")}
    for title, rows in (("Decisions", decisions), ("Missing from the log", found["gaps"])):
        summary[title] = [
            f"{row['event']} in {row['episode']}{' (inferred)' * (row['basis'] == 'inferred')}"
            for row in rows
        ]
    for title, names in summary.items():
        if names:
            say(f"{title}: {', '.join(names)}")
    if found["truncated"]:
        warn("There is more than this; raise --limit or --depth.")


def _check_json(as_json: bool, format: str | None) -> None:
    if as_json and format and "json" not in format:
        raise Misconfigured(f"--json and --format {format} cannot both be given")


def _parameters(pairs: list[str]) -> dict[str, str]:
    for pair in pairs:
        if "=" not in pair:
            raise Misconfigured(f"a parameter is NAME=VALUE, not {pair!r}; --list names them")
    return dict(pair.split("=", 1) for pair in pairs)


def _read_query(source: Path | str) -> str:
    if isinstance(source, str) and source != "-":
        return source
    raw = source.read_bytes() if isinstance(source, Path) else sys.stdin.buffer.read()
    return decode_text(raw, strict=True)


def _print_results(results: Any) -> None:
    from deedlog_models.rdf.terms import PREFIXES

    def show(term: dict[str, Any] | None) -> object:
        if term and term["type"] == "uri":
            for prefix, space in PREFIXES.items():
                if term["value"].startswith(space):
                    return f"{prefix}:{term['value'].removeprefix(space)}"
        return term and term["value"]

    if "boolean" in results:
        return say(str(results["boolean"]).lower())
    names, rows = results["head"]["vars"], results["results"]["bindings"]
    if not rows:
        return say("No results.")
    return print_table(names, ([show(row.get(name)) for name in names] for row in rows))
