"""Ledgers, bundles and packets of earlier releases, kept as they were written."""

import gzip
import json
import shutil
import subprocess
from pathlib import Path

import pytest

from benchmarks.postgres import programs
from deedlog import Client, DeedlogError
from deedlog.bundles import verify_bundle
from deedlog.policy import Policy
from deedlog.verify.audit import Expectations
from deedlog_ledger.folder import Folder, Server
from deedlog_ledger.sqlite.audit import audit_folder
from tests.support.harness import Running, deedlog
from tests.support.scenario import Ledger, step

HOME = Path(__file__).parents[1] / "fixtures" / "format-1"
SERVED = HOME.with_name("format-1-served")
RELEASE_2 = HOME.with_name("release-2")


def verified():
    return verify_bundle((HOME / "bundle.json").read_bytes(), Policy.load(HOME / "policy"))


def test_the_bundle_verifies():
    records = {each["id"]: each for each in verified().to_json()["records"]}
    assert len(records) == 13
    assert (records["refund"]["signed"], records["refund"]["signer"]) == ("agent", "biller")
    assert (records["address"]["content"], records["span"]["content"]) == ("erased", "withheld")


def test_the_ledger_opens_and_goes_on(tmp_path):
    ledger = Ledger(shutil.copytree(HOME / "ledger", tmp_path / "ledger"))
    policy = Policy.load(HOME / "policy")
    before = audit_folder(ledger.folder, policy, Expectations(heads=[verified().head]))
    assert (before.size, before.erased, before.signed["agent"]) == (15, 1, 1)
    assert ledger.log.record(3).data == {"n": 2**70, "text": "é\0\ud800😀"}

    ledger.write(step("years later"))
    assert audit_folder(ledger.folder, policy, Expectations(before.checkpoint)).size == 16
    verify_bundle(ledger.bundle(), ledger.key)


def test_the_packet_verifies():
    assert "Verified" in deedlog("verify", SERVED / "packet.json", "--key", SERVED / "key").stdout


def test_the_services_read_their_conclusions_and_make_none_again(tmp_path):
    folder = shutil.copytree(SERVED / "ledger", tmp_path / "ledger")
    size = audit_folder(Folder(folder), (SERVED / "key").read_text().strip()).size
    with Running(folder, only=None) as running:
        client = running.client
        status = client.settle()
        assert (status["size"], any(status["failures"].values())) == (size, False)
        *_, traced = episodes = list(client.episodes())
        assert [(each["outcome"], each["certified"]) for each in episodes] == [
            ("ok", True),
            ("unknown", False),
            ("error", False),
            ("unknown", False),
        ]
        assert client.evaluation("delivery")["pei"] == 0.8
        assert [each["template"] for each in client.explanations("refund-81")] == ["uncertain"]
        assert (
            client.packet("refund-81")["gate"]
            == json.loads((SERVED / "packet.json").read_text())["gate"]
        )
        assert traced["failures"] == 1
        [row] = client.sparql("SELECT (COUNT(*) AS ?n) { ?e a dl:Evaluation }")["results"][
            "bindings"
        ]
        assert row["n"]["value"] == "4"


@pytest.mark.parametrize("name", ["bundle.json", "packet.json"])
def test_the_evidence_of_release_2_verifies(name):
    assert "Verified" in deedlog("verify", RELEASE_2 / name, "--key", RELEASE_2 / "key").stdout


def restore_release_2(database, folder):
    """Load release 2's dump, and leave the data folder with nothing but its keys."""
    dump = gzip.decompress((RELEASE_2 / "postgres.sql.gz").read_bytes())
    psql = [programs() / "psql", "--quiet", "--set=ON_ERROR_STOP=1", database.url]
    subprocess.run(psql, input=dump, check=True, capture_output=True)
    (folder / "ledger.db").unlink()
    (folder / "access" / "grants.json").unlink()
    Folder(folder).remember(Server(database.url, "main"))


@pytest.mark.parametrize("store", ["sqlite", "postgres"])
def test_a_ledger_of_release_2_opens_whole_and_goes_on(tmp_path, request, store):
    folder = shutil.copytree(RELEASE_2 / "sqlite", tmp_path / "ledger")
    if store == "postgres":
        restore_release_2(request.getfixturevalue("database"), folder)
    told, key = json.loads((RELEASE_2 / "told.json").read_text()), RELEASE_2 / "key"
    audit = [
        "audit",
        "--dir",
        folder,
        "--key",
        key,
        "--bundle",
        RELEASE_2 / "bundle.json",
        "--json",
    ]
    assert json.loads(deedlog(*audit).stdout)["size"] == told["size"]

    with Running(folder, only=None) as running:
        auditor = Client(running.url, token=told["token"])
        status = auditor.settle()
        assert (status["size"], any(status["failures"].values())) == (told["size"], False)
        listed = {row["episode"]: [row["outcome"], row["certified"]] for row in auditor.episodes()}
        assert listed == told["episodes"]
        made = deedlog("token", "create", "--role", "admin", "--dir", folder, "--json")
        admin = Client(running.url, token=json.loads(made.stdout)["token"])
        with pytest.raises(DeedlogError):
            running.client.status()  # it is still locked
        with pytest.raises(DeedlogError, match="legal hold"):
            admin.erase(episode="refund-81", reason="asked")
        *_, chat = told["episodes"]
        assert not admin.erase(episode=chat, reason="asked")["pending"]
        admin.publish([step("years later")])
        size = admin.settle()["size"]
    assert json.loads(deedlog(*audit).stdout)["size"] == size > told["size"]
