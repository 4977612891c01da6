"""Logging in trades a token for a cookie that holds it, out of reach of any script."""

from fastapi import Request, Response

from deedlog_services.gateway.access.authentication import COOKIE, bearer, check_site
from deedlog_services.gateway.access.rights import Caller


async def log_in(request: Request, caller: Caller) -> Response:
    """Put the request's bearer token in a cookie. An open ledger needs none, and sets none."""
    check_site(request)
    answer = Response(status_code=204)
    if caller.grant and (token := bearer(request)):
        secure = request.url.scheme == "https"
        # Lax, so that a link to an episode works. Whatever writes also checks the site.
        answer.set_cookie(COOKIE, token, secure=secure, httponly=True, samesite="lax")
    return answer


async def log_out() -> Response:
    """Delete the token's cookie, and redirect to the first page."""
    answer = Response(status_code=303, headers={"Location": "/"})
    answer.delete_cookie(COOKIE, httponly=True)
    return answer
