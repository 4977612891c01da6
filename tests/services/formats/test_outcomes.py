"""Outcomes from scores and from rules, and what the gate then asks of a stock run."""

import json

import pytest

from deedlog.errors import InvalidInput
from deedlog_models.episodes.assembly import Episodes
from deedlog_models.episodes.grounds import decided, timing
from deedlog_models.gate import checks
from deedlog_models.gate.policy import Completeness
from deedlog_models.summaries.rows import blame_of, row_of
from deedlog_services.formats.outcomes import read_outcomes
from deedlog_services.formats.spans import logs
from deedlog_services.importer import read_log
from tests.prov_models.attribution.runs import log_of
from tests.prov_models.evaluation.runs import run
from tests.support.harness import deedlog
from tests.support.month import refund
from tests.support.traces import NOON, Bench, attributes, inner, request, told

EVENT = "gen_ai.evaluation.result"
RULES = """
[[outcome]]
name = "refunded"
status = "ok"
goal = "refund *"
succeeded = "issue_*"

[[outcome]]
status = "error"
failed = ["issue_refund"]
"""


def score(name, label=None, value=None):
    said = {"name": name, "score.label": label, "score.value": value}
    return attributes({f"gen_ai.evaluation.{key}": each for key, each in said.items()})


def scored(*scores, on="root", **options):
    trace = refund(1, **options)
    inner(getattr(trace, on))["events"] = [
        {"name": EVENT, "attributes": score(*it)} for it in scores
    ]
    return trace


def outcome(episode):
    return episode.outcome, *decided(episode).values()


def bench(tmp_path, rules, trace):
    (path := tmp_path / "rules.toml").write_text(rules)
    made = Bench()
    made.runs.outcome_rules = read_outcomes(path)
    made.send(trace.spans)
    return made.episode


@pytest.mark.parametrize(
    ("scores", "expected"),
    [
        ([], "unknown"),
        ([("rubric", "PASS")], "ok"),
        ([("rubric", "incorrect", 1.0)], "error"),
        ([("Correctness", None, 1)], "unknown"),
        ([("Correctness", None, True)], "ok"),
        ([("Correctness", None, 0)], "error"),
        ([("isResolved", None, 1)], "ok"),
        ([("taskSuccess", "no")], "error"),
        ([("correctness", None, 0.7)], "unknown"),
        ([("toxicity", None, 0.0)], "unknown"),
        ([("is_incorrect", "true")], "unknown"),
        ([("toxicity", "pass")], "unknown"),
        ([("correctness", "pass"), ("toxicity", "fail")], "error"),
        ([("correctness", "fail"), ("correctness", "pass")], "ok"),
    ],
)
def test_a_score_gives_the_outcome_only_if_it_says_which(scores, expected):
    found = outcome(told(scored(*scores)))
    assert found == (
        (expected, "score", scores[-1][0]) if expected != "unknown" else (expected, None, None)
    )


def test_a_score_of_the_answer_judges_the_run_and_one_of_a_look_up_does_not():
    assert told(scored(("rubric", "fail"), on="answer")).outcome == "error"
    assert told(scored(("rubric", "fail"), on="lookup")).outcome == "unknown"


@pytest.mark.parametrize("has_span", [True, False])
def test_a_score_that_is_logged_days_later_corrects_the_end_and_not_the_duration(has_span):
    trace = refund(1)
    made = Bench(trace.spans)
    before = timing(made.episode)
    record = {"eventName": EVENT, "traceId": trace.id, "attributes": score("rubric", "pass")}
    record |= {"timeUnixNano": str(NOON + 10**15), "spanId": inner(trace.root)["spanId"] * has_span}
    made.send(logs.split({"resourceLogs": [{"scopeLogs": [{"logRecords": [record]}]}]}))
    assert outcome(made.episode) == ("ok", "score", "rubric")
    assert timing(made.episode) == before and not made.episode.end.event.dropped


def test_another_senders_score_decides_nothing():
    trace = refund(1)
    made = Bench(trace.spans)
    said = {"gen_ai.evaluation.name": "rubric", "gen_ai.evaluation.score.label": "pass"}
    made.send([trace.span(EVENT, 5000, 5000, trace.root, said)], source="stranger")
    assert made.episode.outcome == "unknown"


@pytest.mark.parametrize(
    ("trace", "expected"),
    [
        (refund(1), ("ok", "rule", "refunded")),
        (refund(1, tries=["Timeout", None]), ("ok", "rule", "refunded")),
        (refund(1, tries=["Timeout"]), ("error", "rule", "2")),
        (refund(1, goal="Track {}"), ("unknown", None, None)),
        (refund(1, error="ValueError: no"), ("error", "raised", None)),
        (scored(("rubric", "fail")), ("error", "score", "rubric")),
    ],
)
def test_rules(tmp_path, trace, expected):
    assert outcome(bench(tmp_path, RULES, trace)) == expected


def test_a_trace_between_a_failure_and_its_retry_is_still_running(tmp_path):
    (path := tmp_path / "rules.toml").write_text(RULES)
    made, spans = Bench(), refund(1, tries=["Timeout", None]).spans
    made.runs.outcome_rules = read_outcomes(path)
    so_far = spans[1:4]  # up to the call that failed; the root is exported last
    made.send(so_far)
    episodes, name = Episodes(made.log), made.episode.name
    row = row_of(episodes, name, blame_of(episodes, name))
    assert row.listed["state"] == "open" and row.columns.failure is None
    assert [each["kind"] for each in row.waiting] == ["stale"]
    made.send([it for it in spans if it not in so_far])
    assert made.episode.has_ended and made.episode.outcome == "ok"


