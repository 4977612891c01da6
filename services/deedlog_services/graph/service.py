"""Runs the graph service."""

import asyncio
import ipaddress
import secrets
import socket

from deedlog_services.graph.app import create_app
from deedlog_services.graph.exporting import Exporter
from deedlog_services.graph.follower import GraphFollower
from deedlog_services.graph.pool import QueryWorkerPool
from deedlog_services.graph.projection import PARTS, VERSION
from deedlog_services.graph.settings import GraphSettings as Settings
from deedlog_services.runtime.bus import connect
from deedlog_services.runtime.following.analyser import shared_analyser
from deedlog_services.runtime.following.bookmark import Bookmark
from deedlog_services.runtime.following.follower import wait_for_charter
from deedlog_services.runtime.sockets import address, listen
from deedlog_services.runtime.web import serve_http


async def serve(settings: Settings) -> None:
    flag = "DEEDLOG_GRAPH_HTTP"
    with listen(*address(settings.graph_http, flag=flag, lowest_port=0), flag=flag) as listener:
        analyser = shared_analyser(settings)
        log = analyser.log
        async with connect(settings, "graph") as bus:
            await wait_for_charter(analyser.store, bus, settings)
            bookmark = await asyncio.to_thread(Bookmark, settings, "graph", log, VERSION, PARTS)
            # Only who may ask for this service's status on the bus learns the secret.
            secret = secrets.token_urlsafe(32)
            endpoint = {"url": settings.graph_url or _url(listener), "secret": secret}
            follower = await asyncio.to_thread(GraphFollower, log, bookmark, settings, endpoint)
            pool = QueryWorkerPool(bookmark.folder / "scratch", settings)
            exporter = Exporter(settings, analyser.store, bookmark.folder / "scratch")
            app = create_app(follower, exporter, pool, secret)
            serving = asyncio.create_task(serve_http(app, listener))
            try:
                await follower.follow(bus)
            finally:
                serving.cancel()
                await asyncio.wait([serving])
                await pool.close()


def _url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    if ipaddress.ip_address(host).is_unspecified:
        host = socket.gethostname()
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
