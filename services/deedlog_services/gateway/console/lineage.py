"""Where an artifact came from, or what it reached, as a picture."""

import asyncio
import heapq
from collections import Counter, defaultdict
from itertools import islice
from typing import Any

from fastapi import HTTPException, Request, Response

from deedlog.http.paths import segment
from deedlog.io.spreadsheet import to_csv
from deedlog.log import Log, Selection
from deedlog_models.episodes.model import HALTS
from deedlog_services.gateway.console.api import ApiResult, Calls
from deedlog_services.gateway.console.rendering import page
from deedlog_services.gateway.console.swimlanes import Box, Edge, Lane, Picture, draw
from deedlog_services.gateway.console.wording import url
from deedlog_services.gateway.context import Gateway

_MAX_DRAWN_NODES, _MAX_LISTED_NODES = 400, 10**6
_COLUMNS = ("type", "episode", "event", "index", "name", "status", "agent", "role", "team", "basis")
_SUGGESTED, _RECENT_RECORDS = 24, 5000
_OUTSIDE = Lane("No recorded producer", is_agent=False)

Row = dict[str, Any]


async def lineage(
    request: Request, gateway: Gateway, api: Calls, artifact: str = "", forward: bool = False
) -> Response:
    """The page of an artifact's lineage. If there is none to show, it lists recent artifacts."""
    found = whole = ApiResult()
    if artifact:
        found = await api.get(_lineage_route(artifact), forward=forward, limit=_MAX_DRAWN_NODES)
        if (whole := found).value and found.value["truncated"]:
            whole = await api.get(
                _lineage_route(artifact), forward=forward, limit=_MAX_LISTED_NODES, brief=True
            )
    return page(
        request,
        "lineage.html",
        artifact=artifact,
        forward=forward,
        found=found,
        whole=whole,
        results=whole.value and _results(whole.value),
        picture=found.value and _picture(found.value),
        recent=[] if found.value else await asyncio.to_thread(_recent_artifacts, gateway.log),
    )


async def table(api: Calls, artifact: str, forward: bool = False) -> Response:
    """An artifact's lineage as CSV: each decision and end, then each agent, team and episode."""
    found = await api.get(
        _lineage_route(artifact), forward=forward, limit=_MAX_LISTED_NODES, brief=True
    )
    if found.trouble or found.value["truncated"]:
        raise HTTPException(max(found.status, 400), found.trouble or "it is too large for a table")
    traced = found.value
    rows = [
        {"type": key, key: name}
        for key in ("agent", "team", "episode")
        for name in traced[f"{key}s"]
    ]
    cells = ([row.get(key) for key in _COLUMNS] for row in (*traced["events"], *rows))
    return Response(to_csv(_COLUMNS, cells), media_type="text/csv")


def _lineage_route(artifact: str) -> str:
    return f"/v1/artifacts/{segment(artifact, 'an artifact')}/lineage"


def _results(traced: dict[str, Any]) -> dict[str, list[Row]]:
    """For every episode, its decisions and its end, as far as the lineage holds them."""
    found: dict[str, list[Row]] = {name: [] for name in traced["episodes"]}
    for row in traced["events"]:
        if row["type"] in ("decision", "episode.ended"):
            found[row["episode"]].append(row)
    return found


def _recent_artifacts(log: Log) -> list[str]:
    newest = islice(log.scan(Selection(reverse=True, content=False)), _RECENT_RECORDS)
    records = (
        record for record in newest if b'"generated"' in record.leaf or b'"used"' in record.leaf
    )
    names = (
        artifact.id
        for record in records
        for artifact in (*record.event.generated, *record.event.used)
    )
    return list(dict.fromkeys(names))[:_SUGGESTED]


def _picture(traced: dict[str, Any]) -> Picture:
    rows = {row["iri"]: row for kind in ("events", "versions", "gaps") for row in traced[kind]}
    lanes = {
        row["index"]: Lane(row["agent"], row["team"], row["role"])
        for row in traced["events"]
        if row["agent"]
    }
    edges = [
        Edge(link["from"], link["to"], link["basis"] == "inferred") for link in traced["links"]
    ]
    return draw([_box(row, lanes, traced["artifact"]) for row in _causal_order(rows, edges)], edges)


def _box(row: Row, lanes: dict[int, Lane], subject: str) -> Box:
    iri, index = row["iri"], row.get("index")
    guessed = ("guessed",) * (row["basis"] == "inferred")
    tag = "inferred" if guessed else None
    if row["kind"] == "gap":
        note = f"named in {row['episode']}, never recorded"
        return Box(iri, _OUTSIDE, row["event"], note, None, ("guessed",), "missing")
    if row["kind"] == "artifact":
        outside = _OUTSIDE if index is None else Lane("Produced upstream", is_agent=False)
        styles = ("artifact", *("subject",) * (row["artifact"] == subject), *guessed)
        note = f"artifact · {row['sha256'][:12]}" if row["sha256"] else "artifact"
        href = url("/lineage", artifact=row["artifact"])
        lane = outside if index is None else lanes.get(index, outside)
        return Box(iri, lane, row["artifact"], note, href, styles, tag)
    halt = HALTS.get(row.get("error_type") or "") if row["type"] != "policy" else None
    failed = ("failed",) * (row["status"] == "error" and not halt)
    return Box(
        iri,
        lanes.get(row["index"]),
        row["name"] or row["type"],
        f"{row['episode']} · {row['event']}",
        url("/episodes/{}", row["episode"], step=row["event"]),
        failed + guessed,
        ", ".join(filter(None, (*failed, halt, tag))) or None,
    )


def _causal_order(rows: dict[str, Row], edges: list[Edge]) -> list[Row]:
    """Causes before effects, and otherwise in log order. Whatever a cycle holds back comes last."""
    effects = defaultdict(list)
    for edge in edges:
        effects[edge.cause].append(edge.effect)
    waiting = Counter(edge.effect for edge in edges)

    def rank(iri: str) -> tuple[int, str]:
        users = (rows[effect].get("index") or 0 for effect in effects[iri])
        return rows[iri].get("index") or min(users, default=0), iri

    ready = sorted(rank(iri) for iri in rows if not waiting[iri])
    order = []
    while ready:
        order.append(iri := heapq.heappop(ready)[1])
        for effect in effects[iri]:
            waiting[effect] -= 1
            if not waiting[effect]:
                heapq.heappush(ready, rank(effect))
    order += sorted((iri for iri in rows if waiting[iri]), key=rank)
    return [rows[iri] for iri in order]
