"""Each way in which Langfuse, LangSmith, Phoenix and MLflow export a run and its scores."""

import json
import math

import pytest

from deedlog_models.episodes.assembly import Episodes
from deedlog_models.episodes.model import STOPPED
from deedlog_models.summaries.prices import estimates
from deedlog_services.formats.files.reading import read
from deedlog_services.formats.outcomes import OutcomeRule
from deedlog_services.formats.unread import unread_of
from deedlog_services.importer.memory import ScratchLedger
from deedlog_services.importer.tally import ImportTally
from tests.support.harness import data_folder
from tests.support.traces import Trace, outline, told

TRACE, ROOT, MODEL, TOOL = "ab" * 16, "a" * 16, "b" * 16, "c" * 16
ASKED, PARCEL = "Book a courier", {"parcel": "PX-204"}
REQUEST = {"role": "assistant", "tool_calls": [{"id": "c1", "function": {"name": "book"}}]}
STEPS = [("model", "clerk", "gpt-4o"), ("tool", "clerk", "book")]
USAGE = {"input_tokens": 70, "output_tokens": 5, "cost_usd": 0.25}


class Imported:
    def __init__(self, path, rules=()):
        self.notes, self.refusals, scratch = [], [], ScratchLedger()
        tally = ImportTally(lambda problem: self.refusals.append(problem.reason))
        scratch.load(read([path], {}, self.notes.append, (), rules), tally)
        episodes = Episodes(scratch.log)
        self.episodes = [episodes.get(name) for name in episodes.names()]

    @property
    def episode(self):
        [episode] = self.episodes
        return episode


@pytest.fixture
def imported(tmp_path):
    def run(*files, rules=()):
        for number, file in enumerate(files):
            (tmp_path / f"{number}.json").write_text(json.dumps(file))
        return Imported(tmp_path, rules)

    return run


def clock(second):
    return f"2026-05-28T20:26:{40 + second}.250000Z"


def observation(id, type, name, start, end, **more):
    fields = {"id": id, "traceId": TRACE, "type": type, "name": name, "level": "DEFAULT"}
    fields |= {"parentObservationId": None if id == ROOT else ROOT, "input": None}
    return fields | {"startTime": clock(start), "endTime": clock(end)} | more


def observations(root=(), model=(), tool=()):
    used = {"usageDetails": {"input": 70, "output": 5}, "costDetails": {"total": 0.25}}
    failed = {"level": "ERROR", "statusMessage": "no van", "input": json.dumps(PARCEL)}
    return [
        observation(ROOT, "AGENT", "clerk", 0, 9, input=ASKED) | dict(root),
        observation(MODEL, "GENERATION", "ask", 1, 2, model="gpt-4o", output=REQUEST, **used)
        | dict(model),
        observation(TOOL, "TOOL", "book", 3, 4, **failed) | dict(tool),
    ]


def in_storage(row):
    """Snake case, with empty texts for nulls and, from Parquet, maps as lists of pairs."""
    return {
        "".join(f"_{letter.lower()}" if letter.isupper() else letter for letter in key): (
            list(value.items()) if key.endswith("Details") else value or ""
        )
        for key, value in row.items()
    }


def run(id, run_type, name, start, end, **more):
    fields = {"id": id, "trace_id": ROOT, "run_type": run_type, "name": name, "error": None}
    fields |= {"parent_run_id": None if id == ROOT else ROOT, "inputs": {"input": ASKED}}
    return fields | {"start_time": clock(start), "end_time": clock(end)} | more


def runs(root=(), model=(), tool=()):
    used = {"prompt_tokens": 70, "completion_tokens": 5, "total_cost": "0.25"}
    extra = {"invocation_params": {"model": "gpt-4o"}}
    return [
        run(ROOT, "chain", "clerk", 0, 9, **used) | dict(root),
        run(MODEL, "llm", "ask", 1, 2, extra=extra, outputs=REQUEST, **used) | dict(model),
        run(TOOL, "tool", "book", 3, 4, error="no van", inputs=PARCEL) | dict(tool),
    ]


def in_second_api(row):
    row = row | {"run_type": row["run_type"].upper()}
    status = "ERROR" if row.pop("error") else "SUCCESS"
    return row | {"parent_run_ids": [ROOT] * bool(row.pop("parent_run_id")), "status": status}


