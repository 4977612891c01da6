"""The signed form, against its published vectors and a publisher in another language."""

import json
import os
import shutil
import subprocess

import pytest

from deedlog import verify_bundle
from deedlog.format import b64
from deedlog.keys import SigningKey
from deedlog_ledger.folder import Folder
from deedlog_ledger.sqlite.reader import Reader
from deedlog_ledger.writing import genesis
from deedlog_ledger.writing.writer import Writer
from tests.support.harness import ROOT, clean_env

HOME = ROOT / "examples" / "signing"
VECTORS = json.loads((HOME / "vectors.json").read_text())
SIGN_AGAIN = """
import { createPrivateKey } from "node:crypto";
import { readFileSync } from "node:fs";
import { signEvent } from "./publish.mjs";
const { origin, accepted } = JSON.parse(readFileSync("vectors.json"));
const key = createPrivateKey(readFileSync(process.env.KEY_FILE));
const again = (it) => signEvent(it.event, key, origin, Buffer.from(it.signed.salt, "base64"));
console.log(JSON.stringify(accepted.filter((each) => each.event).map(again)));
"""


def each_of(kind):
    return pytest.mark.parametrize("case", VECTORS[kind], ids=lambda case: case["about"])


@pytest.fixture
def send(tmp_path, monkeypatch):
    monkeypatch.setattr(genesis, "new_origin", lambda _: VECTORS["origin"])
    with Writer(Folder(tmp_path), "main") as writer:
        yield lambda form: writer.append([("test", json.dumps(form).encode())])[0][0]


@pytest.fixture
def node():
    if not shutil.which("node"):
        assert not os.environ.get("CI"), "CI must install nodejs"
        pytest.skip("needs Node")

    def run(*arguments, input="", status=0, **env):
        options = {"cwd": HOME, "env": clean_env(**env), "capture_output": True, "text": True}
        done = subprocess.run(["node", *arguments], input=input, timeout=120, **options)
        assert done.returncode == status, done.stderr
        return [json.loads(line) for line in done.stdout.splitlines()]

    return run


@each_of("accepted")
def test_a_good_vector_is_stored_untouched(case, send, tmp_path):
    record = Reader(Folder(tmp_path).database).record(send(case["signed"]).index)
    stored = map(b64.encode, (record.statement_bytes, record.salt, record.content))
    assert [*stored, record.header.key, record.header.signature] == list(case["signed"].values())
    assert "event" not in case or record.event_json() == case["event"]


@each_of("refused")
def test_a_bad_vector_is_refused_for_its_reason(case, send):
    receipt = send(case["signed"])
    assert receipt.status == "rejected"
    assert case["reason"] in receipt.reason


def test_node_makes_the_vectors_byte_for_byte(node, tmp_path):
    SigningKey(b64.decode(VECTORS["seed"], "the seed")).save(key := tmp_path / "key")
    [made] = node("--input-type=module", "-e", SIGN_AGAIN, KEY_FILE=key)
    assert made == [each["signed"] for each in VECTORS["accepted"] if "event" in each]


def test_what_node_publishes_verifies_as_its_agents(node, core, tmp_path):
    own, other = tmp_path / "own.key", tmp_path / "other.key"
    core.cli("keys", "create", own, "--agent", "in-node")
    SigningKey().save(other)

    def publish(key, id, **options):
        event = {"episode": "from-node", "id": id, "type": "message", "agent": "in-node"}
        line = json.dumps(event | {"data": {"text": "héllo"}})
        [receipt] = node("publish.mjs", key, input=f"{line}\r\n\n", DEEDLOG_URL=core.url, **options)
        return receipt

    assert [publish(own, "1")["status"] for _ in range(2)] == ["recorded", "duplicate"]
    assert "signed with another key" in publish(other, "2", status=1)["reason"]
    entries = verify_bundle(core.client.bundle("from-node"), core.client.key()).entries
    [entry] = (each for each in entries if each.record.event.episode == "from-node")
    assert (entry.authorship.kind, entry.record.data) == ("agent", {"text": "héllo"})
