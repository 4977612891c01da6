"""What the Recorder makes of an agent's calls, as read back from a real ledger."""

import asyncio
import inspect
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256

import pytest

from deedlog import artifact, recorded
from deedlog.errors import InvalidInput
from deedlog.events import PUBLIC_TYPES
from deedlog.recording import baggage
from tests.support.harness import ROOT, clean_env


@pytest.mark.parametrize("example", ["quickstart.py", "quickstart_async.py"])
def test_the_examples_record_a_successful_episode(core, tmp_path, example):
    printed = subprocess.check_output(
        [sys.executable, ROOT / "examples" / example],
        env=clean_env(DEEDLOG_NATS=core.nats, DEEDLOG_OUTBOX=tmp_path),
        text=True,
    )
    episode = core.client.episode(printed.split()[-1])
    assert (episode["outcome"], sorted(episode["agents"])) == ("ok", ["biller", "planner"])


def test_every_type_of_event_has_a_method(recorder, name, events):
    with recorder.episode(name, goal="g", steps=["t"], subjects="ada", id="start") as episode:
        a, b = episode.agent("a", role="r", team="x", on_behalf_of="boss"), episode.agent("b")
        a.declare(owner="ops", version=2, tools=["t"], card={"k": 1})
        a.plan(["t"], mode="strategic", expected={"t": 0.9}, rationale="why", id="plan")
        a.delegate(b, "do it", id="handoff")
        b.message([a, "c"], "hello", id="message")
        b.belief("it rains", confidence=0.6)
        b.decision("go", rejected=["stay"])
        b.remember("weather", "rain", id="write")
        b.recall("weather", "rain", id="read")
        b.retrieval("search", "q", output=["d"], used=[artifact("d", "text")], id="search")
        with b.model("m", "prompt", id="model") as call:
            call.end("answer", usage={"input_tokens": 3})
        bad = b.tool("t", {}, error_type="timeout", id="bad")
        good = b.tool("t", {}, output=None, recovers=bad, id="good")
        b.policy("limit", passed=False, reason="too much", id="policy")
        b.call("x.custom", "mine", output=1)
        a.review("approval", status="ok", parents=good, id="review")
        episode.end("ok", output="done", score=1)
    receipts = recorder.flush()
    found = events()

    assert [r.id for r in receipts] == list(found)
    assert {e["type"] for e in found.values()} == PUBLIC_TYPES | {"x.custom"}
    assert found["start"]["data"] == {"goal": "g", "subjects": ["ada"]}
    assert found["plan"].items() >= {"role": "r", "team": "x", "on_behalf_of": "boss"}.items()
    assert (found["handoff"]["to"], found["message"]["to"]) == (["b"], ["a", "c"])
    assert found["write"]["generated"] == found["read"]["used"] == [{"id": "weather"}]
    assert found["search"]["used"] == [{"id": "d", "sha256": sha256(b"text").hexdigest()}]
    assert found["model"]["data"] == {"input": "prompt", "output": "answer"}
    assert found["model"]["usage"] == {"input_tokens": 3}
    assert found["bad"]["status"] == found["policy"]["status"] == "error"
    assert (found["good"]["recovers"], found["good"]["data"]["output"]) == (["bad"], None)
    assert found["review"]["parents"] == ["good"]


def test_an_exception_is_recorded_and_goes_on_its_way(core, recorder, name, events):
    with (
        pytest.raises(KeyError),
        recorder.episode(name) as episode,
        episode.agent("a").tool("t", id="call"),
    ):
        raise KeyError("gone")
    recorder.flush()
    call = events()["call"]
    assert (call["status"], call["error_type"]) == ("error", "KeyError")
    assert call["data"]["error"] == "'gone'"
    assert core.client.episode(name)["outcome"] == "error"


@pytest.mark.parametrize("stop", [KeyboardInterrupt, asyncio.CancelledError])
def test_a_run_that_is_stopped_has_not_failed(core, recorder, name, events, stop):
    with pytest.raises(stop), recorder.episode(name) as run, run.agent("a").tool("t", id="call"):
        raise stop
    recorder.flush()
    assert events()["call"]["error_type"] == "call_stopped"
    assert core.client.episode(name)["outcome"] == "unknown"


def test_raising_nothing_is_not_success(core, recorder, name, events):
    with recorder.episode(name):
        pass
    recorder.flush()
    assert [e["type"] for e in events().values()] == ["episode.started", "episode.ended"]
    assert core.client.episode(name)["outcome"] == "unknown"


def test_a_misspelt_keyword_is_named(recorder, name):
    with pytest.raises(TypeError, match="'parent'"):
        recorder.episode(name).agent("a").tool("t", parent="x")


def test_parents_from_order_are_marked_as_inferred_and_stated_ones_are_not(recorder, name, events):
    agent = recorder.episode(name).agent("a")
    first = agent.plan([], id="first")
    with agent.tool("outer", id="outer"):
        agent.tool("inner", output=1, id="inner")
    agent.decision("d", id="after")
    agent.decision("d", id="stated", parents=first)
    recorder.flush()
    links = {id: (e.get("parents"), "inferred" in e) for id, e in events().items() if "agent" in e}
    assert links == {
        "first": ([], False),
        "outer": (["first"], True),
        "inner": (["outer"], False),
        "after": (["inner", "outer"], True),
        "stated": (["first"], False),
    }


