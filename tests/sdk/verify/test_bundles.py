import json
import re
import shutil

import pytest

from deedlog.bundles import verify_bundle
from deedlog.errors import InvalidInput, NotFound, Refused, VerificationFailed
from deedlog.format import acts, b64
from deedlog.format.charter import Charter
from deedlog.keys import SigningKey
from deedlog.log import LEDGER_EPISODE
from deedlog.proofs import verify_proof
from deedlog.verify.replay import current_key
from deedlog_ledger.custody import bundling
from deedlog_ledger.writing.writer import Writer
from deedlog_models.episodes.assembly import Episodes
from deedlog_services.gateway.routes.bundles import upstream
from tests.support.bundle_cases import bundle_cases
from tests.support.forgery import forgeries
from tests.support.scenario import BILLER, EPISODE, Ledger, begun, step


def found(bundle, trusted, field, **options):
    records = verify_bundle(bundle, trusted, **options).to_json()["records"]
    return {each["id"]: each[field] for each in records if each["episode"] != LEDGER_EPISODE}


def test_every_change_to_a_bundle_fails_and_names_its_place(tmp_path):
    cases = list(bundle_cases(tmp_path))
    whole = json.loads(cases[0].bundle)
    assert len(cases) > 500
    for name, bundle, key, verifies in cases:
        try:
            verify_bundle(bundle, key)
            refusal = None
        except (InvalidInput, VerificationFailed) as error:
            refusal = str(error)
        assert (refusal is None) == verifies, (name, refusal)
        if part := re.match(r"records\.(\d+)\.(event|leaf|salt|content|proof)", name):
            index = whole["records"][int(part[1])]["index"]
            assert re.search(rf"\b(record {index}|entry {part[1]})\b", refusal), (name, refusal)


def test_the_operators_forgeries_fail_for_their_own_reasons(ledger):
    for name, forgery, reason in forgeries(ledger):
        with pytest.raises(VerificationFailed) as refusal:
            verify_bundle(forgery.bundle(), ledger.key)
        assert reason in str(refusal.value), name


def test_it_tells_who_signed_by_the_rules_at_each_position(ledger):
    assert found(ledger.bundle(), ledger.key, "signed") == {
        "start": "unsigned",
        "plan": "unsigned",
        "address": "unsigned",
        "refund": "agent",  # with a key that was revoked later
        "span": "relayed",
        "end": "unsigned",
        "why": "service",
    }


def test_an_outcome_shows_whether_a_pinned_key_signed_it(tmp_path):
    ledger, operators = begun(tmp_path), SigningKey()
    ledger.act(acts.AgentKey(agent="biller", key=b64.encode(operators.public)))
    for id, key in (("own", BILLER), ("framed", operators)):
        ledger.write(step(id, None, type="episode.ended", status="ok"), by=key)
    signed = found(ledger.bundle(), ledger.key, "signed", agent_keys={"biller": [BILLER.public]})
    assert (signed["own"], signed["framed"]) == ("pinned", "agent")


def test_a_pinned_key_needs_no_registration_and_allows_no_other(tmp_path):
    ledger = begun(tmp_path).write(step("own", "biller"), by=BILLER)
    pins = {"agent_keys": {"biller": [BILLER.public]}}
    assert found(ledger.bundle(), ledger.key, "signed")["own"] == "unregistered"
    assert found(ledger.bundle(), ledger.key, "signed", **pins)["own"] == "pinned"

    operators = SigningKey()
    ledger.act(acts.AgentKey(agent="biller", key=b64.encode(operators.public)))
    ledger.write(step("framed", "biller"), by=operators)
    assert found(ledger.bundle(), ledger.key, "signed")["framed"] == "agent"
    with pytest.raises(VerificationFailed, match=r"record 4 .* signed with another key"):
        verify_bundle(ledger.bundle(), ledger.key, **pins)


def test_withheld_content_takes_what_quotes_it_along(ledger):
    bundle = ledger.bundle(withhold=["refund"])
    assert found(bundle, ledger.key, "content") == {
        "start": "none",
        "plan": "present",
        "address": "erased",
        "refund": "withheld",
        "span": "present",
        "end": "none",
        "why": "withheld",
    }
    assert "content of refund" not in json.dumps(bundle)
    by_type = found(ledger.bundle(withhold=["tool"]), ledger.key, "content")
    assert "present" not in by_type.values()
    assert by_type["address"] == "erased"


def test_withholding_what_is_not_there_is_refused(ledger):
    with pytest.raises(InvalidInput, match="'tools'"):
        ledger.bundle(withhold=["plan", "tools"])


