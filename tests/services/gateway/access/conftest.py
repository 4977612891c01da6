import httpx
import pytest

from deedlog import Client
from tests.support.harness import Running, deedlog
from tests.support.tokens import token_for

ROLES = ("publisher", "developer", "auditor", "reviewer", "viewer", "admin", "follower")


@pytest.fixture(scope="package")
def locked(tmp_path_factory):
    """A ledger that was locked before its first start. Each role's token bears the role's name."""
    folder = tmp_path_factory.mktemp("locked") / "data"
    admin = deedlog("token", "create", "--role", "admin", "--name", "admin", "--dir", folder).stdout
    with Running(folder, env={"DEEDLOG_COSTLY_PER_MINUTE": 60}) as running:
        running.tokens = {role: token_for(folder, role, role) for role in ROLES if role != "admin"}
        running.tokens["admin"] = admin.removesuffix("\n")
        running.client = Client(running.url, running.tokens["admin"])
        yield running


@pytest.fixture
def call(locked):
    """Makes a request as a role, with a token, or as nobody."""
    with httpx.Client(base_url=locked.url, trust_env=False, timeout=90) as http:

        def call(who, method, path, headers=None, **options):
            token = {"Authorization": f"Bearer {locked.tokens.get(who, who)}"} if who else {}
            return http.request(method, path, headers=token | (headers or {}), **options)

        yield call
