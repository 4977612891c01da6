import pytest
from nats.js.errors import APIError

from deedlog_services.ledger.settings import LedgerSettings
from deedlog_services.runtime.bus import connect
from deedlog_services.runtime.mark import PublishedMark


async def test_a_writer_that_was_replaced_cannot_publish_a_checkpoint(core, tmp_path):
    settings = LedgerSettings(dir=tmp_path, nats=core.nats, ledger="marked")
    async with connect(settings, "ledger") as bus:
        old, new = PublishedMark(bus, "marked"), PublishedMark(bus, "marked")
        assert await old.read() is None
        await old.write("first")
        assert await new.read() == "first"
        await new.write("second")
        with pytest.raises(APIError, match="wrong last sequence"):
            await old.write("stale")
        assert await new.read() == "second"
