"""The commands, as an operator uses them on a running ledger."""

import base64
import json
import threading

import pytest

from deedlog.errors import InvalidInput, NotFound, Refused
from deedlog.format import times
from deedlog.format.erasures import erasures
from deedlog.format.statements import sign_event
from deedlog.keys import SigningKey
from deedlog_ledger.folder import Folder
from deedlog_ledger.sqlite.audit import audit_folder
from tests.support.harness import Running, deedlog, eventually
from tests.support.operator import files_with, start, step


@pytest.fixture(scope="module")
def ledger(tmp_path_factory):
    with Running(tmp_path_factory.mktemp("custody") / "data") as running:
        running.pinned = running.client.key()
        yield running
    audit_folder(Folder(running.dir), running.pinned)


def traces_of(ledger, marker):
    """Files with the marker, also as a signed event carries it: in base64, at any offset."""
    encoded = (base64.b64encode(b"x" * n + marker.encode()).decode()[4:-4] for n in range(3))
    return files_with(ledger.dir, marker, *encoded)


def test_erase_shows_asks_and_leaves_no_trace(ledger):
    marker = "ann.example@customers.test"
    events = [start("a/1", goal=f"write to {marker}"), step(1, "a/1", "kept"), step(1, "b", marker)]
    first, _, _ = ledger.publish(events)
    found = ledger.json("find", marker.upper())["episodes"]
    assert [each["episode"] for each in found] == ["a/1", "b"]
    erase = ("erase", "--matching", marker, "--reason", f"{marker} asked")
    declined = ledger.cli(*erase, status=1)
    assert "Would erase the content of 2 records" in declined.stdout
    assert "What stays" in declined.stdout
    assert traces_of(ledger, marker) != []
    done = ledger.json(*erase, input="y\n")
    assert (done["count"], done["pending"], traces_of(ledger, marker)) == (2, [], [])
    erasure = ledger.client.record(done["erasures"][0])
    assert (erasure.event.facts["by"], erasure.data) == ("http", {"reason": "… asked"})
    assert ledger.client.verified_record(first.index, ledger.client.key()).content is None
    assert {each.status for each in ledger.publish(events)} == {"duplicate"}
    assert "nothing to erase" in ledger.cli(*erase, "--yes", status=1).stderr
    assert traces_of(ledger, marker) == []


def test_nothing_is_left_at_scale_while_others_write_and_read(ledger):
    marker, stop = "MARKER-OF-MANY-RECORDS", threading.Event()
    ledger.publish(
        step(n, f"many {n % 50}", (marker if n % 3 else "other words") * (1, 30, 170, 400)[n % 4])
        for n in range(4000)
    )

    def carry_on():
        while not stop.wait(0.01):
            [receipt] = ledger.publish([step(times.stamp(), "busy", "busy")])
            ledger.client.get("/v1/records", start=receipt.index - 5)

    (thread := threading.Thread(target=carry_on)).start()
    try:
        done = ledger.client.post("/v1/erasures", {"matching": marker, "reason": "test"})
        assert (done["count"], done["pending"], traces_of(ledger, marker)) == (2666, [], [])
    finally:
        stop.set()
        thread.join()
    found = ledger.client.pages("/v1/find", "episodes", text="other words", limit=20)
    assert sorted(each["episode"] for each in found) == sorted(f"many {n}" for n in range(50))
    assert ledger.client.get("/v1/find", text="other words", until="2001-01-01")["episodes"] == []


def test_a_hold_stops_an_erasure_but_not_an_access_request(ledger):
    ledger.publish([start("held", subjects=["bo"]), step(1, "held", "hers")])
    id = ledger.json("hold", "add", "--subject", "bo", "--reason", "case 12")["id"]
    assert f"{id}  the subject bo" in ledger.cli("hold", "list").stdout
    shown = ledger.json("erase", "--subject", "bo", "--dry-run")
    assert {"text": "hers"} in [each["data"] for each in shown["records"]]
    for skip in (False, True):
        with pytest.raises(Refused, match=id):
            ledger.client.post("/v1/erasures", {"subject": "bo", "reason": "r", "skip_held": skip})
    ledger.cli("hold", "release", id)
    assert ledger.client.post("/v1/erasures", {"subject": "bo", "reason": "r"})["count"] == 3
    assert not any(b'"bo"' in each.leaf for each in ledger.client.log.episode("deedlog:ledger"))


