import pytest

from deedlog.format import strictjson
from deedlog.format.statements import sign_event
from deedlog_ledger.folder import Folder
from deedlog_ledger.writing.writer import Writer
from tests.support.tokens import event, revoke, token_for


@pytest.fixture
def write(tmp_path):
    """Appends an event as a source, and gives the reason for its rejection or None."""
    with Writer(Folder(tmp_path), "main") as writer:

        def write(source, event, key=None):
            if key:
                event = sign_event(event, Folder(tmp_path).key(key), writer.charter.origin)
            return writer.append([(source, strictjson.dumps(event))])[0][0].reason

        yield write


def review(id="r", **fields):
    return event("e", id, "review", **{"agent": "alice"} | fields)


def test_an_open_ledger_has_no_rules(write):
    assert not write("a", event("e", "s", "episode.started"))
    assert not write("b", event("e", "x", "episode.ended"))
    assert not write("b", review(status="ok"))


def test_only_the_starter_ends_an_episode(tmp_path, write):
    token_for(tmp_path, "admin", "boss")
    assert not write("helper", event("e", "early"))
    assert not write("lead", event("e", "s", "episode.started"))
    assert not write("helper", event("e", "s2", "episode.started"))
    for other in ("helper", "boss"):
        assert "started" in write(other, event("e", "x", "episode.ended"))
    assert not write("lead", event("e", "x", "episode.ended"))
    assert not write("bridge", event("e", "y", "episode.ended"), key="bridge")


def test_without_a_start_the_first_record_names_the_starter(tmp_path, write):
    token_for(tmp_path, "admin")
    assert not write("a", event("e", "1"))
    assert "started" in write("b", event("e", "x", "episode.ended"))
    assert not write("a", event("e", "x", "episode.ended"))
    assert not write("b", event("end-first", "x", "episode.ended"))


@pytest.mark.parametrize(
    ("fields", "decides"),
    [
        ({"status": "ok"}, True),
        ({"status": "error", "name": "checker"}, True),
        ({"name": "override", "parents": ["step"]}, True),
        ({"name": "approval"}, True),
        ({"name": "counterfactual", "parents": ["step"], "score": 1}, True),
        ({"parents": ["appeal"]}, True),
        ({"name": "appeal", "parents": ["appeal"]}, True),
        ({"parents": ["not-yet"]}, True),
        ({"name": "appeal", "status": "error", "parents": ["not-yet"]}, False),
        ({"name": "incident"}, False),
        ({"parents": ["step"]}, False),
    ],
)
def test_only_a_reviewer_decides(tmp_path, write, fields, decides):
    token_for(tmp_path, "reviewer", "alice")
    assert not write("app", event("e", "step"))
    assert not write("app", review("appeal", name="appeal"))
    assert bool(write("app", review("1", **fields))) == decides
    assert not write("alice", review("2", **fields))
    assert not write("bridge", review("3", **fields), key="bridge")


def test_a_reviewer_writes_only_reviews_and_under_its_own_name(tmp_path, write):
    token_for(tmp_path, "reviewer", "alice")
    assert "'alice'" in write("alice", review(agent="bob", status="ok"))
    assert "only reviews" in write("alice", event("e", "t"))
    revoke(tmp_path, "alice")
    assert "only a reviewer" in write("alice", review(status="ok"))


def test_nobody_who_took_part_in_a_run_dismisses_its_concerns(tmp_path, write):
    for role, name in (("admin", "boss"), ("reviewer", "alice"), ("reviewer", "bob")):
        token_for(tmp_path, role, name)
    assert not write("boss", event("e", "step", agent="bob"))

    def dismissal(by):
        return review(f"by {by}", agent=by, name="concern-dismissed:repeated", parents=["step"])

    assert "only a reviewer" in write("publisher", dismissal("publisher"))
    for involved in ("boss", "bob"):
        assert "may not dismiss" in write(involved, dismissal(involved))
    assert not write("boss", dismissal("boss") | {"name": "concern-confirmed:repeated"})
    assert not write("alice", dismissal("alice"))