def test_a_rule_says_what_a_score_means(tmp_path):
    rule = '[[outcome]]\nstatus = "ok"\nscore = "correctness"\nat_least = 4'
    found = [bench(tmp_path, rule, scored(("correctness", None, it))).outcome for it in (1, 3.9, 4)]
    assert found == ["unknown", "unknown", "ok"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('status = "ok"', "needs 'succeeded'"),
        ('status = "ok"\nwithout = "escalate"', "needs 'succeeded'"),
        ('status = "ok"\nsuceeded = "pay"', "unknown field 'outcome.0.suceeded'"),
        ('status = "ok"\nscore = "quality"', "'at_least'"),
        ('status = "good"\nsucceeded = "pay"', "'ok' or 'error'"),
    ],
)
def test_a_rule_that_cannot_tell_is_refused(tmp_path, text, cause):
    (path := tmp_path / "rules.toml").write_text(f"[[outcome]]\n{text}")
    with pytest.raises(InvalidInput, match=cause):
        read_outcomes(path)


def test_files_are_judged_and_certified_with_no_server(tmp_path):
    (rules := tmp_path / "rules.toml").write_text(RULES)
    runs = [refund(1), refund(2), refund(3, extra=["ponder", "ponder"])]
    (traces := tmp_path / "a.json").write_text(
        json.dumps(request(s for it in runs for s in it.spans))
    )
    call = {"id": "c", "type": "function", "function": {"name": "issue_refund", "arguments": "{}"}}
    chat = [
        {"role": "user", "content": "Refund ORD-9"},
        {"role": "assistant", "tool_calls": [call, call | {"id": "d"}]},
        *({"role": "tool", "tool_call_id": id, "content": "done"} for id in "cd"),
    ]
    (saved := tmp_path / "b.json").write_text(json.dumps(chat))
    done = deedlog("analyze", traces, saved, "--outcomes", rules, "--json")
    found = [each["evaluation"] for each in json.loads(done.stdout)]
    assert {(it["outcome_by"], it["pei_basis"], it["optimal"]) for it in found} == {
        ("refunded", "history", 2)
    }
    assert sorted((it["pei"], it["certified"]) for it in found) == [(0.5, False), *[(1, True)] * 3]
    episodes = Episodes(read_log(traces, saved))
    for episode in map(episodes.get, episodes.names()):
        check = checks.completeness(episode, Completeness(), True)
        assert check["passed"] and check["figures"]["not_applicable"] == ["plan"]


def test_agents_that_could_have_sent_a_plan_still_lack_one():
    check = checks.completeness(Episodes(log_of(*run("e", "load"))).get("e"), Completeness(), False)
    assert check["figures"] == {"required": list(Completeness().fields), "lacking": ["plan"]}


AT = "2026-05-28T20:26:40Z"
OBSERVED = {
    "id": "o",
    "traceId": "t",
    "type": "TOOL",
    "name": "pay",
    "startTime": AT,
    "endTime": AT,
}
BOOLEAN = {
    "traceId": "t",
    "name": "resolved",
    "dataType": "BOOLEAN",
    "value": 1,
    "stringValue": "True",
}
CATEGORY = BOOLEAN | {"dataType": "CATEGORICAL", "value": 0, "stringValue": None}
RUN = {"id": "r", "run_type": "tool", "name": "pay", "start_time": AT, "end_time": AT}
SPAN = {"trace_id": "ab" * 16, "span_id": "cd" * 8, "name": "pay", "start_time_unix_nano": NOON}
SPAN |= {"end_time_unix_nano": NOON, "attributes": {"mlflow.spanType": '"TOOL"'}}
ASSESSED = [
    {"assessment_name": "correctness", "feedback": {"value": "no"}},
    {"assessment_name": "correctness", "feedback": {"value": "yes"}, "valid": False},
    {"assessment_name": "success", "expectation": {"value": True}},
]


@pytest.mark.parametrize(
    ("exports", "expected"),
    [
        ([{"id": "t", "timestamp": AT, "observations": [OBSERVED], "scores": [BOOLEAN]}], "ok"),
        ([{"trace": {"id": "t", "scores": [CATEGORY]}, "observations": [OBSERVED]}], "unknown"),
        ([OBSERVED, {"data": [BOOLEAN]}], "ok"),
        ([RUN | {"feedback_stats": {"correctness": {"n": 2, "avg": 0.0}}}], "error"),
        ([RUN | {"feedback_stats": {"correctness": {"n": 2, "avg": 0.5}}}], "unknown"),
        ([RUN, RUN | {"feedback_stats": {"grade": {"n": 1, "values": {"pass": 1}}}}], "ok"),
        ([{"info": {"assessments": ASSESSED}, "data": {"spans": [SPAN]}}], "error"),
    ],
)
def test_the_scores_of_tracing_tools(tmp_path, exports, expected):
    for number, export in enumerate(exports):
        (tmp_path / f"{number}.json").write_text(json.dumps(export))
    episodes = Episodes(read_log(tmp_path))
    [episode] = map(episodes.get, episodes.names())
    assert (episode.outcome, len(episode.steps), episode.end.event.dropped) == (expected, 1, None)
