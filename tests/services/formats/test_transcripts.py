import json
from collections import Counter

import pytest

from deedlog.events import parse_event
from deedlog.format.acts import Thresholds
from deedlog_models.episodes.assembly import Episodes
from deedlog_models.evaluation.making import evaluate
from deedlog_services.formats.messages.chats import read_message
from deedlog_services.formats.messages.message import Transcript
from deedlog_services.formats.messages.naming import episode_id
from deedlog_services.formats.messages.programs import transcripts_in
from deedlog_services.formats.messages.transcripts import transcript_events
from deedlog_services.importer import read_log
from tests.support.harness import data_folder
from tests.support.logs import read_events


def says(role, content, **more):
    return {"role": role, "content": content} | more


def calls(*ids):
    made = [
        {"id": id, "function": {"name": f"t{n}", "arguments": '{"n": 1}'}}
        for n, id in enumerate(ids)
    ]
    return says("assistant", None, tool_calls=made)


def result(id, content):
    return says("tool", content, tool_call_id=id)


def by_id(transcript):
    events = transcript_events("f", *transcripts_in(transcript))
    assert all(map(parse_event, events))
    return {event["id"]: event for event in events}


def test_messages_and_calls_keep_their_numbers():
    events = by_id(
        [
            says("system", "Be brief."),
            says("user", [{"type": "text", "text": "Book it"}]),
            calls("a", "b"),
            result("b", "Error: sold out"),
            result("a", ""),
            says("assistant", "Sorry"),
        ]
    )
    assert list(events) == ["start", "m0", "m1", "m2", "m2.0", "m2.1", "m3", "m4", "m5", "end"]
    assert (events["start"]["data"], events["end"]["data"]) == (
        {"goal": "Book it"},
        {"output": "Sorry"},
    )
    assert events["m2.0"]["data"] == {"input": {"n": 1}, "output": ""}
    assert (events["m2.1"]["status"], events["m2.1"]["inferred"]) == ("error", ["status"])
    assert {id: event["parents"] for id, event in events.items() if "parents" in event} == {
        "m2.0": ["m2"],
        "m2.1": ["m2"],
        "m3": ["m2.1"],
        "m4": ["m2.0"],
        "m5": ["m3", "m4"],
    }
    assert events["m5"]["inferred"] == ["parents"]
    assert "status" not in events["end"]


def test_a_reused_id_means_the_latest_open_call():
    events = by_id([calls("a"), calls("a"), result("a", "second")])
    assert (events["m0.0"]["dropped"], events["m1.0"]["data"]["output"]) == (1, "second")
    assert "dropped" not in events["m1.0"]


@pytest.mark.parametrize(
    "pair",
    [
        [
            says("assistant", None, function_call={"name": "t", "arguments": '{"n": 1}'}),
            says("function", "out", name="t"),
        ],
        [
            says("assistant", [{"type": "tool_use", "id": "a", "name": "t", "input": {"n": 1}}]),
            says("user", [{"type": "tool_result", "tool_use_id": "a", "content": "out"}]),
        ],
        [
            {"source": "assistant", "content": [{"id": "a", "name": "t", "arguments": '{"n": 1}'}]},
            {
                "source": "assistant",
                "content": [{"call_id": "a", "content": "out", "is_error": False}],
            },
        ],
        [
            {"type": "function_call", "call_id": "a", "name": "t", "arguments": '{"n": 1}'},
            {"type": "function_call_output", "call_id": "a", "output": "out"},
        ],
    ],
)
def test_other_spellings_of_a_tool_call(pair):
    call = by_id({"messages": pair})["m0.0"]
    assert (call["agent"], call["name"]) == ("assistant", "t")
    assert call["data"] == {"input": {"n": 1}, "output": "out"}


@pytest.mark.parametrize(
    "answer",
    [
        lambda text: {"type": "tool", "tool_call_id": "a", "content": text, "status": "success"},
        lambda text: says(
            "user",
            [{"toolResult": {"toolUseId": "a", "content": [{"text": text}], "status": "success"}}],
        ),
        lambda text: {
            "kind": "request",
            "parts": [
                {"part_kind": "tool-return", "tool_call_id": "a", "content": text}
                | {"outcome": "success"}
            ],
        },
        lambda text: {
            "source": "assistant",
            "content": [{"call_id": "a", "content": text, "is_error": False}],
        },
        lambda text: says(
            "assistant",
            [{"type": "tool-t", "toolCallId": "a", "state": "output-available", "output": text}],
        ),
    ],
    ids=["langchain", "bedrock", "pydantic-ai", "autogen", "vercel-ui"],
)
def test_an_error_that_a_tool_returns_is_a_failure_though_nothing_was_raised(answer):
    def failures(text):
        events = by_id([calls("a"), answer(text)]).values()
        return [event["inferred"] for event in events if event.get("status") == "error"]

    [inferred] = failures("Error: no van")
    assert "status" in inferred
    assert failures("Errors found: 0") == []


