"""Waits, refusals and spellings in saved messages."""

import json
import unicodedata

import pytest

from deedlog_models.episodes.assembly import Episodes
from deedlog_models.episodes.model import DECLINED, STOPPED
from deedlog_services.formats.unread import unread_of
from deedlog_services.importer.memory import read_log
from tests.services.formats.shapes import ARGS, chat

WAIT, RAN, REFUSED = ("x.pause", None), ("tool", None), ("tool", DECLINED)


def read(tmp_path, messages):
    (tmp_path / "chat.json").write_text(json.dumps(messages))
    episodes = Episodes(read_log(tmp_path / "chat.json"))
    [episode] = map(episodes.get, episodes.names())
    return episode


def vercel(*outputs):
    call = {"type": "tool-call", "toolCallId": "c", "toolName": "book", "input": ARGS}
    request = {"type": "tool-approval-request", "approvalId": "a", "toolCallId": "c"}
    answer = {"type": "tool-approval-response", "approvalId": "a", "approved": True}
    results = [{"type": "tool-result", "toolCallId": "c", "output": output} for output in outputs]
    replies = [
        {"role": "tool", "content": [part]} for part in ([answer, *results] if results else [])
    ]
    return [{"role": "assistant", "content": [call, request]}, *replies]


def refused_before(*later):
    answer = {"type": "tool-approval-response", "approvalId": "a", "approved": False}
    return [*vercel(), {"role": "tool", "content": [answer]}, *later]


def agent_framework_refusal():
    call = {"type": "function_call", "call_id": "c", "name": "book", "arguments": ARGS}
    request = {"type": "function_approval_request", "id": "a", "function_call": call}
    answer = request | {"type": "function_approval_response", "approved": False}
    return [
        {"role": "assistant", "content": [call, request]},
        {"role": "user", "content": [answer]},
    ]


def vercel_ui(state, **more):
    part = {"type": "tool-book", "toolCallId": "c", "input": ARGS, "state": state}
    return [{"role": "assistant", "parts": [part | more]}]


def responses(approve):
    call = {"name": "book", "arguments": json.dumps(ARGS), "server_label": "couriers"}
    return [
        {"type": "mcp_approval_request", "id": "a"} | call,
        {"type": "mcp_approval_response", "approval_request_id": "a", "approve": approve},
        *[{"type": "mcp_call", "id": "c", "output": "booked"} | call] * approve,
    ]


def adk(result):
    def turn(role, kind, id, name, **more):
        return {"role": role, "parts": [{kind: {"id": id, "name": name, **more}}]}

    waiting = {"error": "This tool call requires confirmation, please approve or reject."}
    return [
        turn("model", "functionCall", "c", "book", args=ARGS),
        turn("user", "functionResponse", "c", "book", response=waiting),
        turn("user", "functionResponse", "c", "book", response=result),
    ]


def pydantic_ai(outcome):
    call = {"tool_call_id": "c", "tool_name": "book"}
    result = {"part_kind": "tool-return", "content": "Not today", "outcome": outcome}
    return [
        {"kind": "response", "parts": [call | {"part_kind": "tool-call", "args": ARGS}]},
        {"kind": "request", "parts": [call | result]},
    ]


@pytest.mark.parametrize(
    ("messages", "calls"),
    [
        (vercel(), [WAIT]),
        (vercel({"type": "text", "value": "booked"}), [WAIT, RAN]),
        (vercel({"type": "execution-denied", "reason": "Not today"}), [WAIT, REFUSED]),
        (refused_before(), [WAIT, REFUSED]),
        (refused_before(vercel({"type": "execution-denied"})[-1]), [WAIT, REFUSED]),
        (refused_before(*vercel({"type": "text", "value": "booked"})), [WAIT, REFUSED, WAIT, RAN]),
        (agent_framework_refusal(), [WAIT, REFUSED]),
        (vercel_ui("approval-requested"), [WAIT]),
        (vercel_ui("approval-responded", approval={"id": "a", "approved": False}), [REFUSED]),
        (vercel_ui("output-denied"), [REFUSED]),
        (responses(True), [WAIT, RAN]),
        (responses(False), [WAIT, REFUSED]),
        (adk({"result": "booked"}), [WAIT, RAN]),
        (adk({"error": "This tool call is rejected."}), [WAIT, REFUSED]),
        (pydantic_ai("denied"), [REFUSED]),
        (pydantic_ai("interrupted"), [("tool", STOPPED)]),
    ],
)
def test_a_wait_is_a_pause_and_a_call_that_never_ran_is_no_success(tmp_path, messages, calls):
    episode = read(tmp_path, chat(*messages))
    steps = [step for step in episode.steps if step.event.type != "message"]
    assert [(step.event.type, step.event.error_type) for step in steps] == calls
    assert all((step.event.name, step.data["input"]) == ("book", ARGS) for step in steps)
    assert (episode.failures, unread_of(episode)) == ([], [])


@pytest.mark.parametrize(
    ("roles", "agents"),
    [
        (["User", "ASSISTANT", "user", "Assistant"], {"user", "assistant"}),
        (["human", "Assistant", "Coder", "coder"], {"human", "Assistant", "Coder"}),
        ([unicodedata.normalize("NFD", "Zoë"), "ZOË", "Zoe"], {"Zoë", "Zoe"}),
    ],
)
def test_a_role_in_another_case_or_unicode_form_is_the_same_agent(tmp_path, roles, agents):
    episode = read(tmp_path, [{"role": role, "content": "Hello"} for role in roles])
    assert {step.event.agent for step in episode.steps} == agents
