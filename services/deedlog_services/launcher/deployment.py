"""All the services on one host, in the processes that the settings lay out: what `up` and `demo`
run."""

import asyncio
import os
import shutil
import signal
import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING, Self

from deedlog.connection import without_secrets
from deedlog.errors import Misconfigured, Unavailable
from deedlog.format import strictjson
from deedlog_ledger.access.grants import Grants
from deedlog_ledger.opening import prepared, storage_of
from deedlog_services.gateway.settings import GatewaySettings
from deedlog_services.launcher.private_nats import PrivateNats, accepts
from deedlog_services.launcher.supervisor import Child, stop
from deedlog_services.ledger.settings import LedgerSettings
from deedlog_services.runtime.output import warn
from deedlog_services.runtime.settings import FOLLOWERS, SERVICES, Settings, instance
from deedlog_services.runtime.sockets import listen

if TYPE_CHECKING:
    from nats.aio.client import Client as Connection

_START_SECONDS = 300
_NATS_SECONDS = 10


def check_names(names: Sequence[str]) -> None:
    for name in names:
        if name not in SERVICES:
            raise Misconfigured(f"there is no service {name!r}; there are {', '.join(SERVICES)}")


def check_may_share(names: Sequence[str]) -> None:
    """Refuse to put the ledger or the gateway in a process with other services.

    They run alone, so that no analysis can slow an append.
    """
    for name in names if len(set(names)) > 1 else ():
        if name not in FOLLOWERS:
            raise Misconfigured(
                f"the {name} needs a process of its own; only these can share one: "
                f"{', '.join(FOLLOWERS)}"
            )


def process_layout(names: Sequence[str], shared_process: str) -> list[list[str]]:
    """Group the services into processes: one each, except those that `shared_process` lists."""
    listed = [] if shared_process == "none" else shared_process.replace(",", " ").split()
    check_names(listed)
    check_may_share(listed)
    sharing = [name for name in names if name in listed]
    return [[name] for name in names if name not in sharing] + [sharing] * bool(sharing)


async def probe(settings: Settings, name: str) -> bool:
    """Whether the service answers on the bus and, if it is the ledger, is consuming."""
    import nats.errors

    options = settings.nats_access.options("probe")
    try:
        async with asyncio.timeout(5), await nats.connect(**options, error_cb=_ignore_error) as bus:
            reply = await bus.request(settings.subjects.status(name), b"{}", timeout=5)
    except (TimeoutError, nats.errors.Error, ValueError):
        return False
    return bool(strictjson.loads(reply.data).get("consuming", True))


