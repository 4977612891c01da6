"""A real file system that is small, and then full."""

import shutil
import subprocess
from contextlib import suppress

import httpx
import pytest

from tests.support.harness import Running, eventually
from tests.support.tokens import event


@pytest.fixture
def small_disk(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=200m", "tmpfs", disk]
    if not shutil.which("mount") or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("a file system cannot be mounted here")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def fill(path, leaving):
    with path.open("wb", buffering=0) as file, suppress(OSError):
        while shutil.disk_usage(path).free > leaving:
            file.write(bytes(1 << 20))


def test_a_small_disk_will_do_and_after_it_was_full_a_little_room_will(small_disk, tmp_path):
    def is_ready():
        return httpx.get(f"{ledger.url}/readyz", trust_env=False, timeout=60).is_success

    ledger = Running(small_disk / "data", env={"DEEDLOG_RECEIPT_TIMEOUT": 2})
    ledger.output = tmp_path / "output"
    large = event("full", "large", data={"text": "x" * 2_000_000})
    with ledger:
        eventually(is_ready)
        ledger.publish([event("full", "before")])
        assert not list(ledger.client.rejections())
        fill(small_disk / "ballast", 0)
        posted = httpx.post(f"{ledger.url}/v1/events", json=large, trust_env=False, timeout=60)
        assert posted.status_code == 503
        eventually(lambda: not is_ready())
    fill(small_disk / "ballast", 20 << 20)
    with ledger:
        ledger.publish([large])
        assert [it.event.id for it in ledger.client.log.episode("full")] == ["before", "large"]
        eventually(is_ready)
