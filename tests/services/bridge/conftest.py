import pytest

from tests.support.harness import Running

QUICK = {"DEEDLOG_RUN_ENDED_AFTER": 0.3, "DEEDLOG_RUN_QUIET_AFTER": 0.6}


@pytest.fixture(scope="package")
def bridged(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bridged")
    (folder / "roster.csv").write_text("agent,role\nbilling,executor\n")
    env = QUICK | {"DEEDLOG_ROSTER": folder / "roster.csv"}
    with Running(folder / "data", only="ledger,gateway,bridge", env=env) as running:
        yield running
