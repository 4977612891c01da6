"""The link that is sent to a customer: the user view of their episodes, with no login."""

import asyncio
from itertools import islice
from urllib.parse import quote

from fastapi import APIRouter, Response

from deedlog.errors import DeedlogError, NotFound, status_of
from deedlog.format.records import Record
from deedlog_services.gateway.access.rights import Right, needs
from deedlog_services.gateway.access.scopes import all_opened, opened, reader_of
from deedlog_services.gateway.context import Context, Gateway
from deedlog_services.gateway.routes.packets import laid_out, view_of
from deedlog_services.gateway.wire import PathName
from deedlog_services.pages.blocks import Block, LinkList, NavigationLinks, Page, Text

router = APIRouter(include_in_schema=False)
_OPEN = needs(Right.OPEN)  # a link's own token is charged
_LISTED = 100
_UNSEEN = {"Referrer-Policy": "no-referrer", "X-Robots-Tag": "noindex"}  # the address is a secret
_TROUBLE = {
    404: "There is nothing at this link. It may have expired; ask whoever sent it for a new one.",
    503: "This page cannot be shown just now. Try again in a minute.",
}


@router.get("/shared/{token}", dependencies=_OPEN)
async def all_shared(gateway: Gateway, token: str) -> Response:
    return await _answer(gateway, token, None)


@router.get("/shared/{token}/{episode}", dependencies=_OPEN)
async def one_shared(gateway: Gateway, token: str, episode: PathName) -> Response:
    return await _answer(gateway, token, episode)


async def _answer(gateway: Context, token: str, episode: str | None) -> Response:
    try:
        answer = await _shown(gateway, token, episode)
    except DeedlogError as error:
        status = 404 if status_of(error) == 404 else 503
        answer = _page(Text(_TROUBLE[status], "plain"))
        answer.status_code = status
    answer.headers.update(_UNSEEN)
    return answer


async def _shown(gateway: Context, token: str, episode: str | None) -> Response:
    grant = gateway.authenticator.grants.of_token(token)
    # An address is copied and logged, so no token that opens more works in one.
    if not (grant and grant.state == "live" and (scope := grant.scope)):
        raise NotFound("no such link")
    gateway.authenticator.spend(grant.id)
    reader = reader_of(gateway, scope, token)
    if episode is not None:
        name = await opened(gateway, scope, token, episode)
        ways = NavigationLinks(("All that is on record for you", f"../{token}"))
        return await view_of(gateway, name, "user", "html", ways=ways, reader=reader)
    found = await asyncio.to_thread(
        lambda: list(islice(all_opened(gateway, scope, token), _LISTED))
    )
    if len(found) == 1:
        return await view_of(gateway, found[0].event.episode, "user", "html", reader=reader)
    links = [(_label(each), f"{token}/{quote(each.event.episode, safe='')}") for each in found]
    return _page(LinkList(links) if links else Text("Nothing is on record for you yet.", "plain"))


def _label(first: Record) -> str:
    return f"{first.header.recorded_at[:10]}, reference {first.event.episode}"


def _page(block: Block) -> Response:
    return laid_out(block, lambda it: Page("What happened, and why", "", [it]), "html")
