"""The part of the graph that a lineage walks, with each node's answer made in advance.

Oxigraph takes a look-up for each term of each quad; here an episode takes one. The rows are read
off the same triples that the store is given, so the two cannot disagree.
"""

import zlib
from collections import defaultdict
from collections.abc import Mapping
from itertools import chain
from typing import Any, NamedTuple

import orjson

from deedlog_models.rdf.mapping import Description
from deedlog_models.rdf.terms import EVENT_CLASSES, TYPE, expand, iri, is_iri, read_literal
from deedlog_services.runtime.following.tables import SideTable, Tables

VERSION_OF = "prov:specializationOf"
CITES = "dl:cites"
# The relations that lead from an effect to its cause, each with the mark of an inferred one.
_MARKS = {
    "prov:wasInformedBy": "dl:inferredInformant",
    "prov:used": "dl:inferredUse",
    "prov:wasGeneratedBy": "",
    CITES: "dl:inferredCitation",
}
_CITES_VERSION = "dl:citesVersion"
_TYPES = {name: type for type, name in EVENT_CLASSES.items()}
_CLASSES = {*_TYPES, "dl:CustomEvent", "dl:Version", "dl:Artifact", "dl:Gap"}
_OF_AN_EVENT = ("episode", "name", "status", "agent", "role", "team")
_FIELDS = ("index", "id", "type", "errorType", "onBehalfOf", "inferredField", *_OF_AN_EVENT)
_READ = {*_MARKS, *_MARKS.values(), VERSION_OF, _CITES_VERSION, "rdfs:label"}
_READ |= {f"dl:{name}" for name in (*_FIELDS, "sha256", "missingEpisode", "missingId")}
_KEYS = {"shared": "episode, iri", "crossings": "episode, cause, relation, effect"}
_SHARED = ("id:artifact.", "id:external.")
_ID = len(expand("id:"))


class LineageRows(NamedTuple):
    """What one episode adds. A node is its answer, and its causes with how they are related."""

    shared: set[tuple[Any, ...]]  # nodes that other episodes may have too
    crossings: set[tuple[Any, ...]]  # links whose cause is such a node, or another episode's
    own: dict[str, orjson.Fragment]  # the rest of its nodes, by IRI
    artifact_of: dict[str, str]  # for each version that it produced or used


def home_of(iri: str) -> str:
    """The episode that a node belongs to, as its IRI spells that. Empty for a shared one."""
    local = iri[_ID:]
    return "" if f"id:{local}".startswith(_SHARED) else local.partition(".")[2].partition("--")[0]


class LineageIndex(Tables):
    """Side tables that hold each episode's lineage nodes, and the links between episodes."""

    JOURNAL = "WAL"
    TABLES = (
        SideTable("homes", {"episode": str, "nodes": bytes}, unique=["episode"]),
        SideTable(
            "shared",
            {"episode": int, "iri": str, "body": bytes},
            key=("episode", "iri"),
            indexes=["iri"],
        ),
        SideTable(
            "crossings",
            {"episode": int, "cause": str, "relation": str, "effect": str, "inferred": bool},
            key=("episode", "cause", "relation", "effect"),
            indexes=["cause relation effect"],
        ),
    )

    def replace(self, episodes: Mapping[str, LineageRows]) -> None:
        """Make these episodes' rows the ones given, by writing only what differs."""
        keep = "INSERT INTO homes VALUES (?, ?) ON CONFLICT DO UPDATE SET nodes = excluded.nodes"
        with self._transaction() as db:
            for name, (shared, crossings, own, _) in episodes.items():
                nodes = zlib.compress(orjson.dumps(own), 1)
                home = home_of(expand(iri("episode", name)))
                [(id,)] = db.execute(f"{keep} RETURNING rowid", (home, nodes))
                for (table, key), given in zip(_KEYS.items(), (shared, crossings), strict=True):
                    held = db.execute(f"SELECT * FROM {table} WHERE episode = ?", [id])
                    old, marks = set(held), ",".join("?" * len(held.description))
                    new = {(id, *row) for row in given}
                    gone = [row[:-1] for row in old - new]
                    db.executemany(f"DELETE FROM {table} WHERE ({key}) = ({marks[2:]})", gone)
                    db.executemany(f"INSERT INTO {table} VALUES ({marks})", sorted(new - old))


