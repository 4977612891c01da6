"""The API's own descriptions."""

from fastapi import APIRouter, Request

from services.gateway import asyncapi
from services.gateway.access.rights import Right, needs
from services.gateway.context import Gateway
from services.gateway.wire import Json

router = APIRouter(tags=["documents"])
_TOKEN = {
    "type": "http",
    "scheme": "bearer",
    "description": "From `deedlog token create`. An open ledger needs none.",
}


@router.get("/openapi.json", dependencies=needs(Right.ENTER))
def openapi(request: Request) -> Json:
    """The HTTP routes, as OpenAPI."""
    document = request.app.openapi()
    components = document.get("components", {}) | {"securitySchemes": {"token": _TOKEN}}
    return Json(document | {"components": components, "security": [{"token": []}, {}]})


@router.get("/asyncapi.json", dependencies=needs(Right.ENTER))
def bus(gateway: Gateway) -> Json:
    """The NATS subjects, as AsyncAPI."""
    return Json(asyncapi.document(gateway.settings.subjects))