def test_named_speakers_and_a_code_executor():
    history = [
        says("human", "Count them"),
        says("Lead (-> Coder)", "Go"),
        says("user", "```python\n1/0\n```", name="Coder"),
        says("Lead (thought)", "Hm"),
        says("user", "exitcode: 1 (execution failed)\nZeroDivisionError: no", name="Shell"),
    ]
    events = by_id({"question": "How many?", "is_correct": False, "history": history})
    assert (events["start"]["data"]["goal"], events["end"]["status"]) == ("How many?", "error")
    assert (events["m0"]["kind"], events["m1"]["to"], events["m3"]["name"]) == (
        "person",
        ["Coder"],
        "thought",
    )
    run = events["m4"]
    assert (run["type"], run["name"], run["agent"], run["inferred"]) == (
        "tool",
        "Shell",
        "Coder",
        ["agent"],
    )
    assert (run["error_type"], run["data"]["input"]) == ("ZeroDivisionError", "```python\n1/0\n```")


@pytest.mark.parametrize(
    ("wrapper", "status"),
    [
        ({"reward": 1}, "ok"),
        ({"reward": "1.0"}, "ok"),
        ({"reward": 0.5}, "error"),
        ({"reward": "NaN"}, None),
        ({"is_corrected": "False"}, "error"),
        ({"success": True, "reward": 0.5}, "ok"),
    ],
)
def test_the_outcome_is_what_the_wrapper_states(wrapper, status):
    assert by_id(wrapper | {"traj": [says("user", "x")]})["end"].get("status") == status


def test_answer_labels_change_no_event():
    transcript = {"history": [says("A", "x")]}
    labels = {"mistake_agent": "A", "mistake_step": "0", "ground_truth": "42"}
    assert by_id(transcript | labels) == by_id(transcript)


def test_an_episodes_id_is_the_stem_and_a_digest_of_the_values():
    one = episode_id("run", {"trial": 1, "messages": []})
    assert one.startswith("run-")
    assert one == episode_id("run", {"messages": [], "trial": 1.0})
    assert one != episode_id("run", {"trial": 2, "messages": []})
    assert not episode_id("deedlog:\n" * 99, []).startswith("deedlog:")


def test_tau_bench_has_its_calls_and_its_efficient_successes():
    episodes = Episodes(read_log(data_folder("tau-bench")))
    counts, tasks = Counter(), Counter()
    for name in episodes.names():
        episode = episodes.get(name)
        tasks[episode.start.event.task] += 1
        counts.update(calls=len(episode.actions), errors=len(episode.failures))
        counts.update(ok=episode.outcome == "ok")
        counts["certified"] += evaluate(episodes, name, Thresholds())["certified"]
    assert counts == {"calls": 1164, "errors": 73, "ok": 84, "certified": 33}
    assert list(tasks.values()) == [4] * 50


def test_who_and_when_keeps_each_message_under_its_number():
    for path in data_folder("who-and-when").glob("*.json"):
        given = json.loads(path.read_text())
        start, *steps, end = read_events(path)
        assert (start["data"]["goal"], end["status"]) == (given["question"], "error")
        assert [(it["id"], it["data"].get("text", it["data"].get("output"))) for it in steps] == [
            (f"m{n}", message["content"]) for n, message in enumerate(given["history"])
        ]


def test_what_a_user_says_beside_results_stays_the_users():
    call = {"type": "tool_use", "id": "t", "name": "look", "input": {}}
    parts = [
        {"type": "tool_result", "tool_use_id": "t", "content": "42"},
        {"type": "text", "text": "Hurry"},
    ]
    chat = [{"role": "assistant", "content": [call]}, {"role": "user", "content": parts}]
    events = transcript_events("e", Transcript(chat, list(map(read_message, chat))))
    texts = [(it["agent"], it["data"]["text"]) for it in events if it["type"] == "message"]
    assert texts[1:] == [("assistant", "42"), ("user", "Hurry")]
