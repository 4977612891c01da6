"""Routes for explanation packets, the release gate and agents' readiness.

The explainer makes the packets. The gateway makes each reader's view of them.
"""

import asyncio
from collections.abc import Callable, Collection
from typing import Annotated, Any, Literal, TypeVar

from fastapi import Query, Request, Response

from deedlog.answers.gate import GateAnswer
from deedlog.answers.log import Json
from deedlog.answers.packets import PacketView
from deedlog.answers.reports import Readiness
from deedlog.errors import Refused
from deedlog.events import Name
from deedlog_ledger.custody.bundling import make_bundle
from deedlog_ledger.folder import Folder
from deedlog_ledger.store import SignedLog
from deedlog_models.packets import views
from deedlog_models.packets.contents import PacketSubject
from deedlog_models.packets.facts import HeldPacket
from deedlog_models.packets.schema import schema
from deedlog_models.questions import AboutEpisode, GateQuestion, Proposal, ReadinessQuestion
from deedlog_services.gateway.access import access_log
from deedlog_services.gateway.access.rights import Caller, Right, needs
from deedlog_services.gateway.access.scopes import opened, reader_of
from deedlog_services.gateway.console.rendering import is_browsing
from deedlog_services.gateway.console.wording import url
from deedlog_services.gateway.context import Context, Gateway
from deedlog_services.gateway.episode_names import current_name
from deedlog_services.gateway.wire import PathName, StrictJson, api
from deedlog_services.pages import packet_layout
from deedlog_services.pages.blocks import CONTENT_POLICY, NavigationLinks, Page
from deedlog_services.runtime import queries

router = api("packets")
_T = TypeVar("_T")
Format = Literal["json", "markdown", "html"]
PAGES: dict[int | str, dict[str, Any]] = {200: {"content": {"text/markdown": {}, "text/html": {}}}}


@router.get(
    "/v1/episodes/{episode}/packet",
    dependencies=needs(Right.VIEW, costly=True),
    responses=PAGES,
    response_model=PacketView,
)
async def packet(
    request: Request,
    gateway: Gateway,
    caller: Caller,
    episode: PathName,
    view: views.View = "developer",
    agent: Annotated[Name | None, Query(description="One agent's packet, not the team's.")] = None,
    format: Format = "json",
) -> Response:
    """One reader's view of the packet. As JSON, the `auditor` view verifies offline."""
    if view not in views.OPEN_VIEWS:
        if Right.READ not in caller.rights:
            raise Refused(f"this token opens only the views {' and '.join(views.OPEN_VIEWS)}")
        if caller.grant:  # these views hand evidence out, as a bundle does
            await access_log.record_request(gateway, caller.grant, request)
    scope = caller.grant.scope if caller.grant else None
    episode = await opened(gateway, scope, caller.token, episode)
    ways = navigation_links(request, "The episode", url("/episodes/{}", episode))
    reader = reader_of(gateway, scope, caller.token)
    return await view_of(gateway, episode, view, format, agent, ways, reader)


async def view_of(
    gateway: Context,
    episode: str,
    view: views.View,
    format: Format,
    agent: str | None = None,
    ways: NavigationLinks | None = None,
    reader: Collection[str] = (),
) -> Response:
    """Respond with one view of the episode's current packet. The caller has checked access."""
    held, folder = await _current_packet(gateway, episode), gateway.settings.folder
    arguments = folder, episode, held, view, format, agent, ways, tuple(reader)
    return await gateway.read_episode(episode, _render_view, *arguments)


def _render_view(
    log: SignedLog,
    folder: Folder,
    episode: str,
    packet: HeldPacket,
    view: views.View,
    format: Format,
    agent: str | None,
    ways: NavigationLinks | None,
    reader: Collection[str],
) -> Response:
    shown: Any = views.view(PacketSubject(log, episode, packet, agent), view, reader)
    if view == "auditor":
        shown = make_bundle(folder, log, [episode], members=shown)
    return formatted_response(shown, packet_layout.page, format, ways)


@router.post("/v1/episodes/{episode}/gate", dependencies=needs(Right.CONSULT, costly=True))
async def gate(gateway: Gateway, episode: PathName, proposal: Proposal | None = None) -> GateAnswer:
    """Judge a proposed outcome before its release, and record the verdict."""
    fields = dict(proposal or {})
    if proposal:
        fields |= proposal.model_dump(include={"cites"})
        fields = await asyncio.to_thread(gateway.redaction.value, fields)
    question = GateQuestion(episode=await current_name(gateway, episode), **fields)
    return await gateway.ask(queries.GATE, question)


@router.get("/v1/schemas/packet", dependencies=needs(Right.ENTER))
def packet_schema() -> Json:
    """The JSON Schema of a packet's views."""
    return schema()


@router.get("/v1/readiness", dependencies=needs(Right.READ, costly=True, across=True))
async def agents(gateway: Gateway, asked: Annotated[ReadinessQuestion, Query()]) -> Readiness:
    """What each agent records, what it used but never declared, and its reads of bad memory."""
    return await gateway.bus.ask(queries.READINESS, asked)


def navigation_links(request: Request, words: str, back: str) -> NavigationLinks | None:
    """The links of a page: one to `back` and, if the caller is logged in, one to log out.

    It is None unless the client is a browser, since other clients may save the page as a file.
    """
    log_out = "/logout" if request.state.caller.grant else None
    return NavigationLinks((words, back), log_out) if is_browsing(request) else None


def formatted_response(
    value: _T, layout: Callable[[_T], Page], format: Format, ways: NavigationLinks | None = None
) -> Response:
    """Respond with `value` as JSON, or with the page that `layout` makes of it."""
    if format == "json":
        return StrictJson(value)
    page = layout(value)
    text = page.html(ways) if format == "html" else page.markdown()
    headers = {"Content-Security-Policy": CONTENT_POLICY, "X-Content-Type-Options": "nosniff"}
    return Response(text, headers=headers, media_type=f"text/{format}")


async def _current_packet(gateway: Context, name: str) -> HeldPacket:
    """The episode's up-to-date packet. It waits for an evaluation that is due, and its packet."""
    await gateway.evaluated(name)
    if found := await asyncio.to_thread(HeldPacket.holding, gateway.log, name):
        return found
    answer = await gateway.ask(queries.PACKET, AboutEpisode(episode=name))
    if answer["facts"]:
        return HeldPacket(answer["facts"], None)
    return HeldPacket.of(await asyncio.to_thread(gateway.log.record, answer["index"] or 0))
