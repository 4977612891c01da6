"""Runs the gateway."""

import asyncio
import logging
import ssl
from collections.abc import Awaitable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from deedlog.errors import Misconfigured, VerificationFailed
from deedlog.policy import Witness
from deedlog.proofs import Checkpoint
from deedlog_ledger.cosignatures import Cosignatures
from deedlog_ledger.opening import storage_of
from deedlog_ledger.writing.published import PublishedFiles
from deedlog_services.gateway.access import access_log, consulting
from deedlog_services.gateway.administration import retention, witnessing
from deedlog_services.gateway.app import create_app, route_modules
from deedlog_services.gateway.context import Context
from deedlog_services.gateway.otlp import rpc
from deedlog_services.gateway.redacting import Redaction
from deedlog_services.gateway.settings import GatewaySettings as Settings
from deedlog_services.gateway.starting import UntilReady
from deedlog_services.runtime.bus import connect
from deedlog_services.runtime.election import Election
from deedlog_services.runtime.following.follower import wait_for_charter
from deedlog_services.runtime.instances import tracking_instances
from deedlog_services.runtime.jobs import kept_running
from deedlog_services.runtime.sockets import listen
from deedlog_services.runtime.web import serve_http

logger = logging.getLogger(__name__)


async def serve(settings: Settings) -> None:
    tls = _tls(settings)
    redaction = Redaction(settings.redactor())
    asked = witnessing.named_in(settings.witnesses)
    with (
        listen(*settings.address, flag="--http") as socket,
        # It keeps `restore` from changing the database or the origin under a running gateway.
        settings.folder.lock(f"gateway at {settings.http}", shared=True),
    ):
        front = UntilReady()
        options = {"forwarded_allow_ips": settings.proxies, **tls}
        serving = asyncio.create_task(serve_http(front, socket, **options))
        try:
            await _run(settings, redaction, asked, front, serving)
        finally:
            serving.cancel()
            await asyncio.wait([serving])


async def _run(
    settings: Settings,
    redaction: Redaction,
    asked: Sequence[Witness],
    front: UntilReady,
    serving: Awaitable[None],
) -> None:
    """Open the log and the bus, and have `front` pass requests on until `serving` ends."""
    route_modules()  # slow, so it is done while the ledger starts
    log = storage_of(settings.folder).reader()
    log.hold_ground(_last_published(settings))
    async with connect(settings, "gateway") as bus, tracking_instances(bus) as roll:
        charter = await wait_for_charter(log, bus, settings)
        store = Cosignatures(settings.folder, charter.origin)
        witnesses = witnessing.Witnesses(log, store, asked)
        context = Context(settings, log, bus, charter, witnesses, redaction, roll)
        app = create_app(context)
        await asyncio.to_thread(context.authenticator.grants.refresh)
        _say_who_may_enter(context)
        jobs = {
            "consulting": partial(consulting.relay, context),
            "recording grants": partial(access_log.record_grants, context),
        }
        done_once = {
            "retention": partial(retention.sweep, context),
            "witnessing": partial(witnesses.collect, settings.witness_interval),
        }
        # One that is to ask other witnesses cannot leave its work to this one.
        keys = sorted(str(witness.key) for witness in asked)
        election = Election(bus, roll, "gateway", lambda rival: rival.get("witnesses") == keys)

        def status() -> dict[str, Any]:
            said = {"witnesses": keys, "troubles": witnesses.troubles}
            return {"url": settings.url, "checkpoint": log.furthest(), **said}

        async with (
            kept_running(dict(jobs)),
            election.held(lambda: kept_running(done_once)),
            rpc.receiving(app, settings),
        ):
            await bus.report("gateway", status)
            front.open(app)
            await serving


def _last_published(settings: Settings) -> Checkpoint | None:
    with suppress(VerificationFailed):  # the writer may be in the middle of that file
        return PublishedFiles(settings.folder.published).checkpoint()
    return None


def _say_who_may_enter(context: Context) -> None:
    settings = context.settings
    if not context.authenticator.locked:
        logger.info("open at %s: any program on this host may read and write", settings.url)
    elif settings.exposed and not settings.tls_cert:
        logger.warning("locked at %s, with no TLS: set tls_cert, or use a proxy", settings.url)
    else:
        logger.info("locked at %s", settings.url)
    if context.authenticator.locked and context.bus.is_open:
        logger.warning("NATS lets anyone in, so a source can be forged; see docs/operators.md")


def _tls(settings: Settings) -> dict[str, Any]:
    if not settings.tls_cert:
        if settings.tls_key:
            raise Misconfigured("tls_key is set without tls_cert")
        return {}
    try:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        # The empty password keeps OpenSSL from asking for one at the terminal.
        context.load_cert_chain(settings.tls_cert, settings.tls_key, "")
    except OSError as error:
        raise Misconfigured(
            f"tls_cert and tls_key must be a certificate and its unencrypted key in PEM: {error}"
        ) from None
    return {"ssl_certfile": settings.tls_cert, "ssl_keyfile": settings.tls_key}
