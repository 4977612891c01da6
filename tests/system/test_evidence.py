"""A real ledger, a real witness and the command line."""

import asyncio
import json
import os
import shutil
import sqlite3
import subprocess
from contextlib import closing, contextmanager
from pathlib import Path

import httpx
import pytest

from deedlog import command, verify_checkpoint
from deedlog.errors import Misconfigured
from deedlog.tlog.cosignatures import witness_key
from deedlog_ledger.folder import Folder
from deedlog_services.gateway import service as gateway
from deedlog_services.launcher.supervisor import end_with_parent
from deedlog_services.runtime.sockets import free_port
from tests.support.harness import DEEDLOG, Running, clean_env, deedlog, eventually
from tests.support.scenario import EPISODE, WITNESS, begun, step

GOPATH = Path("/usr/share/gocode")
KEY = witness_key("w.example", WITNESS)


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    """Its witness is down, unless a test starts it."""
    home, port = tmp_path_factory.mktemp("running"), free_port()
    ledger = begun(home / "data").write(step("source", episode="upstream", generated=["x"]))
    (home / "old").write_text(ledger.log.checkpoint())
    (home / "policy").write_text(
        f"log {ledger.key}\nwitness w {KEY} http://127.0.0.1:{port}\nquorum w\n"
    )
    env = {"DEEDLOG_WITNESSES": home / "policy", "DEEDLOG_WITNESS_INTERVAL": 0.2}
    with Running(ledger.path, env=env) as running:
        running.home, running.key, running.witness_port = home, ledger.key, port
        running.publish([step("a", used=["x"]), step("b")])
        running.publish([step(str(number), episode="long") for number in range(600)])
        yield running


@contextmanager
def witness(running):
    folder = Folder(running.home / "witness")
    folder.part("keys")
    WITNESS.save(folder.key_file("witness"))
    flags = ["--dir", folder.root, "--http", f"127.0.0.1:{running.witness_port}"]
    with subprocess.Popen(
        [*DEEDLOG, "witness", "--name", KEY.name, "--log", running.key, *flags],
        stdout=subprocess.PIPE,
        text=True,
        env=clean_env(),
        preexec_fn=end_with_parent,
    ) as process:
        try:
            assert "is up" in process.stdout.readline()
            assert process.stdout.readline().split()[2] == str(KEY)
            yield
        finally:
            process.terminate()
    assert process.returncode == 0


def test_a_bundle_is_handed_over_and_verified(running, tmp_path):
    file = tmp_path / "bundle.json"
    running.cli("bundle", EPISODE, "-o", file, "--with-causes", "--withhold", "b")
    report = deedlog("verify", file, "--key", running.key).stdout
    assert f"Episode {EPISODE!r}: 3 records and 0 conclusions, complete as the ledger" in report
    assert "Upstream episode 'upstream': 1 record" in report
    assert "1 withheld from this bundle (record 4)" in report

    file.write_text(file.read_text().replace("the content of a", "the content of z"))
    assert "record 3" in deedlog("verify", file, "--key", running.key, status=1).stderr


def test_a_witness_that_was_down_stopped_nothing_and_catches_up(running, tmp_path, capsys):
    def standing():
        return running.client.status()["witnesses"][0]

    def verify():
        file = tmp_path / "bundle.json"
        file.write_text(json.dumps(running.client.get("/v1/episodes/long/bundle")))
        return command.main(["verify", str(file), "--policy", str(running.home / "policy")])

    assert "no answer" in eventually(lambda: standing()["error"])
    assert (standing()["size"], standing()["age_seconds"], verify()) == (0, None, 1)
    assert standing()["lag_seconds"] > 0
    with witness(running):
        eventually(lambda: (now := standing())["lag_seconds"] == 0 and now["error"] is None)
    assert verify() == 0
    assert "w.example had seen all of it by 2" in capsys.readouterr().out
    audited = running.json("audit", "--policy", running.home / "policy")
    assert audited["quorum_size"] == standing()["size"] > 600
    assert 0 <= standing()["age_seconds"] < 3600
    assert f"w.example  {standing()['size']} " in running.cli("status").stdout


@pytest.mark.parametrize(
    ("policy", "fault"),
    [
        (None, "cannot read the policy"),
        (f"witness w {KEY} http://127.0.0.1:1\n", "one quorum line"),
        (f"witness w {KEY}\nquorum w\n", "no witness with a URL"),
        (f"witness w {KEY} 127.0.0.1:1\nquorum w\n", "must begin http"),
    ],
)
async def test_a_bad_file_of_witnesses_stops_the_start(tmp_path, policy, fault):
    if policy:
        (tmp_path / "policy").write_text(policy)
    http, nats = (f"127.0.0.1:{free_port()}" for _ in range(2))
    settings = gateway.Settings(dir=tmp_path, http=http, nats=nats, witnesses=tmp_path / "policy")
    with pytest.raises(Misconfigured, match=fault):
        await asyncio.wait_for(gateway.serve(settings), 60)


