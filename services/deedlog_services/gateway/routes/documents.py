"""Routes for the OpenAPI and AsyncAPI documents that describe the gateway and the bus."""

from fastapi import Request
from pydantic import TypeAdapter

from deedlog.answers.log import Json, Problem
from deedlog_services.gateway.access.rights import Right, needs
from deedlog_services.gateway.context import Gateway
from deedlog_services.gateway.wire import api

router = api("documents")
_TOKEN = {
    "type": "http",
    "scheme": "bearer",
    "description": "From `deedlog token create`. An open ledger needs none.",
}


@router.get("/openapi.json", dependencies=needs(Right.ENTER))
def openapi(request: Request) -> Json:
    """The HTTP routes, as OpenAPI."""
    document: Json = request.app.openapi()
    document["components"]["schemas"]["Problem"] = TypeAdapter(Problem).json_schema()
    components = document.get("components", {}) | {"securitySchemes": {"token": _TOKEN}}
    return document | {"components": components, "security": [{"token": []}, {}]}


@router.get("/asyncapi.json", dependencies=needs(Right.ENTER))
def bus(gateway: Gateway) -> Json:
    """The NATS subjects, as AsyncAPI."""
    from deedlog_services.gateway import asyncapi  # FastStream is slow to load

    return asyncapi.document(gateway.settings.subjects)
