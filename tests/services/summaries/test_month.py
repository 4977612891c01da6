"""A month of stock traces, through every service. The tests go in order."""

import io
import json
import os
import signal
import subprocess

import httpx
import pandas
import pytest

from deedlog_ledger.folder import Folder
from deedlog_ledger.sqlite.reader import Reader
from tests.services.summaries import counting
from tests.support.harness import DEEDLOG, Running, clean_env, deedlog, eventually
from tests.support.month import DAY, MODELS, month, refund
from tests.support.operator import files_with
from tests.support.receiver import SECRET, receiver
from tests.support.traces import request

RUNS = month()
PASSED = [each for each in RUNS if not each.has_failed][::-19]
FAILED = [each.name for each in RUNS if each.has_failed]


@pytest.fixture(scope="module")
def hook():
    with receiver() as server:
        yield server


@pytest.fixture(scope="module")
def ledger(tmp_path_factory, hook):
    env = {"DEEDLOG_NOTIFY": hook.url, "DEEDLOG_NOTIFY_SECRET": SECRET, "DEEDLOG_NOTIFY_AFTER": 1}
    with Running(tmp_path_factory.mktemp("month") / "data", only=None, env=env) as running:
        send(running, *RUNS)
        for each in PASSED:
            running.client.review(each.name, "ok", kind="person")
            running.client.settle()
        yield running


def send(ledger, *traces):
    for each in traces:
        ledger.client.post("/v1/traces", request(each.spans))
    ledger.client.settle()


def by_brute_force(ledger):
    client = ledger.client
    client.settle()
    return counting.check(
        Reader(Folder(ledger.dir).database),
        lambda name, **asked: client.get(f"/v1/{name}", **asked),
        lambda **filters: [each["episode"] for each in client.episodes(**filters)],
    )


def test_the_five_that_a_reviewer_passed_are_precedents_and_pass_the_gate(ledger):
    certified = list(ledger.client.episodes(certified=True))
    assert len(PASSED) == 5 and {it["episode"] for it in certified} == {it.name for it in PASSED}
    assert {(it["outcome_basis"], it["task_basis"]) for it in certified} == {("review", "inferred")}
    assert len({each["task"] for each in ledger.client.episodes()}) == 1
    assert len(ledger.client.precedents(context="Refund ORD-1500")["precedents"]) == 3
    for each in (PASSED[0], PASSED[-1]):  # the first had to wait for the third
        checked = ledger.json("evaluate", each.name, "--check")
        assert (checked["pei_basis"], checked["check"]["result"]) == ("history", "matches")
    assert ledger.client.gate(PASSED[0].name)
    assert "Does not apply" in ledger.client.packet(RUNS[1].name)["gate"]["checks"][0]["detail"]


def test_one_group_of_thirty_and_the_change_with_its_cost(ledger):
    [group] = ledger.json("failures", "--clock", "event")["groups"]
    assert (group["agent"], group["team"], group["tool"], group["kind"]) == (
        "clerk",
        "support",
        "issue_refund",
        "tool",
    )
    assert (group["count"], group["direction"], group["episodes"]) == (30, "up", FAILED[::-1])
    found = ledger.json("compare", "--by", "model")
    assert [(it["name"], it["episodes"], it["failures"]) for it in found["rows"]] == [
        (MODELS[0], 60, 6),
        (MODELS[1], 60, 24),
    ]
    assert all(it["cost_usd"] > 0 and it["cost_basis"] == "estimated" for it in found["rows"])
    assert [(it["measure"], it["direction"]) for it in found["changes"]] == [
        ("failure_rate", "up"),
        ("cost_usd", "down"),
    ]
    assert "Changed from gpt-4o to gpt-4o-mini: failure rate up" in ledger.cli("compare").stdout
    assert "issue_refund" in ledger.cli("failures").stdout
    metrics = ledger.client.request("GET", "/metrics").text
    assert 'deedlog_failures{team="support"} 30.0' in metrics
    assert "deedlog_unsent_messages" in metrics
    assert 'deedlog_episodes{outcome="ok",team="support"} 5.0' in metrics


def test_the_month_is_a_month_by_the_clock_of_its_events(ledger):
    client, period = ledger.client, {"since": "2026-06-01", "until": "2026-06-08"}
    assert len(client.compare("week", clock="event")["rows"]) == 5
    assert len(client.report(clock="event")["volume"]["days"]) == 31
    for clock, count in (("event", 28), ("recorded", 0)):
        asked = period | {"clock": clock}
        assert (
            len(list(client.episodes(**asked))) == len(list(client.find("ORD-", **asked))) == count
        )
        assert (
            client.attribution_across(**asked)["episodes"]
            == client.readiness(**asked)["episodes"]
            == count
        )
        exported = client.request("GET", "/v1/prov", params=asked).text
        assert sum(each.id in exported for each in RUNS) == count
    assert client.request("GET", "/").text.count("/episodes?since=") == 5


