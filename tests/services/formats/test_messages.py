"""Each API's and program's messages; and that no tool call is lost without a word."""

import copy
import json
from itertools import permutations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deedlog_services.formats.files.found import TranscriptEntry
from deedlog_services.formats.files.reading import read
from deedlog_services.formats.tokens import usage_in
from tests.services.formats.shapes import ARGS, ASKED, MESSAGES, SAID, USER, chat
from tests.support.logs import read_events


def events_of(folder, value, indent=None):
    (path := folder / "run.json").write_text(json.dumps(value, indent=indent))
    return read_events(path)


def calls_in(events):
    return [(e.get("name"), e.get("status") == "error") for e in events if e["type"] == "tool"]


@pytest.mark.parametrize("indent", [None, 1])
@pytest.mark.parametrize("name", MESSAGES)
def test_each_shape_tells_the_same_run(tmp_path, name, indent):
    start, *steps, end = events_of(tmp_path, MESSAGES[name], indent)
    assert calls_in(steps) == [("find", False), ("book", True)]
    assert [each["data"]["input"] for each in steps if each["type"] == "tool"] == [ARGS, ARGS]
    assert (start["data"], end["data"]) == ({"goal": ASKED}, {"output": SAID})
    assert not any(each.get("dropped") for each in (start, *steps, end))
    thought = [each["data"]["reasoning"] for each in steps if "reasoning" in each["data"]]
    assert len(thought) == (name in ("anthropic", "responses", "gemini", "claude-code", "codex"))


def test_the_lines_of_one_reply_of_claude_code_count_its_tokens_once(tmp_path):
    usage = {"input_tokens": 4, "cache_read_input_tokens": 96, "output_tokens": 9}
    parts = [
        {"type": "text", "text": "Wait."},
        {"type": "tool_use", "id": "c", "name": "ls", "input": {}},
    ]
    replies = (
        {"id": "r", "role": "assistant", "content": [part], "usage": usage} for part in parts
    )
    lines = [{"type": each["role"], "sessionId": "s", "message": each} for each in (USER, *replies)]
    [counted] = (each for each in events_of(tmp_path, lines) if "usage" in each)
    assert (counted["usage"]["input_tokens"], counted["data"]["cached_tokens"]) == (100, 96)


@pytest.mark.parametrize("results", list(permutations(["Leeds", "Error: no van"])))
def test_a_failure_that_could_be_either_calls_is_given_to_neither(tmp_path, results):
    calls = [{"function": {"name": name, "arguments": "{}"}} for name in ("find", "book")]
    answers = ({"role": "tool", "content": each} for each in results)
    events = events_of(tmp_path, chat({"role": "assistant", "tool_calls": calls}, *answers))
    assert calls_in(events) == [("find", False), ("book", False)]
    [failure] = (each for each in events if each.get("status") == "error")
    assert (failure["type"], failure["parents"]) == ("x.failure", ["m1.0", "m1.1"])
    assert events[-1]["data"]["unread"][0]["what"] == "which of the calls m1.0, m1.1 failed"


def test_finishing_and_handing_over_are_no_actions(tmp_path):
    made = {
        "transfer_to_agent": {"agent_name": "b"},
        "final_answer": {"answer": "None."},
        "transfer_to_savings": {},
    }
    calls = [{"function": {"name": name, "arguments": given}} for name, given in made.items()]
    *_, handoff, answer, tool, end = events_of(
        tmp_path, [USER, {"role": "assistant", "tool_calls": calls}]
    )
    assert (handoff["to"], answer["type"], tool["type"]) == (["b"], "message", "tool")
    assert end["data"] == {"output": "None."}


def gemini(role, **part):
    return {"role": role, "parts": [part]}


def test_a_streamed_reply_of_gemini_is_one_reply(tmp_path):
    calls = (gemini("model", function_call={"name": "price", "args": {"sku": it}}) for it in "AB")
    results = [
        {"function_response": {"name": "price", "response": it}}
        for it in ({"result": 3}, {"error": "503"})
    ]
    chunks = (gemini("model", text=it) for it in ("A is 3,", " B failed"))
    events = events_of(
        tmp_path, [gemini("user", text=ASKED), *calls, {"role": "user", "parts": results}, *chunks]
    )
    assert calls_in(events) == [("price", False), ("price", True)]
    assert events[-1]["data"] == {"output": "A is 3, B failed"}