def in_command_line(row):
    row = dict(row)
    tokens = {key: row.pop(key, None) for key in ("prompt_tokens", "completion_tokens")}
    moved = {"run_id": row.pop("id"), "costs": {"total_cost": row.pop("total_cost", None)}}
    metadata = {"ls_model_name": "gpt-4o"} if row.pop("extra", None) else None
    return row | moved | {"token_usage": tokens, "custom_metadata": metadata}


def as_text(row):
    return {key: json.dumps(value) if type(value) is dict else value for key, value in row.items()}


def phoenix_spans(**root):
    model = {"llm.model_name": "gpt-4o", "llm.cost.total": 0.25}
    model |= {"llm.token_count.prompt": 70, "llm.token_count.completion": 5}
    rows = [
        (ROOT, "AGENT", "clerk", 0, 9, {"input.value": ASKED}),
        (MODEL, "LLM", "ask", 1, 2, model),
        (TOOL, "TOOL", "book", 3, 4, {"input.value": json.dumps(PARCEL)}),
    ]
    return [
        {"context": {"trace_id": TRACE, "span_id": id}, "span_kind": kind, "name": name}
        | {"start_time": clock(start), "end_time": clock(end), "attributes": attributes}
        | {"status_code": "ERROR" if id == TOOL else "OK"}
        | (root if id == ROOT else {"parent_id": ROOT})
        for id, kind, name, start, end, attributes in rows
    ]


def in_phoenix_otlp(span):
    values = span["attributes"] | {"openinference.span.kind": span["span_kind"]}
    second = int(span["start_time"][17:19])
    return span["context"] | {
        "name": span["name"],
        "parent_span_id": span.get("parent_id"),
        "start_time_unix_nano": (1_780_000_000 + second) * 10**9,
        "end_time_unix_nano": (1_780_000_000 + int(span["end_time"][17:19])) * 10**9,
        "status": {"code": 2 if span["status_code"] == "ERROR" else 1},
        "attributes": [
            {"key": key, "value": {"string_value": str(value), "int_value": None}}
            for key, value in values.items()
        ],
    }


def mlflow_trace(*assessments, tool_type="TOOL"):
    model = {"llm.model": "gpt-4o", "llm.cost": {"total_cost": 0.25}, "spanOutputs": REQUEST}
    model |= {"chat.tokenUsage": {"input_tokens": 70, "output_tokens": 5}}
    rows = [
        (ROOT, "clerk", 0, 9, {"spanType": "AGENT", "spanInputs": ASKED}),
        (MODEL, "ask", 1, 2, {"spanType": "LLM"} | model),
        (TOOL, "book", 3, 4, {"spanType": tool_type, "spanInputs": PARCEL}),
    ]
    spans = [
        {"trace_id": TRACE, "span_id": id, "parent_span_id": None if id == ROOT else ROOT}
        | {"name": name, "start_time": clock(start), "end_time": clock(end)}
        | {"status": {"code": "STATUS_CODE_ERROR" if id == TOOL else "STATUS_CODE_OK"}}
        | {"attributes": {f"mlflow.{key}": json.dumps(value) for key, value in said.items()}}
        for id, name, start, end, said in rows
    ]
    return {"info": {"assessments": list(assessments)}, "data": {"spans": spans}}


