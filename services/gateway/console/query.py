"""A SPARQL editor, with the named queries."""

from fastapi import Request, Response

from prov_models.rdf import queries
from prov_models.rdf.terms import PREFIXES
from services.gateway.console.api import ApiResult, Calls
from services.gateway.console.rendering import page

_ROWS = 500
_FIRST = "steps-by-agent"


async def query(request: Request, api: Calls, query: str = "", name: str = "") -> Response:
    """A named query's parameters are further parameters of the page."""
    named = None if query else queries.named(name or _FIRST)
    asked = request.query_params
    values = {key: asked.get(key, "") for key in (named.parameters if named else ())}
    text = named.bind({key: value for key, value in values.items() if value}) if named else query
    found = await api.get("/sparql", query=text) if query or name else ApiResult()
    return page(
        request,
        "query.html",
        queries=queries.QUERIES.values(),
        named=named,
        values=values,
        text=text,
        found=found,
        most=_ROWS,
        prefixes=PREFIXES,
    )