@pytest.mark.parametrize(
    "result",
    [
        {"output": "503", "outcome": "retried", "retry": {"attempt": 1}},
        {"output": [{"stdout": "", "outcome": {"type": "exit", "exit_code": 2}}]},
        {"output": "apply_patch verification failed: no such lines"},
    ],
)
def test_each_way_to_say_that_a_call_failed(tmp_path, result):
    call = {"type": "function_call", "call_id": "c", "name": "run", "arguments": "{}"}
    answer = {"type": "function_call_output", "call_id": "c"} | result
    events = events_of(tmp_path, chat(call, answer))
    assert (calls_in(events), events[-1]["data"]) == ([("run", True)], {"output": SAID})


def test_a_handoff_of_openai_agents_changes_the_speaker(tmp_path):
    call = {"type": "function_call", "call_id": "c", "name": "transfer_to_pricer"}
    answer = {"type": "function_call_output", "call_id": "c", "output": '{"assistant": "Pricer"}'}
    events = events_of(tmp_path, chat(call, answer))
    [handoff] = (each for each in events if each["type"] == "delegation")
    assert (handoff["agent"], handoff["to"]) == ("assistant", ["Pricer"])
    assert events[-2]["agent"] == "Pricer"


def test_bedrocks_guarded_and_cited_texts_are_read(tmp_path):
    asked = {"guardContent": {"text": {"text": ASKED}}}
    said = {"citationsContent": {"content": [{"text": SAID}], "citations": []}}
    turns = [{"role": "user", "content": [asked]}, {"role": "assistant", "content": [said]}]
    start, *_, end = events_of(tmp_path, turns)
    assert (start["data"], end["data"]) == ({"goal": ASKED}, {"output": SAID})


@pytest.mark.parametrize(
    ("typed", "goal"),
    [
        ("<command-name>/fix</command-name>\n<command-args>12</command-args>", "/fix 12"),
        (f"<ide_opened_file>a.py</ide_opened_file>\n{ASKED}", ASKED),
    ],
)
def test_claude_codes_own_words_are_neither_goal_nor_answer(tmp_path, typed, goal):
    turns = [("user", typed), ("assistant", SAID), ("user", "Go on"), ("assistant", "API Error")]
    lines = [{"type": r, "sessionId": "s", "message": {"role": r, "content": c}} for r, c in turns]
    lines[-1]["isApiErrorMessage"] = True
    start, *_, last, end = events_of(tmp_path, lines)
    assert (start["data"], end["data"]) == ({"goal": goal}, {"output": SAID})
    assert last["status"] == "error"


def test_reasoning_that_is_counted_apart_is_output():
    assert usage_in({"output": 6, "output_reasoning_tokens": 4}) == {"output_tokens": 10}


def containers(value):
    if isinstance(value, dict | list) and value is not ARGS and value != ARGS:
        yield value
        for each in value.values() if isinstance(value, dict) else value:
            yield from containers(each)


def is_bookkeeping(holder):
    """What a program writes around its messages, where it may put what it likes."""
    marks = ("sessionId", "leafUuid", "timestamp", "steps", "schema_version")
    return holder == {"name": "assistant"} or any(each in holder for each in marks)


def count_calls(value):
    """Each call that is left has its arguments, which no result does."""
    return json.dumps(value).count(json.dumps(ARGS))


@settings(max_examples=1500)
@given(st.sampled_from(list(MESSAGES)), st.data())
def test_no_call_is_lost_without_a_word_however_parts_are_changed(tmp_path_factory, name, data):
    value = copy.deepcopy(MESSAGES[name])
    for _ in range(data.draw(st.integers(1, 3))):
        holder = data.draw(st.sampled_from(list(containers(value))))
        how = data.draw(st.sampled_from(["drop", "rename", "retype", "add"]))
        keys = list(holder) if isinstance(holder, dict) else range(len(holder))
        key = data.draw(st.sampled_from(keys)) if keys else None
        new = {"type": "invocation", "tool": "other", "with": ARGS}
        if how == "add" and is_bookkeeping(holder):
            continue
        if how == "add" or key is None:
            holder.append(new) if isinstance(holder, list) else holder.update(actions=[new])
        elif how == "drop":
            del holder[key]
        elif how == "rename" and isinstance(holder, dict):
            holder[f"{key}_2"] = holder.pop(key)
        elif isinstance(holder[key], str):
            holder[key] += "-2"
    (path := tmp_path_factory.getbasetemp() / "changed.json").write_text(json.dumps(value))
    found = list(read([path], {}))
    if all(isinstance(each, TranscriptEntry) for each in found):
        events = [event for each in found for event in each.events]
        kept = count_calls([each.get("data") for each in events])
        assert kept >= count_calls(value) or events[-1].get("data", {}).get("unread"), value
