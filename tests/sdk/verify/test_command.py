import json
import subprocess
import sys

import pytest

from deedlog import command
from deedlog.format import b64
from deedlog.tlog.notes import saved_note
from tests.support.harness import deedlog
from tests.support.scenario import BILLER, begun, step


@pytest.fixture
def file(ledger, tmp_path):
    path = tmp_path / "bundle.json"
    path.write_text(json.dumps(ledger.bundle(withhold=["plan"]), ensure_ascii=False))
    return path


@pytest.fixture
def verify(capsys):
    def run(*arguments):
        status = command.main(["verify", *map(str, arguments)])
        return status, "".join(capsys.readouterr())

    return run


def test_the_report_says_who_stands_behind_each_thing(ledger, file, verify, tmp_path):
    status, report = verify(file, "--key", ledger.key)
    assert status == 0
    for words in (
        "6 records and 1 conclusion, complete as the ledger attests.",
        "1 signed by 'biller', with a key that the operator registered (record 7)",
        "1 relayed by 'bridge', and not signed by their agents (record 8)",
        "1 erased, as an erasure record shows (record 4)",
        "1 withheld from this bundle (record 3)",
        "audit.example/w1 is named, but NOT checked",
    ):
        assert words in report
    (tmp_path / "policy").write_text(ledger.policy_text)
    _, report = verify(file, "--policy", tmp_path / "policy")
    assert "audit.example/w1 had seen the records up to 10 by 2027-01-15T08:00:00Z" in report


def test_nothing_is_verified_without_a_key_of_ones_own(file, verify, tmp_path):
    (tmp_path / "policy").write_text("quorum none\n")
    for flags in ([], ["--key", ""], ["--key", "nonsense"], ["--policy", tmp_path / "policy"]):
        status, report = verify(file, *flags)
        assert (status, "Verified" in report) == (2, False)


def test_an_agents_key_can_be_pinned(tmp_path, verify):
    ledger = begun(tmp_path / "data").write(step("a", "a=\u202eb"), by=BILLER)
    file = tmp_path / "bundle.json"
    file.write_text(json.dumps(ledger.bundle()))
    flags = [file, "--key", ledger.key, "--agent-key"]
    status, report = verify(*flags, f"a=\u202eb={b64.encode(BILLER.public)}")
    assert (status, "with a key that you pinned" in report, "\u202e" in report) == (0, True, False)
    assert verify(*flags, f"a=\u202eb={b64.encode(bytes(32))}")[0] == 1
    assert verify(*flags, b64.encode(BILLER.public))[0] == 2


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_are_read_as_shells_save_them(ledger, file, verify, tmp_path, encoding):
    file.write_text(file.read_text(), encoding)
    (tmp_path / "key").write_text(f"{ledger.key}\r\n", encoding)
    assert verify(file, "--key", tmp_path / "key")[0] == 0


def test_a_failure_is_json_too(ledger, file, capsys):
    file.write_text("[]")
    assert command.main(["verify", str(file), "--key", ledger.key, "--json"]) == 1
    assert json.loads(capsys.readouterr().out)["verified"] is False


def test_verifying_needs_neither_the_services_nor_a_network(ledger, file):
    blocked = "services ledger prov_models typer httpx nats fastapi"
    script = (
        f"import sys; sys.modules.update(dict.fromkeys({blocked.split()}));"
        "from deedlog.command import main; sys.exit(main())"
    )
    done = subprocess.run(
        [sys.executable, "-c", script, "verify", file, "--key", ledger.key], capture_output=True
    )
    assert (done.returncode, done.stdout[:8]) == (0, b"Verified"), done.stderr


def test_a_failed_audit_keeps_its_state(ledger, copied, tmp_path):
    flags = ["--key", ledger.key, "--state", tmp_path / "state"]
    assert "Audit passed" in deedlog("audit", "--dir", copied.write(step("a")).path, *flags).stdout
    assert "rolled back" in deedlog("audit", "--dir", ledger.path, *flags, status=1).stderr
    assert (tmp_path / "state").read_text() == copied.log.checkpoint()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le"])
def test_a_state_is_read_as_editors_save_it(ledger, encoding):
    note = ledger.log.checkpoint()
    edited = "\r\n" + "".join(f"  {line} \r\n" for line in note.splitlines())
    assert saved_note(edited.encode(encoding)) == note


def test_a_bundle_in_a_windows_code_page_is_named_as_such(ledger, file, verify):
    text = file.read_text()
    # As Notepad saves it, and as PowerShell's `>` does.
    for raw in (text.encode("cp1252", "replace"), text.encode().decode("cp437").encode("utf-16")):
        file.write_bytes(raw)
        status, report = verify(file, "--key", ledger.key)
        assert (status, "another encoding than UTF-8" in report) == (1, True)


def test_a_keys_file_may_have_any_name_but_must_be_there(ledger, file, verify, tmp_path):
    assert "neither a file nor a key" in verify(file, "--key", tmp_path / "absent")[1]
    (tmp_path / "main+1.key").write_text(ledger.key)
    assert verify(file, "--key", tmp_path / "main+1.key")[0] == 0
