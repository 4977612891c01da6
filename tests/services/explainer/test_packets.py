"""Packets, the gate and the report, through real processes."""

import json

import pytest

from deedlog import Client, Recorder
from deedlog.errors import InvalidInput, NotFound, Refused, Unavailable
from deedlog.format import times
from deedlog.http.paths import episode_path
from deedlog_models.gate.making import PacketBuilder
from deedlog_models.gate.policy import GatePolicy
from deedlog_models.gate.population import CohortPopulation
from deedlog_models.packets.resources import NO_FACTORS
from deedlog_services.runtime.sockets import free_port
from tests.prov_models.packets.runs import FAILING, MARKER, VIOLATION, review, sound
from tests.support.harness import Running, deedlog, eventually


@pytest.fixture(scope="module")
def ledger(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packets")
    (policy := folder / "gate.toml").write_text("[plan_agreement]\nthreshold = 0.75\n")
    env = {"DEEDLOG_GATE_POLICY": policy, "DEEDLOG_WH_PER_1K_TOKENS": 0.5}
    with Running(folder / "data", "ledger,gateway,evaluator,explainer,summaries", env) as running:
        yield running


def packet(ledger, name, **asked):
    return ledger.client.get(episode_path(name, "packet"), **asked)


def recorded(ledger, name):
    conclusions = ledger.client.episode(name)["conclusions"]
    return [each for each in conclusions if each["type"] == "packet"]


def test_each_head_gets_one_packet_unasked(ledger, validator):
    ledger.publish(sound("heads"))
    ledger.client.settle()
    [first] = recorded(ledger, "heads")
    assert "data" not in first
    assert first["facts"]["gate"]["checks"][2]["threshold"] == 0.75
    assert first["facts"]["resources"]["energy_wh"]["basis"] == "estimated"
    [receipt] = ledger.publish([review("heads", "a", "appeal")])
    validator.validate(view := packet(ledger, "heads"))
    assert view["packet"]["open_requests"] == [view["packet"]["head"]] == [receipt.index]
    ledger.client.settle()
    assert len(recorded(ledger, "heads")) == 2
    assert ledger.client.get("/v1/schemas/packet") == validator.schema


def test_an_open_episode_has_a_provisional_packet_that_does_not_open_the_gate(ledger):
    ledger.publish(sound("open", end=None))
    view = packet(ledger, "open")
    assert (view["packet"]["signature"], view["gate"]["passed"]) == (None, False)
    assert recorded(ledger, "open") == []


def test_an_explainer_on_another_host_proves_integrity_through_the_gateway(ledger):
    ledger.publish(sound("remote"))
    log = ledger.client.log
    assert PacketBuilder(log, log.proof, GatePolicy.parse(), NO_FACTORS).provisional("remote")[
        "gate"
    ]["passed"]


def test_bad_questions_are_refused_by_their_cause(ledger):
    with pytest.raises(NotFound, match="no episode 'absent'"):
        packet(ledger, "absent")
    with pytest.raises(NotFound, match="no episode 'absent'"):
        ledger.client.post(episode_path("absent", "gate"), {})
    with pytest.raises(InvalidInput, match="'view'"):
        packet(ledger, "absent", view="boss")
    with pytest.raises(InvalidInput, match="'cite'"):
        ledger.client.post(episode_path("absent", "gate"), {"cite": ["x"]})
    with pytest.raises(InvalidInput, match="begin before it ends"):
        ledger.client.get("/v1/report", since="2026-02-01", until="2026-01-01")
    for path in ("/v1/report", "/v1/report/evidence"):
        with pytest.raises(InvalidInput, match="'to'"):
            ledger.client.get(path, to="2026-01-01")


def test_the_command_line_gates_a_pipeline_and_verifies_a_packet(ledger, tmp_path):
    ledger.publish([*sound("a/good one"), *FAILING["policy_violations"]])
    assert "The gate passed" in ledger.cli("packet", "a/good one", "--gate").stdout
    assert "FAILED" in ledger.cli("packet", "policy_violations", "--gate", status=1).stdout
    (file := tmp_path / "p").write_text(
        ledger.cli("packet", "a/good one", "--view", "auditor").stdout
    )
    checked = json.loads(deedlog("verify", file, "--key", ledger.client.key(), "--json").stdout)
    assert (checked["packet"]["gate_passed"], checked["unchecked"]) == (True, [])
    assert "Undeclared: guard used the policy limit" in ledger.cli("readiness").stdout


async def test_an_agent_asks_the_gate_before_it_releases(ledger, tmp_path):
    recorder = Recorder("gated", nats=ledger.nats, outbox=tmp_path)
    with recorder, recorder.episode("gated", goal="Answer") as episode:
        agent = episode.agent("writer")
        agent.retrieval("search", "terms", output="found", used=["doc:1"])
        refused = episode.gate("See 2", cites="doc:2")
        last = agent.decision("Cite what was found")
        passed = await episode.gate_async("See 1", cites="doc:1")
    assert not refused
    assert refused.reasons == ["citation_faithfulness: 0 of 1 cited artifacts had been retrieved."]
    assert passed
    assert ledger.client.record(passed.head).event.id == last.id
    assert ledger.client.record(passed.index).data["output"] == "See 1"
    releases = packet(ledger, "gated")["packet"]["releases"]
    assert [each["passed"] for each in releases] == [False, True]


def test_the_gate_fails_closed_without_a_ledger(tmp_path):
    recorder = Recorder("alone", nats=f"nats://127.0.0.1:{free_port()}", outbox=tmp_path)
    verdict = recorder.episode("alone", goal="Answer").gate("done", timeout=0.2)
    assert (bool(verdict), verdict.index) == (False, None)
    assert isinstance(verdict.error, Unavailable) and "no receipts" in verdict.reasons[0]
    recorder.close(timeout=0)


def test_erased_content_leaves_the_views_and_the_packet_still_verifies(ledger, tmp_path):
    ledger.publish(sound("erased", end=None, cohort="few"))
    population = CohortPopulation(ledger.client.log)
    assert [each.cohort for each in population.now()[1]] == ["few"]
    assert ledger.client.post(episode_path("erased", "gate"), {"output": MARKER})["passed"]
    ledger.publish(sound("erased")[-1:])
    assert MARKER in json.dumps(packet(ledger, "erased"))
    ledger.cli("erase", "--episode", "erased", "--reason", "asked", "--yes")
    assert population.now()[1] == []
    for view in ("user", "developer", "auditor"):
        text = json.dumps(packet(ledger, "erased", view=view))
        assert MARKER not in text and "order 17" not in text
    (file := tmp_path / "p.json").write_text(text)
    assert "The gate passed" in deedlog("verify", file, "--key", ledger.client.key()).stdout


def test_the_report_counts_a_period_and_its_evidence_verifies(ledger, tmp_path):
    ledger.publish([*sound("before", task="report"), review("before", "a", "appeal")])
    since = times.stamp()
    ledger.publish([*sound("r1", task="report"), *sound("r2", VIOLATION, task="report")])
    ledger.publish([*sound("r3", task="other"), review("r2", "i", "incident")])
    ledger.client.settle()
    key, folder = ledger.client.key(), tmp_path / "evidence"
    made = ledger.json(
        "report", "--from", since, "--task", "report", "--key", key, "--evidence", folder
    )
    assert (made["audit"]["verified"], made["audit"]["own_key"]) == (True, True)
    assert (made["volume"]["episodes"], made["gates"]["passed"], made["gates"]["failed"]) == (
        2,
        1,
        1,
    )
    assert [(made[k]["filed"], made[k]["open"]) for k in ("appeals", "incidents")] == [
        (0, 1),
        (1, 1),
    ]
    assert (
        made["resources"]["energy_wh"]["estimated"],
        made["resources"]["cost_usd"]["reported"],
    ) == (2, None)
    assert "No review was recorded." in made["requirements"][1]["missing"]
    page = (folder / "report.html").read_text()
    assert "does not declare compliance" in page and made["checkpoint"] in page
    assert ledger.client.get("/v1/report", since=since, team="nobody")["volume"]["episodes"] == 0
    assert ledger.client.get("/v1/report", until=since, task="report")["volume"]["episodes"] == 1

    checked = json.loads(deedlog("verify", folder, "--key", key, "--json").stdout)
    assert (checked["episodes"], checked["unchecked"]) == (["r1", "r2"], ["report.html"])
    manifest, lost = folder / "manifest", min((folder / "bundles").iterdir())
    lost.unlink()
    assert "it is missing" in deedlog("verify", folder, "--key", key, status=1).stderr
    lines = manifest.read_text().splitlines(keepends=True)
    manifest.write_text("".join(line for line in lines if f"/{lost.name}" not in line))
    assert "does not match" in deedlog("verify", folder, "--key", key, status=1).stderr


def test_a_viewer_gets_only_the_open_views(ledger):
    """It locks the ledger, so it comes last."""
    ledger.publish(sound("locked"))
    token = deedlog("token", "create", "--role", "viewer", "--all", "--dir", ledger.dir).stdout
    viewer, path = Client(ledger.url, token), episode_path("locked", "packet")
    eventually(lambda: ledger.client.request("GET", path, accepted=(401,)).status_code == 401)
    for view in ("user", "public"):
        page = viewer.request("GET", path, params={"view": view, "format": "html"})
        assert page.headers["content-security-policy"].startswith("default-src 'none'")
    for view in ("developer", "auditor", "regulator", None):
        with pytest.raises(Refused, match="only the views user and public"):
            viewer.get(path, view=view)
