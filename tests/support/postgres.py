"""One PostgreSQL server for each test process, and in it a database for each test."""

import itertools
import os

import pytest

from benchmarks.postgres import MISSING, Postgres, programs

_NUMBERS = itertools.count()


@pytest.fixture(scope="session")
def postgres_installed():
    if not programs():
        assert not os.environ.get("CI"), MISSING
        pytest.skip(MISSING)


@pytest.fixture(scope="session")
def postgres(postgres_installed):
    with Postgres() as server:
        server.create().sql("CREATE ROLE deedlog LOGIN")
        yield server


class Database:
    """It belongs to a role with no special rights."""

    def __init__(self, server):
        self.server = server
        self.name = f"test_{next(_NUMBERS)}"
        self.url = server.url_of(self.name, "deedlog:hunter2")
        server.sql(f"CREATE DATABASE {self.name} OWNER deedlog")
        server.sql(f"ALTER DATABASE {self.name} SET search_path = deedlog_main")

    def sql(self, statement):
        """As the superuser."""
        return self.server.sql(statement, self.name)


@pytest.fixture
def database(postgres):
    made = Database(postgres)
    yield made
    postgres.sql(f"DROP DATABASE {made.name} WITH (FORCE)")
