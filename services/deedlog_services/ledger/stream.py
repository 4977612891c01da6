"""The JetStream stream that holds events until they are recorded, and its one consumer.

The stream's description names the origin that it feeds. A work queue allows one consumer, which is
named after the process that reads it. Together they keep a second ledger process from writing.
"""

import contextlib
import logging
import secrets
from typing import Any

from nats.js.errors import NotFoundError

from deedlog.errors import Misconfigured, Unavailable
from deedlog.format import strictjson
from deedlog_services.ledger.settings import LedgerSettings
from deedlog_services.runtime.bus import Bus

_PREFIX = "Events for "  # the stream's description is this, followed by the origin
# JetStream's errors that waiting does not cure: not enabled for the account, no storage, subjects
# that another stream has, not enabled, replicas without a cluster.
_NO_STORAGE = 10047
_PERMANENT_ERRORS = (10039, _NO_STORAGE, 10065, 10076, 10074)
_NOT_FOUND = 404
logger = logging.getLogger(__name__)


class Stream:
    """Creates or checks the ledger's JetStream stream, and manages this process's consumer."""

    def __init__(
        self, bus: Bus, settings: LedgerSettings, origin: str, *, takes_turns: bool = False
    ) -> None:
        self.name = settings.subjects.stream
        self.consumer = f"ledger-{secrets.token_hex(8)}"
        self.replicated = False
        self._takes_turns = takes_turns
        self._bus = bus
        self._settings = settings
        self._description = _PREFIX + origin

    async def open_consumer(self) -> None:
        """Make sure of the stream, and start its consumer afresh.

        A consumer that outlives its reader hands out what that reader held after newer messages,
        so it is deleted. On a work queue the new one begins at the oldest message not yet acked.
        """
        config = await self._create_or_check()
        names = (await self._call(f"CONSUMER.NAMES.{self.name}"))["consumers"] or []
        # Where writers take turns, another one that is silent has been fenced out, and one that
        # answers is about to find that out.
        patience, refusal = (1, Unavailable) if self._takes_turns else (5, Misconfigured)
        for name in names:
            if name != self.consumer and await self._bus.status(name, timeout=patience):
                raise refusal(
                    f"another process is writing the ledger {self._settings.ledger!r} on this bus, "
                    "so this one will not; stop it, or give this one its own name with --ledger"
                )
        wanted: dict[str, Any] = {"description": self._description}
        if "stream_bytes" in self._settings.model_fields_set:
            # A limit below what the stream holds would drop the oldest messages.
            held = (await self._call(f"STREAM.INFO.{self.name}"))["state"]["bytes"]
            if held == 0 or self._settings.stream_bytes >= config["max_bytes"] > 0:
                wanted["max_bytes"] = self._settings.stream_bytes
        if config | wanted != config:
            await self._call(f"STREAM.UPDATE.{self.name}", config | wanted)
        for name in names:
            with contextlib.suppress(NotFoundError):
                await self._call(f"CONSUMER.DELETE.{self.name}.{name}")
        consumer = {
            "durable_name": self.consumer,
            "deliver_policy": "all",
            "ack_policy": "explicit",
            "ack_wait": 120 * 10**9,
            "max_ack_pending": -1,
        }
        await self._call(
            f"CONSUMER.DURABLE.CREATE.{self.name}.{self.consumer}",
            {"stream_name": self.name, "config": consumer},
        )

    async def purge_through(self, sequence: int) -> None:
        """Purge the stream up to and including this sequence number.

        A replica that was away keeps what was acked meanwhile, until it is purged.
        """
        await self._call(f"STREAM.PURGE.{self.name}", {"seq": sequence + 1})

    async def _create_or_check(self) -> dict[str, Any]:
        try:
            info = await self._call(f"STREAM.INFO.{self.name}")
        except NotFoundError:
            info = await self._call(f"STREAM.CREATE.{self.name}", self._new_config())
        config: dict[str, Any] = info["config"]
        if found := faults(config, self._settings):
            raise Misconfigured(
                f"the stream {self.name} could drop events: {'; '.join(found)}. "
                "Drain and delete it, and the ledger will make its own"
            )
        other = config.get("description", "")
        if other.startswith(_PREFIX) and other != self._description:
            if not self._settings.take_over:
                raise Misconfigured(
                    f"the name {self._settings.ledger!r} on this bus belongs to another ledger, "
                    f"{other.removeprefix(_PREFIX)}, so this one will not write. Choose another "
                    "name with --ledger or, if that ledger is gone, set DEEDLOG_TAKE_OVER=true"
                )
            logger.warning("taking over the stream of %s", other.removeprefix(_PREFIX))
        self.replicated = config["num_replicas"] > 1
        return config

    def _new_config(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "description": self._description,
            "subjects": [self._settings.subjects.events("*")],
            "retention": "workqueue",
            "discard": "new",
            "storage": "file",
            "max_bytes": self._settings.stream_bytes,
            "num_replicas": self._settings.stream_replicas,
            # The least allowed: a reused Nats-Msg-Id drops a message, even another publisher's.
            "duplicate_window": 10**8,
        }

    async def _call(self, subject: str, request: dict[str, Any] | None = None) -> Any:
        # Plain JSON, since nats-py's classes leave out the settings that they do not know.
        body = strictjson.dumps(request) if request else b""
        reply = await self._bus.connection.request(f"$JS.API.{subject}", body, timeout=5)
        answer = strictjson.loads(reply.data)
        if not (error := answer.get("error")):
            return answer
        if error["code"] == _NOT_FOUND:
            raise NotFoundError(_NOT_FOUND, error["description"])
        error_class = Misconfigured if error.get("err_code") in _PERMANENT_ERRORS else Unavailable
        message = f"JetStream refuses the stream {self.name}: {error['description']}"
        if error.get("err_code") == _NO_STORAGE:
            message += (
                f". It needs room for {self._settings.stream_bytes:,} bytes, and by default the "
                "server allows 75% of what was free when it started. Lower the setting "
                "stream_bytes, raise the server's max_file_store, or free some space"
            )
        raise error_class(message)


def faults(config: dict[str, Any], settings: LedgerSettings) -> list[str]:
    """What in a stream's settings could lose an event, or let one in under a false source."""
    events = settings.subjects.events("*")
    found = {
        "its retention is not workqueue": config["retention"] != "workqueue",
        "it discards old messages": config["discard"] != "new",
        "it has a max_age": config.get("max_age"),
        "it is kept in memory": config["storage"] != "file",
        "it limits messages per subject": config.get("max_msgs_per_subject", -1) > 0,
        "it lets a publisher roll up other messages": config.get("allow_rollup_hdrs"),
        "it lets messages expire": config.get("allow_msg_ttl"),
        "it sends no acks": config.get("no_ack"),
        "it writes to disk late": config.get("persist_mode") == "async",
        f"its subjects are not just {events}": config.get("subjects") != [events],
        "it takes messages from elsewhere": any(
            map(config.get, ("sources", "mirror", "subject_transform"))
        ),
        f"it has fewer than {settings.stream_replicas} replicas": (
            config["num_replicas"] < settings.stream_replicas
        ),
    }
    return [fault for fault, present in found.items() if present]
