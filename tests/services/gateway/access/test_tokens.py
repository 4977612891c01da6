import json
import stat

import httpx
import nats.errors
import pytest

from deedlog import Client
from deedlog.errors import InvalidInput, Misconfigured
from deedlog_ledger.access.grants import Grants
from deedlog_ledger.folder import Folder
from deedlog_services.gateway.access.authentication import Authenticator
from deedlog_services.gateway.settings import GatewaySettings
from deedlog_services.launcher import granting
from deedlog_services.launcher.private_nats import PrivateNats
from deedlog_services.runtime.settings import SERVICES
from tests.support.harness import Running, deedlog, eventually
from tests.support.tokens import enter, event, revoke, token_for


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"Host": "localhost:4318"}, 200),
        ({"Host": "[::1]:4318"}, 200),
        ({"Host": "evil.example"}, 403),
        ({"X-Forwarded-For": "203.0.113.9"}, 403),
        ({"Forwarded": "for=203.0.113.9"}, 403),
        ({"Host": "127.0.0.1.evil.example"}, 403),
        ({"Host": "[::1"}, 403),
        ({"Origin": "http://evil.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Sec-Fetch-Site": "same-origin"}, 200),
        ({"Host": "localhost:9", "Origin": "http://localhost:9"}, 200),
    ],
)
def test_an_open_ledger_refuses_foreign_hosts_and_sites(core, headers, status):
    body = event("open-door", json.dumps(headers))
    answer = httpx.post(f"{core.url}/v1/events", json=body, headers=headers, trust_env=False)
    assert answer.status_code == status
    assert bool(core.client.log.find("open-door", body["id"])) == (status == 200)


def test_an_open_ledger_says_so_and_records_no_reads(core):
    core.publish([event("open-read", "e")])
    core.client.get("/v1/episodes/open-read/bundle")
    assert core.client.log.episode("deedlog:access") == []
    assert core.client.status()["access"] == "open"
    assert "The ledger is open" in core.output.read_text()


@pytest.mark.parametrize(
    ("http", "closed"),
    [("0.0.0.0:1", True), ("[::]:1", True), ("ledger.example:1", True), ("localhost:1", False)],
)
def test_an_address_that_is_not_loopback_locks_the_ledger(tmp_path, http, closed):
    settings = GatewaySettings(dir=tmp_path, http=http)
    assert Authenticator(settings).locked == closed
    PrivateNats(settings, 1)  # configured, and not started
    assert ("no_auth_user" in json.loads((tmp_path / "nats/server.conf").read_text())) != closed


async def test_the_first_token_locks_a_running_ledger_and_its_bus(tmp_path):
    with Running(tmp_path / "data") as ledger:
        before = await enter(ledger.nats)
        made = deedlog("token", "create", "--role", "publisher", "--dir", ledger.dir)
        [token] = made.stdout.splitlines()
        with pytest.raises(nats.errors.Error, match="Authorization Violation"):
            await enter(ledger.nats)
        with pytest.raises(nats.errors.Error):
            await before.flush(timeout=5)
        assert "needs a token" in ledger.cli("status", status=1).stderr
        with Client(ledger.url, token) as publisher:
            assert publisher.publish([event("first", "e")]).receipts[0].status == "recorded"
            [grant] = json.loads(deedlog("token", "list", "--json", "--dir", ledger.dir).stdout)[
                "grants"
            ]
            deedlog("token", "revoke", grant["id"], "--dir", ledger.dir)
            assert publisher.request("GET", "/v1/caller", accepted=(401,)).status_code == 401
        assert ledger.client.request("GET", "/v1/status", accepted=(401,)).status_code == 401
    kept = [each.read_bytes() for each in tmp_path.rglob("*") if each.is_file()]
    assert not any(token.encode() in each for each in kept)
    seed = ledger.dir / "access" / "services.nk"
    assert sum(seed.read_bytes().strip() in each for each in kept) == 1
    assert stat.S_IMODE(seed.stat().st_mode) == 0o600


def test_an_expired_token_is_refused(locked, call):
    stale = token_for(locked.dir, "auditor", expires="2020-01-01T00:00:00.000000Z")
    fresh = token_for(locked.dir, "auditor", expires=granting.expiry("1h"))
    assert "has expired" in call(stale, "GET", "/v1/status").json()["detail"]
    assert call(fresh, "GET", "/v1/status").json()["access"] == "locked"


@pytest.mark.parametrize("text", ["soon", "0d", "6m", "2020-01-01", "99999999999999d", "-1h"])
def test_an_expiry_must_lie_ahead(text):
    with pytest.raises(Misconfigured, match="--expires"):
        granting.expiry(text)


def test_grants_and_revocations_are_recorded(locked):
    token_for(locked.dir, "viewer", "dave")
    revoke(locked.dir, "dave")

    def acts():
        facts = (each.event.facts for each in locked.client.log.episode("deedlog:access"))
        return [(each["act"], each["by"]) for each in facts if each["name"] == "dave"]

    eventually(lambda: acts() == [("granted", "tester"), ("revoked", "tester")])


def test_the_consoles_cookie_is_taken_but_not_from_another_site(locked, call):
    cookie = {"Cookie": f"deedlog_token={locked.tokens['admin']}"}
    foreign = cookie | {"Origin": "http://evil.example"}
    assert call(None, "GET", "/v1/caller", cookie).json()["name"] == "admin"
    assert call(None, "POST", "/v1/events", foreign, json=event("c", "1")).status_code == 403
    own = cookie | {"Origin": locked.url}
    assert call(None, "POST", "/v1/events", own, json=event("c", "1")).status_code == 200


def test_the_source_is_the_tokens(locked, call):
    [receipt] = call("publisher", "POST", "/v1/events", json=event("mine", "1")).json()["receipts"]
    assert locked.client.record(receipt["index"]).header.source == "publisher"


def test_a_reviewer_posts_only_reviews(call):
    review = event("judged", "r", "review", agent="reviewer", status="ok")
    assert call("reviewer", "POST", "/v1/events", json=event("judged", "t")).status_code == 403
    mixed = call("reviewer", "POST", "/v1/events", json=[event("judged", "t"), review]).json()
    assert [each["status"] for each in mixed["receipts"]] == ["rejected", "recorded"]


@pytest.mark.parametrize(
    "name", [*sorted({*SERVICES} - {"summaries"}), "operator", "http", "Bridge", "a.b", "*", ""]
)
def test_a_services_name_is_given_to_nobody(tmp_path, name):
    """The summaries publish nothing, and a publisher may have had that name before them."""
    with pytest.raises(InvalidInput):
        token_for(tmp_path, "publisher", name)
    assert not Grants(Folder(tmp_path)).refresh().locked


def test_a_name_has_one_role(tmp_path):
    token_for(tmp_path, "reviewer", "erin")
    with pytest.raises(InvalidInput, match="has the role reviewer"):
        token_for(tmp_path, "publisher", "erin")


async def test_a_damaged_file_of_grants_lets_nobody_in(tmp_path):
    token_for(tmp_path, "admin")
    door = Authenticator(GatewaySettings(dir=tmp_path))
    await door.refresh()
    assert door.locked
    (tmp_path / "access/grants.json").write_text("")
    with pytest.raises(Misconfigured, match="nobody is let in"):
        await door.refresh()
