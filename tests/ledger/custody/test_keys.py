import pytest

from deedlog.errors import InvalidInput, VerificationFailed
from deedlog.events import read_event
from deedlog.format import acts, b64
from deedlog.format.charter import Authorship, Charter
from deedlog.keys import SigningKey
from deedlog.log import MemoryLog, Selection
from deedlog.proofs import verify_checkpoint
from deedlog.tlog.notes import VerifierKey
from deedlog_services.cli.commands.keys import public_key
from tests.support.operator import step


def register(operator, agent="a"):
    key = SigningKey()
    operator.enact(acts.AgentKey(agent=agent, key=b64.encode(key.public)))
    return key


def revoke(key, **options):
    return acts.Revocation(key=b64.encode(key.public), **options)


def handover(operator, by=None):
    key = str(VerifierKey(operator.writer.charter.origin, operator.folder.next_key("log").public))
    signature = (by or operator.folder.key("log")).sign(acts.handover_message(key))
    return acts.Handover(log_key=key, signature=b64.encode(signature))


def test_an_agent_with_a_key_must_sign_with_it(operator):
    operator.put(step("before"))
    key, another = register(operator), register(operator, "b")
    operator.reopen()
    assert "is not signed" in operator.refusal(step(1))
    for wrong in (another, SigningKey(), "evaluator", "operator", "log"):
        assert "another key" in operator.refusal(operator.signed(step(1), wrong))
    operator.put(
        operator.signed(step(1), key), step(2, agent="c"), operator.signed(step(3), "bridge")
    )
    assert operator.send(step("before"))[0].status == "duplicate"


def test_only_an_agents_own_key_counts_as_its_signature(operator):
    key, other = register(operator), register(operator, "b")
    charter, event = operator.writer.charter, read_event(step(1, type="x.own"))
    assert charter.authorship(event, key.public) == Authorship("agent", "a")
    bridge = operator.folder.key("bridge").public
    assert charter.authorship(event, bridge) == Authorship("relayed", "bridge")
    assert charter.authorship(event, other.public) == Authorship("unregistered")


def test_validity_goes_by_position_whatever_the_event_says_of_its_time(operator):
    key = register(operator)
    [index] = operator.put(early := operator.signed(step(1), key))
    operator.enact(revoke(key))
    assert "revoked" in operator.refusal(operator.signed(step(2, time="2001-01-01T00:00:00Z"), key))
    assert "is not signed" in operator.refusal(step(2))
    assert operator.send(early)[0].status == "duplicate"
    assert Charter.read(operator.log.at(index + 1)).agents.get(key.public) == "a"
    assert Charter.read(operator.log).agents.get(key.public) is None
    again = acts.AgentKey(agent="a", key=b64.encode(key.public))
    assert "stays so" in operator.refusal(operator.order(again))


def test_an_agent_goes_back_to_unsigned_only_with_its_last_key(operator):
    first, second = register(operator), register(operator)
    operator.enact(revoke(first, allow_unsigned=True))
    operator.refusal(step(1))
    operator.enact(revoke(second, allow_unsigned=True))
    operator.put(step(1))


def test_acts_are_refused_from_anyone_but_the_operator(operator):
    key = register(operator)
    event = revoke(key).event("nobody")
    for forged in (event, *(operator.signed(event, each) for each in (key, "gateway", "log"))):
        assert "reserved" in operator.refusal(forged)
    assert "belongs in" in operator.refusal(
        operator.signed(event | {"episode": "deedlog:x"}, "operator")
    )
    assert "not an act" in operator.refusal(
        operator.signed(event | {"type": "ledger.new"}, "operator")
    )
    assert "last key" in operator.refusal(operator.order(revoke(operator.folder.key("operator"))))


def test_a_running_service_follows_the_rotation_of_its_key(operator):
    held, old = operator.folder.key("bridge"), SigningKey.load(operator.folder.key_file("bridge"))
    new = b64.encode(operator.folder.next_key("bridge").public)
    operator.enact(acts.ServiceKey(name="bridge", key=new, types=("tool",)))
    operator.folder.promote_key("bridge")
    operator.enact(revoke(old))
    assert "revoked" in operator.refusal(operator.signed(step(1), old))
    [index] = operator.put(operator.signed(step(1), held))
    assert operator.log.record(index).header.key == new


def test_the_first_key_vouches_for_the_log_after_every_rotation(operator):
    for round in range(3):
        operator.put(step(round, text="x"))
        operator.enact(handover(operator))
        operator.erase(record=operator.writer.size - 2)
        operator.reopen()
    charter = operator.writer.charter
    assert len(set(charter.log_keys)) == 4
    assert charter.log_key.public == operator.folder.key("log").public
    assert (
        verify_checkpoint(operator.writer.checkpoint, charter.log_key).size == operator.audit().size
    )
    with pytest.raises(VerificationFailed):
        verify_checkpoint(operator.writer.checkpoint, operator.pinned)


def test_a_handover_needs_the_old_key_and_the_new_one(operator):
    forged = handover(operator, by=SigningKey())
    assert "not vouched for" in operator.refusal(operator.order(forged))
    with pytest.raises(InvalidInput, match="not vouched for"):
        Charter.read(operator.log).apply(read_event(forged.event("x")))
    sound = handover(operator)
    operator.folder.key_file("log.next").unlink()
    assert "log.next.key" in operator.refusal(operator.order(sound))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_key_is_read_from_a_file_however_it_was_saved(tmp_path, encoding):
    (key := SigningKey()).save(path := tmp_path / "key")
    private, expected = path.read_text(), b64.encode(key.public)
    der = b64.encode(bytes.fromhex("302a300506032b6570032100") + key.public)
    public = f"-----BEGIN PUBLIC KEY-----\n{der}\n-----END PUBLIC KEY-----\n"
    for text in (private, public, f" {expected}\n"):
        path.write_text(text, encoding, newline="\r\n")
        assert public_key(str(path)) == public_key(expected) == expected
    path.write_text(private[:60], encoding)
    with pytest.raises(InvalidInput, match="holds no Ed25519 key"):
        public_key(str(path))


def test_reading_the_charter_reads_no_erasure(operator):
    for index in operator.put(*(step(n, text="x") for n in range(20))):
        operator.erase(record=index)
    read = []

    class Counting(MemoryLog):
        def select(self, selection):
            read.extend(page := super().select(selection))
            return page

    Charter.read(Counting(operator.log.scan(Selection())))
    assert [each.index for each in read] == [0]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_key_file_may_have_been_saved_on_windows(encoding, tmp_path):
    (key := SigningKey()).save(file := tmp_path / "key")
    file.write_text(file.read_text(), encoding, newline="\r\n")
    assert SigningKey.load(file).public == key.public


def test_an_empty_seed_is_not_taken_for_none():
    with pytest.raises(InvalidInput, match="32 bytes, not 0"):
        SigningKey(b"")
