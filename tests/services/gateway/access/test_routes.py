import re

import pytest
from fastapi import APIRouter

from deedlog import Client, command
from deedlog.errors import Misconfigured
from deedlog_services.gateway import app
from deedlog_services.gateway.access.rights import Right, rule_of
from tests.services.gateway.access.conftest import ROLES
from tests.support.tokens import event, token_for

READERS = {"developer", "auditor", "reviewer", "follower", "admin"}
MAY = {
    Right.NONE: {None, "not-a-token", *ROLES},
    Right.OPEN: {None, "not-a-token", *ROLES},
    Right.ENTER: set(ROLES),
    Right.PUBLISH: {"publisher", "admin"},
    Right.CONSULT: {"publisher", "admin"},
    Right.VIEW: {"viewer", *READERS},
    Right.READ: READERS,
    Right.REVIEW: {"reviewer", "admin"},
    Right.ADMIN: {"admin"},
    None: set(),
}
ROUTES = [
    (method, route.path, rule_of(route))
    for module in app.route_modules()
    for route in module.router.routes
    for method in sorted(route.methods)
]
each_route = pytest.mark.parametrize(
    ("method", "path", "rule"), ROUTES, ids=[f"{method} {path}" for method, path, _ in ROUTES]
)


def filled(path, episode):
    return re.sub(r"\{.*?\}", "0", path.replace("{episode}", episode))


@pytest.fixture(scope="module", autouse=True)
def episodes(locked):
    locked.publish([event("admins", "s", "episode.started")])
    with Client(locked.url, locked.tokens["publisher"]) as publisher:
        publisher.publish([event("walked", "s", "episode.started")])


@each_route
def test_every_route_with_every_role(call, method, path, rule):
    expected = MAY[rule.right] | MAY[rule.also]
    if rule.right is Right.CONSULT and method == "GET":
        expected = expected | READERS
    # A body that no route can read, so that those let in change nothing.
    body = {"content": b"{", "headers": {"Content-Type": "application/json"}}
    for who in (None, "not-a-token", *ROLES):
        answer = call(who, method, filled(path, "walked"), **(body if method != "GET" else {}))
        assert answer.status_code != 500, who
        if who in expected:
            assert answer.status_code != 401, who
            assert "may not do this" not in answer.text, who
        else:
            assert answer.status_code == (403 if who in ROLES else 401), (who, answer.text)


def test_only_health_the_checkpoint_the_key_hash_tiles_and_shared_links_are_open(call):
    opened = {path for _, path, rule in ROUTES if rule.right in (Right.NONE, Right.OPEN)}
    assert {path for path in opened if not path.startswith("/tile/")} == {
        *(
            "/healthz",
            "/readyz",
            "/checkpoint",
            "/v1/key",
            "/shared/{token}",
            "/shared/{token}/{episode}",
        )
    }
    assert call(None, "GET", "/tile/0/000.p/1").status_code == 200
    assert call(None, "GET", "/tile/entries/000.p/1").status_code == 401
    assert call("auditor", "GET", "/tile/entries/000.p/1").status_code == 200


@pytest.mark.parametrize("episode", ["admins", "no-such-episode"])
def test_a_publisher_consults_only_on_its_own_episodes(call, episode):
    consulted = [(method, path) for method, path, rule in ROUTES if rule.right is Right.CONSULT]
    assert consulted
    for method, path in consulted:
        body = {"json": {} if "{episode}" in path else {"episode": episode}}
        answer = call(
            "publisher", method, filled(path, episode), **(body if method != "GET" else {})
        )
        assert (answer.status_code, "its own episodes" in answer.text) == (403, True), path


def test_a_route_without_a_rule_stops_the_gateway(monkeypatch):
    class Module:
        router = APIRouter()
        router.get("/forgotten")(lambda: None)

    monkeypatch.setattr(app, "route_modules", lambda: [Module])
    with pytest.raises(Misconfigured, match="/forgotten"):
        app.create_app(None)


def test_an_export_is_recorded_with_who_asked(locked, call):
    token = token_for(locked.dir, "auditor", "carol")
    assert call(token, "GET", "/v1/episodes/walked/bundle").status_code == 200
    call(token, "GET", "/v1/episodes/my%20home%20address/bundle")
    call(token, "GET", "/v1/episodes/walked")
    trail = locked.client.log.episode("deedlog:access")
    asked = [
        e for e in trail if (e.event.facts["name"], e.event.facts["act"]) == ("carol", "request")
    ]
    assert [each.event.facts.get("episode") for each in asked] == ["walked", None]
    assert asked[0].event.facts["route"] == "/v1/episodes/{episode}/bundle"
    assert (asked[0].event.type, asked[0].header.source) == ("ledger.access", "gateway")


def test_an_audit_that_is_not_let_in_does_not_report_a_bad_log(locked, capsys):
    flags = ["audit", "--url", locked.url, "--key", locked.client.key(), "--token"]
    assert [command.main([*flags, locked.tokens[role]]) for role in ("viewer", "auditor")] == [2, 0]
    assert "was not audited: the role viewer" in capsys.readouterr().err


def test_costly_requests_are_limited_for_each_token(locked, call):
    path = next(p for m, p, rule in ROUTES if rule.costly and m == "GET" and not rule.recorded)
    greedy, modest = (token_for(locked.dir, "admin") for _ in range(2))
    answers = (call(greedy, "GET", filled(path, "walked")) for _ in range(1000))
    count, refused = next((n, each) for n, each in enumerate(answers) if each.status_code == 429)
    assert count >= 60
    assert refused.headers["Retry-After"] == "1"
    assert call(greedy, "GET", "/v1/status").status_code == 200
    assert call(modest, "GET", filled(path, "walked")).status_code != 429
    with Client(locked.url, greedy) as patient:
        for _ in range(2):  # the client waits its turn
            patient.request("GET", filled(path, "walked"), accepted=(400, 404, 503))