def test_steps_go_straight_into_pandas(ledger):
    table = pandas.read_csv(io.StringIO(ledger.cli("steps").stdout), parse_dates=["started"])
    assert len(table) == 480 and "input" not in table
    assert table[table.at_fault].groupby("model").size().to_dict() == dict(
        zip(MODELS, (6, 24), strict=True)
    )
    assert table.cost_usd.sum() == pytest.approx(
        sum(it["cost_usd"] for it in ledger.client.compare()["rows"])
    )
    assert (table.started.max() - table.started.min()).days == 29
    lines = pandas.read_json(
        io.StringIO(ledger.cli("steps", FAILED[0], "--json", "--content").stdout), lines=True
    )
    assert lines.error.dropna().str.startswith("Timeout").tolist() == [True]
    assert len(list(ledger.client.steps(failed=True))) == 120


def test_a_few_signed_messages_with_links_and_no_content(ledger, hook):
    def text():
        return " ".join(each["text"] for each in list(hook.messages.values()))

    eventually(lambda: "failure rate" in text() and "issue_refund" in text())
    assert (
        len(hook.messages) < 12
        and hook.topics().count("deedlog.failure") == 1
        and not hook.unsigned
    )
    assert not any(each in json.dumps(hook.messages) for each in ("ORD-", "Timeout", "Refund"))
    [failure] = (it for it in hook.messages.values() if it["type"] == "deedlog.failure")
    page = httpx.get(failure["data"]["link"], trust_env=False).text
    assert FAILED[-1] in page and PASSED[0].name not in page


def test_with_no_plan_a_run_is_held_against_the_certified_ones(ledger):
    odd, usual = refund(200, 31 * DAY, extra=["wire_money"]), refund(201, 31 * DAY)
    mended = refund(202, 31 * DAY, tries=["Timeout after 30 s", None])
    send(ledger, odd, usual, mended)
    said = {each.name: list(ledger.client.explanations(each.name)) for each in (odd, usual, mended)}
    assert [each["trigger"] for each in said[odd.name]] == ["surprise", "drift"] and not said[
        usual.name
    ]
    assert "in none of this task's latest certified runs" in said[odd.name][0]["text"]
    for each in (*said[mended.name], ledger.client.explain(mended.name)):
        assert "A retry has mended the failure." in each["text"]
        assert "oversight" not in each["text"] and not each["oversight"]
    assert said[mended.name] and not list(ledger.client.inbox())


def test_watch_shows_what_notify_tells(ledger):
    env = clean_env(DEEDLOG_URL=ledger.url)
    command = [*DEEDLOG, "watch", "--notices", "--limit", "1"]
    with subprocess.Popen(
        command, env=env, text=True, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as watch:
        assert "Watching" in watch.stderr.readline()
        ledger.client.review(FAILED[0], name="appeal", reason="It is my money")
        assert f'appeal: An appeal is open in "{FAILED[0]}"' in watch.communicate(timeout=90)[0]


def test_each_figure_is_right_after_reviews_erasure_a_kill_and_a_rebuild(ledger, hook):
    assert by_brute_force(ledger)["failures"] == 30
    ledger.client.review(FAILED[1], "ok")
    ledger.client.review(PASSED[0].name, "error")
    os.kill(ledger.children()["summaries"], signal.SIGKILL)
    send(
        ledger,
        private := refund(300, goal="Cancel the chemotherapy of {}", tries=["No such patient"]),
    )
    task = ledger.client.episode(private.name)["task"]
    assert files_with(ledger.dir / "projections", task)
    assert not ledger.client.erase(episode=private.name, reason="asked")["pending"]
    assert not files_with(ledger.dir, task)
    assert by_brute_force(ledger)["failures"] == 31

    routes = ("/v1/episodes?limit=1000", "/v1/failures", "/v1/inbox", "/v1/reliability")
    before, size = [ledger.client.get(each) for each in routes], ledger.client.status()["size"]
    ledger.stop()
    deedlog("rebuild", "summaries", "evaluator", "explainer", "--dir", ledger.dir)
    ledger.start()
    assert ledger.client.settle()["size"] == size
    assert [ledger.client.get(each) for each in routes] == before
    ledger.client.review(FAILED[2], name="incident")
    eventually(lambda: "deedlog.incident" in hook.topics())
    told = [it["id"] for each in list(hook.messages.values()) for it in each["data"]["notices"]]
    assert len(told) == len(set(told))
