"""Files in format 1, kept as they were written."""

import json
import shutil
from pathlib import Path

from deedlog.bundles import verify_bundle
from deedlog.policy import Policy
from deedlog.verify.audit import Expectations
from ledger.folder import Folder
from ledger.sqlite.audit import audit_folder
from tests.support.harness import Running, deedlog
from tests.support.scenario import Ledger, step

HOME = Path(__file__).parents[1] / "fixtures" / "format-1"
SERVED = HOME.with_name("format-1-served")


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