def rows_of(described: Description, earlier: LineageRows | None = None) -> LineageRows:
    """An episode's rows. If `described` is only what the episode has gained, its `earlier` rows
    are extended in place."""
    facts, here = _Facts(described), home_of(expand(described.graph))
    shared, crossings, own, artifact_of = rows = earlier or LineageRows(set(), set(), {}, {})
    triples = chain(described.own, *described.borrowed.values())
    artifact_of |= {
        version: value for version, relation, value in triples if relation == VERSION_OF
    }
    for subject, kind in facts.nodes.items():
        said, node = facts.of[subject], expand(subject)
        if versions := said.get(_CITES_VERSION):  # a walk goes by these, and not by their artifact
            known = {artifact_of[version] for version in versions}
            said[CITES] = [*versions, *(cited for cited in said[CITES] if cited not in known)]
        causes = sorted(
            (expand(cause), relation, cause in marked)
            for relation, mark in _MARKS.items()
            if relation in said
            for marked in [set(said.get(mark, ()))]
            for cause in said[relation]
        )
        body = [{"iri": node} | facts.row(subject, kind), causes]
        if subject.startswith(_SHARED):
            shared.add((node, orjson.dumps(body)))
        else:
            own[node] = orjson.Fragment(orjson.dumps(body))
        crossings.update(
            (cause, relation, node, guessed)
            for cause, relation, guessed in causes
            if home_of(cause) != here
        )
        crossings.update(
            (expand(artifact), VERSION_OF, node, False) for artifact in said.get(VERSION_OF, ())
        )
    return rows


class _Facts:
    """The triples of a description that lineage needs, grouped by subject and predicate."""

    def __init__(self, described: Description) -> None:
        self.nodes: dict[str, str] = {}  # each with its class
        self.of: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        for subject, predicate, value in chain(described.own, described.shared):
            if predicate in _READ:
                self.of[subject][predicate].append(value)
            elif predicate == TYPE and value in _CLASSES:
                self.nodes[subject] = value
        self._texts: dict[str, str] = {}

    def row(self, subject: str, kind: str) -> dict[str, Any]:
        def text(name: str) -> Any:
            return self._text(subject, f"dl:{name}")

        if kind == "dl:Gap":
            return {"kind": "gap", "episode": text("missingEpisode"), "event": text("missingId")}
        if kind in ("dl:Version", "dl:Artifact"):
            label = self._text(subject, "rdfs:label")
            row = {"kind": "artifact", "artifact": label, "sha256": text("sha256")}
            producers = self.of[subject].get("prov:wasGeneratedBy", ())
            made = self.row(producers[0], self.nodes[producers[0]]) if producers else {}
            return row | {key: made.get(key) for key in ("episode", "event", "index")}
        guessed = self.of[subject].get("dl:inferredField", ())
        return {
            "kind": "event",
            "index": int(self.of[subject]["dl:index"][0]),
            "event": text("id"),
            "type": _TYPES.get(kind) or text("type"),
            **{key: text(key) for key in _OF_AN_EVENT},
            "error_type": text("errorType"),
            "on_behalf_of": text("onBehalfOf"),
            "inferred": sorted(read_literal(field)[0] for field in guessed),
        }

    def _text(self, subject: str, predicate: str) -> str | None:
        """A literal's text, or the label of what an IRI names."""
        if not (values := self.of[subject].get(predicate)):
            return None
        if (token := values[0]) not in self._texts:
            label = self._text(token, "rdfs:label") if is_iri(token) else read_literal(token)[0]
            self._texts[token] = label or expand(token)
        return self._texts[token]
