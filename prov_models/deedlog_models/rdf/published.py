"""The documents that describe the graph: its ontology, its shapes and its SPARQL endpoint."""

from importlib.resources import files
from typing import Literal

import pyoxigraph as ox

from deedlog_models.rdf.formats import GRAPH_FORMATS, TABLE_FORMATS
from deedlog_models.rdf.terms import PREFIXES


def document(name: Literal["ontology", "shapes"]) -> str:
    """The text of the ontology or of the SHACL shapes, in Turtle."""
    return files(__package__).joinpath(f"{name}.ttl").read_text("utf-8")


def service_description(endpoint: str) -> str:
    """SPARQL 1.1 Service Description, in Turtle. Raises ValueError if `endpoint` is no IRI."""
    formats = [
        ox.QueryResultsFormat.from_media_type(media_type) for media_type in TABLE_FORMATS.values()
    ]
    graphs = [ox.RdfFormat.from_media_type(media_type) for media_type in GRAPH_FORMATS.values()]
    iris = ", ".join(f"<{format.iri}>" for format in (*formats, *graphs) if format)
    return f"""@prefix sd: <http://www.w3.org/ns/sparql-service-description#> .
{ox.NamedNode(endpoint)} a sd:Service ;
    sd:endpoint {ox.NamedNode(endpoint)} ;
    sd:supportedLanguage sd:SPARQL11Query ;
    sd:feature sd:UnionDefaultGraph ;
    sd:resultFormat {iris} .
"""


def convert(turtle: str, media_type: str) -> bytes:
    """Convert a Turtle document to the RDF format with this media type."""
    if media_type == "text/turtle":
        return turtle.encode()
    triples = ox.parse(turtle, ox.RdfFormat.TURTLE)
    format = ox.RdfFormat.from_media_type(media_type)
    return ox.serialize(triples, format=format, prefixes=PREFIXES) or b""
