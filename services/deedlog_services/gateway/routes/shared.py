"""The link that is sent to a customer: the user view of their episodes, with no login."""

import asyncio
from functools import partial
from itertools import islice
from urllib.parse import quote

from fastapi import APIRouter, Response

from deedlog.errors import DeedlogError, NotFound, status_of
from deedlog.format.records import Record
from deedlog_services.gateway.access.rights import Right, needs
from deedlog_services.gateway.access.scopes import all_opened, opened, reader_of
from deedlog_services.gateway.context import Context, Gateway
from deedlog_services.gateway.routes.packets import formatted_response, view_of
from deedlog_services.gateway.wire import PathName
from deedlog_services.pages.blocks import Block, LinkList, NavigationLinks, Page, Text

router = APIRouter(include_in_schema=False)
_OPEN = needs(Right.OPEN)  # the rate limit is charged to the token in the link
_MAX_LISTED = 100
_NOTHING_YET = "Nothing is on record for you yet."
_STILL_READING = "The latest activity is still being read, so some may be missing. Look again soon."
# The address is a secret.
_PRIVATE_HEADERS = {"Referrer-Policy": "no-referrer", "X-Robots-Tag": "noindex"}
_ERROR_TEXTS = {
    404: "There is nothing at this link. It may have expired; ask whoever sent it for a new one.",
    503: "This page cannot be shown just now. Try again in a minute.",
}


@router.get("/shared/{token}", dependencies=_OPEN)
async def all_shared(gateway: Gateway, token: str) -> Response:
    """List the episodes that a link opens. If there is only one, show it instead."""
    return await _answer(gateway, token, None)


@router.get("/shared/{token}/{episode}", dependencies=_OPEN)
async def one_shared(gateway: Gateway, token: str, episode: PathName) -> Response:
    """Show the user view of one episode that a link opens."""
    return await _answer(gateway, token, episode)


async def _answer(gateway: Context, token: str, episode: str | None) -> Response:
    try:
        answer = await _shared_page(gateway, token, episode)
    except DeedlogError as error:
        status = 404 if status_of(error) == 404 else 503
        answer = _page(Text(_ERROR_TEXTS[status], "plain"))
        answer.status_code = status
    answer.headers.update(_PRIVATE_HEADERS)
    return answer


async def _shared_page(gateway: Context, token: str, episode: str | None) -> Response:
    grant = gateway.authenticator.grants.of_token(token)
    # URLs get copied and logged, so only a token with a limited scope works in one.
    if not (grant and grant.state == "live" and (scope := grant.scope)):
        raise NotFound("no such link")
    gateway.authenticator.spend(grant.id)
    reader = reader_of(gateway, scope, token)
    if episode is not None:
        name = await opened(gateway, scope, token, episode)
        ways = NavigationLinks(("All that is on record for you", f"../{token}"))
        return await view_of(gateway, name, "user", "html", ways=ways, reader=reader)
    first_records = await asyncio.to_thread(
        lambda: list(islice(all_opened(gateway, scope, token), _MAX_LISTED))
    )
    # Whose a trace is becomes known only once the bridge has read it.
    may_lack_some = scope.kind == "subject" and "bridge" in await gateway.followers_with_work()
    if len(first_records) == 1 and not may_lack_some:
        return await view_of(gateway, first_records[0].event.episode, "user", "html", reader=reader)
    links = [
        (_label(first), f"{token}/{quote(first.event.episode, safe='')}") for first in first_records
    ]
    blocks: list[Block] = [LinkList(links)] if links else []
    if may_lack_some or not links:
        blocks.append(Text(_STILL_READING if may_lack_some else _NOTHING_YET, "plain"))
    return _page(*blocks)


def _label(first: Record) -> str:
    return f"{first.header.recorded_at[:10]}, reference {first.event.episode}"


def _page(*blocks: Block) -> Response:
    return formatted_response(list(blocks), partial(Page, "What happened, and why", ""), "html")
