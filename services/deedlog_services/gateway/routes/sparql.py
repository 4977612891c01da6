"""The SPARQL 1.1 Protocol, read-only, with the named queries and the graph's own documents."""

from dataclasses import asdict
from typing import Annotated, Any
from urllib.parse import parse_qsl

from fastapi import HTTPException, Query, Request, Response
from pydantic import BaseModel, Field, ValidationError

from deedlog.answers.episodes import NamedQueries
from deedlog.errors import InvalidInput
from deedlog.events import describe
from deedlog_models.rdf import published, queries
from deedlog_models.rdf.formats import GRAPH_FORMATS
from deedlog_models.rdf.terms import PREFIXES
from deedlog_services.gateway import graph_client
from deedlog_services.gateway.access.rights import Right, needs
from deedlog_services.gateway.context import Context, Gateway
from deedlog_services.gateway.negotiation import accepted
from deedlog_services.gateway.wire import PathName, api, read_body

router = api("sparql")
MAX_QUERY_BYTES = 1 << 20
_FORM, _DIRECT = "application/x-www-form-urlencoded", "application/sparql-query"
_READ_ONLY = "the endpoint is read-only, so updates are refused; record events to change the graph"
_TEXT = {"schema": {"type": "string"}}
_FIELDS = {"schema": {"type": "object", "properties": {"query": {"type": "string"}}}}
_RDF: dict[str, Any] = {"response_class": Response}


class _Options(BaseModel):
    """The parameters of a query request that are Deedlog's own, and not the protocol's."""

    format: str | None = None
    wait: bool = True
    timeout: float | None = Field(None, gt=0, le=3600)


@router.get(
    "/sparql",
    dependencies=needs(Right.READ, costly=True, across=True),
    openapi_extra={"parameters": [{"name": "query", "in": "query", **_TEXT}]},
    **_RDF,
)
async def sparql(gateway: Gateway, request: Request) -> Response:
    """A query's results, or without any parameter the service description."""
    if fields := _parse_form(request.scope["query_string"]):
        return await _run(gateway, request, fields)
    try:
        return _document(request, published.service_description(str(request.url)))
    except ValueError as error:
        raise InvalidInput(f"the request's Host is not valid: {error}") from None


@router.post(
    "/sparql",
    dependencies=needs(Right.READ, costly=True, across=True),
    openapi_extra={"requestBody": {"content": {_DIRECT: _TEXT, _FORM: _FIELDS}}},
    **_RDF,
)
async def sparql_by_post(gateway: Gateway, request: Request) -> Response:
    """The results of a query that is the body, or a field of a form."""
    media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if media_type == "application/sparql-update":
        raise InvalidInput(_READ_ONLY)
    if media_type not in (_FORM, _DIRECT):
        raise HTTPException(415, f"send a query as {_DIRECT} or as {_FORM}")
    body = await read_body(request, MAX_QUERY_BYTES)
    fields = _parse_form(body) if media_type == _FORM else [("query", _decode_utf8(body))]
    return await _run(gateway, request, _parse_form(request.scope["query_string"]) + fields)


@router.get("/v1/queries", dependencies=needs(Right.READ))
async def named_queries() -> NamedQueries:
    """The named queries, and the prefixes that every query may use without declaring them."""
    listed = [asdict(query) for query in queries.QUERIES.values()]
    return {"queries": listed, "prefixes": PREFIXES, "next": None}


@router.get("/v1/queries/{name}", dependencies=needs(Right.READ, costly=True, across=True), **_RDF)
async def named_query(
    gateway: Gateway,
    request: Request,
    name: PathName,
    format: Annotated[str | None, Query(description="json, xml, csv or tsv")] = None,
    wait: graph_client.Wait = True,
    timeout: graph_client.Timeout = None,
) -> Response:
    """A named query's results. Every other parameter of the request is one of the query's."""
    given = _parse_form(request.scope["query_string"])
    values = {key: value for key, value in given if key not in _Options.model_fields}
    fields = [(key, value) for key, value in given if key not in values]
    return await _run(gateway, request, [("query", queries.named(name).bind(values)), *fields])


@router.get("/v1/ontology", dependencies=needs(Right.READ), **_RDF)
async def ontology(request: Request) -> Response:
    """The `dl:` vocabulary, which extends PROV-O."""
    return _document(request, published.document("ontology"))


@router.get("/v1/shapes", dependencies=needs(Right.READ), **_RDF)
async def shapes(request: Request) -> Response:
    """SHACL shapes that the graph and every export of it satisfy."""
    return _document(request, published.document("shapes"))


async def _run(gateway: Context, request: Request, fields: list[tuple[str, str]]) -> Response:
    """Run the query in the SPARQL protocol's `fields` on the graph service."""

    def values(name: str) -> list[str]:
        return [value for key, value in fields if key == name]

    if values("update"):
        raise InvalidInput(_READ_ONLY)
    if len(values("query")) != 1:
        raise InvalidInput(f"give one 'query', not {len(values('query'))}")
    try:
        options = _Options.model_validate(dict(fields))
    except ValidationError as error:
        raise InvalidInput(describe(error)) from None
    arguments = {
        "query": values("query")[0].removeprefix("\ufeff"),
        "default_graphs": list(filter(None, values("default-graph-uri"))),
        "named_graphs": list(filter(None, values("named-graph-uri"))),
        "accepted": accepted(request.headers.get("accept"), options.format),
    }
    return await graph_client.query(gateway, "sparql", arguments, options.wait, options.timeout)


def _document(request: Request, turtle: str) -> Response:
    """Respond with a Turtle document, converted to the RDF format that the caller prefers."""
    wanted = accepted(request.headers.get("accept"), request.query_params.get("format"))
    media_type = next(
        (candidate for candidate in wanted if candidate in GRAPH_FORMATS.values()), "text/turtle"
    )
    return Response(published.convert(turtle, media_type), 200, {"Vary": "Accept"}, media_type)


def _parse_form(encoded: bytes) -> list[tuple[str, str]]:
    try:
        return parse_qsl(_decode_utf8(encoded), keep_blank_values=True, errors="strict")
    except UnicodeDecodeError:
        raise InvalidInput("the parameters are not percent-encoded UTF-8") from None


def _decode_utf8(body: bytes) -> str:
    try:
        return body.decode()
    except UnicodeDecodeError:
        raise InvalidInput("a query must be in UTF-8") from None
