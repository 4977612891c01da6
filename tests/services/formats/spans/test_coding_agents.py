"""The telemetry of Claude Code, Codex and Gemini CLI: logs, traces, and both together."""

import pytest

from deedlog.format import times
from deedlog_models.episodes.model import DECLINED, STOPPED
from deedlog_models.summaries.prices import estimates, model_of
from deedlog_services.formats.spans.logs import split
from deedlog_services.formats.unread import unread_of
from tests.services.formats.test_sessions import endings, episode_of, episodes_in, tokens
from tests.support.harness import data_folder
from tests.support.traces import NOON, Bench, Trace, attributes


def logs(service, common, *records, **fields):
    """Each record is a time in milliseconds, an event's name and its attributes."""
    given = [
        {
            "timeUnixNano": "0",
            "observedTimeUnixNano": str(NOON + time * 10**6),
            "attributes": attributes({"event.name": name} | common | said),
        }
        | fields
        for time, name, said in records
    ]
    resource = {"attributes": attributes({"service.name": service})}
    scoped = {"scope": {"name": service}, "logRecords": given}
    return {"resourceLogs": [{"resource": resource, "scopeLogs": [scoped]}]}


def seconds(step):
    return (times.parse(step.event.time) - times.parse(step.event.started)).total_seconds()


def claude_code():
    session = {"session.id": "s"}
    reply = {"model": "m", "request_id": "r", "input_tokens": 10, "cache_read_tokens": 90}
    renew = {"tool_name": "mcp_tool", "tool_use_id": "a"}
    renew["tool_parameters"] = {"mcp_server_name": "library", "mcp_tool_name": "renew"}
    denial = {"tool_name": "Write", "tool_use_id": "b", "decision": "reject"}
    denial["source"] = "user_reject"
    failure = {"success": "false", "error_type": "McpError", "duration_ms": 2000}
    helper = {"model": "m", "request_id": "h", "agent_id": "7", "stop_reason": "refusal"}
    records = [
        (1, "user_prompt", {"prompt": "Renew"}),
        (1000, "api_request", reply | {"duration_ms": 900}),
        (1001, "assistant_response", {"request_id": "r", "response": "At once."}),
        (1100, "tool_decision", renew | {"decision": "accept", "source": "config"}),
        (3100, "tool_result", renew | failure),
        (9000, "tool_decision", denial),
        (9500, "api_refusal", helper),
        (9600, "api_request", helper),
        (9900, "tool_result", {"tool_name": "Agent", "tool_use_id": "c", "duration_ms": 800}),
    ]
    trace = Trace({"service.name": "claude-code"})

    def span(name, start, end, parent, said):
        return trace.span(f"claude_code.{name}", start, end, parent, session | said)

    turn = span("interaction", 0, 10_000, None, {"user_prompt": "Renew"})
    span("llm_request", 100, 1000, turn, reply)
    call = span("tool", 1100, 3100, turn, {"tool_name": "mcp__library__renew", "tool_use_id": "a"})
    span("tool.execution", 1100, 3100, call, {"success": False, "error_class": "McpError"})
    call = span("tool", 4000, 9000, turn, {"tool_name": "Write", "tool_use_id": "b"})
    span("tool.blocked_on_user", 4000, 9000, call, denial)
    call = span("tool", 9100, 9900, turn, {"tool_name": "Agent", "tool_use_id": "c"})
    span("llm_request", 9200, 9600, call, helper)
    named = ((time, f"claude_code.{name}", said) for time, name, said in records)
    return logs("claude-code", session, *named), {"resourceSpans": trace.spans}


@pytest.mark.parametrize("sent", [slice(1), slice(1, 2), slice(2)], ids=["logs", "traces", "both"])
def test_claude_codes_logs_and_traces_tell_one_story(tmp_path, sent):
    episode = episode_of(tmp_path, claude_code()[sent])
    assert endings(episode) == [("mcp__library__renew", "McpError"), ("Write", DECLINED)]
    assert endings(episode, "model") == [("m", None), ("m", "refusal")]
    assert endings(episode, "x.pause") == [("Write", None)]
    assert [step.event.to for step in episode.of_type("delegation")] == [("subagent-7",)]
    assert [step.event.kind for step in episode.of_type("message")] == ["person"]
    assert (tokens(episode)[0], seconds(episode.of_type("tool")[0])) == (100, 2)
    assert (episode.start.data["goal"], episode.outcome, unread_of(episode)) == (
        "Renew",
        "unknown",
        [],
    )


