"""The `nats-server` that `deedlog up` runs for itself. It is locked whenever the ledger is."""

import contextlib
import json
import os
import shutil
import signal
import socket
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from deedlog.errors import Misconfigured, Unavailable
from deedlog.io.files import write_atomically
from deedlog_ledger.access.grants import Grants
from deedlog_ledger.folder import Folder
from deedlog_services.gateway.settings import GatewaySettings
from deedlog_services.launcher import accounts
from deedlog_services.launcher.supervisor import Child
from deedlog_services.runtime.config import read_config
from deedlog_services.runtime.output import warn

# Twice the limit on an event, since a signed one travels in base64.
MAX_PAYLOAD = 8 << 20
# By default the server allows 75% of what is free as it starts, and drops a stream that may grow
# past that. The stream has its own limit.
_NO_QUOTA = 1 << 60
_ANYONE = "anyone"
_RELOAD_SECONDS = 10


def find_server() -> str:
    """The path of `nats-server`: the one that the settings name, or else one that is installed."""
    if named := os.environ.get("DEEDLOG_NATS_SERVER") or read_config().get("nats_server"):
        if found := shutil.which(str(named)):
            return found
        raise Misconfigured(f"DEEDLOG_NATS_SERVER names {named}, which is not a program")
    beside_python = Path(sys.executable).parent
    path = os.pathsep.join([os.environ.get("PATH", ""), str(beside_python), "/usr/sbin"])
    if found := shutil.which("nats-server", path=path):
        return found
    raise Misconfigured(
        "nats-server is not installed. Install it (`apt install nats-server` or "
        "`brew install nats-server`), name its file in DEEDLOG_NATS_SERVER, or use a running "
        "one with --nats URL"
    )


class PrivateNats:
    """Configures the private `nats-server`, and reloads its accounts when the grants change."""

    def __init__(self, settings: GatewaySettings, port: int) -> None:
        self._settings = settings
        self._port = port
        self._store = settings.folder.part("nats").resolve()
        self._grants = Grants(settings.folder)
        self.log = self._store / "server.log"
        self._written = b""
        command = [find_server(), "--config", str(self._store / "server.conf")]
        self.child = Child("nats-server", command)
        self._configure()
        self._write_applied_revision()

    def tend(self) -> None:
        """Give the running server whatever has been granted or revoked."""
        try:
            if self._grants.refresh().revision == self._revision or not self._is_ready():
                return
            if self._configure():
                # On 2.9 a new account's imports take a second reload.
                self._reload()
                self._reload()
        except (Misconfigured, Unavailable):
            return  # the bus stays as it is, and the gateway tells every caller why
        self._write_applied_revision()

    def close(self) -> None:
        _applied_file(self._settings.folder).unlink(missing_ok=True)

    def _configure(self) -> bool:
        """Write the configuration, and say whether it has changed."""
        settings = self._settings
        with self._grants.changing():
            block = accounts.accounts(settings.folder, settings.subjects, self._grants)
        self._revision = self._grants.revision
        config: dict[str, Any] = {
            "listen": f"127.0.0.1:{self._port}",
            "max_payload": MAX_PAYLOAD,
            "log_file": str(self.log),
            "logfile_size_limit": 8 << 20,
            "jetstream": {"store_dir": str(self._store), "max_file_store": _NO_QUOTA},
            "accounts": block,
        }
        if not (self._grants.locked or settings.exposed):
            block[accounts.services_account(settings.ledger)]["users"].append({"user": _ANYONE})
            config["no_auth_user"] = _ANYONE
        before, self._written = self._written, json.dumps(config, ensure_ascii=False).encode()
        write_atomically(self._store / "server.conf", self._written)
        return before != self._written

    def _is_ready(self) -> bool:
        # Until it listens, SIGHUP would end it.
        return self.child.exit_status is None and accepts(self._port)

    def _reload(self) -> None:
        def reloads() -> int:
            with contextlib.suppress(FileNotFoundError):
                return self.log.read_bytes().count(b"Reloaded server configuration")
            return 0

        before = reloads()
        self.child.send(signal.SIGHUP)
        if not _wait_until(lambda: reloads() > before):
            # Starting afresh is the one sure way to shut out whoever has been revoked.
            warn(f"deedlog: nats-server did not reload its accounts; see {self.log}")
            self.child.send(signal.SIGTERM)

    def _write_applied_revision(self) -> None:
        mark = f"{os.getpid()} {self._revision}"
        write_atomically(_applied_file(self._settings.folder), mark.encode())


def wait_until_applied(folder: Folder, revision: int) -> bool:
    """Wait for this folder's private server to take a change. False if there is none to take it."""

    def applied() -> bool:
        pid, reached = map(int, _applied_file(folder).read_bytes().split())
        os.kill(pid, 0)
        return reached >= revision

    try:
        return _wait_until(applied, 3 * _RELOAD_SECONDS)
    except (OSError, ValueError):
        return False


def accepts(port: int) -> bool:
    """Whether something accepts connections on this loopback port."""
    try:
        socket.create_connection(("127.0.0.1", port), timeout=1).close()
    except OSError:
        return False
    return True


def _applied_file(folder: Folder) -> Path:
    return folder.root / "nats" / "applied"


def _wait_until(probe: Callable[[], bool], seconds: float = _RELOAD_SECONDS) -> bool:
    deadline = time.monotonic() + seconds
    while not probe():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.02)
    return True
