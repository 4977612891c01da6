"""What the rules ask of every store, and what followers ask of every log."""

from contextlib import closing
from itertools import product

import pytest

from deedlog.errors import NotFound
from deedlog.events import Head
from deedlog.format import acts
from deedlog.log import MemoryLog, Selection, Tag, is_run, tags
from deedlog.proofs import verify_checkpoint, verify_proof
from deedlog.tlog import merkle
from deedlog_ledger.folder import Folder, Server
from deedlog_ledger.memory import MemoryStore
from deedlog_ledger.opening import storage_of
from tests.support.harness import Running
from tests.support.operator import Operator, start, step

STORES = ["sqlite", "postgres", "memory"]
EVENTS = [
    start("a", goal="first"),
    step(1, "b", "one", generated=["file"]),
    step(1, "a", "two", used=["file"]),
    start("c"),
    step(2, "b", "three", used=["file"]),
    step(2, "a", "four"),
]


def opened(request, root):
    """The store that the request names, and the URL of its server."""
    url = request.getfixturevalue("database").url if "postgres" in request.param else None
    if request.param == "memory":
        return MemoryStore(), None
    return storage_of(Folder(root, url and Server(url, "main"))).store(), url


@pytest.fixture(params=STORES)
def store(request, tmp_path):
    with closing(opened(request, tmp_path)[0]) as store:
        yield store


@pytest.fixture(params=STORES)
def ledger(request, tmp_path):
    """The real writer, over each store."""
    with closing(Operator(tmp_path, *opened(request, tmp_path))) as operator:
        operator.put(*EVENTS)
        yield operator


def test_a_new_store_is_empty(store):
    assert store.is_empty()


def test_every_record_is_proved_under_the_checkpoint(ledger):
    store = ledger.log
    before = verify_checkpoint(store.checkpoint(), ledger.pinned)
    ledger.put(step(3, "a"))
    after = verify_checkpoint(store.checkpoint(), ledger.pinned)
    assert (before.size, after.size, store.size(), store.is_empty()) == (7, 8, 8, False)
    for record in store.scan(Selection()):
        verify_proof(store.proof(record.index), record.leaf, ledger.pinned)
        record.verify_content()
    assert store.extends(before)
    merkle.verify_consistency(7, 8, store.prove_consistency(7, 8), before.root, after.root)


def test_an_episodes_chain_is_kept(ledger):
    records = ledger.log.episode("a")
    assert tuple(ledger.log.chain("a")) == (1, 3, records[-1].hash.hex())
    assert [each.header.seq for each in records] == [0, 1, 2]
    assert ledger.log.chain("none").length == 0


def test_an_id_names_one_record_and_refusals_are_kept_with_their_codes(ledger):
    again = [step(9, "a"), step(9, "a"), EVENTS[2], step(1, "a", "other"), {"episode": "a"}]
    receipts = ledger.send(*again)
    assert [(each.status, each.index) for each in receipts[:3]] == [
        ("recorded", 7),
        ("duplicate", 7),
        ("duplicate", 3),
    ]
    kept = ledger.log.rejections(0, 10)
    assert [(each["number"], each["code"]) for each in kept] == [(1, "conflict"), (2, "invalid")]
    assert (ledger.log.rejections(1, 10), ledger.log.count_rejections()) == (kept[1:], 2)


def test_any_text_is_kept_as_it_came(ledger):
    name, odd = "é😀%_\\'" * 42, "\0\ud800\\x00"
    [index] = ledger.put(step(name, name, odd, used=[name]))
    for selection in (Selection(episode=name, id=name), Selection(tag=Tag.used(name))):
        assert [(it.index, it.data) for it in ledger.log.select(selection)] == [
            (index, {"text": odd})
        ]
    assert (
        ledger.log.episode(name[:-1]) == ledger.log.episode("%") == ledger.log.episode("a\0") == []
    )
    reason = ledger.refusal(step(1, "odd") | {"\0": 1, "type": "\0"})
    assert [each["reason"] for each in ledger.log.rejections(0, 9)] == [reason]


def test_large_records_are_read_a_few_at_a_time(ledger, request):
    indexes = [ledger.put(step(n, "big", str(n) * (3 << 20)))[0] for n in range(5)]
    assert [each.index for each in ledger.log.scan(Selection(episode="big"))] == indexes
    if "memory" not in request.node.name:
        for reverse, wanted in ((False, indexes[:3]), (True, indexes[:1:-1])):
            page = ledger.log.select(Selection(episode="big", reverse=reverse))
            assert [each.index for each in page] == wanted


def test_an_erasure_takes_content_and_leaves_proofs(ledger):
    ledger.erase(episode="b")
    assert ledger.texts() == {"two", "four"}
    cited = [(2, 2), (3, 4), Head(episode="b", head=2), Head(episode="a", head=6)]
    assert list(map(ledger.log.is_erased, cited)) == [True, False, True, False]
    verify_proof(ledger.log.proof(2), ledger.log.record(2).leaf, ledger.pinned)


def test_what_a_hold_spared_is_erased_at_its_release(ledger):
    ledger.erase(episode="b")
    hold = ledger.enact(acts.Hold(kind="episode", episode="b"))
    ledger.put(step(3, "b", "late"))
    assert ("late" in ledger.texts(), ledger.log.spared()) == (True, [9])
    ledger.enact(acts.Release(hold=hold))
    assert "late" not in ledger.texts()


@pytest.fixture(params=[*STORES, "reader", "postgres reader", "list", "prefix", "remote"])
def log(request, tmp_path):
    """Each kind of log, with the records of `EVENTS` after the first."""
    if request.param == "remote":
        with Running(tmp_path / "data") as running:
            running.publish(EVENTS)
            yield running.client.log
        return
    store, url = opened(request, tmp_path)
    with closing(Operator(tmp_path, store, url)) as operator:
        operator.put(*EVENTS)
        logs = {"list": MemoryLog(store.scan(Selection())), "prefix": store.at()}
        if request.param == "prefix":
            operator.put(step(3, "a", used=["file"]), start("d"))
        with closing(storage_of(operator.folder).reader()) as reader:
            yield reader if "reader" in request.param else logs.get(request.param, store)


def test_every_log_selects_alike(log):
    whole = log.select(Selection())
    assert [each.event.id for each in whole[1:]] == [str(each["id"]) for each in EVENTS]
    assert log.size() == len(whole)
    conditions = [
        ({}, lambda _: True),
        ({"episode": "a"}, lambda r: r.event.episode == "a"),
        ({"episode": "b", "id": "2"}, lambda r: r.index == 5),
        ({"tag": Tag.used("file")}, lambda r: Tag.used("file") in tags(r.event)),
        ({"tag": Tag.used("file"), "episode": "b"}, lambda r: r.index == 5),
        ({"firsts": True}, lambda r: r.header.seq == 0 and is_run(r.event.episode)),
    ]
    spans = [(0, None), (2, 5), (3, 3), (6, 99)]
    for (given, holds), (first, stop), reverse in product(conditions, spans, [False, True]):
        wanted = [each.index for each in whole[first:stop] if holds(each)][:: -1 if reverse else 1]
        selection = Selection(first, stop, reverse=reverse, limit=2, **given)
        assert [each.index for each in log.select(selection)] == wanted[:2], selection
        assert [each.index for each in log.scan(selection)] == wanted, selection
    assert log.find("a", "1").data == {"text": "two"}
    assert log.first(Selection(3, content=False)).content is None
    assert log.period(None, "9999") == (0, 7)
    with pytest.raises(NotFound):
        log.record(7)