def test_codex_makes_one_model_call_of_a_request_and_its_streams_end(tmp_path):
    done = {"event.kind": "response.completed"}
    counted = done | {"input_token_count": "100", "output_token_count": "30"}
    exited = {"success": "true", "output": "Process exited with code 1\nOutput:\n"}
    shell = {"tool_name": "exec_command"}
    spawned = {"tool_name": "spawn_agent", "output": {"agent_id": "child", "nickname": "Ada"}}
    trace = {"traceId": "a1" * 16, "spanId": "b1" * 8}
    records = [
        (0, "codex.user_prompt", {"prompt": "Build"}),
        (100, "codex.api_request", {"http.response.status_code": 200, "duration_ms": "50"}),
        (200, "codex.sse_event", {"event.kind": "response.failed", "error.message": "No quota"}),
        (201, "codex.sse_event", done | {"error.message": "No quota"}),
        (1000, "codex.api_request", {"http.response.status_code": 200, "duration_ms": "500"}),
        (2000, "codex.sse_event", done),
        (2500, "codex.sse_event", counted | {"reasoning_token_count": 20}),
        (
            2600,
            "codex.tool_decision",
            shell | {"call_id": "a", "decision": "denied", "source": "User"},
        ),
        (2700, "codex.tool_result", shell | {"call_id": "a", "success": "false"}),
        (2800, "codex.tool_result", spawned),
        (2900, "codex.user_prompt", {"prompt": "Look", "conversation.id": "child"}),
        (3000, "codex.tool_result", shell | exited | {"conversation.id": "child"}),
    ]
    episode = episode_of(tmp_path, [logs("codex", {"conversation.id": "c"}, *records, **trace)])
    failed, sound = episode.of_type("model")
    assert (failed.failed, sound.failed, seconds(sound), tokens(episode)) == (
        True,
        False,
        2,
        (100, 30),
    )
    assert [ending for _, ending in endings(episode)] == [DECLINED, None, "exit code"]
    assert [step.event.agent for step in episode.steps[-2:]] == ["codex", "Ada"]
    assert (len(episode.of_type("x.pause")), episode.outcome) == (1, "unknown")
    assert not (episode.of_type("delegation") or episode.end.data)


def test_codexs_traces_say_what_only_its_logs_have(tmp_path):
    trace = Trace({"service.name": "codex_exec", "telemetry.sdk.language": "rust"})
    said = {"event.name": "codex.tool_result", "tool_name": "exec_command", "conversation.id": "c"}
    trace.span("dispatch_tool_call", 0, 5, events=[{"attributes": attributes(said)}])
    trace.span("handle_responses", 6, 7, attrs={"gen_ai.usage.input_tokens": 100})
    episode = episode_of(tmp_path, [{"resourceSpans": trace.spans}])
    assert (endings(episode), tokens(episode)[0]) == ([("exec_command", None)], 100)
    assert ["only in its logs" in entry["what"] for entry in unread_of(episode)] == [True]


def test_gemini_cli_counts_each_call_once(tmp_path):
    def call(command, **said):
        return {"function_name": "shell", "function_args": {"command": command}} | said

    details = "gen_ai.client.inference.operation.details"
    counted = {"input_token_count": 100, "output_token_count": 10, "thoughts_token_count": 40}
    records = [
        (1, details, {"gen_ai.request.model": "m"}),
        (900, "gemini_cli.api_response", counted | {"model": "m", "duration_ms": 899}),
        (901, details, {"gen_ai.usage.input_tokens": 100, "gen_ai.usage.output_tokens": 10}),
        (2000, "gemini_cli.tool_call", call("rm", success=False, decision="reject")),
        (2001, "gemini_cli.tool_call", call("ls", success=True, metadata={"exitCode": 2})),
        (2500, "gemini_cli.tool_call", call("sleep", success=False)),
    ]
    trace, session = Trace(scope="gemini-cli"), {"gen_ai.conversation.id": "g"}
    trace.span("llm_call", 0, 902, attrs=session | {"gen_ai.usage.input_tokens": 100})
    ran = {"gen_ai.tool.name": "shell", "gen_ai.input.messages": {"args": {"command": "ls"}}}
    trace.span("tool_call", 1000, 1500, attrs=session | ran)
    sent = [logs("gemini-cli", {"session.id": "g"}, *records), {"resourceSpans": trace.spans}]
    episode = episode_of(tmp_path, sent)
    assert (endings(episode, "model"), tokens(episode)) == ([("m", None)], (100, 50))
    assert [ending for _, ending in endings(episode)] == ["exit code", DECLINED, STOPPED]


