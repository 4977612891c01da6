"""What real frameworks sent, against what their scripts did."""

import json
import random

import pytest

from deedlog_models.attribution.answer import attribute
from deedlog_models.episodes.assembly import Episodes
from deedlog_services.formats.spans import otlp
from deedlog_services.formats.spans.protobuf import decode
from deedlog_services.importer import read_log
from tests.services.bridge.test_revisions import in_parts, meaning
from tests.support.harness import data_folder
from tests.support.traces import Bench


@pytest.fixture(scope="module")
def teams():
    folder = data_folder("otlp")
    truths = json.loads((folder / "truth.json").read_text())
    return {folder / name: truth for name, truth in truths.items() if truth["agents"]}


def spans_of(path):
    return list(otlp.split(decode(path.with_suffix(".otlp.pb").read_bytes())))


def test_each_team_is_one_episode_that_agrees_with_the_truth(teams):
    for path, truth in teams.items():
        episodes = Episodes(read_log(path.with_suffix(".otlp.pb")))
        [episode] = map(episodes.get, episodes.names())
        assert list(dict.fromkeys(it.event.agent for it in episode.steps)) == truth["agents"], path
        assert [(it.event.agent, it.event.name, not it.failed) for it in episode.actions] == [
            (it["agent"], it["tool"], it["ok"]) for it in truth["tool_calls"]
        ], path
        assert len(episode.failures) == len(episode.recoveries) == 1, path
        assert [
            (it.event.agent, it.event.to, it.event.name) for it in episode.of_type("delegation")
        ] == [(it["from"], (it["to"],), it["kind"]) for it in truth["handoffs"]], path
        tokens = {way: episode.usage.get(f"{way}_tokens") for way in ("input", "output")}
        if truth["on_wire"]["naive_input_token_sum"] or tokens["input"] is not None:
            assert tokens == truth["tokens"], path
        team = truth["team"] if truth["on_wire"]["team_name"] else None
        assert {it.party.team for it in episode.steps} == {team}, path
        assert episode.end.data.get("output") in (None, truth["final_output"]), path
        assert not episode.end.data.get("unread"), path
        assert (episode.outcome, attribute(episodes, episode.name)["fault"]) == ("unknown", None)


def test_protobuf_and_json_give_the_same_records():
    for path in data_folder("otlp").glob("*.pb"):
        from_json = otlp.from_json(path.with_suffix(".json").read_bytes())
        from_protobuf = decode(path.read_bytes())
        assert list(map(otlp.span_event, otlp.split(from_json))) == list(
            map(otlp.span_event, otlp.split(from_protobuf))
        )


def test_order_of_arrival_changes_nothing(teams):
    for path in teams:
        spans = spans_of(path)
        whole = meaning(Bench(spans).episode)
        assert meaning(Bench(random.Random(0).sample(spans, len(spans))).episode) == whole, path
        as_exported = sorted(spans, key=lambda it: otlp.span_event(it)["data"]["end"])
        assert meaning(Bench(*([span] for span in as_exported)).episode) == whole, path
        for seed in range(2):
            assert meaning(Bench(*in_parts(spans, seed, 3)).episode) == whole, (path, seed)


def test_different_frameworks_that_share_a_conversations_id_stay_apart(teams):
    assert len(Bench(*map(spans_of, teams)).episodes) == len(teams)
