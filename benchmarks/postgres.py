"""PostgreSQL servers on loopback, from the system's package, for benchmarks and tests."""

import os
import pwd
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self

import psycopg

from benchmarks.measuring import descendants
from deedlog_services.launcher.private_nats import accepts
from deedlog_services.launcher.supervisor import end_with_parent
from deedlog_services.runtime.sockets import free_port

MISSING = "PostgreSQL's server is not installed; `apt install postgresql` brings it"
PGBOUNCER = shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")


def programs() -> Path | None:
    """Debian keeps them off the PATH."""
    found = [
        shutil.which("initdb"),
        *sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))[::-1],
    ]
    return next((Path(each).resolve().parent for each in found if each), None)


def until(probe: Callable[[], object], seconds: float = 90) -> None:
    deadline = time.monotonic() + seconds
    while not probe():
        if time.monotonic() > deadline:
            raise TimeoutError(f"not so after {seconds} s")
        time.sleep(0.02)


class Postgres:
    """A server in a temporary folder of its own, which ends with its block or with this process."""

    def __init__(self, beside: Path | None = None) -> None:
        if not (folder := programs()):
            raise SystemExit(MISSING)
        self._programs = folder
        self.root = Path(tempfile.mkdtemp(prefix="deedlog-postgres-", dir=beside))
        self.data, self.port = self.root / "data", free_port()
        self.url = self.url_of("postgres")
        self._process: subprocess.Popen[bytes] | None = None
        self._as: dict[str, Any] = {"cwd": self.root}
        if os.geteuid() == 0:  # which it refuses to run as
            user = pwd.getpwnam("nobody")
            os.chown(self.root, user.pw_uid, user.pw_gid)
            self._as |= {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
        shutil.rmtree(self.root)

    def url_of(self, database: str, user: str = "postgres") -> str:
        return f"postgresql://{user}@127.0.0.1:{self.port}/{database}"

    def create(self) -> Self:
        self._run(
            "initdb",
            "--no-sync",
            "--auth=trust",
            "--username=postgres",
            "--locale=C",
            "--encoding=UTF8",
        )
        return self.start()

    def follow(self, primary: "Postgres") -> Self:
        """Become a streaming replica of it, in place of whatever was here."""
        shutil.rmtree(self.data, ignore_errors=True)
        copying = ("--write-recovery-conf", "--checkpoint=fast", "--no-sync", "--no-manifest")
        self._run("pg_basebackup", f"--dbname={primary.url}", *copying)
        self.start()
        until(lambda: primary.sql("SELECT FROM pg_stat_replication WHERE state = 'streaming'"))
        return self

    def start(self) -> Self:
        until(self._is_up)
        return self

    def promote(self) -> None:
        self.sql("SELECT pg_promote()")

    def set(self, name: str, value: str) -> None:
        self.sql(f"ALTER SYSTEM SET {name} = '{value}'")
        self.sql("SELECT pg_reload_conf()")
        until(lambda: self.sql(f"SHOW {name}") == [(value,)])

    def sql(self, statement: str, database: str = "postgres") -> list[Any]:
        with psycopg.connect(self.url_of(database), autocommit=True) as db:
            cursor = db.execute(statement)
            return cursor.fetchall() if cursor.rownumber is not None else []

    def stop(self) -> None:
        if self._process:
            self._process.send_signal(signal.SIGQUIT)
            self._process.wait()
            self._process = None

    def freeze(self) -> None:
        """It hangs, while its kernel goes on answering. `kill` ends it."""
        if process := self._process:
            for pid in (process.pid, *descendants(process.pid)):
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGSTOP)

    def kill(self) -> None:
        """Every process of it, with no warning."""
        if process := self._process:
            process.send_signal(signal.SIGSTOP)
            for child in descendants(process.pid):
                with suppress(ProcessLookupError):
                    os.kill(child, signal.SIGKILL)
            process.kill()
            process.wait()
            self._process = None

    def _is_up(self) -> bool:
        # It refuses to start until the last of a killed server's processes has gone.
        if not self._process or self._process.poll() is not None:
            options = {
                "listen_addresses": "127.0.0.1",
                "port": self.port,
                "unix_socket_directories": "",
                "wal_retrieve_retry_interval": "200ms",
            }
            with (self.root / "log").open("ab") as log:
                self._process = subprocess.Popen(
                    [self._programs / "postgres", "-D", self.data]
                    + [f"--{name}={value}" for name, value in options.items()],
                    stderr=log,
                    preexec_fn=end_with_parent,
                    **self._as,
                )
        with suppress(psycopg.OperationalError):
            return bool(self.sql("SELECT 1"))
        return False

    @contextmanager
    def pooled(self, database: str, user: str) -> Iterator[str]:
        """The URL of a database through PgBouncer, in session mode."""
        port, users, settings = free_port(), self.root / "users.txt", self.root / "pgbouncer.ini"
        users.write_text(f'"{user}" ""\n')
        settings.write_text(
            f"[databases]\n* = host=127.0.0.1 port={self.port}\n[pgbouncer]\n"
            f"listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            f"auth_type = trust\nauth_file = {users}\npool_mode = session\n"
        )
        command = [PGBOUNCER or "pgbouncer", "--quiet", str(settings)]
        with subprocess.Popen(command, preexec_fn=end_with_parent, **self._as) as pooler:
            try:
                until(lambda: accepts(port))
                yield f"postgresql://{user}@127.0.0.1:{port}/{database}"
            finally:
                pooler.kill()

    def _run(self, program: str, *arguments: str) -> None:
        command = [self._programs / program, f"--pgdata={self.data}", *arguments]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, **self._as)
