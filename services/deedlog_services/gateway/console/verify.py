"""The page on which a browser checks a bundle by itself. Nothing is sent to the gateway."""

from fastapi import Request, Response

from deedlog_services.gateway.console.rendering import page


def verify(request: Request) -> Response:
    """The page that verifies a bundle in the browser."""
    return page(request, "verify.html")