def test_an_audit_that_finds_no_log_does_not_report_a_bad_one(running, capsys):
    assert command.main(["audit", "--url", f"{running.url}/elsewhere", "--key", running.key]) == 2
    assert "was not audited" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("asked", "indexes"),
    [
        ({"start": 6, "after": 3}, [6, 7]),
        ({"start": 6, "after": 8}, [9, 10]),
        ({"stop": 6, "after": 9, "reverse": True}, [5, 4]),
        ({"stop": 6, "after": 3, "reverse": True}, [2, 1]),
    ],
)
def test_a_page_of_records_keeps_to_its_range(running, asked, indexes):
    page = running.client.get("/v1/records", limit=2, **asked)["records"]
    assert [each["index"] for each in page] == indexes


def test_an_audit_over_http_remembers_where_it_was(running, tmp_path, capsys):
    state = tmp_path / "state"
    flags = ["audit", "--url", running.url, "--key", running.key, "--state", str(state), "--json"]
    assert command.main(flags) == 0
    first = json.loads(capsys.readouterr().out)
    running.publish([step("more", episode="later")])
    assert command.main(flags) == 0
    second = json.loads(capsys.readouterr().out)
    assert (first["extends"], second["extends"]) == (None, first["size"])
    assert state.read_text() == second["checkpoint"] != first["checkpoint"]


def test_an_audit_over_http_checks_the_tiles(running, capsys):
    with closing(
        sqlite3.connect(running.dir / "ledger.db", isolation_level=None, timeout=60)
    ) as db:
        [sound] = db.execute("SELECT hashes FROM tree WHERE idx = 300").fetchone()
        db.execute("UPDATE tree SET hashes = zeroblob(32) WHERE idx = 300")
        try:
            assert command.main(["audit", "--url", running.url, "--key", running.key]) == 1
        finally:
            db.execute("UPDATE tree SET hashes = ? WHERE idx = 300", (sound,))
    assert "tile/0/001 does not match" in capsys.readouterr().err


def test_only_tiles_that_exist_are_served_each_at_one_path(running):
    with httpx.Client(base_url=f"{running.url}/tile/", trust_env=False) as http:
        sizes = {path: len(http.get(path).content) for path in ("0/000", "0/002.p/7", "1/000.p/2")}
        assert list(sizes.values()) == [8192, 7 * 32, 64]
        assert b"the content of" not in http.get("entries/000").content
        absent = "0/002 1/000.p/3 63/000.p/1 0/x999/x999/x999/x999/x999/x999/999 entries/003.p/1"
        malformed = "0/0 00/000 0/x000/000 0/000.p/0 0/000.p/256 0/000.p/01 0/000/ data/000"
        assert {http.get(path).status_code for path in f"{absent} {malformed}".split()} == {404}


def test_gos_verifier_accepts_checkpoints_proofs_tiles_and_bundles(running, tmp_path):
    if not (shutil.which("go") and (GOPATH / "src/golang.org/x/mod").exists()):
        assert not os.environ.get("CI"), "CI must install golang-go and golang-golang-x-mod-dev"
        pytest.skip("needs Debian's golang-go and golang-golang-x-mod-dev")
    env = {"GOCACHE": str(tmp_path / "cache")} | dict(os.environ)
    env |= {"GO111MODULE": "off", "GOPATH": str(GOPATH), "GOFLAGS": ""}
    program, file = tmp_path / "crosscheck", tmp_path / "bundle.json"
    source = Path(__file__).with_name("crosscheck.go")
    subprocess.run(["go", "build", "-o", program, source], env=env, check=True)

    def crosscheck(bundle):
        file.write_text(json.dumps(bundle))
        arguments = [program, running.url, running.key, running.home / "old", file]
        return subprocess.run(arguments, capture_output=True, text=True)

    bundle = running.client.get("/v1/episodes/long/bundle")
    done = crosscheck(bundle)
    assert done.stdout.endswith("leaves and 601 bundled records\n"), done.stderr
    bundle["records"][5]["index"] += 1
    assert "bundle: invalid transparency proof" in crosscheck(bundle).stderr


def test_the_first_key_still_serves_after_a_rotation(tmp_path):
    with Running(tmp_path / "data") as running:
        first, file = running.client.key(), tmp_path / "bundle.json"
        running.publish([step("a", episode="e")])
        running.cli("keys", "rotate", "log")
        verify_checkpoint(running.client.checkpoint(), running.client.key())
        assert running.client.key() != first
        file.write_text(json.dumps(running.client.get("/v1/episodes/e/bundle")))
        flags = ["--url", running.url, "--key", first, "--bundle", str(file)]
        assert command.main(["audit", *flags]) == 0