def test_a_bundle_tells_nothing_of_other_matters(copied):
    copied.erase("other", "unrelated").act(acts.Hold(kind="episode", episode="unrelated"))
    bundle = copied.bundle()
    text = json.dumps(bundle)
    assert "unrelated" not in text
    assert "Ada asked" not in text
    assert [each["event"]["type"] for each in bundle["records"]].count("ledger.erasure") == 1
    verify_bundle(bundle, copied.key)


def test_bundles_verify_from_the_first_key_after_every_rotation(tmp_path):
    ledger = begun(tmp_path)
    first, bundles = ledger.key, [ledger.bundle()]
    for _ in range(3):
        bundles.append(ledger.rotate().bundle())
    assert [verify_bundle(each, first).checkpoint.size for each in bundles] == [2, 3, 4, 5]

    newest = current_key(ledger.log, first)
    verify_proof(str(ledger.log.prove_inclusion(1)), ledger.log.record(1).leaf, newest)
    with pytest.raises(VerificationFailed, match="may need the earlier key"):
        verify_bundle(bundles[0], newest)  # whoever pins the new key no longer trusts the old


def test_a_new_origin_is_not_trusted_on_the_old_key(copied):
    Writer(copied.folder, "main", new_origin=True).close()
    bundle = copied.bundle()
    report = verify_bundle(bundle, Charter.read(copied.log).log_key).to_json()
    assert (report["witnesses"], report["continues"]) == ([], [copied.key.split("+")[0]])
    with pytest.raises(VerificationFailed, match="is of the log"):
        verify_bundle(bundle, copied.key)


def test_it_carries_the_earliest_witnessed_checkpoints(copied):
    copied.witness(1_800_009_999)
    report = verify_bundle(copied.bundle(), copied.policy).to_json()
    assert [(each["size"], each["time"]) for each in report["witnesses"]] == [
        (copied.index("end") + 1, "2027-01-15T08:00:00Z"),
        (report["records"][-1]["index"] + 1, "2027-01-15T08:01:00Z"),
    ]
    unchecked = verify_bundle(copied.bundle(), copied.key).witnessed.sightings
    assert {each.time for each in unchecked} == {None}


def test_a_quorum_must_have_seen_every_record(copied):
    bundle = copied.write(step("afterthought")).bundle()
    with pytest.raises(VerificationFailed, match="quorum 'w1' is not met"):
        verify_bundle(bundle, copied.policy)
    verify_bundle(copied.witness(1_800_009_999).bundle(), copied.policy)


def test_a_cosignature_on_another_history_proves_nothing(ledger, copied, tmp_path):
    fork = Ledger(shutil.copytree(ledger.path, tmp_path / "fork"))
    copied.write(step("as it was")).witness(1_800_009_999)
    fork.write(step("as the operator would have it"))
    shutil.copy(copied.path / "cosignatures.db", fork.path)
    with pytest.raises(VerificationFailed, match="witnessed"):
        verify_bundle(fork.bundle(), fork.policy)


def test_only_signed_members_are_handed_on(ledger):
    packet = {"packet": {"n": 2**70, "text": "\n\ud800"}}
    verified = verify_bundle(ledger.bundle(members=packet), ledger.key)
    assert (verified.members["packet"], verified.unchecked) == (packet["packet"], [])
    added = verify_bundle(ledger.bundle() | packet, ledger.key)
    assert ("packet" in added.members, added.unchecked) == (False, ["packet"])
    with pytest.raises(InvalidInput, match="'records'"):
        ledger.bundle(members={"records": []})


def test_causes_are_followed_event_by_event(tmp_path):
    ledger = begun(tmp_path).write(
        step("c", episode="far", generated=["x"]),
        step("d", episode="aside", generated=["y"]),
        step("b1", episode="near", used=["x"]),
        step("b2", episode="near", used=["y"], parents=[{"episode": EPISODE, "id": "a"}]),
        step("a", parents=[{"episode": "near", "id": "b1"}]),
    )
    assert upstream(Episodes(ledger.log), EPISODE) == [EPISODE, "near", "far"]


@pytest.mark.parametrize("name", ["nothing", LEDGER_EPISODE])
def test_there_is_no_bundle_of_what_is_no_episode(ledger, name):
    with pytest.raises(NotFound):
        ledger.bundle(name)


def test_a_bundle_past_the_limit_is_refused(ledger, monkeypatch):
    monkeypatch.setattr(bundling, "MAX_RECORDS", 3)
    with pytest.raises(Refused, match="limit of 3 records"):
        ledger.bundle()