@pytest.mark.parametrize(
    ("path", "body", "error"),
    [
        ("erasures", {"episode": "b"}, "needs a 'reason'"),
        ("erasures", {"episode": "b", "reason": "r", "dryrun": True}, "unknown field 'dryrun'"),
        ("erasures", {"episode": "b", "record": 1, "reason": "r"}, "exactly one"),
        ("erasures", {"matching": " ", "reason": "r"}, "empty"),
        ("erasures", {"matching": "\ud800", "reason": "r"}, "matching"),
        ("erasures", {"record": 10**9, "reason": "r"}, "no record"),
        ("erasures", {"episode": "unknown", "reason": "r"}, "nothing to erase"),
        ("erasures", [], "dictionary"),
        ("holds", {"since": "2026-02-01", "until": "2026-01-01", "reason": "r"}, "begin before"),
        ("holds", {"since": "soon", "reason": "r"}, "not a time"),
        ("holds/none/release", {}, "no hold"),
        ("retention", {}, "'seconds' is required"),
        ("keys", {"key": "short", "agent": "a"}, "the key"),
        ("keys/rotations", {"name": "../log"}, "there is no key"),
    ],
)
def test_a_bad_request_names_its_fault(ledger, path, body, error):
    with pytest.raises((InvalidInput, NotFound), match=error):
        ledger.client.post(f"/v1/{path}", body)


def test_keys_are_made_registered_revoked_and_rotated(ledger, tmp_path):
    made = ledger.json("keys", "create", file := tmp_path / "signer.key", "--agent", "signer")
    origin, event = ledger.client.status()["origin"], step(1, "signed", agent="signer")
    assert ledger.client.publish([event]).receipts[0].status == "rejected"
    ledger.publish([sign_event(event, SigningKey.load(file), origin)])
    ledger.cli("keys", "revoke", file)
    (remote := SigningKey()).save(tmp_path / "remote.key")
    ledger.cli("keys", "register", tmp_path / "remote.key", "--service", "evaluator")
    evaluation = {"episode": "deedlog:about:x", "id": 1, "type": "evaluation"}
    ledger.publish([sign_event(evaluation, remote, origin)])
    for name in ("operator", "log"):
        rotated = ledger.client.post("/v1/keys/rotations", {"name": name})
    assert ledger.pinned != rotated["key"] == ledger.client.key()
    keys = ledger.json("keys", "list")["keys"]
    ended = [each["name"] for each in keys if each["revoked"]]
    assert ended == [origin, "operator", "signer"]
    assert made["key"] in [each["key"] for each in keys]


def test_a_ledgers_whole_life(tmp_path):
    data, backup, archive = (tmp_path / name for name in ("data", "backup", "archive"))
    with Running(data) as first:
        first.publish([step(1, text="EXPIRES"), step(1, "held", "kept")])
        first.client.post("/v1/holds", {"episode": "held", "reason": "case"})
        deedlog("backup", backup, "--dir", data)
        assert "1 second after" in first.cli("retention", "1s", "--yes").stdout
        [erasure] = eventually(lambda: list(erasures(first.client.log)))
        assert erasure.event.facts["indexes"] == [[1, 1]]
    refused = deedlog("restore", backup, "--dir", data, "--replace", status=1)
    assert "--new-origin" in refused.stderr
    restored = deedlog("restore", backup, "--dir", data, "--replace", "--new-origin", "--json")
    key = json.loads(restored.stdout)["key"]
    assert files_with(data, "EXPIRES") == []
    with Running(data, "ledger,gateway,summaries") as second:
        second.publish([step(2, text="LAST WORDS", usage={"input_tokens": 7})])
        retire = ("--reason", "replaced", "--successor", "v2", "--data", "erase", "--yes")
        done = second.json("retire", *retire, "--archive", archive, "--dir", data)
        assert (done["erased"], done["held"], done["reason"]) == (1, 2, "replaced")
        assert (done["totals"]["steps"], done["totals"]["usage"]) == (3, {"input_tokens": 7})
        assert "retired" in second.client.publish([step(3)]).receipts[0].reason
    assert files_with(archive, "LAST WORDS", "PRIVATE KEY") == []
    deedlog("audit", "--dir", archive, "--key", key)


def test_rebuild_deletes_only_a_stopped_followers_projection(tmp_path):
    folder = Folder(tmp_path)
    for name in ("graph", "bridge"):
        (folder.projection(name) / "position").write_text("1")
    with folder.lock("bridge"):
        assert "running" in deedlog("rebuild", "--dir", tmp_path, status=2).stderr
        deedlog("rebuild", "graph", "--dir", tmp_path)
    assert [each.parent.name for each in tmp_path.rglob("position")] == ["bridge"]


def test_a_record_without_content_is_not_said_to_be_erased(ledger):
    [receipt] = ledger.publish([step(1, "once", "words")])
    assert ledger.client.erase(record=receipt.index, reason="asked")["count"] == 1
    size = ledger.client.log.size()
    for index, cause in ((0, "never had any content"), (receipt.index, "is erased already")):
        refused = ledger.cli("erase", "--record", index, "--reason", "asked", "--yes", status=1)
        assert f"record {index} {cause}" in refused.stderr
    assert ledger.client.log.size() == size