TOOL_MESSAGE = {"type": "tool", "tool_call_id": "c1", "content": "no van", "status": "error"}
EXPORTS = {
    "langfuse download": {"observations": observations(), "scores": []},
    "langfuse command line": {"status": 200, "headers": {}, "body": {"data": observations()}},
    "langfuse storage": [in_storage(row) for row in observations()],
    "langfuse older figures": observations(
        model={"usageDetails": None, "costDetails": None, "calculatedTotalCost": 0.25}
        | {"usage": {"input": 70, "output": 5, "unit": "TOKENS"}}
    ),
    "langfuse root with an outside parent": observations(
        root={"parentObservationId": "f" * 16, "isRootObservation": True}
    ),
    "langfuse span that a model asked for": observations(tool={"type": "SPAN"}),
    "langfuse flat attributes": observations(
        root={"name": "run", "metadata": {"attributes.gen_ai.agent.name": "clerk"}},
        tool={"name": "running", "metadata": {"attributes": '{"gen_ai.tool.name": "book"}'}},
    ),
    "langfuse tool message": observations(tool={"level": "DEFAULT", "output": TOOL_MESSAGE}),
    "langsmith first api": {"runs": runs(), "cursors": {"next": None}},
    "langsmith second api": {"items": list(map(in_second_api, runs())), "next_cursor": None},
    "langsmith command line": {"trace_id": ROOT, "runs": list(map(in_command_line, runs()))},
    "langsmith bulk export": list(map(as_text, runs())),
    "langsmith rows from pandas": [
        {key: math.nan if value is None else value for key, value in row.items()} for row in runs()
    ],
    "langsmith chain that a model asked for": runs(tool={"run_type": "chain"}),
    "langsmith tool message": runs(tool={"error": None, "outputs": {"output": TOOL_MESSAGE}}),
    "phoenix command line": [{"traceId": TRACE, "spans": phoenix_spans()}],
    "phoenix api": {"data": phoenix_spans(), "next_cursor": None},
    "phoenix otlp": {"data": list(map(in_phoenix_otlp, phoenix_spans()))},
    "mlflow command line": {"traces": [mlflow_trace()], "next_page_token": None},
    "mlflow data frame": [{"trace_id": "tr-1", "trace": json.dumps(mlflow_trace())}],
    "mlflow span that a model asked for": mlflow_trace(tool_type="UNKNOWN"),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_each_variant_tells_the_same_run_with_no_warning(imported, name):
    found = imported(EXPORTS[name])
    episode = found.episode
    assert (outline(episode), [step.failed for step in episode.steps]) == (STEPS, [False, True])
    assert (episode.start.data["goal"], episode.steps[1].data["input"]) == (ASKED, PARCEL)
    assert episode.usage == USAGE
    assert (found.notes, found.refusals, episode.end.event.dropped) == ([], [], None)


def scored(data_type, value, name="correctness", **more):
    fields = {"id": "s", "name": name, "dataType": data_type, "value": value}
    return fields | {"timestamp": clock(12)} | (more or {"traceId": TRACE})


def annotation(label=None, score=None, **ids):
    result = {"label": label, "score": score}
    return {"name": "correctness", "annotator_kind": "LLM", "result": result} | ids


def feedback(score, key="correctness"):
    return {"id": "f", "run_id": ROOT, "trace_id": ROOT, "key": key, "score": score}


def evaluated(*labels):
    listed = [{"evaluation": {"name": "rubric", "label": label}} for label in labels]
    for number, result in enumerate(listed):
        result["evaluation"]["identifier"] = f"judge-{number}"
    return phoenix_spans(attributes={"evaluations": listed})


OF_ROOT = {"kind": "observation", "id": ROOT, "traceId": TRACE}


@pytest.mark.parametrize(
    ("files", "outcome"),
    [
        ([observations(), [scored("BOOLEAN", 1)]], "ok"),
        ([observations(), [scored("BOOLEAN", True, subject={"kind": "trace", "id": TRACE})]], "ok"),
        ([observations(), {"data": [scored("CATEGORICAL", "Fail", subject=OF_ROOT)]}], "error"),
        ([observations(), [in_storage(scored("NUMERIC", 1, "resolved"))]], "ok"),
        ([observations(root={"task_success": ["False"], "tags": ["fail"]})], "error"),
        ([runs(), [feedback(True)]], "ok"),
        ([runs(), [feedback(0) | {"value": "off the mark"}]], "error"),
        ([runs(), [feedback(1) | {"value": "Y"}]], "ok"),
        ([runs(), [feedback(None, "grade") | {"value": "incorrect"}]], "error"),
        ([phoenix_spans(annotations=[annotation("correct", 1)])], "ok"),
        ([phoenix_spans(), {"data": [annotation(score=0, trace_id=TRACE)]}], "error"),
        ([phoenix_spans(**{"eval.rubric.label": "fail"})], "error"),
        ([evaluated("fail", "pass")], "error"),
        ([mlflow_trace({"assessment_name": "correctness", "feedback": {"value": True}})], "ok"),
    ],
)
def test_each_kind_of_score_gives_the_outcome(imported, files, outcome):
    found = imported(*files)
    assert (found.episode.outcome, outline(found.episode)) == (outcome, STEPS)
    assert (found.notes, found.refusals) == ([], [])


def without(rows, *keys):
    return [{key: value for key, value in row.items() if key not in keys} for row in rows]


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ([{"data": observations(), "meta": {"page": 1, "totalPages": 2}}], "more pages"),
        ([{"data": observations(), "meta": {"truncated": True}}], "more pages"),
        ([{"runs": runs(), "cursors": {"next": "n"}}], "more pages"),
        ([{"data": phoenix_spans(), "next_cursor": "n"}], "more pages"),
        ([{"traces": [mlflow_trace()], "next_page_token": "n"}], "more pages"),
        ([without(observations(), "level")], "failures do not show"),
        ([without(observations(), "input", "output")], "values cannot be followed"),
        ([without(runs(), "error")], "failures do not show"),
        ([runs()[:1]], "only their root"),
        ([runs(tool={"status": "pending", "error": None, "end_time": None})], "had not ended"),
        ([observations(tool={"level": "DEFAULT", "endTime": None})], "had not ended"),
        ([observations(), [scored("NUMERIC", 1)]], "from 1 score ('correctness')"),
        ([observations(), [scored("TEXT", "fail")]], "from 1 score ('correctness')"),
        ([observations(), [scored("BOOLEAN", 0, sessionId="s")]], "judges a session"),
        ([observations(), [scored("BOOLEAN", 0, subject=OF_ROOT | {"id": "0b"})]], "A part of"),
    ],
)
def test_what_an_export_lacks_or_leaves_undecided_is_said_once(imported, files, words):
    found = imported(*files)
    assert [words in note for note in found.notes] == [True] and not found.refusals
    if "A part" not in words:
        assert found.episode.outcome == "unknown"


