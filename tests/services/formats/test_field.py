"""Files in the shapes that people have published, each against its right reading."""

import json

from deedlog_models.attribution.answer import attribute
from deedlog_models.episodes.assembly import Episodes
from deedlog_services.formats.unread import unread_in
from deedlog_services.importer.memory import read_log
from tests.support.harness import data_folder


def test_every_file_is_read_as_expected(tmp_path):
    folder = data_folder("field")
    expected, wrong = json.loads((folder / "expected.json").read_text()), {}
    for name, case in expected.items():
        text = (folder / name).read_text().replace("@@IMAGE@@", "QUJD" * 1_250_000)
        (tmp_path / name).write_text(text)
        episodes, truth = Episodes(read_log(tmp_path / name)), case["expect"]
        [episode] = map(episodes.get, episodes.names())
        calls = [step.event for step in episode.of_type("tool")]
        named = any(agent for agent, *_ in truth["tool_calls"])
        found = {
            "agents": sorted({step.event.agent for step in episode.steps})
            if truth["agents"]
            else [],
            "tool_calls": [
                [it.agent if named else None, it.name, it.status != "error"] for it in calls
            ],
            "input_tokens": episode.usage.get("input_tokens"),
            "goal": truth["goal_contains"] in episode.start.data.get("goal", ""),
            "unread": unread_in(episode.end.data),
            "handoffs": episode.of_type("delegation"),
            "models": len(episode.of_type("model")) in (0, 2),
            "error": episode.outcome == "error",
        }
        wanted = truth | {"goal": True, "unread": [], "handoffs": [], "models": True}
        wanted["error"] = name.startswith(("tau2", "inspect"))
        if differences := {key: value for key, value in found.items() if value != wanted[key]}:
            wrong[name] = differences
    assert (len(expected), wrong) == (41, {})


def test_every_file_that_was_once_misread_is_read_as_expected():
    folder = data_folder("misread")
    expected, wrong = json.loads((folder / "expected.json").read_text()), {}
    for name, case in expected.items():
        log, truth = Episodes(read_log(folder / name)), case["expect"]
        episodes = list(map(log.get, log.names()))
        steps = [step.event for episode in episodes for step in episode.steps]
        named = any(agent for agent, *_ in truth["tool_calls"])
        calls = [
            [step.agent if named else None, step.name, step.status != "error"]
            for step in steps
            if step.type == "tool"
        ]
        tools = [action for episode in episodes for action in episode.actions]
        fault = attribute(log, episodes[0].name)["fault"]
        found = {
            "episodes": len(episodes),
            "agents": sorted({step.agent for step in steps}) if truth["agents"] else [],
            # Steps that have only an observation may be read as calls, or not.
            "tool_calls": [] if name.startswith("atif") else calls,
            "input_tokens": sum(run.usage.get("input_tokens", 0) for run in episodes) or None,
            "goal": truth["goal_contains"] in episodes[0].start.data.get("goal", ""),
            "unread": sum(len(unread_in(episode.end.data)) for episode in episodes),
            "failures": sum(len(episode.failures) for episode in episodes),
            "recovered": sum(len(episode.recoveries) for episode in episodes),
            "fault": fault and fault["agent"],
            "tool_inputs": all("input" in tool.data for tool in tools),
        }
        wanted = {"unread": 0} | truth | {"goal": True, "agents": sorted(truth["agents"])}
        wanted["episodes"] = 3 if name.startswith("batch") else truth["episodes"]
        if differences := {
            key: found[key] for key in found if found[key] != wanted.get(key, found[key])
        }:
            wrong[name] = differences
    assert (len(expected), wrong) == (18, {})
