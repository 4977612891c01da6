"""The package's names, and `Client` on a running ledger."""

import inspect
import math

import pytest

import deedlog
from deedlog import Client, InvalidInput, Misconfigured, NotFound, verify_bundle
from deedlog.http.paths import episode_path


def step(episode, id="s"):
    return {"episode": episode, "id": id, "type": "tool", "agent": "a", "data": {"input": 1}}


def test_every_error_is_exported():
    from deedlog import errors

    raised = {name for name, each in vars(errors).items() if inspect.isclass(each)}
    assert raised <= set(deedlog.__all__)
    assert [getattr(deedlog, name).__name__ for name in deedlog.__all__] == deedlog.__all__


def test_a_name_is_one_segment_of_a_path():
    assert episode_path("a/b ?é", "prov") == "/v1/episodes/a%2Fb%20%3F%C3%A9/prov"


@pytest.mark.parametrize("name", ["..", "", "a\nb", "\udcff"])
@pytest.mark.parametrize("method", ["episode", "lineage", "release_hold"])
def test_what_no_path_can_carry_is_refused(core, method, name):
    with pytest.raises(InvalidInput, match=r"\bid\b.* (must|cannot)"):
        getattr(core.client, method)(name)


@pytest.mark.parametrize("url", ["http://", "nats://127.0.0.1:1"])
def test_a_url_that_is_no_gateways_is_refused_before_any_request(url):
    with pytest.raises(Misconfigured, match="has the form"):
        Client(url)


def test_a_misspelt_filter_is_not_passed_over(core):
    with pytest.raises(TypeError, match="outcom"):
        core.client.episodes(outcom="error")
    for read in (core.client.failures, core.client.compare, core.client.steps):
        with pytest.raises(TypeError, match="taem"):
            list(read(taem="billing"))


def test_one_event_or_id_needs_no_list(core):
    [receipt] = core.client.publish(step("lone", "call")).receipts
    assert (receipt.id, receipt.status) == ("call", "recorded")
    core.client.review("lone", "error", parents="call")
    assert core.client.episode("lone")["events"][-1]["parents"] == ["call"]
    bundle = verify_bundle(core.client.bundle("lone", withhold="call"), core.client.key())
    assert [e.content for e in bundle.entries if e.record.index == receipt.index] == ["withheld"]


def test_what_json_cannot_hold_is_refused(core):
    with pytest.raises(InvalidInput, match="cannot be sent as JSON"):
        core.client.publish(step("odd") | {"data": {"input": math.nan}})
    refused = core.cli("thresholds", "--set", "pei=nan", status=1)
    assert "cannot be sent as JSON" in refused.stderr


def test_a_fault_in_several_fields_names_none(core):
    with pytest.raises(InvalidInput, match=r"^give either 'episode' or 'context'$"):
        core.client.precedents()


def test_readiness_and_the_report_take_their_scope(core):
    core.publish([step("scoped") | {"agent": "scoped-agent", "team": "scoped-team"}])
    assert [each["name"] for each in core.client.readiness("scoped-agent")["agents"]] == [
        "scoped-agent"
    ]
    assert core.client.report(team="scoped-team")["scope"]["team"] == "scoped-team"


def test_a_reserved_name_points_to_its_records(core):
    with pytest.raises(NotFound, match=r"GET /v1/records\?episode=deedlog:ledger"):
        core.client.episode("deedlog:ledger")


@pytest.mark.parametrize(
    "words",
    [
        ("episodes", "--outcome", "fine"),
        ("reliability", "--level", "tool"),
        ("export", "--json", "--format", "turtle"),
        ("token", "list", "--dir", "mistyped"),
    ],
)
def test_wrong_usage_has_status_2(core, tmp_path, words):
    assert words[-1] in core.cli(*words, status=2, cwd=tmp_path).stderr


def test_a_reports_evidence_survives_windows_line_ends(core, tmp_path):
    core.publish([step("copied") | {"team": "copied-team"}])
    core.cli("report", "--team", "copied-team", "--no-audit", "--evidence", tmp_path)
    for file in (tmp_path / "manifest", *tmp_path.rglob("*.json")):
        file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    assert core.json("verify", tmp_path, "--key", core.client.key())["episodes"] == ["copied"]
