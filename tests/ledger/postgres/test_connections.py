"""How a ledger reaches its server: through a pooler, over TLS, on hosted storage, or not at all."""

import os
import shutil
from contextlib import closing

import pytest

from benchmarks.postgres import PGBOUNCER, Postgres
from deedlog.errors import Misconfigured, Unavailable
from deedlog_ledger.folder import Folder, Server
from deedlog_ledger.opening import prepared
from deedlog_ledger.postgres.address import Address
from deedlog_ledger.postgres.connections import Connections
from tests.support.harness import Running, eventually
from tests.support.link import Link
from tests.support.operator import Operator, step
from tests.support.servers import certificates


def test_a_ledger_behind_pgbouncer_keeps_its_turn(database, tmp_path):
    if not PGBOUNCER:
        assert not os.environ.get("CI"), "PgBouncer is not installed"
        pytest.skip("PgBouncer is not installed")
    fifth_beat = r"SELECT FROM pg_stat_activity WHERE application_name ~ 'beat \d+ ([4-9]|\d\d)'"
    with (
        database.server.pooled(database.name, "deedlog") as url,
        Running(tmp_path / "data", env={"DEEDLOG_STORE": url}) as ledger,
    ):
        ledger.publish([step(1)])
        eventually(lambda: database.sql(fifth_beat))
        ledger.publish([step(2)])
        assert database.sql("SELECT turn FROM head") == [(1,)]
        ledger.cli("audit", "--key", ledger.client.key())


def test_a_call_to_a_server_that_hangs_ends_and_the_next_one_works(database):
    with Link(database.server.port) as link:
        url = database.url.replace(str(database.server.port), str(link.port))
        with closing(Connections(url, "public")) as connections:
            assert connections.rows("SELECT 1") == [(1,)]
            link.flowing.clear()
            with pytest.raises(Unavailable, match="timeout expired"):
                connections.rows("SELECT 1")
            link.flowing.set()
            assert connections.rows("SELECT 2") == [(2,)]


@pytest.mark.parametrize(
    ("url", "mode"),
    [
        ("postgresql://db.example/d", "verify-full"),
        ("postgresql://127.0.0.1,10.0.0.7/d", "verify-full"),
        ("postgresql://localhost/d?hostaddr=10.0.0.7", "verify-full"),
        ("postgresql:///d?service=ledger", "verify-full"),
        ("postgresql://db.example/d?sslmode=disable", "disable"),
        ("postgresql://[::1]:5432,localhost/d", None),
        ("postgresql:///d?host=/run/postgresql", None),
    ],
)
def test_only_this_host_or_the_urls_own_word_goes_without_verified_tls(url, mode):
    assert Address(url).options.get("sslmode") == mode


def test_a_server_on_another_host_must_prove_who_it_is(postgres_installed, tmp_path):
    with Postgres() as server:
        server.create()
        # The name is another host's, and the address keeps the test on loopback.
        url = f"postgresql://postgres@db.example:{server.port}/postgres?hostaddr=127.0.0.1"

        def read(more=""):
            with closing(Connections(url + more, "public")) as connections:
                return connections.rows("SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()")

        with pytest.raises(Unavailable, match=r"does not support SSL.*sslmode=disable"):
            read()
        assert read("&sslmode=disable") == [(False,)]
        authority, certificate, key = certificates(server.root, "db.example")
        key.chmod(0o600)
        shutil.chown(key, server.data.owner())
        for name, value in (("ssl_cert_file", certificate), ("ssl_key_file", key), ("ssl", "on")):
            server.set(name, str(value))
        with pytest.raises(Unavailable, match="certificate verify failed"):
            read()
        assert read(f"&sslrootcert={authority}") == [(True,)]
        url = url.replace("db.example", "other.example")
        with pytest.raises(Unavailable, match="does not match host name"):
            read(f"&sslrootcert={authority}")


def test_an_operator_may_vouch_for_storage_without_full_page_writes(postgres_installed, tmp_path):
    with Postgres() as server:
        server.create().set("full_page_writes", "off")
        with pytest.raises(Misconfigured, match="add `torn_pages=impossible` to the URL"):
            prepared(Folder(tmp_path / "a", Server(server.url, "main")))
        vouched = f"{server.url}?torn_pages=impossible"
        with closing(Operator(tmp_path / "b", url=vouched)) as ledger:
            assert ledger.put(step(1)) == [1]
            server.set("fsync", "off")
            with pytest.raises(Misconfigured, match="has fsync = off, so"):
                eventually(lambda: not ledger.put(step(ledger.writer.size)))
