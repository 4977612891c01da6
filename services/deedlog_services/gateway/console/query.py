"""A SPARQL editor, with the named queries."""

import re
from dataclasses import replace

from fastapi import Request, Response

from deedlog.errors import InvalidInput
from deedlog_models.rdf import queries
from deedlog_models.rdf.terms import PREFIXES
from deedlog_services.gateway.console.api import ApiResult, Calls
from deedlog_services.gateway.console.rendering import page

_MAX_ROWS = 500
_DEFAULT_QUERY = "steps-by-agent"


async def query(request: Request, api: Calls, query: str = "", name: str = "") -> Response:
    """The SPARQL editor's page, with the results of the query if its text or name was given.

    A named query takes its parameters from the page's URL. They also apply after the query's text
    has been edited.
    """
    named = queries.named(name or _DEFAULT_QUERY) if name or not query else None
    asked = request.query_params
    values = {key: asked.get(key, "") for key in (named.parameters if named else ())}
    given = {key: value.strip() for key, value in values.items() if value.strip()}
    bound = text = query.replace("\r\n", "\n") or (named.query if named else "")
    try:
        bound = replace(named, query=text).bind(given) if named else text
        found = await api.get("/sparql", query=bound) if query or name else ApiResult()
    except InvalidInput as error:
        found = ApiResult(None, str(error), 400)
    return page(
        request,
        "query.html",
        queries=queries.QUERIES.values(),
        named=named,
        values=values,
        text=text,
        bound=bound,
        is_edited=named and text.strip() != named.query.strip(),
        mistake=_error_location(bound, found.trouble or ""),
        found=found,
        most=_MAX_ROWS,
        prefixes=PREFIXES,
    )


def _error_location(query: str, trouble: str) -> tuple[int, str, str, str] | None:
    """Locate a syntax error: its line number, and the text before, at and after the bad word."""
    if not (place := re.search(r": at line (\d+), column (\d+), ", trouble)):
        return None
    line, column = query.split("\n")[int(place[1]) - 1], int(place[2]) - 1
    word = re.split(r"\s", line[column:])[0]
    return int(place[1]), line[:column], word or " ", line[column + len(word) :]
