"""A locked ledger with default settings keeps secrets and publishers apart, and erases in full."""

import json
import os
import signal
from contextlib import contextmanager

import grpc
import httpx
import pytest

from deedlog import Client, Recorder
from deedlog.connection import NatsAccess
from deedlog.errors import NotFound, Unavailable
from deedlog_services.runtime.sockets import free_port
from tests.prov_models.packets.runs import sound
from tests.support.harness import Running, deedlog, eventually
from tests.support.operator import files_with
from tests.support.tokens import event, seed_for, token_for
from tests.support.traces import Trace, attributes, protobuf, refund, request

KEY = "sk-proj-q7Zr2Lx9Vb4Nc8Kd3Mf6Ws1T"


@pytest.fixture(scope="module")
def ledger(tmp_path_factory):
    folder, rpc = tmp_path_factory.mktemp("defaults") / "data", f"127.0.0.1:{free_port()}"
    tokens = {name: token_for(folder, "publisher", name) for name in ("owner", "stranger")}
    admin, seed = token_for(folder, "admin"), seed_for(folder, "agent")
    (nkey := folder.parent / "agent.nk").write_text(seed)
    only = "ledger,gateway,evaluator,explainer,bridge,summaries"
    with Running(
        folder, only, {"DEEDLOG_GRPC": rpc, "DEEDLOG_SHARED_PROCESS": "evaluator,explainer"}
    ) as running:
        running.client, running.rpc, running.tokens = Client(running.url, admin), rpc, tokens
        running.owner, running.stranger = (Client(running.url, it) for it in tokens.values())
        running.admin = {"DEEDLOG_TOKEN": admin}
        running.access = NatsAccess(running.nats, nats_nkey=nkey)
        yield running


