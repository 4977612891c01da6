"""Small runs whose graphs can be worked out by hand, and ways to look at their graphs."""

import pyoxigraph as ox

from deedlog.log import Selection
from deedlog_models.rdf.exports import ExportScope, export
from deedlog_models.rdf.terms import PREFIXES
from deedlog_services.graph.projection import GraphProjection

DIGEST = "ab" * 32
AWKWARD = [
    'say "hi" \\',
    "a/b c#d?e%20",
    "<x>&amp;]]>",
    "日本語 مرحبا 😀",
    " 123 ",
    "a.b--c-",
    "_x20_",
    "=SUM(A1)'",
]


def episode(name, *events):
    return [{"episode": name, "id": id, "type": type} | fields for id, type, fields in events]


def by(agent, *parents, **fields):
    return {"agent": agent, "parents": list(parents)} | fields


def at(episode, id):
    return {"episode": episode, "id": id}


# Research writes a report from a policy document; billing, in another episode, acts on it.
TEAMS = [
    *episode(
        "staff",
        ("d1", "agent.declared", {"agent": "ann", "kind": "person"}),
        ("d2", "agent.declared", {"agent": "biller", "role": "executor", "team": "billing"}),
    ),
    *episode(
        "research",
        ("start", "episode.started", {"task": "refund", "time": "2026-01-01T10:00:00.120Z"}),
        ("plan", "plan", by("lead", role="planner", team="desk", steps=["search"])),
        ("give", "delegation", by("lead", "plan", to=["scout"], on_behalf_of="ann")),
        ("find", "retrieval", by("scout", "give", role="reader", team="library", used=["terms"])),
        ("pass", "delegation", by("scout", "find", to=["writer"])),
        (
            "write",
            "model",
            by("writer", "pass", team="library", name="gpt", cites=["terms", "rumour"])
            | {"generated": [{"id": "report", "sha256": DIGEST, "uri": "s3://r\x00"}]}
            | {"usage": {"input_tokens": 7, "cost_usd": 1e-7}, "data": {"input": "SECRET"}},
        ),
        ("note", "memory", by("writer", "write", generated=["memo"])),
        ("ask", "delegation", by("lead", "note", to=["biller"])),
        ("end", "episode.ended", {"status": "ok", "score": 1, "time": "2026-01-01T10:05:00Z"}),
    ),
    *episode(
        "refund",
        ("start", "episode.started", {"parent_episode": "research"}),
        ("recall", "memory", by("biller", at("research", "ask"), used=["memo"])),
        ("decide", "decision", by("biller", used=[{"id": "report", "sha256": DIGEST}])),
        ("limit", "policy", by("guard", "decide", name="cap", status="error")),
        ("allow", "review", by("ann", "limit", "decide", name="override", status="ok")),
        ("try", "tool", by("biller", "allow", name="pay", status="error", error_type="timeout")),
        ("pay", "tool", by("biller", "try", name="pay", recovers=["try"], generated=["receipt"])),
        ("close", "decision", {"agent": "biller", "confidence": 0.5}),
        ("lint", "review", by("checker", "close", status="ok")),
        ("think", "belief", by("clerk")),
        ("tell", "message", by("clerk", "think", to=["ann"])),
        ("own", "x.sweep", by("clerk", "tell")),
    ),
]

ODD = episode(
    "odd",
    ("a", "tool", by("x", "b", "lost", name="t", time="2026-01-01T09:00:00.123456789Z")),
    ("b", "tool", by("x", "a", name="t", time="2026-01-01T08:00:00Z", generated=["f", "f"])),
    ("wrong", "tool", by("nobody", name="t")),
    ("right", "tool", by("x", name="t", supersedes="wrong", used=["f"], generated=["f"])),
)


def awkward():
    """An episode for each awkward name, which it has in every field that takes one."""
    for name, other in zip(AWKWARD, [*AWKWARD[1:], AWKWARD[0]], strict=True):
        named = {"role": name, "team": name, "name": name, "on_behalf_of": other}
        yield from episode(
            name,
            (name, "tool", by(name, at(other, other), generated=[name], used=[other], **named)),
            ("d", "delegation", by(name, name, other, to=[other], cites=[name])),
            ("p", "plan", by(name, steps=[name], expected={name: 0.5})),
        )


def exported(log, format, name=None, **period):
    return "".join(export(log, log.checkpoint(), ExportScope(name, **period), format))


def store_of(log):
    store = ox.Store()
    store.load(exported(log, "nquads"), ox.RdfFormat.N_QUADS)
    return store


def lineage_of(log, folder):
    """The lineage index of a whole log, made at once."""
    folder.mkdir(exist_ok=True)
    projection = GraphProjection(folder, log)
    projection.apply(list(log.scan(Selection(content=False))))
    return projection.lineage.path


def rows(store, query):
    """Each row as a tuple: IRIs as prefixed names, literals as their text."""

    def show(term):
        if not isinstance(term, ox.NamedNode):
            return term and term.value
        prefix, space = next(it for it in PREFIXES.items() if term.value.startswith(it[1]))
        return f"{prefix}:{term.value.removeprefix(space)}"

    found = store.query(query, prefixes=PREFIXES, use_default_graph_as_union=True)
    return [tuple(map(show, row)) for row in found]
