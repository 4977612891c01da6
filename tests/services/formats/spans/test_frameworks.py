"""What each framework's stock tracing sent, against what the script that drove it did."""

import json
import random

import pytest

from deedlog_services.formats.files.reading import read
from deedlog_services.formats.unread import unread_in
from tests.support.harness import ROOT, data_folder
from tests.support.traces import Bench

HOME = ROOT / "tests" / "fixtures" / "frameworks"
OWN = {
    f"{file.stem}-{shape}": truth
    for file in sorted(HOME.glob("*.json"))
    for shape, truth in json.loads(file.read_text()).items()
    if shape != "versions"
}
SHARED = "adk agno crewai llamaindex mcp msagent smolagents strands vercel"


def episodes_in(path, seed):
    """From the whole request or, with a seed, from one span at a time in any order."""
    spans = [each.span for each in read([path], {})]
    if seed is None:
        return Bench(spans).episodes
    random.Random(seed).shuffle(spans)
    episodes = Bench(*([span] for span in spans)).episodes
    return sorted(episodes, key=lambda each: each.start.event.time)


def reading(episodes):
    steps = [step.event for episode in episodes for step in episode.steps]
    return {
        "agents": list(dict.fromkeys(each.agent for each in steps)),
        "tool_calls": [[e.agent, e.name, e.status != "error"] for e in steps if e.type == "tool"],
        "handoffs": [[each.agent, *each.to] for each in steps if each.type == "delegation"],
        "model_calls": sum(each.type == "model" for each in steps),
        "input_tokens": sum(each.usage.get("input_tokens", 0) for each in episodes) or None,
        "goal": episodes[0].start.data.get("goal"),
        "output": episodes[-1].end.data.get("output"),
        "failures": sum(len(each.failures) for each in episodes),
        "unread": [it for each in episodes for it in unread_in(each.end.data)],
    }


@pytest.mark.parametrize("seed", [None, 1])
@pytest.mark.parametrize("name", OWN)
def test_each_shape_is_read_as_it_happened(name, seed):
    episodes = episodes_in(HOME / f"{name}.otlp.pb.gz", seed)
    found, truth = reading(episodes), OWN[name]
    failures = sum(not ok for *_, ok in truth["tool_calls"])
    wanted = truth | {
        "failures": failures,
        "unread": [],
        "input_tokens": truth["input_tokens"] or None,
    }
    wanted |= {key: None for key in ("goal", "output") if key in truth["not_on_wire"]}
    if len(episodes) > 1:  # nothing joins their traces
        assert "handoffs" in truth["not_on_wire"]
        wanted["handoffs"] = []
    assert found == {key: wanted[key] for key in found}
    recoveries = [each.how for episode in episodes for each in episode.recoveries.values()]
    assert recoveries == ["retry"] * name.endswith("retry")


@pytest.mark.parametrize("name", [name for name in OWN if name.endswith("lead")])
def test_a_helpers_answer_is_its_own_and_a_lead_is_no_team(name):
    [episode] = episodes_in(HOME / f"{name}.otlp.pb.gz", None)
    assert not [each for each in episode.of_type("delegation") if "output" in each.data]
    speakers = [each.event.agent for each in episode.steps if "Depot is" in str(each.data)]
    assert speakers[0] == "router"
    assert episode.steps[0].party.agent == "desk"


@pytest.mark.parametrize("seed", [None, 1, 2])
@pytest.mark.parametrize("name", SHARED.split())
def test_each_shared_capture_is_read_as_it_happened(name, seed):
    folder = data_folder("frameworks")
    truth = json.loads((folder / "truth.json").read_text())[f"{name}-a"]
    [episode] = episodes_in(folder / f"{name}-a.otlp.pb", seed)
    found = reading([episode])
    wanted = {key: truth[key] for key in ("agents", "handoffs", "input_tokens")}
    wanted |= {"tool_calls": [list(each.values()) for each in truth["tool_calls"]], "unread": []}
    wanted |= {"goal": truth["goal"] if truth["goal_on_wire"] else None, "failures": 1}
    assert {key: found[key] for key in wanted} == wanted
    assert not episode.recoveries
    assert found["output"] == (
        None if name in ("adk", "mcp") else "The refund could not be issued."
    )
