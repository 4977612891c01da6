import re

import pytest

from deedlog.connection import without_secrets
from deedlog.errors import Misconfigured
from deedlog_services.cli import catalogue
from deedlog_services.ledger.settings import LedgerSettings
from tests.support.harness import ROOT, deedlog

TOML = 'dir = "data"\nledger = "file"\nstream_bytes = 7\n\n[thresholds]\npei = 0.5\nti = 2\n'


@pytest.fixture
def config(tmp_path, monkeypatch):
    monkeypatch.setenv("DEEDLOG_CONFIG", str(tmp_path / "deedlog.toml"))
    return tmp_path / "deedlog.toml"


def test_the_reference_table_is_true():
    page = (ROOT / "docs/reference/operations.md").read_text()
    assert f"\n{catalogue.table()}\n\n" in f"{page}\n", (
        "run python -m deedlog_services.cli.catalogue"
    )
    assert all(each.meaning for each in catalogue.settings())


def test_every_variable_in_the_source_is_in_the_table():
    known = {each.name.upper() for each in catalogue.settings()} | {"CONFIG"}
    files = (file for top in ("sdk/deedlog", "services") for file in (ROOT / top).rglob("*.py"))
    named = {
        name
        for file in files
        for name in re.findall(r'(?:DEEDLOG_|_env\(")([A-Z]\w+?)(?:__|\b)', file.read_text())
    }
    assert named <= known


def test_a_flag_beats_a_variable_which_beats_the_file(config, monkeypatch):
    config.write_text(TOML)
    monkeypatch.setenv("DEEDLOG_LEDGER", "variable")
    monkeypatch.setenv("DEEDLOG_STREAM_BYTES", "8")
    monkeypatch.setenv("DEEDLOG_THRESHOLDS__TI", "3")
    found = LedgerSettings.load(ledger="flag", dir=None)
    assert (found.ledger, found.stream_bytes, found.dir) == ("flag", 8, config.parent / "data")
    assert (found.thresholds.pei, found.thresholds.ti) == (0.5, 3)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_the_file_is_read_as_windows_saves_it(config, encoding):
    config.write_text(TOML, encoding=encoding, newline="\r\n")
    assert LedgerSettings.load().ledger == "file"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"stream_byts = 1", "'stream_byts' .the nearest known is 'stream_bytes'"),
        (b"[thresholds]\npie = 1", "'thresholds.pie'"),
        (b"[gateway]\nhttp = 'a:1'", "'gateway.http'"),
        (b"stream_bytes = 'many'", "'stream_bytes'"),
        (b"ledger = main", "not TOML.*line 1"),
        (b"ledger = '\xe9'", "not valid UTF-8"),
    ],
)
def test_a_bad_file_says_why(config, content, message):
    config.write_bytes(content)
    with pytest.raises(Misconfigured, match=message):
        catalogue.adopt_config()
        LedgerSettings.load()


def test_commands_read_the_file(tmp_path):
    (file := tmp_path / "deedlog.toml").write_text(TOML)
    deedlog("--config", file, "token", "create", "--role", "viewer", "--all")
    assert '"deedlog:file"' in (tmp_path / "data/bus/accounts.conf").read_text()
    assert "cannot read" in deedlog("serve", "ledger", "--config", tmp_path / "x", status=2).stderr


def test_settings_show_no_secret():
    urls = "tls://user:p@ss@a:1, token@b:2,nats://c:3"
    assert without_secrets(urls) == "tls://a:1,b:2,nats://c:3"
    assert "p@ss" not in repr(LedgerSettings(nats=urls, follow_token="p@ss"))
