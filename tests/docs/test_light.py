import subprocess
import sys

import pytest

HEAVY = {"pydantic", "httpx", "nats", "cryptography", "fastapi", "numpy", "pyoxigraph", "rdflib"}


@pytest.mark.parametrize(
    "code", ["import deedlog", "from deedlog_services.cli.main import create_app; create_app()"]
)
def test_importing_and_help_load_nothing_heavy(code):
    probe = f"{code}\nimport sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-P", "-c", probe], text=True).split()
    assert HEAVY.isdisjoint(loaded), HEAVY.intersection(loaded)
