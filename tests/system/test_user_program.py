"""A program that follows the manual records, asks and verifies, with every service running."""

import json
import subprocess
import sys
from pathlib import Path

from tests.support.harness import Running, clean_env

PROGRAM = Path(__file__).with_name("user_program.py")


def run(python, *words, **env):
    done = subprocess.run(
        [python, "-I", *map(str, words)], capture_output=True, text=True, env=clean_env(**env)
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_a_users_program_records_asks_and_verifies(tmp_path):
    with Running(tmp_path / "data", only=None) as ledger:
        env = {"DEEDLOG_URL": ledger.url, "DEEDLOG_NATS": ledger.nats}
        told = json.loads(run(sys.executable, PROGRAM, tmp_path, **env))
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
        key, command = ledger.client.key(), [sys.executable, "-m", "deedlog.command"]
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
