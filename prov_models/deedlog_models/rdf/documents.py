"""PROV-JSON, PROV-N and PROV-XML, from the same triples as the RDF formats.

Documents are built through prov's API, because its RDF reader drops and swaps agents.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import chain
from typing import Any

from prov.identifier import Namespace, QualifiedName
from prov.model import ProvBundle, ProvDocument

from deedlog_models.rdf.mapping import Description
from deedlog_models.rdf.terms import PREFIXES, TYPE, is_iri, read_literal

_NAMESPACES = {prefix: Namespace(prefix, PREFIXES[prefix]) for prefix in ("dl", "id", "prov")}
_READERS: dict[str | None, Any] = {
    None: str,
    "xsd:integer": int,
    "xsd:double": float,
    "xsd:boolean": lambda text: text == "true",
    "xsd:dateTime": datetime.fromisoformat,
}
# Each plain relation's method in prov, and the predicate that marks it as inferred.
_RELATIONS = {
    "prov:wasInformedBy": ("communication", "dl:inferredInformant"),
    "prov:used": ("usage", "dl:inferredUse"),
    "prov:wasDerivedFrom": ("derivation", "dl:inferredSource"),
    "prov:wasGeneratedBy": ("generation", ""),
    "prov:wasAttributedTo": ("attribution", ""),
    "prov:wasInfluencedBy": ("influence", ""),
    "prov:specializationOf": ("specialization", ""),
}
_MARKS = {mark for _, mark in _RELATIONS.values()}
_ELEMENTS = ("prov:Activity", "prov:Entity", "prov:Agent")
Node = dict[str, list[str]]


def write(
    format: str, descriptions: Iterable[Description], checkpoint: str, *, bundled: bool
) -> Iterator[str]:
    """One document. If `bundled`, each episode is a bundle in it that stands by itself."""
    document = _document()
    attributes = [(_name("prov:type"), _name("dl:Export")), (_name("dl:checkpoint"), checkpoint)]
    document.entity(_name("id:export"), attributes)
    if not bundled:
        for described in descriptions:
            _fill(document, described)
        yield _serialise(document, format) + "\n"
        return
    closing, comma = {"provjson": "}", "provn": "endDocument"}.get(format, "</prov:document>"), ""
    yield _serialise(document, format).removesuffix(closing)
    if format == "provjson":
        yield ', "bundle": {'
    for described in descriptions:
        document = _document()
        _fill(document.bundle(_name(described.graph)), described)
        text = _serialise(document, format)
        if format == "provjson":
            yield f"{comma}\n{json.dumps(json.loads(text)['bundle'], ensure_ascii=False)[1:-1]}"
            comma = ","
        else:
            opening = "bundle " if format == "provn" else "<prov:bundleContent"
            yield "  " + text[text.index(opening) :].removesuffix(closing)
    yield "\n}}\n" if format == "provjson" else f"{closing}\n"


def _document() -> ProvDocument:
    return ProvDocument(namespaces=[_NAMESPACES["dl"], _NAMESPACES["id"]])


def _serialise(document: ProvDocument, format: str) -> str:
    if format == "provn":
        return document.get_provn().rstrip()
    return str(document.serialize(format=format.removeprefix("prov"))).rstrip()


def _name(token: str) -> QualifiedName:
    prefix, _, local = token.partition(":")
    return QualifiedName(_NAMESPACES[prefix], local)


def _value(token: str) -> Any:
    if is_iri(token):
        return _name(token)
    text, datatype = read_literal(token)
    return _READERS[datatype](text)


def _first_value(node: Node, predicate: str) -> Any:
    return _value(node[predicate][0]) if predicate in node else None


def _attributes(node: Node) -> list[tuple[QualifiedName, Any]]:
    return [
        (_name(predicate), _value(token))
        for predicate, tokens in node.items()
        if predicate.startswith("dl:") and predicate not in _MARKS
        for token in tokens
    ]


def _fill(bundle: ProvBundle, described: Description) -> None:
    nodes: dict[str, Node] = defaultdict(dict)
    borrowed = chain.from_iterable(described.borrowed.values())
    for subject, predicate, token in chain(described.own, described.shared, borrowed):
        nodes[subject].setdefault(predicate, []).append(token)
    for subject, node in nodes.items():
        if "prov:Association" not in node[TYPE] and "prov:Delegation" not in node[TYPE]:
            _element(bundle, _name(subject), node)
            _relations(bundle, _name(subject), node, nodes)


def _element(bundle: ProvBundle, name: QualifiedName, node: Node) -> None:
    attributes = [
        (_name("prov:type"), _name(rdf_class))
        for rdf_class in node[TYPE]
        if rdf_class not in _ELEMENTS
    ]
    attributes += [(_name("prov:label"), _value(label)) for label in node.get("rdfs:label", ())]
    attributes += _attributes(node)
    if "prov:Activity" in node[TYPE]:
        times = _first_value(node, "prov:startedAtTime"), _first_value(node, "prov:endedAtTime")
        bundle.activity(name, *times, attributes)
    elif "prov:Agent" in node[TYPE]:
        bundle.agent(name, attributes)
    else:  # a role too, since PROV-DM has no other element that could carry its label
        bundle.entity(name, attributes)


def _relations(bundle: ProvBundle, name: QualifiedName, node: Node, nodes: dict[str, Node]) -> None:
    for predicate, (method, mark) in _RELATIONS.items():
        inferred = set(node.get(mark, ()))
        for other in node.get(predicate, ()):
            basis = {"other_attributes": {"dl:basis": "inferred"}} if other in inferred else {}
            getattr(bundle, method)(name, _name(other), **basis)
    for id in node.get("prov:qualifiedAssociation", ()):
        link = nodes[id]
        roles = [(_name("prov:role"), _name(role)) for role in link.get("prov:hadRole", ())]
        agent, plan = _first_value(link, "prov:agent"), _first_value(link, "prov:hadPlan")
        bundle.association(name, agent, plan, _name(id), roles + _attributes(link))
    for id in node.get("prov:qualifiedDelegation", ()):
        link = nodes[id]
        responsible, activity = (
            _first_value(link, "prov:agent"),
            _first_value(link, "prov:hadActivity"),
        )
        bundle.delegation(name, responsible, activity, _name(id), _attributes(link))
