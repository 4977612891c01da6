"""The sessions that coding agents save or print."""

import json

import pytest

from deedlog_models.episodes.assembly import Episodes
from deedlog_models.episodes.model import DECLINED, STOPPED
from deedlog_models.summaries.prices import estimates, model_of
from deedlog_models.values.sides import said
from deedlog_services.formats.unread import unread_of
from deedlog_services.importer import read_log


def save(path, lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path


def episodes_in(*paths):
    episodes = Episodes(read_log(*paths))
    return [episodes.get(name) for name in episodes.names()]


def episode_of(folder, lines):
    [episode] = episodes_in(save(folder / "session.jsonl", lines))
    return episode


def endings(episode, *types):
    """Each step of these types, with its error's type, or "failed" if it has none."""
    return [
        (step.event.name, step.event.error_type or ("failed" if step.failed else None))
        for step in episode.steps
        if step.event.type in (types or ["tool"])
    ]


def bad_replies(episode):
    return [step.event.error_type for step in episode.of_type("message") if step.failed]


def tokens(episode):
    return episode.usage.get("input_tokens"), episode.usage.get("output_tokens")


def at(second):
    return f"2026-05-01T09:00:{second:02}Z"


def claude(*turns):
    """Each turn is a role, its content, and any more members of the line and of the message."""
    lines = []
    for number, (role, content, *more) in enumerate(turns):
        outer, inner = (*more, {}, {})[:2]
        if role == "assistant":
            spent = {"input_tokens": 10, "cache_read_input_tokens": 90, "output_tokens": 5}
            inner = {"id": f"r{number}", "model": "claude-sonnet-4-5", "usage": spent} | inner
        line = {"type": role, "sessionId": "s", "uuid": f"u{number}", "timestamp": at(number)}
        lines.append(line | outer | {"message": {"role": role, "content": content} | inner})
    return lines


def use(id, name="Bash"):
    return "assistant", [{"type": "tool_use", "id": id, "name": name, "input": {"n": id}}]


def answer(id, text, is_error=False, **more):
    part = {"type": "tool_result", "tool_use_id": id, "content": text, "is_error": is_error}
    return "user", [part], more


TURNS = [("user", "Tidy up"), use("a"), answer("a", "Exit code 2", True), ("assistant", "No.")]


def test_claude_code_tells_refusals_stops_and_waits_from_failures(tmp_path):
    refused = {"stop_reason": "refusal"}
    lines = claude(
        *TURNS[:3],
        use("b", "Write"),
        answer("b", "Not in this folder.", True, toolDenialKind="permission-rule"),
        use("c"),
        answer(
            "c", "No.", True, toolDenialKind="user-rejected", toolCallEnded="stopped_during_run"
        ),
        ("user", "[Request interrupted by user for tool use]"),
        use("d", "AskUserQuestion"),
        answer("d", "The blue one"),
        ("assistant", "Here is", {}, refused),
        ("assistant", "API Error", {"isApiErrorMessage": True}, refused | {"model": "<synthetic>"}),
        ("user", "[Request interrupted by user]"),
    )
    copy = {"type": "api-request-blob", "sessionId": "s", "message": lines[2]["message"]}
    queued = {"type": "queued_command", "prompt": "Spare the logs"}
    episode = episode_of(tmp_path, [*lines, copy, {"type": "attachment", "attachment": queued}])
    assert endings(episode) == [("Bash", "exit code"), ("Write", DECLINED), ("Bash", STOPPED)]
    assert endings(episode, "x.pause") == [("AskUserQuestion", None)]
    assert bad_replies(episode) == ["refusal", STOPPED]
    typed = [step.data["text"] for step in episode.steps if step.event.kind == "person"]
    assert (typed, unread_of(episode)) == (["Tidy up", "Spare the logs"], [])


def test_a_stream_of_claude_code_takes_its_totals_from_the_result(tmp_path):
    helper = {"parent_tool_use_id": "a"}
    lines = claude(use("a", "Agent"), ("user", "Look", helper), ("assistant", "None", helper))
    spent = {"inputTokens": 20, "cacheReadInputTokens": 180, "outputTokens": 70, "costUSD": 0.5}
    result = {"type": "result", "session_id": "s", "subtype": "error_max_turns"}
    episode = episode_of(tmp_path, [*lines, result | {"modelUsage": {"m": spent}}])
    assert (tokens(episode), episode.usage["cost_usd"]) == ((200, 70), 0.5)
    assert (episode.outcome, estimates(episode), episode.start.data) == ("error", {}, {})


def test_a_session_that_grows_extends_its_episode_in_whichever_order_copies_come(tmp_path):
    lines = claude(*TURNS)
    copies = [save(tmp_path / f"{size}" / "s.jsonl", lines[:size]) for size in (2, 3, 4)]
    [whole] = episodes_in(copies[-1])
    for order in (copies, copies[::-1]):
        [episode] = episodes_in(*order)
        assert (episode.name, episode.end.data) == (whole.name, {"output": "No."})
        assert (endings(episode), tokens(episode)) == ([("Bash", "exit code")], (200, 10))
        assert set(map(model_of, episode.steps)) == {"claude-sonnet-4-5", None}
        assert all(estimates(episode).values())
        assert [
            [link.to.id.partition("~")[0] for link in node.links] for node in episode.nodes.values()
        ] == [[link.to.id for link in node.links] for node in whole.nodes.values()]


@pytest.mark.parametrize("time", [at(1), at(30)])
def test_a_copy_that_went_another_way_takes_nothing_back(tmp_path, time):
    other = claude(
        TURNS[0], (*use("b"), {"timestamp": time}), answer("b", ""), ("assistant", "Done.")
    )
    first, second = episodes_in(
        save(tmp_path / "1" / "s.jsonl", claude(*TURNS)), save(tmp_path / "2" / "s.jsonl", other)
    )
    assert (endings(first), second.end.data) == ([("Bash", "exit code")], {"output": "Done."})


def codex(*payloads):
    kinds = ("session_meta", "turn_context", "token_usage_record", "event_msg")
    pairs = (line if line[0] in kinds else ("response_item", line[1]) for line in payloads)
    return [
        {"timestamp": at(number), "type": kind, "payload": payload}
        for number, (kind, payload) in enumerate(pairs)
    ]


def call(id, output, **more):
    made = {"type": "function_call", "call_id": id, "name": "exec_command", "arguments": "{}"}
    answered = {"type": "function_call_output", "call_id": id, "output": output}
    return [("item", made | more), *[("item", answered)] * (output is not None)]


def counted(total):
    last = {"input_tokens": 100, "output_tokens": 30, "reasoning_output_tokens": 20}
    info = {"total_token_usage": {"input_tokens": total}, "last_token_usage": last}
    return "event_msg", {"type": "token_count", "info": info}


@pytest.mark.parametrize(("provider", "is_priced"), [("openai", True), ("ollama", False)])
def test_codex_takes_statuses_and_tokens_from_its_notices(tmp_path, provider, is_priced):
    def ended(**item):
        return "event_msg", {"type": "item_completed", "item": item}

    lines = codex(
        ("session_meta", {"id": "t", "model_provider": provider}),
        ("turn_context", {"model": "gpt-5"}),
        ("item", {"type": "message", "role": "user", "content": "Renew the card"}),
        *call("a", "Wall time: 1 seconds\nProcess exited with code 1\nOutput:\n"),
        *[counted(100)] * 2,
        *call("b", "locked", name="renew", namespace="mcp__library"),
        ended(type="McpToolCall", id="b", status="failed"),
        ended(type="CommandExecution", id="scripted", command=["ls"], status="declined"),
        *call("c", "patch rejected: writing outside of the project", name="apply_patch"),
        *call("d", None),
        counted(200),
        ("event_msg", {"type": "turn_aborted", "reason": "interrupted"}),
        ("event_msg", {"type": "task_complete", "error": {"message": "No quota"}}),
    )
    episode = episode_of(tmp_path, [*lines, lines[0] | {"type": "novelty"}])
    assert endings(episode) == [
        ("exec_command", "exit code"),
        ("mcp__library__renew", "failed"),
        ("exec_command", DECLINED),
        ("apply_patch", DECLINED),
        ("exec_command", STOPPED),
    ]
    assert (tokens(episode), bad_replies(episode)) == ((200, 60), ["api_error"])
    assert [bool(cost) for cost in estimates(episode).values()] == [is_priced] * 2
    assert [entry["what"] for entry in unread_of(episode)] == ["the line 'novelty'"]


def test_a_stream_of_codex_counts_each_item_and_each_token_once(tmp_path):
    command = {"id": "item_0", "type": "command_execution", "command": "ls"}
    turn = [
        {"type": "thread.started", "thread_id": "t"},
        {"type": "item.started", "item": command | {"status": "in_progress"}},
        {"type": "item.completed", "item": command | {"status": "failed", "exit_code": 2}},
    ]
    totals = [{"type": "turn.completed", "usage": {"input_tokens": total}} for total in (100, 250)]
    failure = [
        {"type": "error", "message": "No"},
        {"type": "turn.failed", "error": {"message": "No"}},
    ]
    episode = episode_of(tmp_path, [*turn, totals[0], *turn, totals[1], *failure])
    assert endings(episode) == [("exec_command", "failed")] * 2
    assert (tokens(episode)[0], bad_replies(episode), episode.outcome) == (
        250,
        ["api_error"],
        "error",
    )


def test_gemini_cli_keeps_the_latest_copy_of_each_message_and_what_was_rewound(tmp_path):
    def made(id, status, **response):
        result = [{"functionResponse": {"id": id, "name": "shell", "response": response}}]
        return {"id": id, "name": "shell", "args": {}, "status": status, "result": result}

    exited = "<untrusted_context>\nOutput: no\nExit Code: 2\n</untrusted_context>"
    calls = [
        made("a", "success", output=exited),
        made("b", "cancelled", error="[Operation Cancelled] Reason: User denied execution."),
        made("c", "cancelled", error="[Operation Cancelled] Operation cancelled."),
    ]
    header = {"sessionId": "g", "projectHash": "p", "startTime": at(0)}
    reply = {"id": "3", "type": "gemini", "content": "", "model": "gemini-2.5-pro"}
    reply["tokens"] = {"input": 100, "output": 10, "thoughts": 40, "cached": 0, "total": 150}
    messages = [
        {"id": "1", "type": "user", "content": [{"text": "<session_context>…"}]},
        {"id": "2", "type": "user", "content": [{"text": "List the files"}]},
        reply | {"toolCalls": calls},
        {"id": "4", "type": "user", "content": calls[0]["result"]},
    ]
    changes = [{"$rewindTo": "2"}, {"$set": {"messages": [reply | {"tokens": None}]}}]
    for lines in (
        [header, *messages[:2], reply, *messages[2:], *changes],
        [header | {"messages": messages}],
    ):
        episode = episode_of(tmp_path, lines)
        assert [ending for _, ending in endings(episode)] == ["exit code", DECLINED, STOPPED]
        assert (tokens(episode), episode.start.data["goal"]) == ((100, 50), "List the files")


def test_a_stream_of_gemini_cli_joins_its_pieces_and_counts_its_thinking(tmp_path):
    denied = {"status": "error", "error": {"type": "policy_violation", "message": "No"}}
    stats = {"total_tokens": 150, "input_tokens": 100, "output_tokens": 10}
    pieces = (
        {"type": "message", "role": "assistant", "content": text, "delta": True} for text in "OK"
    )
    lines = [
        {"type": "init", "session_id": "g", "model": "gemini-2.5-pro"},
        {"type": "tool_use", "tool_name": "shell", "tool_id": "a", "parameters": {}},
        {"type": "tool_result", "tool_id": "a"} | denied,
        *pieces,
        {"type": "result", "status": "success", "stats": stats},
    ]
    episode = episode_of(tmp_path, lines)
    assert (endings(episode), tokens(episode)) == ([("shell", DECLINED)], (100, 50))
    assert episode.end.data == {"output": "OK"}


def test_a_folder_of_openhands_events_is_one_conversation(tmp_path):
    def action(id, name="terminal", **arguments):
        made = {"tool_name": name, "tool_call_id": id, "tool_call": {"arguments": arguments}}
        return "ActionEvent", "agent", made | {"llm_response_id": "r"}

    events = [
        ("MessageEvent", "user", {"llm_message": {"content": [{"type": "text", "text": "Build"}]}}),
        action("a"),
        ("ObservationEvent", "environment", {"tool_call_id": "a", "observation": {"exit_code": 2}}),
        action("b"),
        ("UserRejectObservation", "environment", {"tool_call_id": "b", "rejection_reason": "No"}),
        ("PauseEvent", "user", {}),
        action("c", "finish", message="It does not build."),
        ("ObservationEvent", "environment", {"tool_call_id": "c", "observation": {}}),
    ]
    for number, (kind, source, fields) in enumerate(events):
        event = {"kind": kind, "id": f"e{number}", "source": source} | fields
        save(tmp_path / "events" / f"event-{number:05}-e.json", [event])
    spent = {"response_id": "r", "model": "gpt-5", "prompt_tokens": 100, "completion_tokens": 9}
    stats = {"usage_to_metrics": {"agent": {"token_usages": [spent], "accumulated_cost": 0.25}}}
    save(tmp_path / "base_state.json", [{"id": "c", "agent": {}, "workspace": {}, "stats": stats}])
    [episode] = episodes_in(tmp_path)
    assert endings(episode) == [("terminal", "exit code"), ("terminal", DECLINED)]
    assert (tokens(episode), episode.usage["cost_usd"]) == ((100, 9), 0.25)
    assert (len(episode.of_type("x.pause")), episode.end.data) == (
        1,
        {"output": "It does not build."},
    )


def test_an_action_of_openhands_that_awaited_confirmation_is_one_call(tmp_path):
    def run(id, state):
        return {"id": id, "source": "agent", "action": "run", "args": {"confirmation_state": state}}

    rejected = {"id": 3, "source": "agent", "observation": "user_rejected", "cause": 2}
    episode = episode_of(tmp_path, [run(1, "awaiting_confirmation"), run(2, "rejected"), rejected])
    assert (endings(episode), len(episode.of_type("x.pause"))) == ([("run", DECLINED)], 1)


def test_pi_counts_cached_tokens_and_keeps_how_a_reply_ended(tmp_path):
    spent = {"input": 50, "output": 5, "cacheRead": 20, "cost": {"input": 0.1, "total": 0.3}}
    messages = [
        {"role": "user", "content": "Build"},
        {"role": "assistant", "content": [], "usage": spent, "stopReason": "aborted"},
        {"role": "assistant", "content": [], "stopReason": "error", "errorMessage": "Overloaded"},
        {"role": "bashExecution", "command": "make", "output": "", "exitCode": 2},
    ]
    header = [{"type": "session", "id": "p", "cwd": "/"}, {"type": "model_change", "id": "1"}]
    entries = ({"type": "message", "id": "m", "message": message} for message in messages)
    episode = episode_of(tmp_path, [*header, *entries])
    assert (tokens(episode), episode.usage["cost_usd"]) == ((70, 5), 0.3)
    assert (bad_replies(episode), endings(episode)) == ([STOPPED, "api_error"], [])


PERSONS_COMMAND = {"role": "bashExecution", "command": "make", "output": "No rule", "exitCode": 2}


@pytest.mark.parametrize(
    "lines",
    [
        [
            {"type": "session", "id": "p", "cwd": "/"},
            {"type": "message", "id": "m", "message": PERSONS_COMMAND},
        ],
        [
            [
                {"id": 1, "source": "user", "action": "run", "args": {"command": "make"}},
                {"id": 2, "source": "user", "observation": "run", "cause": 1}
                | {"content": "No rule", "extras": {"exit_code": 2}},
            ]
        ],
    ],
)
def test_a_command_that_the_person_ran_is_kept_but_is_no_action_or_failure(tmp_path, lines):
    episode = episode_of(tmp_path, lines)
    assert (endings(episode), bad_replies(episode)) == ([], [])
    [command] = [step for step in episode.steps if step.data.get("output") == "No rule"]
    assert (command.event.agent, "make" in command.data["text"]) == ("user", True)


def test_a_request_for_approval_comes_before_the_refusal_that_follows_it_at_once(tmp_path):
    call = {"toolCallId": "a", "toolName": "delete"}
    request = {"type": "tool-approval-request", "approvalId": "p", "toolCallId": "a"}
    refusal = call | {"type": "tool-result", "output": {"type": "execution-denied"}}
    messages = [
        {"role": "assistant", "content": [call | {"type": "tool-call", "input": {}}, request]},
        {"role": "tool", "content": [refusal]},
    ]
    episode = episode_of(tmp_path, [messages])
    assert endings(episode, "x.pause", "tool") == [("delete", None), ("delete", DECLINED)]


def test_the_header_of_an_unknown_programs_session_is_no_bad_event(tmp_path):
    lines = [{"type": "session_start", "id": "s"}, {"role": "user", "content": "Build"}]
    assert episode_of(tmp_path, lines).start.data == {"goal": "Build"}


def test_an_observation_without_a_call_is_the_agents_own_action(tmp_path):
    observed = {"results": [{"content": "Error: no such file"}]}
    step = {"source": "agent", "message": "cat x", "observation": observed}
    trajectory = {"schema_version": "ATIF-v1.7", "agent": {"name": "coder"}, "steps": [step]}
    words, action = episode_of(tmp_path, [trajectory]).steps
    assert (words.event.agent, words.data["text"]) == ("coder", "cat x")
    assert (action.event.agent, action.event.type, action.failed) == ("coder", "tool", True)


@pytest.mark.parametrize("id", ["a", None])
def test_an_observation_in_a_step_of_its_own_answers_the_call_before_it(tmp_path, id):
    observed = {"results": [{"source_call_id": id, "content": "Error: no such file"}]}
    steps = [
        {"source": "agent", "tool_calls": [{"tool_call_id": "a", "function_name": "cat"}]},
        {"source": "agent", "message": "", "observation": observed},
    ]
    trajectory = {"schema_version": "ATIF-v1.7", "steps": steps}
    assert endings(episode_of(tmp_path, [trajectory])) == [("cat", "failed")]


@pytest.mark.parametrize(
    ("remark", "ending"),
    [
        ("\n[The command timed out after 30 seconds. You may wait.]", "timeout"),
        ('\n[Your command "make" is NOT executed. The previous command is running.]', "failed"),
        ("\n[The command has no new output after 30 seconds. You may wait.]", None),
    ],
)
def test_openhands_says_only_in_a_remark_that_a_command_did_not_finish(tmp_path, remark, ending):
    metadata = {"exit_code": -1, "suffix": remark}
    call = {"tool_name": "run", "tool_call_id": "c", "source": "agent"}
    seen = {"content": [{"type": "text", "text": "working"}], "metadata": metadata}
    events = [
        call | {"id": "1", "kind": "ActionEvent", "action": {"command": "make"}},
        call | {"id": "2", "kind": "ObservationEvent", "observation": seen},
    ]
    trajectory = [
        {"id": 1, "source": "agent", "action": "run", "args": {"command": "make"}},
        {"id": 2, "source": "agent", "observation": "run", "cause": 1, "content": "working"}
        | {"extras": {"metadata": metadata}},
    ]
    for lines in (events, trajectory):
        assert endings(episode_of(tmp_path, lines)) == [("run", ending)]


def test_a_count_of_cached_tokens_is_no_value_that_the_agent_stated(tmp_path):
    reply = {"id": "1", "type": "gemini", "content": "Done", "model": "gemini-2.5-pro"}
    reply["tokens"] = {"input": 5000, "output": 10, "cached": 4321, "total": 5010}
    header = {"sessionId": "g", "projectHash": "p", "startTime": at(0)}
    [step] = episode_of(tmp_path, [header, reply]).steps
    assert step.data["cached_tokens"] == 4321
    assert [leaf.text for leaf in said(step)] == ["Done"]


@pytest.mark.parametrize(
    ("later", "output"), [([], None), ([{"type": "gemini", "content": "All pass."}], "All pass.")]
)
@pytest.mark.parametrize(
    "ending",
    [
        {"type": "error", "content": "[API Error: overloaded]"},
        {"type": "info", "content": "Request cancelled."},
    ],
    ids=["error", "stop"],
)
def test_a_preamble_is_not_the_output_of_a_session_that_broke_off(tmp_path, ending, later, output):
    listing = {"id": "a", "name": "list_directory", "args": {}, "status": "success"}
    said = [
        {"type": "user", "content": "Run the tests"},
        {"type": "gemini", "content": "I will look first.", "toolCalls": [listing]},
        ending,
        *later,
    ]
    messages = [{"id": str(n), "timestamp": at(n)} | fields for n, fields in enumerate(said)]
    session = {"sessionId": "s", "projectHash": "h", "startTime": at(0), "messages": messages}
    assert episode_of(tmp_path, [session]).end.data.get("output") == output
