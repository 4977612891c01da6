"""Runs a SPARQL query that can only read the store, and writes its results."""

import re
from collections.abc import Sequence
from itertools import product
from string import ascii_lowercase
from typing import IO, Any

import pyoxigraph as ox

from deedlog.errors import InvalidInput
from deedlog.io import spreadsheet
from deedlog_models.rdf.formats import GRAPH_FORMATS, TABLE_FORMATS
from deedlog_models.rdf.terms import PREFIXES
from deedlog_services.graph.mistakes import explained

# Only for a better message: no update is a query, so Oxigraph refuses them all.
_UPDATE = re.compile(
    r"(?:\s|#.*|(?:prefix[^<]*|base\s*)<[^>]*>)*+"
    r"(?:insert|delete|with|load|clear|drop|create|add|move|copy)\b",
    re.IGNORECASE,
)
_OF_GRAPHS = ("graph", "from")
_SIGNED = re.compile(r"[-+](?:\d++\.?\d*|\.\d+)(?:[eE][-+]?\d+)?", re.ASCII)


class NotAcceptable(InvalidInput):
    """The results cannot be given in any format that the caller accepts."""


def run(
    store: ox.Store,
    out: IO[bytes],
    is_named: bool = True,
    *,
    query: str,
    default_graphs: Sequence[str],
    named_graphs: Sequence[str],
    accepted: Sequence[str],
) -> str | None:
    """Write the results in the first accepted media type that fits them, and return that type.

    A store that is not `is_named` holds every graph's triples as its default graph. For a query
    that could tell the difference, it gives None.
    """
    # Oxigraph runs SERVICE over the network, and has no switch to stop it.
    if error := _needs_keyword(query, "service"):
        raise _malformed(query, error, "uses SERVICE, which is refused, or is not valid SPARQL")
    dataset: dict[str, Any] = {}
    if not is_named:
        if (
            default_graphs
            or named_graphs
            or any(_needs_keyword(query, keyword) for keyword in _OF_GRAPHS)
        ):
            if error := _syntax_error(query):
                raise _malformed(query, error, "is not valid SPARQL")
            return None
    elif default_graphs or named_graphs:
        dataset = {"default_graph": _graphs(default_graphs), "named_graphs": _graphs(named_graphs)}
    elif not _needs_keyword(query, "from"):  # the union would override the query's own dataset
        dataset = {"use_default_graph_as_union": True}
    try:
        results = store.query(query, prefixes=PREFIXES, **dataset)
        return _write(results, out, accepted)
    except SyntaxError as error:
        raise _malformed(query, error, "is not valid SPARQL") from None
    except RuntimeError as error:
        raise InvalidInput(f"the query cannot be evaluated: {error}") from None


def _needs_keyword(query: str, keyword: str) -> SyntaxError | None:
    """The error that a query gives once a word is no keyword, if it holds that word.

    Only Oxigraph's parser knows where it would see a keyword (`trueSERVICEx:q` is one). So the word
    is replaced by one that the query lacks, which changes nothing in a literal, name or comment.
    """
    hidden = _without(query, keyword)
    return None if hidden == query else _syntax_error(hidden)


def _without(query: str, keyword: str) -> str:
    """Replace every occurrence of a keyword by a word of the same length that the query lacks."""
    word = re.compile(keyword, re.IGNORECASE | re.ASCII)
    if not word.search(query):
        return query
    taken = set(re.findall(f"(?=({keyword[0]}q.{{{len(keyword) - 2}}}))", query.lower()))
    endings = map("".join, product(ascii_lowercase, repeat=len(keyword) - 2))
    others = (f"{keyword[0]}q{ending}" for ending in endings)
    other = next((candidate for candidate in others if candidate not in taken), None)
    if other is None:
        raise InvalidInput(f"the query cannot be checked for {keyword.upper()}; shorten it")

    def in_the_same_case(found: re.Match[str]) -> str:
        pairs = zip(found[0], other, strict=True)
        return "".join(
            replacement.upper() if original.isupper() else replacement
            for original, replacement in pairs
        )

    return word.sub(in_the_same_case, query)


def _syntax_error(query: str) -> SyntaxError | None:
    try:
        ox.Store().query(_without(query, "service"), prefixes=PREFIXES)
    except SyntaxError as error:
        return error
    except RuntimeError:
        pass  # it parsed
    return None


def _malformed(query: str, error: SyntaxError, what: str) -> InvalidInput:
    if _UPDATE.match(query):
        return InvalidInput("the endpoint is read-only, so updates are refused")
    return InvalidInput(f"the query {what}: {explained(query, error, _syntax_error)}")


def _graphs(iris: Sequence[str]) -> list[ox.NamedNode]:
    try:
        return [ox.NamedNode(iri) for iri in dict.fromkeys(iris)]
    except ValueError as error:
        raise InvalidInput(f"a graph's name must be an absolute IRI: {error}") from None


def _write(results: Any, out: IO[bytes], accepted: Sequence[str]) -> str:
    is_graph = isinstance(results, ox.QueryTriples)
    offered = (GRAPH_FORMATS if is_graph else TABLE_FORMATS).values()
    media_type = next((candidate for candidate in accepted if candidate in offered), None)
    if media_type is None:
        raise NotAcceptable(f"this query's results can be had as {', '.join(offered)}")
    if is_graph:
        try:
            ox.serialize(results, out, ox.RdfFormat.from_media_type(media_type), prefixes=PREFIXES)
        except OSError as error:
            if error.errno:  # the disk's fault, and not the format's
                raise
            raise NotAcceptable(f"the results cannot be written as {media_type}: {error}") from None
    elif media_type == "text/csv" and isinstance(results, ox.QuerySolutions):
        headings = [variable.value for variable in results.variables]
        for line in spreadsheet.lines(headings, ([*map(_cell, row)] for row in results)):
            out.write(line.encode())
    else:
        results.serialize(out, ox.QueryResultsFormat.from_media_type(media_type))
    return media_type


def _cell(term: Any) -> object:
    if not isinstance(term, ox.Literal):
        return term.value if isinstance(term, ox.NamedNode) else term and str(term)
    is_text = term.language or term.datatype.value.endswith("#string")
    is_signed = not is_text and _SIGNED.fullmatch(term.value)  # its sign starts no formula
    return spreadsheet.Numeral(term.value) if is_signed else term.value
