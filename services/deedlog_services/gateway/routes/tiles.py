"""The log as C2SP tlog-tiles, for any client of that standard.

Tiles of hashes are open to anyone, as the checkpoint is. Tiles of entries hold envelopes.
"""

from typing import Any

from fastapi import Response
from starlette.convertors import StringConvertor, register_url_convertor

from deedlog.tlog.tiles import Tile
from deedlog_services.gateway.access.rights import Right, needs
from deedlog_services.gateway.context import Context, Gateway
from deedlog_services.gateway.wire import api


class _Digits(StringConvertor):
    """A path segment of digits only, which keeps the open route from matching `entries`."""

    regex = "[0-9]+"


register_url_convertor("digits", _Digits())
router = api("log")
_BINARY = "application/octet-stream"
_TILE: dict[str, Any] = {"response_class": Response, "responses": {200: {"content": {_BINARY: {}}}}}
# A tile never changes, but its envelopes are not for a shared cache to hand out.
_CACHE = {"Cache-Control": "private, max-age=31536000, immutable"}


@router.get("/tile/entries/{path:path}", dependencies=needs(Right.READ), **_TILE)
def entry_tile(gateway: Gateway, path: str) -> Response:
    """Up to 256 leaves, at `N[.p/W]`. They hold no content."""
    return _serve(gateway, f"entries/{path}")


@router.get("/tile/{level:digits}/{path:path}", dependencies=needs(Right.OPEN), **_TILE)
def hash_tile(gateway: Gateway, level: str, path: str) -> Response:
    """Up to 256 hashes of one level, at `N[.p/W]`."""
    return _serve(gateway, f"{level}/{path}")


def _serve(gateway: Context, path: str) -> Response:
    return Response(gateway.log.tile(Tile.parse(f"tile/{path}")), 200, _CACHE, _BINARY)
