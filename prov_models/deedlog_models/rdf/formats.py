"""The formats of exports and of query results. This module loads nothing heavy."""

from typing import NamedTuple

from deedlog.errors import InvalidInput


class ExportFormat(NamedTuple):
    """The media type and the file extension of an export format."""

    media_type: str
    extension: str


FORMATS = {
    "turtle": ExportFormat("text/turtle", "ttl"),
    "trig": ExportFormat("application/trig", "trig"),
    "nquads": ExportFormat("application/n-quads", "nq"),
    "jsonld": ExportFormat("application/ld+json", "jsonld"),
    "rdfxml": ExportFormat("application/rdf+xml", "rdf"),
    "provjson": ExportFormat("application/json", "json"),
    "provn": ExportFormat("text/provenance-notation", "provn"),
    "provxml": ExportFormat("application/provenance+xml", "provx"),
    "dot": ExportFormat("text/vnd.graphviz", "dot"),
    "mermaid": ExportFormat("text/vnd.mermaid", "mmd"),
}


def format_named(name: str) -> str:
    """The key of `FORMATS` for a name in any usual spelling: `JSON-LD`, `PROV-N`, `ttl`."""
    plain = "".join(filter(str.isalnum, name.lower()))
    for key, format in FORMATS.items():
        if plain in (key, format.extension):
            return key
    raise InvalidInput(f"there is no format {name[:64]!r}; there are {', '.join(FORMATS)}")


# What a SPARQL query's results can be written as, with the default first.
TABLE_FORMATS = {
    "json": "application/sparql-results+json",
    "xml": "application/sparql-results+xml",
    "csv": "text/csv",
    "tsv": "text/tab-separated-values",
}
GRAPH_FORMATS = {
    "turtle": "text/turtle",
    "rdfxml": "application/rdf+xml",
    "ntriples": "application/n-triples",
    "jsonld": "application/ld+json",
}
