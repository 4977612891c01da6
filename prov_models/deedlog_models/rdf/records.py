"""The triples that follow from one record alone, and so never change."""

from typing import Any

from deedlog.events import Head
from deedlog.format.records import Record
from deedlog.log import Log, about
from deedlog_models.episodes.conclusions import LINK, OPINION, kind_of, subject_of
from deedlog_models.rdf.terms import TYPE, Triple, iri, literal, moment

_CONCLUSIONS = {
    "evaluation": "dl:Evaluation",
    "explanation": "dl:Explanation",
    "packet": "dl:Packet",
    LINK: "dl:InferredLink",
    OPINION: "dl:Opinion",
}
_FACTS: dict[str, tuple[str, Any]] = {
    "outcome": ("dl:evaluatedOutcome", str),
    "pei": ("dl:pei", float),
    "pei_basis": ("dl:peiBasis", str),
    "frr": ("dl:frr", float),
    "ti": ("dl:ti", float),
    "certified": ("dl:certified", bool),
}


def record_pairs(record: Record) -> list[tuple[str, str]]:
    """The predicates and values that lead from a node back to its record."""
    return [
        ("dl:id", literal(record.event.id)),
        ("dl:index", str(record.index)),
        ("dl:source", literal(record.header.source)),
        ("dl:recordedAt", moment(record.header.recorded_at)),
    ]


def conclusion(record: Record) -> list[Triple]:
    """A conclusion's triples. They go in the graph of its episode."""
    if (name := subject_of(record)) is None:
        return []
    event = record.event
    pairs = [
        (TYPE, rdf_class)
        for rdf_class in (_CONCLUSIONS[kind_of(event)], "dl:Conclusion", "prov:Entity")
    ]
    pairs += [
        (predicate, iri("episode", name)) for predicate in ("dl:about", "prov:wasInfluencedBy")
    ]
    pairs += record_pairs(record)
    heads = [
        citation
        for citation in event.evidence
        if isinstance(citation, Head) and citation.episode == name
    ]
    pairs.append(("dl:head", literal(max(citation.head for citation in heads))))
    for fact, (predicate, kind) in _FACTS.items() if event.type == "evaluation" else ():
        value: Any = (event.facts or {}).get(fact)
        if type(value) is kind or (kind is float and type(value) is int):
            pairs.append((predicate, literal(kind(value))))
    return [(iri("conclusion", name, event.id), *pair) for pair in pairs]


def conclusions(log: Log, name: str) -> dict[Triple, None]:
    """The triples of every conclusion about an episode."""
    records = log.episode(about(name), content=False)
    return {triple: None for record in records for triple in conclusion(record)}
