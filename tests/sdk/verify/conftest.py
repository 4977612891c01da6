import shutil

import pytest

from tests.support import scenario


@pytest.fixture(scope="package")
def ledger(tmp_path_factory):
    """Shared, so only to be read."""
    return scenario.build(tmp_path_factory.mktemp("evidence") / "data")


@pytest.fixture
def copied(ledger, tmp_path):
    return scenario.Ledger(shutil.copytree(ledger.path, tmp_path / "data"))