@contextmanager
def paused(ledger, service):
    os.kill(pid := ledger.children()[service], signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


def test_a_key_is_stored_nowhere_and_find_knows_where_it_was(ledger, tmp_path):
    trace = Trace()
    trace.tool(f"GET /v1?key={KEY}", 1, 2, trace.agent("a", 0, 9, attrs={"input.value": KEY}))
    ledger.owner.post("/v1/traces", request(trace.spans))
    ledger.owner.publish(event("keyed", 1, name=f"call {KEY}"))
    with (
        Recorder("agent", nats=ledger.access, outbox=tmp_path) as recorder,
        recorder.episode("keyed-sdk") as episode,
        episode.agent("a").tool("call", {"api_key": KEY}),
    ):
        assert files_with(tmp_path, KEY) == []
    ledger.client.settle()
    assert files_with(ledger.dir, KEY) == []
    assert {it["episode"] for it in ledger.client.find(KEY)} == {"keyed", f"trace-{trace.id}"}


def test_find_searches_envelopes_and_spans_that_made_no_episode(ledger):
    ledger.owner.publish(event("named", 1, name="mail Olga Brandt"))
    trace = Trace()
    trace.span("GET /people/Olga Brandt", 0, 1)
    ledger.owner.post("/v1/traces", request(trace.spans))
    found = [it["episode"] for it in ledger.client.find("olga brandt", clock="event")]
    assert found == ["named", f"deedlog:trace:{trace.id}"]


def test_a_strangers_start_neither_opens_nor_erases_the_owners_episode(ledger):
    start = event("owned", "s", "episode.started", data={"goal": "Mine", "subjects": ["anna"]})
    ledger.owner.publish([start, event("owned", "t", data={"input": "the owner's"})])
    second = event("owned", "s2", "episode.started", data={"subjects": ["mallory"]})
    ledger.stranger.publish([second, event("owned", "t2", data={"input": "the stranger's"})])
    trace = Trace()
    root = trace.agent("desk", 0, 9, attrs={"user.id": "anna", "input.value": "Anna's own"})
    ledger.owner.post("/v1/traces", request(trace.spans))
    ledger.stranger.post(
        "/v1/traces", request([trace.tool("x", 1, 2, root, {"user.id": "mallory"})])
    )
    ledger.client.settle()

    create = ("token", "create", "--role", "viewer", "--subject", "mallory", "--dir", ledger.dir)
    mallory = Client(ledger.url, deedlog(*create).stdout)
    for name in ("owned", f"trace-{trace.id}"):
        with pytest.raises(NotFound):
            mallory.get(f"/v1/episodes/{name}/packet", view="user")
    assert ledger.client.erase(subject="mallory", reason="asked")["pending"] == []
    left = {it["id"]: it.get("data") for it in ledger.client.episode("owned")["events"]}
    assert left == {"s": start["data"], "t": {"input": "the owner's"}, "s2": None, "t2": None}
    assert "Anna's own" in json.dumps(ledger.client.episode(trace.id))
    assert files_with(ledger.dir, "mallory") == []


def test_a_receipt_tells_a_stranger_nothing_of_anothers_record(ledger):
    sent, span = event("guessed", 1, data={"pin": 4821}), Trace().tool("pay", 0, 1)
    ledger.owner.publish(sent)
    ledger.owner.post("/v1/spans", request([span]))
    guesses = (sent, sent | {"data": {"pin": 1}}, sent | {"agent": "other"})
    right, *wrong = (ledger.stranger.publish(guess).receipts[0] for guess in guesses)
    assert wrong == [right, right] and (right.code, right.index) == ("conflict", None)
    assert (
        ledger.stranger.post("/v1/spans", request([span]))["receipts"][0]["reason"] == right.reason
    )
    assert ledger.owner.publish(sent).receipts[0].status == "duplicate"
    assert ledger.client.publish(sent).receipts[0].status == "duplicate"


def test_advice_comes_without_the_name_of_anothers_episode(ledger, tmp_path):
    failed = {"id": "try", "type": "tool", "agent": "biller", "name": "issue_refund"}
    failed |= {"status": "error", "error_type": "timeout", "data": {"input": 1}}
    start = {"optimal_steps": 3, "data": {"goal": "Refund order 17"}}
    ledger.owner.publish(sound("unguessable", failed, start=start, pay={"recovers": ["try"]}))
    assert ledger.client.evaluation("unguessable")["certified"]

    def advice(client, name):
        client.publish([sound(name)[0], failed | {"episode": name}])
        path = f"/v1/episodes/{name}/advice"
        return eventually(lambda: (found := client.get(path))["precedent"] and found)

    assert advice(ledger.owner, "own")["precedent"]["episode"] == "unguessable"
    given = advice(ledger.stranger, "other")
    assert given["recovery"] == ["issue_refund"] and "unguessable" not in json.dumps(given)
    assert given["precedent"]["similarity"] is None
    with Recorder("agent", nats=ledger.access, outbox=tmp_path) as recorder:
        episode = recorder.episode("on-the-bus", goal="Refund order 17")
        episode.agent("biller").tool("issue_refund").fail("late", error_type="timeout")
        given = eventually(lambda: (found := episode.advice()).precedent and found)
    assert given.recovery == ["issue_refund"] and "unguessable" not in repr(given)


def test_a_subject_is_erased_from_traces_that_the_bridge_has_not_read(ledger):
    def turn(at, text, user=None):
        trace = Trace()
        said = {"gen_ai.conversation.id": "c-1", "user.id": user}
        trace.tool("look", at + 1, at + 2, trace.agent("a", at, at + 9, attrs=said), {"x": text})
        ledger.owner.post("/v1/traces", request(trace.spans))

    turn(0, "published before the login")
    ledger.client.settle()
    with paused(ledger, "bridge"):
        turn(10, "unread and named", "cleo")
        turn(20, "unread and not named")
        erase = ("erase", "--subject", "cleo", "--reason", "cleo asked", "--yes", "--wait", 1)
        done = ledger.cli(*erase, env=ledger.admin, status=1)
        assert "the bridge is stopped or behind" in done.stderr
    ledger.client.settle()
    gone = ("published before the login", "unread and named", "unread and not named", "cleo")
    eventually(lambda: files_with(ledger.dir, *gone) == [])


def test_people_whose_names_come_after_their_traces_were_joined_are_erased_apart(ledger):
    traces = {user: Trace() for user in ("quin", "rex")}
    for at, (user, trace) in enumerate(traces.items()):
        root = trace.span("POST /chat", 10 * at, 10 * at + 9, attrs={"user.id": user})
        said = {"gen_ai.conversation.id": "s9", "input.value": f"what {user} asked"}
        agent = trace.agent("a", 10 * at + 1, 10 * at + 8, root, attrs=said)
        trace.tool("look", 10 * at + 2, 10 * at + 3, agent, {"x": f"what {user} got"})
    for part in (slice(1, None), slice(1)):  # root spans end last
        for trace in traces.values():
            ledger.owner.post("/v1/traces", request(trace.spans[part]))
        ledger.client.post("/v1/traces/episodes", {"traces": [t.id for t in traces.values()]})
    assert len({ledger.client.episode(trace.id)["episode"] for trace in traces.values()}) == 1

    shown = json.dumps(ledger.client.erase(subject="rex", dry_run=True, content=True))
    assert "what rex asked" in shown and "what quin" not in shown
    ledger.client.erase(subject="rex", reason="asked")
    assert files_with(ledger.dir, "what rex") == []
    assert list(ledger.client.find("what quin asked")) and list(ledger.client.find("what quin got"))
    create = ("token", "create", "--role", "viewer", "--subject", "quin", "--dir", ledger.dir)
    page = httpx.get(f"{ledger.url}/shared/{deedlog(*create).stdout.strip()}", timeout=60).text
    assert "trace-" in page and "Nothing is on record" not in page
    ledger.client.erase(subject="quin", reason="asked")
    assert files_with(ledger.dir, "what quin") == []


def test_erasing_an_address_takes_its_senders_other_runs_of_that_user(ledger):
    def run(client, text, **user):
        trace = Trace()
        trace.tool("look", 1, 2, trace.agent("a", 0, 9, attrs=user), {"x": text})
        client.post("/v1/traces", request(trace.spans))

    run(ledger.owner, "uma by her id alone", **{"user.id": "uma"})
    run(ledger.owner, "uma by both names", **{"user.id": "uma", "user.email": "uma@example.org"})
    run(ledger.stranger, "another firm's uma", **{"user.id": "uma"})
    ledger.client.settle()
    ledger.client.erase(subject="uma@example.org", reason="asked")
    assert files_with(ledger.dir, "uma by") == [] != files_with(ledger.dir, "another firm's uma")


def test_a_customers_link_says_when_some_traces_are_still_unread(ledger):
    create = ("token", "create", "--role", "viewer", "--subject", "zed", "--dir", ledger.dir)
    link = f"{ledger.url}/shared/{deedlog(*create).stdout.strip()}"
    trace = Trace()
    trace.tool("look", 1, 2, trace.agent("a", 0, 9, attrs={"user.id": "zed"}))
    with paused(ledger, "bridge"):
        ledger.owner.post("/v1/traces", request(trace.spans))
        assert (
            "still being read"
            in eventually(lambda: (got := httpx.get(link)).is_success and got).text
        )
    ledger.client.settle()
    assert f"trace-{trace.id}" in httpx.get(link).text


def test_a_coding_agents_session_is_erased_by_its_users_address(ledger):
    def logged(name, at, **more):
        said = {"event.name": name, "session.id": "s-9", "user.id": "9f2c"} | more
        return {"timeUnixNano": str(at * 10**18), "attributes": attributes(said)}

    records = [
        logged(
            "claude_code.user_prompt", 1, prompt="rename my module", **{"user.email": "D@x.org"}
        ),
        logged("claude_code.tool_result", 2, tool_name="Edit", tool_input="the new name"),
    ]
    ledger.owner.post("/v1/logs", {"resourceLogs": [{"scopeLogs": [{"logRecords": records}]}]})
    ledger.cli("erase", "--subject", "d@x.org", "--reason", "asked", "--yes", env=ledger.admin)
    assert files_with(ledger.dir, "rename my module", "the new name", "D@x.org", "d@x.org") == []


def test_a_trace_with_a_receipt_is_an_episode_or_is_said_to_be_waiting(ledger):
    first, second, idle = refund(), refund(), Trace()
    idle.span("GET /", 0, 1)
    ledger.owner.post("/v1/traces", request([*first.spans, *idle.spans]))
    assert ledger.client.episode(first.id)["steps"] == 5
    assert ledger.owner.get(f"/v1/episodes/trace-{first.id}/advice")["mode"]
    with pytest.raises(NotFound, match="its spans are recorded"):
        ledger.client.episode(idle.id)
    ledger.client.settle()
    assert "behind" not in ledger.client.get("/v1/episodes")
    with paused(ledger, "bridge"):
        ledger.owner.post("/v1/traces", request(second.spans))
        with pytest.raises(Unavailable, match="the bridge has not read them"):
            ledger.client.attribution(f"trace-{second.id}")
        assert ledger.client.episode(first.id)["steps"] == 5
        assert ledger.client.get("/v1/failures")["behind"] == ["bridge"]
        assert "the bridge is behind" in ledger.cli("episodes", env=ledger.admin).stderr


def test_a_run_is_not_called_uncertified_while_its_evaluation_is_due(ledger):
    ledger.client.settle()
    with paused(ledger, "evaluator"):
        ledger.owner.publish(sound("due"))
        assert ledger.client.episode("due")["certified"] is None
        listed = ledger.client.get("/v1/episodes", episode="due")
        assert (listed["episodes"][0]["certified"], listed["behind"]) == (None, ["evaluator"])
        assert "due" not in [it["episode"] for it in ledger.client.episodes(certified=False)]
    assert eventually(lambda: ledger.client.episode("due")["certified"]) is True


def test_grpc_exports_to_a_paused_ledger_get_only_answers_that_are_retried(ledger):
    token = [("authorization", f"Bearer {ledger.tokens['owner']}")]
    with grpc.insecure_channel(ledger.rpc) as channel, paused(ledger, "ledger"):
        export = channel.unary_unary("/opentelemetry.proto.collector.trace.v1.TraceService/Export")
        calls = [export.future(protobuf([Trace().span("x", 0, 1)]), 90, token) for _ in range(100)]
        assert {call.code() for call in calls} == {grpc.StatusCode.UNAVAILABLE}