@pytest.mark.parametrize(
    ("file", "words"),
    [
        ({"data": [scored("BOOLEAN", False, source="API")]}, "'subject'"),
        ({"data": [annotation("fail", span_id=ROOT)]}, "--include-annotations"),
        ([feedback(0) | {"trace_id": None}], "'trace_id'"),
        ({"info": {}, "data": {"spans": []}}, "lacks its spans"),
        ({"data": [observations()[0], {"id": "x"}]}, "item 2"),
    ],
)
def test_what_cannot_be_placed_is_refused_with_the_reason(imported, file, words):
    assert [words in reason for reason in imported(file).refusals] == [True]


def test_a_score_that_a_rule_explains_needs_no_warning(imported):
    rule = OutcomeRule(status="error", score="correctness", below=3)
    found = imported(observations(), [scored("NUMERIC", 1)], rules=[rule])
    assert (found.episode.outcome, found.notes) == ("error", [])


def test_a_table_in_a_folder_is_passed_over_with_advice(imported, tmp_path):
    (tmp_path / "scores.csv").write_text("id,name,value,trace_id\ns,correctness,0,t\n")
    assert ["export them as JSON" in note for note in imported(observations()).notes] == [True]


def test_a_function_of_no_type_is_a_failure_if_it_failed_and_else_unread(imported):
    failed = observation("d" * 16, "SPAN", "notify", 5, 6, level="ERROR", statusMessage="no line")
    sound = observation("e" * 16, "SPAN", "file", 7, 8, input="a", output="b")
    episode = imported([*observations(), failed, sound]).episode
    assert [step.data["error"] for step in episode.failures] == ["no van", "no line"]
    assert [entry["where"] for entry in unread_of(episode)] == [f"span {'e' * 16}"]


@pytest.mark.parametrize(("message", "error_type"), [("no van", None), ("CancelledError", STOPPED)])
def test_an_error_that_langfuse_states_only_in_attributes_keeps_its_message(message, error_type):
    stated = {"type": "tool", "level": "ERROR", "status_message": message}
    attributes = {f"langfuse.observation.{key}": value for key, value in stated.items()}
    trace = Trace()
    trace.span("book", 1, 2, trace.agent("clerk", 0, 9), attributes)
    [step] = told(trace).steps
    assert (step.data["error"], step.event.error_type) == (message, error_type)


