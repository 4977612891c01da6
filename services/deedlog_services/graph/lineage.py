"""Everything that an artifact came from, or everything that it reached, across episodes.

Recorded links are followed before any inferred one, so a node's basis is `recorded` exactly when
some path to it has no inferred link.
"""

import sqlite3
import zlib
from collections import defaultdict, deque
from contextlib import closing
from functools import lru_cache
from operator import itemgetter
from pathlib import Path
from typing import Any

import orjson

from deedlog.answers.episodes import Lineage
from deedlog.errors import NotFound
from deedlog_models.rdf.terms import expand, iri
from deedlog_services.graph.lineage_index import CITES, VERSION_OF, home_of

_HOME = "SELECT nodes FROM homes WHERE episode = ?"
_NODE = "SELECT body FROM shared WHERE iri = ? LIMIT 1"
_EFFECTS = "SELECT effect, relation, inferred FROM crossings WHERE cause = ? AND relation != ?"
_RELATED = (
    "SELECT DISTINCT effect FROM crossings WHERE cause = ? AND relation = ? ORDER BY 1 LIMIT ?"
)
_EPISODES = 20_000  # held at once; a walk by breadth comes back to each many times
_BASES = ("recorded", "inferred")


def trace(
    index: Path,
    artifact: str,
    *,
    forward: bool = False,
    depth: int | None = None,
    limit: int = 10_000,
    brief: bool = False,
) -> Lineage:
    """Trace an artifact backward or forward, through at most `limit` nodes up to `depth` links
    away. In the answer, `truncated` says that there are more.

    `brief` keeps the lists of names whole, and of the nodes only the decisions and the ends.
    """
    with closing(sqlite3.connect(f"{index.resolve().as_uri()}?mode=ro", uri=True)) as db:
        db.execute("BEGIN")  # so that the whole walk sees one state
        root = expand(iri("artifact", artifact))
        if not db.execute(_NODE, [root]).fetchone():
            raise NotFound(f"no event used, generated or cited an artifact {artifact!r}")
        starts = [version for (version,) in db.execute(_RELATED, (root, VERSION_OF, limit + 1))]
        if not starts or (forward and db.execute(_RELATED, (root, CITES, 1)).fetchone()):
            starts.insert(0, root)  # for a citation that no producer is known for
        reached, links, truncated = _walk(db, starts, forward, depth, limit)

    kinds: dict[str, list[Any]] = {"event": [], "artifact": [], "gap": []}
    for row in reached.values():
        kinds[row["kind"]].append(row)
    steps, versions = sorted(kinds["event"], key=itemgetter("index")), kinds["artifact"]
    found: Lineage = {
        "artifact": artifact,
        "direction": "forward" if forward else "backward",
        "agents": _distinct(steps, "agent"),
        "teams": _distinct(steps, "team"),
        "episodes": _distinct(steps, "episode"),
        "artifacts": [name for name in _distinct(versions, "artifact") if name != artifact],
        "events": steps,
        "versions": versions,
        "gaps": kinds["gap"],
        "links": [link for link in links if link["from"] in reached and link["to"] in reached],
        "truncated": truncated,
    }
    if brief:
        results = [step for step in steps if step["type"] in ("decision", "episode.ended")]
        found |= {"events": results, "versions": [], "gaps": [], "links": []}
    return found


def _walk(
    db: sqlite3.Connection, starts: list[str], forward: bool, depth: int | None, limit: int
) -> tuple[dict[str, dict[str, Any]], list[dict[str, str]], bool]:
    reached: dict[str, dict[str, Any]] = {}
    links = []
    truncated = False

    @lru_cache(_EPISODES)
    def home(name: str) -> tuple[dict[str, Any], dict[str, list[Any]]]:
        """An episode's nodes, and the effects of each among them."""
        found = db.execute(_HOME, [name]).fetchone()
        nodes, effects = orjson.loads(zlib.decompress(found[0])) if found else {}, defaultdict(list)
        for node, (_, causes) in nodes.items():
            for cause, relation, guessed in causes:
                effects[cause].append((node, relation, guessed))
        return nodes, effects

    recorded_queue, inferred_queue = deque((start, 0) for start in starts), deque[tuple[str, int]]()
    while recorded_queue or inferred_queue:
        inferred = not recorded_queue
        here, distance = (recorded_queue or inferred_queue).popleft()
        if here in reached:
            continue
        if len(reached) >= limit or (depth is not None and distance > depth):
            truncated = True
            continue
        nodes, effects = home(name) if (name := home_of(here)) else ({}, {})
        shared = None if name else db.execute(_NODE, [here]).fetchone()
        if not (found := orjson.loads(shared[0]) if shared else nodes.get(here)):
            truncated = True  # its episode is in the middle of being projected
            continue
        row, onward = found
        row["depth"], row["basis"] = distance, _BASES[inferred]
        reached[here] = row
        if forward:
            onward = sorted([*effects.get(here, ()), *db.execute(_EFFECTS, (here, VERSION_OF))])
        for other, relation, guessed in onward:
            cause, effect = (here, other) if forward else (other, here)
            basis = _BASES[guessed]
            links.append({"from": cause, "to": effect, "relation": relation, "basis": basis})
            (inferred_queue if inferred or guessed else recorded_queue).append(
                (other, distance + 1)
            )
    return reached, links, truncated


def _distinct(rows: list[dict[str, Any]], key: str) -> list[str]:
    return sorted({row[key] for row in rows} - {None})
