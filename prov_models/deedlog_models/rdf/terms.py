"""RDF terms, each held as its Turtle token: `prov:used`, `id:agent.biller`, `"text"`, `41`.

Tokens are cheap to make, compare and load. Users' text enters one only through `iri` or `literal`,
so it can never be read as syntax. Every local name is an XML NCName, as PROV-XML requires.
"""

import json
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import groupby
from operator import itemgetter

import pyoxigraph as ox

Triple = tuple[str, str, str]

PREFIXES = {
    "dl": "urn:deedlog:vocab:",
    "id": "urn:deedlog:id:",
    "prov": "http://www.w3.org/ns/prov#",
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "rdfs": "http://www.w3.org/2000/01/rdf-schema#",
    "xsd": "http://www.w3.org/2001/XMLSchema#",
}
PROLOGUE = "".join(f"@prefix {prefix}: <{space}> .\n" for prefix, space in PREFIXES.items())
TYPE = "a"
SHARED = "id:shared"  # the graph of the triples that belong to no one episode

EVENT_CLASSES = {
    "plan": "dl:Planning",
    "tool": "dl:ToolCall",
    "model": "dl:ModelCall",
    "retrieval": "dl:Retrieval",
    "memory": "dl:MemoryAccess",
    "belief": "dl:Belief",
    "message": "dl:Message",
    "delegation": "dl:Handoff",
    "policy": "dl:PolicyCheck",
    "decision": "dl:Decision",
    "review": "dl:Review",
    "episode.started": "dl:EpisodeStart",
    "episode.ended": "dl:EpisodeEnd",
    "agent.declared": "dl:Declaration",
}

_ESCAPED_IN_NAMES = re.compile(r"[^A-Za-z0-9_-]|_(?=x)|-(?=-|$)")
# What XML or UTF-8 cannot carry. Of an envelope's fields only a `uri` can hold any.
_UNWRITABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]")
_quote = json.JSONEncoder(ensure_ascii=False).encode  # JSON's escapes are all Turtle's too


def iri(kind: str, *names: str) -> str:
    """`id:KIND.NAME--NAME`. Different names never give the same IRI."""
    # One dot only: Oxigraph's SPARQL parser refuses a prefixed name with two.
    return f"id:{kind}.{'--'.join(map(_escape, names))}"


def under(kind: str, parent: str, *names: str) -> str:
    """The IRI of something that belongs to `parent`: its names and more, under another kind."""
    return "--".join((f"id:{kind}.{parent.partition('.')[2]}", *map(_escape, names)))


@lru_cache(4096)
def _escape(name: str) -> str:
    return _ESCAPED_IN_NAMES.sub(lambda found: f"_x{ord(found[0]):X}_", name)


def literal(value: str | float) -> str:
    if isinstance(value, str):
        if not value.isprintable():
            value = _UNWRITABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", value)
        return _quote(value)
    return f'"{value!r}"^^xsd:double' if isinstance(value, float) else str(value).lower()


def moment(time: str) -> str:
    """A time in UTC, spelt as Oxigraph stores it: with no zeros at the end of its fraction."""
    if "." in time:
        time = time[:-1].rstrip("0").removesuffix(".") + "Z"
    return f'"{time}"^^xsd:dateTime'


def is_iri(token: str) -> bool:
    return token[0] != '"' and ":" in token


def read_literal(token: str) -> tuple[str, str | None]:
    """A literal's text, and its datatype unless it is a string."""
    if token[0] != '"':
        return token, "xsd:boolean" if token.isalpha() else "xsd:integer"
    if token[-1] == '"':
        return json.loads(token), None
    text, _, datatype = token[1:].partition('"^^')
    return text, datatype


def expand(token: str) -> str:
    prefix, _, local = ("rdf:type" if token == TYPE else token).partition(":")
    return PREFIXES[prefix] + local


def node(token: str) -> ox.NamedNode:
    return ox.NamedNode(expand(token))


def by_subject(triples: Iterable[Triple]) -> dict[str, list[Triple]]:
    """The triples of each subject, with the subjects in the order of their first triple."""
    groups: dict[str, list[Triple]] = {}
    for subject, run in groupby(triples, itemgetter(0)):
        groups.setdefault(subject, []).extend(run)
    return groups


def turtle(triples: Iterable[Triple]) -> str:
    return "".join(
        f"{subject} "
        + " ;\n    ".join([f"{predicate} {value}" for _, predicate, value in group])
        + " .\n"
        for subject, group in by_subject(triples).items()
    )


def trig(graph: str, triples: Iterable[Triple]) -> str:
    body = turtle(triples)
    return f"{graph} {{\n{body}}}\n" if body else ""


def quads(document: str) -> Iterator[ox.Quad]:
    """Parse what `trig` or `turtle` wrote into Oxigraph's quads. Consume them on this thread."""
    yield from ox.parse(PROLOGUE + document, ox.RdfFormat.TRIG, lenient=True)
