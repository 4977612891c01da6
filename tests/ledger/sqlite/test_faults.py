"""The writer, killed before each of its calls to SQLite or the system, or out of room on disk."""

import itertools
import json
import os
import resource
import shutil
import signal
import sqlite3
import sys
from contextlib import closing

import pytest

from deedlog.errors import Unavailable
from deedlog.format import strictjson
from deedlog.format.erasures import erased_in, erasures
from deedlog_ledger.folder import Folder
from deedlog_ledger.writing.published import PublishedFiles
from deedlog_ledger.writing.writer import Writer
from tests.ledger.custody.test_keys import handover
from tests.support.operator import Operator, files_with, step

_CHANGES_FILES = {"write", "fsync", "replace", "unlink", "ftruncate", "open", "utime", "mkdir"}


def commit(operator):
    return [step(2, text="new" * 9000), step(1, "new", "new"), step(3, typo=1)]


def erasure(operator):
    [[act]] = operator.plan(episode="e").batches("request")
    return [operator.order(act), step(2, text="SECRET on arrival")]


def rotation(operator):
    return [operator.order(handover(operator)), step(2)]


@pytest.fixture(params=[commit, erasure, rotation])
def scene(request, tmp_path):
    """A stopped ledger, its receipts so far, and the message that it is about to get."""
    with closing(Operator(tmp_path / "before")) as operator:
        receipts = operator.send(step(1, text="SECRET" * 2000), step(1, "other", "kept"))
        return operator, receipts, request.param(operator)


def attempt(root, events, fault):
    """Append in a child process. Returns how it ended, and its receipts if it gave them."""
    answer, sender = os.pipe()
    if not (child := os.fork()):
        try:
            with Writer(Folder(root), "main") as writer:
                fault()
                [receipts] = writer.append([("test", b"\n".join(map(strictjson.dumps, events)))])
                os.write(sender, strictjson.dumps([each.to_json() for each in receipts]))
            os._exit(0)
        except Unavailable:
            os._exit(2)
        finally:
            os._exit(1)
    os.close(sender)
    with os.fdopen(answer, "rb") as pipe:
        receipts = json.loads(pipe.read() or "[]")
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), receipts


def recover(root, scene, receipts):
    """Check all that must hold after a fault. Returns whether the message had been recorded."""
    before, earlier, events = scene
    with closing(Operator(root)) as operator:
        assert operator.pinned == before.pinned
        size = operator.audit().size
        for each in [receipt.to_json() for receipt in earlier] + receipts:
            if each["status"] == "recorded":
                assert operator.log.record(each["index"]).hash.hex() == each["leaf_hash"]
        assert PublishedFiles(operator.folder.published).checkpoint().size == size
        erased = erased_in(erasures(operator.log))
        assert (files_with(root, "SECRET") == []) == bool(erased)
        listed = PublishedFiles(operator.folder.published).entries()
        assert sum(each.type == "ledger.erasure" for each in listed) == len(
            [*erasures(operator.log)]
        )
        statuses = {each.status for each in operator.send(*events)} - {"rejected"}
        assert statuses == ({"duplicate"} if size > before.writer.size else {"recorded"})
        operator.audit()
    shutil.rmtree(root)
    return size > before.writer.size


def test_a_kill_at_each_step_loses_nothing(scene, tmp_path):
    def kill_at(number):
        steps = itertools.count()

        def watch(_, kind, function):
            if kind == "c_call":
                is_sql = isinstance(function.__self__, sqlite3.Connection)
                is_file = function.__module__ == "posix" and function.__name__ in _CHANGES_FILES
                if (is_sql or is_file) and next(steps) == number:
                    os.kill(os.getpid(), signal.SIGKILL)

        return lambda: sys.setprofile(watch)

    recorded = []
    for number in itertools.count():
        root = shutil.copytree(scene[0].folder.root, tmp_path / "killed")
        status, receipts = attempt(root, scene[2], kill_at(number))
        recorded.append(recover(root, scene, receipts))
        if status != -signal.SIGKILL:
            break
    assert status == 0
    assert recorded == sorted(recorded)
    assert min(recorded.count(False), recorded.count(True)) > 4


def test_a_disk_that_fills_at_any_point_loses_nothing(scene, tmp_path):
    def room(limit):
        return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    endings = set()
    for limit in range(0, 200_000, 10_000):
        root = shutil.copytree(scene[0].folder.root, tmp_path / "full")
        status, receipts = attempt(root, scene[2], room(limit))
        endings.add((status, recover(root, scene, receipts)))
    assert {(2, False), (0, True)} <= endings <= {(2, False), (2, True), (0, True)}