async def test_parallel_tasks_keep_their_own_order_and_are_joined(recorder, name, events):
    agent = recorder.episode(name).agent("a")
    agent.plan([], id="plan")

    async def branch(side):
        for number in (1, 2):
            async with agent.tool("t", id=f"{side}{number}"):
                await asyncio.sleep(0)

    await asyncio.gather(branch("left"), branch("right"))
    agent.decision("join", id="join")
    await recorder.flush_async()
    parents = {id: e.get("parents") for id, e in events().items()}
    assert parents["left1"] == parents["right1"] == ["plan"]
    assert (parents["left2"], parents["right2"]) == (["left1"], ["right1"])
    assert parents["join"] == ["left2", "right2"]


def test_threads_lose_nothing_while_others_flush(recorder, name, events):
    agent = recorder.episode(name, id="start").agent("a")
    together = threading.Barrier(6)

    def work(thread):
        together.wait()
        for number in range(100):
            with agent.tool("t", number, id=f"{thread}.{number}"):
                pass
        return recorder.flush()

    with ThreadPoolExecutor(6) as pool:
        receipts = [each for batch in pool.map(work, range(6)) for each in batch]
    assert len(receipts) == len(events()) == 601


def test_an_input_is_kept_as_it_was_when_the_call_began(recorder, name, events):
    messages = ["hello"]
    with recorder.episode(name).agent("a").model("m", messages, id="call"):
        messages.append("reply")
    recorder.flush()
    assert events()["call"]["data"]["input"] == ["hello"]


async def test_the_decorator_records_every_kind_of_function(recorder, name, events):
    class Shop:
        @recorded
        def price(self, item, *rest, currency="EUR"):
            return 3

    @recorded(agent="writer", type="model", name="gpt")
    async def write(prompt):
        raise TimeoutError

    @recorded
    def stream():
        given = yield 1
        yield given

    @recorded
    async def async_stream():
        yield 1
        yield 2

    assert inspect.iscoroutinefunction(write) and write.__name__ == "write"
    with recorder.episode(name) as episode, episode.agent("buyer", role="r"):
        assert Shop().price("tea", 1, currency="USD") == 3
        with pytest.raises(TimeoutError):
            await write("hi")
        items = stream()
        assert (next(items), items.send("x")) == (1, "x")
        items.close()
        assert [each async for each in async_stream()] == [1, 2]
    await recorder.flush_async()
    calls = {e["name"]: e for e in events().values() if "name" in e}
    given = {"item": "tea", "currency": "USD", "rest": [1]}
    assert (calls["price"]["role"], calls["price"]["data"]) == ("r", {"input": given, "output": 3})
    assert [calls["gpt"][key] for key in ("type", "agent", "status")] == [
        "model",
        "writer",
        "error",
    ]
    assert (calls["stream"]["status"], calls["stream"]["data"]["output"]) == ("ok", [1, "x"])
    assert calls["async_stream"]["data"]["output"] == [1, 2]


def test_outside_an_episode_a_decorated_function_runs_and_says_so_once(caplog):
    double = recorded(lambda number: 2 * number)
    assert (double(1), double(2)) == (2, 4)
    assert caplog.text.count("is not recorded") == 1


def test_another_process_goes_on_from_a_baggage_header(recorder, name, events, script):
    odd = f"{name}/é, a=b;c+%"
    with recorder.episode(odd) as episode, episode.agent("a").tool("ask", id="ask"):
        header = f"other=1;p, {episode.baggage()} ;property"
        script(f"""
            with recorder.resume({header!r}) as episode:
                episode.agent("b").tool("answer", output=1, id="answer")
        """)
    recorder.flush()
    found = events(odd)
    assert (found["answer"]["parents"], "inferred" in found["answer"]) == (["ask"], False)
    assert [e["type"] for e in found.values()].count("episode.ended") == 1


def test_baggage_has_the_keys_that_traces_use(recorder):
    assert baggage.write("a b", "e1") == "deedlog.episode=a%20b,deedlog.parent=e1"
    with pytest.raises(InvalidInput, match=r"deedlog\.episode"):
        recorder.resume("userId=1")


def test_a_step_of_another_episode_can_be_a_parent(core, recorder, name, events):
    with recorder.episode(f"{name}-cause") as cause:
        step = cause.agent("a").decision("d", id="d")
    with recorder.episode(name, parent_episode=cause, parents=step) as episode:
        episode.agent("b").decision("e", id="e")
    recorder.reopen(name).agent("auditor").review(status="error", reason="wrong")
    recorder.flush()
    assert events()["e"]["parents"] == [{"episode": cause.name, "id": "d"}]
    assert core.client.episode(name)["outcome"] == "error"
