import pytest
from hypothesis import HealthCheck, settings

from tests.support.harness import Running

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=100,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")
pytest_plugins = ["tests.support.fixtures", "tests.support.postgres"]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A worker takes a file at a time. The console's files share two ledgers and a browser."""
    for item in items:
        folder = item.path.parent.name
        group = folder if folder == "console" else f"{folder}.{item.path.stem}"
        item.add_marker(pytest.mark.xdist_group(group))


@pytest.fixture(scope="session")
def core(tmp_path_factory):
    """A ledger, gateway and summaries that many tests share, so each must use its own ids."""
    with Running(tmp_path_factory.mktemp("core") / "data", "ledger,gateway,summaries") as running:
        yield running