class Deployment:
    """Runs the services, and a private NATS server if needed, as supervised child processes.

    Entering the context returns once every service answers. Use it on the main thread.
    """

    def __init__(
        self,
        settings: GatewaySettings,
        *,
        nats_port: int | None = None,
        only: Sequence[str] | None = None,
    ) -> None:
        check_names(only or ())
        self._names = [name for name in SERVICES if only is None or name in only]
        self._layout = process_layout(self._names, settings.shared_process)
        private = nats_port or "nats" not in settings.model_fields_set
        self._nats_port = (nats_port or 4222) if private else None
        nats = f"nats://127.0.0.1:{self._nats_port}" if private else settings.nats
        self.settings = settings.model_copy(update={"nats": nats})
        self.url = settings.url
        self._grpc: str | None = None
        self._private_nats: PrivateNats | None = None
        self._bus: list[Child] = []
        self._services: list[Child] = []
        self._exit_stack = ExitStack()

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._exit_stack = stack
            self._prepare()
            stack.callback(self._stop)
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                signal.signal(number, lambda *_: sys.exit(0))
            # All at once: each service waits for the bus and for the log by itself.
            for child in (*self._bus, *self._services):
                child.start()
            asyncio.run(self._wait_for_services())
            self._exit_stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._exit_stack.close()

    def banner(self) -> str:
        """The text that `deedlog up` prints once the services are running."""
        settings = self.settings
        lines = [f"Deedlog is up: {', '.join(self._names)}. Ctrl-C stops it."]
        if "gateway" in self._names:
            lines.append(f"  HTTP  {self.url}")
        if self._grpc:
            lines.append(f"  gRPC  {self._grpc}")
        lines.append(f"  NATS  {without_secrets(settings.nats)}")
        lines.append(f"  data  {settings.dir.resolve()}")
        if settings.folder.server:
            lines.append(f"  log   {storage_of(settings.folder).name}")
        if "gateway" not in self._names:
            return "\n".join(lines)
        if not (settings.exposed or Grants(settings.folder).refresh().locked):
            lines.append("The ledger is open: any program on this host may read and write.")
            return "\n".join([*lines, "`deedlog token create --role admin` locks it."])
        lines.append("The ledger is locked. `deedlog token create --role ROLE` lets someone in.")
        if not self._private_nats:
            lines.append("Its NATS server is yours to lock, with bus/accounts.conf from `data`.")
        return "\n".join(lines)

    def wait(self) -> None:
        """Restart whatever dies, until a signal ends this process."""
        while True:
            time.sleep(0.1)
            if self._private_nats:
                self._private_nats.tend()
            for child in (*self._bus, *self._services):
                child.tend()

    def _prepare(self) -> None:
        settings = self.settings
        if self._nats_port or "ledger" in self._names:
            self._exit_stack.enter_context(settings.folder.lock("deedlog up"))
        if "gateway" in self._names:
            listen(*settings.address, flag="--http").close()
            self._grpc = settings.free_grpc(warn)
        if "ledger" in self._names and settings.folder.server:
            prepared(settings.folder)
        defaults = {}
        if "followers" not in settings.model_fields_set:
            defaults["DEEDLOG_FOLLOWERS"] = ",".join(self._names)
        if self._nats_port:
            listen("127.0.0.1", self._nats_port, flag="--nats-port").close()
            self._private_nats = PrivateNats(settings, self._nats_port)
            self._exit_stack.callback(self._private_nats.close)
            self._bus = [self._private_nats.child]
            # The stream lies in this folder, so it is this ledger's, also under a new origin.
            defaults["DEEDLOG_TAKE_OVER"] = "true"
            own, share = LedgerSettings.load(), shutil.disk_usage(settings.dir).total // 4
            if "stream_bytes" not in own.model_fields_set and 0 < share < own.stream_bytes:
                defaults["DEEDLOG_STREAM_BYTES"] = str(share)
        env = defaults | os.environ
        env |= {"DEEDLOG_DIR": str(settings.dir), "DEEDLOG_HTTP": settings.http}
        env["DEEDLOG_GRPC"] = self._grpc or "off"
        env |= {"DEEDLOG_NATS": settings.nats, "DEEDLOG_LEDGER": settings.ledger}
        if settings.store:
            env["DEEDLOG_STORE"] = settings.store.get_secret_value()
        # -P keeps a file in the working directory from standing in for a module.
        serve = [sys.executable, "-P", "-m", "deedlog_services.cli", "serve"]
        self._services = [Child(", ".join(names), [*serve, *names], env) for names in self._layout]

    async def _wait_for_services(self) -> None:
        # nats-py alone loads in a fraction of the time that a service's bus takes.
        import nats.errors

        connection = await self._connect()
        # By process, since another deployment on this bus may have a service of the same name.
        waiting = {
            name: instance(name, child.pid)
            for names, child in zip(self._layout, self._services, strict=True)
            for name in names
        }
        deadline = time.monotonic() + _START_SECONDS
        try:
            for name, alias in waiting.items():
                while True:
                    self._check_children()
                    if time.monotonic() > deadline:
                        raise Unavailable(f"the {name} did not start in {_START_SECONDS} s")
                    with suppress(nats.errors.Error):
                        await connection.request(self.settings.subjects.status(alias), b"{}")
                        break
                    await asyncio.sleep(0.05)
        finally:
            await connection.close()

    async def _connect(self) -> "Connection":
        import nats

        options = self.settings.nats_access.options("up")
        try:
            async with asyncio.timeout(_NATS_SECONDS * (6 if self._private_nats else 1)):
                while self._nats_port and not accepts(self._nats_port):
                    self._check_children()
                    await asyncio.sleep(0.02)
                return await nats.connect(**options, error_cb=_ignore_error)
        except (TimeoutError, nats.errors.Error, ValueError):
            url = without_secrets(self.settings.nats)
            raise Unavailable(f"no NATS server lets Deedlog in at {url}; check --nats") from None

    def _check_children(self) -> None:
        for child in (*self._bus, *self._services):
            if child.exit_status is not None:
                log = self.settings.dir / "nats" / "server.log"
                where = f"see {log}" if child in self._bus else "its reason is above"
                raise Misconfigured(f"the {child.name} could not start; {where}")

    def _stop(self) -> None:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, signal.SIG_IGN)
        # The others may be waiting for receipts, so the ledger and the bus go last.
        stop([child for child in self._services if child.name != "ledger"])
        stop(self._services)
        stop(self._bus)


async def _ignore_error(_: Exception) -> None:
    """Takes nats-py's reports of each failed attempt, which it would print."""
