"""`deedlog demo`, as a newcomer runs it, and an independent check of what it explains."""

import json
import subprocess
from types import SimpleNamespace

import pytest

from benchmarks.explanations import read_evidence
from deedlog import Client, Recorder, verify_proof
from deedlog_services.demo import highlights
from deedlog_services.demo.teams import simulate
from deedlog_services.evaluator.embedding import Model
from deedlog_services.evaluator.settings import EvaluatorSettings
from deedlog_services.launcher.supervisor import end_with_parent
from tests.support.harness import DEEDLOG, clean_env, deedlog


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """The demo's JSON, while its ledger stays up. It must leave nothing behind."""
    scratch = tmp_path_factory.mktemp("demo")
    # Settings that are meant for another ledger must not reach it.
    env = clean_env(TMPDIR=scratch, DEEDLOG_LEDGER="other", DEEDLOG_SIGNING_KEY=scratch / "none")
    with subprocess.Popen(
        [*DEEDLOG, "demo", "--json", "--stay"],
        stdout=subprocess.PIPE,
        text=True,
        env=env,
        preexec_fn=end_with_parent,
    ) as process:
        try:
            yield json.loads("".join(lines_of_one_object(process.stdout)))
        finally:
            process.terminate()
    assert process.returncode == 0
    assert list(scratch.glob("deedlog-demo-*")) == []


def lines_of_one_object(lines):
    for line in lines:
        yield line
        if line == "}\n":
            return


@pytest.fixture(scope="module")
def client(demo):
    return Client(demo["url"])


@pytest.fixture(scope="module")
def evidence(demo, client):
    stage = SimpleNamespace(client=client, key=demo["proof"]["key"])
    return read_evidence(stage, Model(EvaluatorSettings()).embed)


def test_the_ledger_holds_the_outcomes_that_the_checks_gave(demo, client):
    outcomes = [each["outcome"] for each in client.episodes()]
    assert len(outcomes) == demo["problems"] == 120
    assert 0 < demo["certified"] <= demo["solved"] == outcomes.count("ok") < 120
    assert demo["advised"] > 0 and list(client.rejections()) == []


def test_every_trigger_and_template_occurs(demo):
    assert demo["templates"].keys() == {"success", "drift", "recovery", "uncertain"}
    wanted = {"drift", "tactical", "surprise", "policy", "confidence", "asked"}
    assert demo["triggers"].keys() >= wanted


def test_a_failure_in_one_team_is_traced_to_a_role_in_the_other(demo):
    fault = demo["attribution"]["fault"]
    assert demo["failure"]["team"] == "fleet"
    assert (fault["team"], fault["role"]) == ("dispatch", "router")
    assert fault["basis"] == fault["path"] == "recorded"


def test_the_proof_verifies_and_sparql_agrees_with_the_records(demo, client, evidence):
    proof = demo["proof"]
    verify_proof(proof["text"], client.record(proof["index"]).leaf, proof["key"])
    row = demo["sparql"]["rows"][0]
    events = [event for each in evidence.episodes.values() for event in each]
    failed = [e for e in events if (e.get("name"), e.get("status")) == (row["tool"], "error")]
    assert int(row["failures"]) == len(failed) > 0


def test_every_cited_precedent_and_figure_is_confirmed(evidence):
    # While agents run on, one may be certified between a search and its "there is none".
    citing = [e for e in evidence.explanations if e["facts"]["template"] != "uncertain"]
    assert citing and [text for each in citing for text in evidence.unconfirmed(each)] == []


@pytest.mark.parametrize(
    ("template", "old", "new"),
    [
        ("recovery", "PEI 0.", "PEI 1."),
        ("recovery", "FRR 1.00", "FRR 0.50"),
        ("recovery", "TI 5.00", "TI 4.90"),
        ("recovery", 'using "', 'using "un'),
        ("recovery", 'type "', 'type "un'),
        ("recovery", 'episode "delivery', 'episode "invented'),
        ("drift", "fell from 1.00", "fell from 0.90"),
        ("drift", "similarity ", "similarity 1"),
        ("success", "A similar", "All is well. A similar"),
    ],
)
def test_the_check_catches_a_doctored_explanation(evidence, template, old, new):
    true = next(e for e in evidence.explanations if e["facts"]["template"] == template)
    assert evidence.unconfirmed(true | {"data": {"text": true["data"]["text"].replace(old, new)}})


def test_the_check_catches_a_false_denial_of_precedents(evidence):
    true = next(e for e in evidence.explanations if e["facts"]["template"] == "success")
    denial = "No certified precedent is similar enough to this task."
    assert evidence.unconfirmed(true | {"data": {"text": denial}}) == [denial]


def test_the_highlights_are_printed_for_a_person(demo, capsys):
    highlights.show(demo)
    printed = capsys.readouterr().out
    for words in ("Traced to team dispatch, role router", "certified episode", "SPARQL"):
        assert words in printed
    assert f"Verified: record {demo['proof']['index']}" in printed


def test_the_simulation_runs_against_any_ledger(core, tmp_path):
    with Recorder("teams", nats=core.nats, outbox=tmp_path) as recorder:
        runs = list(simulate(recorder, 4, advice=False, prefix="elsewhere"))
    outcomes = [core.client.episode(run.episode)["outcome"] == "ok" for run in runs]
    assert outcomes == [run.solved for run in runs] and len(runs) == 4


def test_a_folder_in_use_is_refused(tmp_path):
    (tmp_path / "mine").touch()
    assert "not an empty folder" in deedlog("demo", "--dir", tmp_path, status=2).stderr


def test_a_client_is_advised_and_gated(demo):
    failed = {
        "type": "tool",
        "agent": "a",
        "name": "drive",
        "error_type": "flat",
        "status": "error",
    }
    with Client(demo["url"]) as client:
        client.publish({"episode": "by-client", "id": "1"} | failed)
        advice = client.advice("by-client")
        assert (advice["mode"], advice["failure_type"]) == ("tactical", "flat")
        verdict = client.gate("by-client", "delivered", cites="never-retrieved")
        assert not verdict
        assert any(each.startswith("citation_faithfulness") for each in verdict.reasons)
        assert client.record(verdict.index).event.type == "packet"
