"""Runs the ledger: as the only writer of a SQLite file, or as one of several on a server."""

from deedlog_ledger.writing.writer import Writer
from deedlog_services.ledger.appending import AppendLoop
from deedlog_services.ledger.figures import LedgerMetrics
from deedlog_services.ledger.settings import LedgerSettings as Settings
from deedlog_services.ledger.turns import WritingTurns
from deedlog_services.runtime.bus import connect
from deedlog_services.runtime.instances import tracking_instances


async def serve(settings: Settings) -> None:
    if settings.folder.server:
        with settings.folder.lock("ledger", shared=True):
            async with connect(settings, "ledger") as bus, tracking_instances(bus) as instances:
                return await WritingTurns(settings, bus, instances).take()
    with Writer(settings.folder, settings.ledger, settings.thresholds) as writer:
        async with connect(settings, "ledger") as bus:
            await AppendLoop(settings, writer, bus, LedgerMetrics()).run()