def test_the_file_that_gemini_cli_writes_its_telemetry_to_is_read(tmp_path):
    common = {"resource": {"_rawAttributes": [["service.name", "gemini-cli"]]}}
    common["instrumentationScope"] = {"name": "gemini-cli"}
    said = {"event.name": "gemini_cli.api_response", "session.id": "g", "input_token_count": 100}
    span = {"_spanContext": {"traceId": "a1" * 16, "spanId": "b1" * 8}, "name": "llm_call"}
    span |= {"startTime": [1_780_000_000, 0], "endTime": [1_780_000_002, 0]}
    values = [
        common | {"_hrTime": [1_780_000_002, 0], "attributes": said},
        common | span | {"attributes": {"gen_ai.conversation.id": "g"}},
        common | {"scopeMetrics": []},
    ]
    episode = episode_of(tmp_path, values)
    assert (tokens(episode)[0], list(map(seconds, episode.steps))) == (100, [2])


def test_the_shared_logs_and_sessions_are_read_rightly():
    def read(name):
        [episode] = episodes_in(data_folder("exports") / name)
        assert unread_of(episode) == []
        return episode

    episode = read("codex-logs-failed-command.json")
    assert endings(episode, "model", "tool") == [("gpt-5", None), ("exec_command", "exit code")]
    assert seconds(episode.steps[-1]) == 6
    assert [step.failed for step in read("codex-logs-failed-model.json").of_type("model")] == [
        True
    ] * 3
    episode = read("gemini-cli-logs.jsonl")
    assert (len(episode.of_type("model")), tokens(episode)) == (1, (1000, 1000))
    episode = read("claude-code-logs.json")
    assert endings(episode) == [("Bash", DECLINED), ("Bash", "ShellError")]
    assert seconds(episode.of_type("tool")[1]) == 12
    assert [ending for _, ending in endings(episode, "model")] == [None, "refusal"]
    assert episode.end.data["output"] == "I could not clean it."
    episode = read("session-that-grows")
    assert (tokens(episode)[0], sum(estimates(episode).values())) == (2000, pytest.approx(0.009))
    assert set(map(model_of, episode.steps)) == {"claude-sonnet-4-5", None}


def test_a_call_that_the_program_makes_for_itself_gives_neither_answer_nor_outcome(tmp_path):
    records = [
        (1, "claude_code.assistant_response", {"response": "Done.", "query_source": "sdk"}),
        (2, "claude_code.api_error", {"error": "Overloaded", "query_source": "prompt_suggestion"}),
    ]
    episode = episode_of(tmp_path, [logs("claude-code", {"session.id": "s"}, *records)])
    assert (episode.end.data, episode.outcome) == ({"output": "Done."}, "unknown")


def test_records_of_claude_code_without_ids_are_paired_by_time(tmp_path):
    bash, refused = {"tool_name": "Bash"}, {"decision": "reject", "source": "config"}
    records = [
        (100, "claude_code.tool_decision", bash | {"decision": "accept"}),
        (900, "claude_code.tool_result", bash | {"success": "false", "duration_ms": 500}),
        (1000, "claude_code.tool_decision", bash | refused),
        (1001, "claude_code.tool_result", bash | refused | {"success": "false"}),
        (5000, "claude_code.tool_decision", bash | refused),
    ]
    trace = Trace()
    trace.span("claude_code.tool", 90, 900, attrs=bash | {"session.id": "s"})
    sent = [logs("claude-code", {"session.id": "s"}, *records), {"resourceSpans": trace.spans}]
    assert [ending for _, ending in endings(episode_of(tmp_path, sent))] == [
        "failed",
        *[DECLINED] * 2,
    ]


def test_logs_that_come_after_their_traces_correct_the_same_episode():
    logged, traced = claude_code()
    bench = Bench(traced["resourceSpans"], filter(None, split(logged)))
    assert endings(bench.episode) == [("mcp__library__renew", "McpError"), ("Write", DECLINED)]
    assert tokens(bench.episode)[0] == 100


def test_logs_that_end_in_an_api_error_have_no_output(tmp_path):
    records = [
        (1, "claude_code.user_prompt", {"prompt": "Renew"}),
        (1000, "claude_code.api_request", {"model": "m", "request_id": "r"}),
        (1001, "claude_code.assistant_response", {"request_id": "r", "response": "At once."}),
        (2000, "claude_code.tool_result", {"tool_name": "Read", "success": "true"}),
        (3000, "claude_code.api_error", {"model": "m", "error": "Overloaded"}),
    ]
    episode = episode_of(tmp_path, [logs("claude-code", {"session.id": "s"}, *records)])
    assert (episode.outcome, episode.end.data.get("output")) == ("error", None)
