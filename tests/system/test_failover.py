"""Real processes on a replicated PostgreSQL, under load, meeting each kind of fault."""

import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial

import httpx
import pytest

from benchmarks.failover import FAULTS, site
from deedlog.errors import Misconfigured, Unavailable
from deedlog_ledger.opening import prepared
from deedlog_services.launcher.supervisor import stop
from deedlog_services.runtime.sockets import free_port
from tests.support.harness import deedlog, eventually
from tests.support.link import Link
from tests.support.operator import step

pytestmark = pytest.mark.usefixtures("postgres_installed")


def test_no_fault_loses_or_doubles_an_event(tmp_path):
    with site(tmp_path) as tried:
        with tried.loaded() as load, ExitStack() as stack:
            for fault in FAULTS:
                before = tried.writer()
                tried.meet(fault)
                assert tried.writer() is not before or "writer" not in fault

            writer = tried.writer()
            [other] = [each for each in tried.ledgers if each is not writer]
            link = stack.enter_context(Link(tried.primary.port))
            stop([other])
            other.env["DEEDLOG_STORE"] = f"postgresql://postgres@127.0.0.1:{link.port}/postgres"
            other.start()
            tried.meet("the writer is killed")
            assert tried.writer() is other
            link.flowing.clear()  # it still hears the bus, but its commit hangs
            eventually(lambda: tried.states().get(writer.pid) == "active")
            load.wait_for_receipts()
            link.flowing.set()
            assert tried.writer() is writer
        tried.check()
        assert len(load.checkpoints) > len(FAULTS)

        tried.primary.set("synchronous_commit", "remote_write")
        with pytest.raises(Misconfigured, match="synchronous_commit = remote_write"):
            eventually(lambda: not prepared(tried.folder))

        tried.primary.kill()  # a sender must be told to try again, not that it is at fault
        for path in ("/v1/events", "/v1/traces", "/v1/traces/episodes"):
            assert httpx.post(tried.client.url + path, json={}).status_code == 503
        page = httpx.get(tried.client.url, headers={"Accept": "text/html"})
        assert (page.status_code, "database does not answer" in page.text) == (503, True)


def test_a_lagging_replica_is_caught_before_anything_is_signed(tmp_path, capfd):
    with site(tmp_path, synchronous=False) as tried, ExitStack() as stack:
        writer = tried.writer()
        [standby] = [each for each in tried.ledgers if each is not writer]
        # Only the bus is to know better: not the standby's folder, nor a gateway.
        tried.replica.stop()
        standby.send(signal.SIGKILL)
        tried.client.publish([step(1), step(2)])
        remote = tried.serve("summaries", "remote", "--follow", tried.client.url)
        stack.callback(stop, [remote])
        mark = tmp_path / "remote/projections/summaries/position"
        eventually(lambda: mark.exists() and mark.read_text().startswith("3 "))
        writer.send(signal.SIGKILL)
        tried.primary.kill()
        tried.replica.start().promote()
        with pytest.raises(Unavailable):
            tried.client.checkpoint()
        stop([tried.gateway])
        folder = standby.env["DEEDLOG_DIR"]
        shutil.rmtree(f"{folder}/published")

        standby.start()
        eventually(lambda: standby.exit_status is not None)
        assert "behind its last published checkpoint: 1 records of 3" in capfd.readouterr().err
        assert standby.exit_status == 1
        assert tried.replica.sql("SELECT count(*) FROM deedlog_main.leaves") == [(1,)]

        assert "The ledger goes on as" in deedlog("restore", "--new-origin", "--dir", folder).stdout
        standby.env["DEEDLOG_TAKE_OVER"] = "true"
        tried.gateway.env["DEEDLOG_DIR"] = folder
        for child in (standby, tried.gateway):
            child.start()
        eventually(lambda: "active" in tried.states().values())
        assert [each.index for each in tried.client.publish([step(1)]).receipts] == [2]
        eventually(lambda: remote.exit_status is not None)  # it would have skipped records 1 and 2
        assert "the ledger is now" in capfd.readouterr().err


def test_processes_answer_and_stop_while_the_primary_hangs(tmp_path):
    with site(tmp_path) as tried:
        tried.writer()
        tried.primary.freeze()
        with ThreadPoolExecutor(40) as callers:
            get = partial(httpx.get, timeout=90, trust_env=False)
            reads = [callers.submit(get, f"{tried.client.url}/checkpoint") for _ in range(40)]
            assert get(f"{tried.client.url}/healthz").status_code == 200
            assert {read.result().status_code for read in reads} == {503}
        assert get(f"{tried.client.url}/readyz").status_code == 503
        for child in (tried.gateway, *tried.ledgers):
            child.send(signal.SIGTERM)
        for child in (tried.gateway, *tried.ledgers):
            assert child.process.wait(90) == 0
        tried.gateway.start()  # as a liveness probe's restart would

        def is_alive():
            with suppress(httpx.ConnectError):
                return get(f"{tried.client.url}/healthz").status_code == 200

        eventually(is_alive)


def test_a_restarted_second_gateway_serves_nothing_from_a_database_that_fell_back(tmp_path, capfd):
    with site(tmp_path, synchronous=False) as tried, ExitStack() as stack:
        shutil.copytree(tmp_path / "b", tmp_path / "c")  # no ledger keeps its `published` current
        tried.writer()
        tried.client.publish([step(1, text="to be erased")])
        eventually(lambda: tried.replica.sql("SELECT FROM deedlog_main.leaves WHERE idx = 1"))
        tried.replica.stop()
        tried.client.erase(episode="e", reason="asked")
        stop([tried.gateway, *tried.ledgers])
        tried.primary.kill()
        tried.replica.start().promote()

        address = f"127.0.0.1:{free_port()}"
        second = tried.serve("gateway", "c", "--http", address)
        stack.callback(stop, [second])
        said = []

        def is_refused_or_served():
            said.append(capfd.readouterr().err)
            with suppress(httpx.TransportError):
                answer = httpx.get(f"http://{address}/v1/episodes/e", timeout=1, trust_env=False)
                assert "to be erased" not in answer.text
            return "has lost records that were published" in "".join(said)

        eventually(is_refused_or_served)
