"""Networks that go silent, and systems other than Linux."""

import asyncio
import subprocess
import sys

from deedlog.io import files
from deedlog.recording import sender
from deedlog_ledger.sqlite import schema
from tests.support.harness import ROOT


async def test_a_connection_that_goes_silent_is_made_anew(core, make, name, monkeypatch):
    monkeypatch.setattr(sender, "_PING_SECONDS", 0.5)
    links, silenced = [], []

    async def copy(reader, writer, link):
        while chunk := await reader.read(1 << 16):
            if link not in silenced:
                writer.write(chunk)
        writer.close()

    async def relay(reader, writer):
        links.append(link := object())
        there = await asyncio.open_connection("127.0.0.1", core.nats.rpartition(":")[2])
        both = copy(reader, there[1], link), copy(there[0], writer, link)
        await asyncio.gather(*both, return_exceptions=True)

    async with await asyncio.start_server(relay, "127.0.0.1", 0) as proxy:
        recorder = make(nats=f"nats://127.0.0.1:{proxy.sockets[0].getsockname()[1]}")
        episode = recorder.episode(name)
        await recorder.flush_async()
        silenced += links
        episode.end("ok")
        assert len(await recorder.flush_async(60)) == 1 and len(links) > len(silenced)
        await recorder.close_async()


def test_without_posix_the_recorder_says_so_and_the_client_works(core, tmp_path):
    program = f"""
import asyncio, logging, os, random, sys, concurrent.futures.thread
sys.modules["fcntl"] = None
del os.register_at_fork
from deedlog import Client, Misconfigured, Recorder
print(Client({core.url!r}).status()["access"])
try:
    Recorder(outbox={str(tmp_path)!r})
except Misconfigured as error:
    print(error)
"""
    said = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert said.startswith("open\nthe Recorder does not work on Windows")


def test_on_macos_files_and_the_log_get_a_full_fsync(tmp_path, monkeypatch):
    assert schema.open_for_writing(tmp_path / "db").execute("PRAGMA fullfsync").fetchone() == (1,)
    asked = []
    monkeypatch.setattr("fcntl.F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr("fcntl.fcntl", lambda _, command: asked.append(command))
    monkeypatch.setattr(sys, "platform", "darwin")
    files.write_atomically(tmp_path / "key", b"k")
    assert asked == [51, 51]  # the file, and its folder


def test_a_checkout_for_windows_keeps_scripts_and_fixtures_as_they_are(tmp_path):
    listed = ["git", "ls-files", "deploy/nats", "scripts", ".ci", "tests/fixtures"]
    names = subprocess.check_output(listed, cwd=ROOT, text=True).splitlines()
    checkout = ["git", "-c", "core.autocrlf=true", "checkout-index", f"--prefix={tmp_path}/"]
    subprocess.run([*checkout, *names], cwd=ROOT, check=True)
    assert b"\r" not in (tmp_path / "deploy/nats/run.sh").read_bytes()
    assert [it for it in names if (tmp_path / it).read_bytes() != (ROOT / it).read_bytes()] == []
