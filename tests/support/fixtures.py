"""Ledgers that the tests of several folders use."""

import pytest
from jsonschema import Draft202012Validator

from deedlog_models.packets.schema import schema
from tests.prov_models.packets.runs import PacketLedger
from tests.prov_models.rdf.runs import ODD, TEAMS, awkward, store_of
from tests.support.logs import write_log
from tests.support.operator import Operator


@pytest.fixture(scope="session")
def teams(tmp_path_factory):
    return store_of(write_log(tmp_path_factory.mktemp("teams"), TEAMS))


@pytest.fixture(scope="session")
def varied(tmp_path_factory):
    """A log with every type of event, every finding, and awkward names."""
    return write_log(tmp_path_factory.mktemp("varied"), [*TEAMS, *ODD, *awkward()])


@pytest.fixture
def packets(tmp_path):
    made = PacketLedger(tmp_path / "data")
    with made.writer:
        yield made


@pytest.fixture(scope="session")
def validator():
    Draft202012Validator.check_schema(schema())
    return Draft202012Validator(schema())


@pytest.fixture
def operator(tmp_path):
    """A writer whose ledger must pass a full audit once the test is done with it."""
    operator = Operator(tmp_path / "data")
    yield operator
    operator.close()
    operator.audit()
