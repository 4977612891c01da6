"""Routes for PROV exports and artifacts' lineage, which the graph service answers."""

from typing import Annotated, Any

from fastapi import Query, Response
from fastapi.concurrency import run_in_threadpool

from deedlog.answers.episodes import Lineage
from deedlog.answers.trends import ClockName
from deedlog.errors import InvalidInput
from deedlog.format import b64
from deedlog_models.questions import Bound
from deedlog_models.rdf.formats import FORMATS, format_named
from deedlog_services.gateway import graph_client
from deedlog_services.gateway.access.rights import Right, needs
from deedlog_services.gateway.context import Context, Gateway
from deedlog_services.gateway.episode_names import EpisodeName
from deedlog_services.gateway.wire import PathName, api

router = api("graph")
Format = Annotated[str, Query(description=", ".join(FORMATS))]
_EXPORT: dict[str, Any] = {
    "dependencies": needs(Right.READ, costly=True, recorded=True, across=True),
    "response_class": Response,
}


@router.get("/v1/episodes/{episode}/prov", **_EXPORT)
async def episode_prov(
    gateway: Gateway, episode: EpisodeName, format: Format = "turtle"
) -> Response:
    """One episode as W3C PROV, or as a picture."""
    return await _export(gateway, {"episode": episode}, format)


@router.get("/v1/prov", **_EXPORT)
async def ledger_prov(
    gateway: Gateway,
    format: Format = "turtle",
    since: Annotated[Bound | None, Query(description="Recorded at or after this time.")] = None,
    until: Annotated[Bound | None, Query(description="Recorded before this time.")] = None,
    clock: Annotated[
        ClockName, Query(description="With `event`, runs that began then.")
    ] = "recorded",
) -> Response:
    """The whole ledger, or in full every episode that has a record in a period."""
    if since and until and since > until:
        raise InvalidInput("the period ends before it begins")
    if clock == "event":
        return await _export(gateway, {"ran": [since, until]}, format)
    start, stop = await run_in_threadpool(gateway.log.period, since, until)
    return await _export(gateway, {"start": start, "stop": stop if until else None}, format)


@router.get(
    "/v1/artifacts/{artifact}/lineage",
    dependencies=needs(Right.READ, costly=True, across=True),
    response_model=Lineage,
)
async def lineage(
    gateway: Gateway,
    artifact: PathName,
    forward: Annotated[bool, Query(description="What it reached, not what it came from.")] = False,
    depth: Annotated[int | None, Query(ge=0, le=10**9, description="Links to follow.")] = None,
    limit: Annotated[int, Query(ge=1, le=10**6, description="Nodes to give at most.")] = 10_000,
    wait: graph_client.Wait = True,
    timeout: graph_client.Timeout = None,
    brief: Annotated[bool, Query(description="Of the nodes, only decisions and ends.")] = False,
) -> Response:
    """Everything that an artifact came from, or reached, with the agents and teams on the way."""
    arguments = {"artifact": artifact, "forward": forward, "depth": depth, "limit": limit}
    return await graph_client.query(gateway, "lineage", arguments | {"brief": brief}, wait, timeout)


async def _export(gateway: Context, scope: dict[str, Any], format: str) -> Response:
    format, checkpoint = format_named(format), await run_in_threadpool(gateway.log.checkpoint)
    headers = {
        "Deedlog-Checkpoint": b64.encode(checkpoint.encode()),
        "Content-Disposition": f'inline; filename="prov.{FORMATS[format].extension}"',
    }
    asked = {"scope": scope, "format": format, "checkpoint": checkpoint}
    return await graph_client.ask(gateway, "/export", asked, headers)