def test_a_wait_or_a_stop_in_an_export_is_no_failure(imported):
    waiting = {"level": "DEFAULT", "statusMessage": "(Interrupt(value='May I?'),)"}
    found = imported(observations(tool=waiting), runs(tool={"error": None, "status": "cancelled"}))
    ends = {(run.steps[-1].event.type, run.steps[-1].event.error_type) for run in found.episodes}
    assert ends == {("x.pause", None), ("tool", STOPPED)}


@pytest.mark.parametrize(
    ("scorer", "value", "outcome"),
    [("rubric", 1, "unknown"), ("rubric", 4, "unknown"), ("rubric", "C", "ok"), ("f1", 1.0, "ok")],
)
def test_a_transcripts_bare_number_is_success_only_on_a_known_scale(
    imported, scorer, value, outcome
):
    messages = [{"role": "user", "content": ASKED}, {"role": "assistant", "content": "Done"}]
    sample = {"epoch": 1, "input": ASKED, "messages": messages}
    assert imported(sample | {"scores": {scorer: {"value": value}}}).episode.outcome == outcome


def test_langfuses_handler_for_langgraph_gives_the_agent_and_a_wait():
    trace = Trace(scope="langfuse-sdk")

    def observed(type, name, start, end, parent, node, **more):
        said = {"type": type, "metadata.langgraph_node": json.dumps(node)} | more
        said |= {"metadata.lc_agent_name": '"clerk"'}
        attributes = {f"langfuse.observation.{key}": value for key, value in said.items()}
        return trace.span(name, start, end, parent, attributes)

    root = trace.span("LangGraph", 0, 9, None, {"langfuse.observation.type": "chain"})
    observed("generation", "m", 2, 3, observed("agent", "agent", 1, 4, root, "agent"), "agent")
    observed("tool", "book", 5, 6, root, "tools", status_message="(Interrupt(value='May I?'),)")
    assert outline(told(trace)) == [("model", "clerk", "m"), ("x.pause", "clerk", "book")]


def shared(name):
    found = Imported(data_folder("exports") / name)
    assert not found.refusals and not unread_of(found.episode)
    return found


@pytest.mark.parametrize(
    ("name", "outcome", "steps"),
    [
        ("score-one-of-five.json", "unknown", ["gpt-4o", "refund"]),
        ("langfuse-v4-download.json", "error", ["gpt-4o", "refund"]),
        ("langfuse-v3-scores", "error", ["gpt-4o", "refund"]),
        ("langfuse-first-page.json", "unknown", ["gpt-4o"]),
        ("langsmith-cli-export.jsonl", "error", ["gpt-4o", "refund"]),
        ("langsmith-parquet-rows.jsonl", "error", ["gpt-4o", "refund"]),
        ("phoenix-cli-trace.json", "unknown", ["refund"]),
        ("openinference-evaluation.json", "error", ["refund"]),
    ],
)
def test_each_shared_export_has_its_steps_and_outcome(name, outcome, steps):
    found = shared(name)
    episode = found.episode
    assert (episode.outcome, [step.event.name for step in episode.steps]) == (outcome, steps)
    assert episode.end.event.name == ("score:correctness" if outcome == "error" else None)
    assert episode.usage == (
        {"input_tokens": 100, "output_tokens": 10} if steps[0] != "refund" else {}
    )
    assert any("more pages" in note for note in found.notes) == ("first-page" in name)


def test_the_shared_costs_are_reported_or_absent():
    cached = shared("mlflow-cached-tokens.json").episode
    assert cached.usage == {"input_tokens": 100_000, "output_tokens": 100, "cost_usd": 0.0342}
    assert (cached.steps[0].data["cached_tokens"], estimates(cached)) == (99_000, {})
    assert list(estimates(shared("local-model-priced.json").episode).values()) == [None]


@pytest.mark.parametrize("name", ["haystack-native.pb", "haystack-oi.pb"])
def test_the_shared_haystack_runs_have_both_agents_and_the_failed_refund(name):
    episode = shared(name).episode
    calls = [(step.event.agent, step.event.name, step.failed) for step in episode.of_type("tool")]
    assert calls == [("triage", "get_order", False), ("refunder", "issue_refund", True)]
    assert episode.usage == {"input_tokens": 3600, "output_tokens": 240}
    assert episode.of_type("tool")[0].data["output"]["total"] == 269.4
