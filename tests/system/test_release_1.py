"""Release 1's SDK, installed from this repository's history, against today's services."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.harness import Running, clean_env, python_for

PROGRAM = Path(__file__).with_name("release_1_program.py")
SURFACE = """
import deedlog, inspect, json
from deedlog import counterfactuals
found = {}
homes = [getattr(deedlog, name) for name in deedlog.__all__]
homes += [each for each in vars(counterfactuals).values()
          if getattr(each, "__module__", "") == counterfactuals.__name__]
for each in homes:
    if not each.__name__.startswith("_"):
        members = inspect.getmembers(each) if inspect.isclass(each) else []
        for name, member in [("", each), *members]:
            if not name.startswith("_"):
                is_call = inspect.isfunction(member) or (not name and "__init__" in vars(each))
                found[f"{each.__module__}:{each.__name__}:{name}"] = (
                    list(inspect.signature(member).parameters) if is_call else [])
print(json.dumps(found))
"""


def run(python, *words, **env):
    done = subprocess.run(
        [python, "-I", *map(str, words)], capture_output=True, text=True, env=clean_env(**env)
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("release", ["1", "today"])
def test_its_program_records_asks_and_verifies(tmp_path, release):
    old = python_for("RELEASE_1")
    with Running(tmp_path / "data", only=None) as ledger:
        env = {"DEEDLOG_URL": ledger.url, "DEEDLOG_NATS": ledger.nats}
        told = json.loads(run(old if release == "1" else sys.executable, PROGRAM, tmp_path, **env))
        assert Path(told.pop("sdk")).is_relative_to(Path(old).parents[1]) == (release == "1")
        assert told == {
            "last": "episode.ended",
            "refused": "rejected",
            "missing": "there is no episode 'none'",
            "advice": "card",
            "gate": True,
            "outcomes": {"good": "ok", "bad": "error"},
            "certified": True,
            "fault": "refund",
            "precedents": ["good"],
            "reached": ["biller"],
            "asked": True,
            "signers": ["biller", "evaluator", "explainer", "operator"],
        }
        key, command = ledger.client.key(), [old, "-m", "deedlog.command"]
        ledger.cli("report", "--evidence", tmp_path / "evidence", "-o", tmp_path / "report.html")
        for name in ("bundle.json", "packet.json", "evidence"):
            checked = run(*command, "verify", tmp_path / name, "--key", key, "--json")
            assert json.loads(checked)["verified"]
        ledger.client.erase(episode="good", reason="asked")
        ledger.client.rotate_key("log")
        size = ledger.client.settle()["size"]
        flags = ["--key", key, "--bundle", tmp_path / "bundle.json", "--json"]
        audited = json.loads(run(*command, "audit", *flags, **env))
        assert audited["verified"] and audited["size"] >= size and audited["erased"]
