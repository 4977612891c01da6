"""The Recorder: an agent's way into the ledger."""

import asyncio
import logging
import os
import re
import uuid
from collections.abc import Iterable, Mapping
from concurrent.futures import Future
from hashlib import sha256
from pathlib import Path
from typing import Any, Self, Unpack

from deedlog.bus.subjects import Subjects, check_token
from deedlog.connection import NatsAccess
from deedlog.errors import InvalidInput, Misconfigured, Unavailable
from deedlog.events import MAX_EVENT_BYTES
from deedlog.format import strictjson
from deedlog.receipts import Receipt
from deedlog.recording import baggage as w3c
from deedlog.recording.channel import Channel, generation
from deedlog.recording.episode import Episode
from deedlog.recording.fields import Fields, as_id
from deedlog.recording.sender import Route
from deedlog.recording.tally import NotRecorded
from deedlog.recording.trust import Key, Trust
from deedlog.recording.values import encode
from deedlog.redaction.redactor import Redactor, key_in
from deedlog.tlog.notes import VerifierKey

_LARGEST_EVENT = MAX_EVENT_BYTES - 4096  # the ledger adds a commitment, and spells times out
_SMALLEST_LIMIT = 1024
logger = logging.getLogger("deedlog")


class Recorder:
    """Records events as one `source`. Make one for a process, and share it.

    Recording writes to a file and returns; a thread sends what is there. Only `flush`, `close`
    and questions to the ledger wait for the network.
    """

    def __init__(
        self,
        source: str | None = None,
        *,
        nats: str | NatsAccess | None = None,
        ledger: str | None = None,
        key: Key | Mapping[str, Key] | None = None,
        log_key: VerifierKey | str | Iterable[VerifierKey | str] | None = None,
        outbox: str | Path | None = None,
        outbox_bytes: int = 256 << 20,
        event_bytes: int = _LARGEST_EVENT,
        redact: str | Iterable[str] | None = None,
        redact_patterns: Mapping[str, str] | None = None,
        redact_key: str | None = None,
    ) -> None:
        """`key` signs every event, or maps agents to their keys. `log_key` pins the log's key.

        `redact` names the kinds of value that stand-ins replace before the outbox. Secrets are
        always among them, unless it is "none".
        """
        self.source = check_token(source or _env("SOURCE") or "sdk", "a source's name")
        if min(outbox_bytes, event_bytes) < _SMALLEST_LIMIT:
            raise Misconfigured(f"outbox_bytes and event_bytes must be at least {_SMALLEST_LIMIT}")
        self.event_bytes = min(event_bytes, _LARGEST_EVENT)
        access = nats if isinstance(nats, NatsAccess) else NatsAccess.resolve(nats=nats)
        _check_access(access, self.source)
        subjects = Subjects(ledger or _env("LEDGER") or "main")
        trust = Trust(key or _env("SIGNING_KEY"), log_key or _env("LOG_KEY"))
        root = Path(outbox or _env("OUTBOX") or _default_outbox(access)).expanduser()
        self.outbox = root.absolute() / subjects.ledger / self.source
        self._redactor = _redactor(redact, redact_patterns, redact_key, root)
        channel = Channel(Route(self.source, subjects, access, trust, self.outbox, outbox_bytes))
        channel.outbox.prepare()
        channel.wake()
        self._route = channel.route
        self._channels = {generation(): channel}

    def episode(
        self,
        name: object = None,
        *,
        goal: object = None,
        context: object = None,
        task: object = None,
        optimal_steps: int | None = None,
        steps: Iterable[object] | None = None,
        parent_episode: object = None,
        cohort: object = None,
        subjects: Iterable[object] | None = None,
        for_customer: str | None = None,
        **fields: Unpack[Fields],
    ) -> Episode:
        """Start an episode, by default with a random name. Its `with` block ends it.

        The customer can read `goal` and `for_customer`, so put a prompt in `context`.
        """
        episode = Episode(self, as_id(uuid.uuid4() if name is None else name), [])
        content = {"goal": goal, "context": context, "cohort": cohort, "subjects": subjects}
        content["for_customer"] = for_customer
        envelope = {"task": task, "optimal_steps": optimal_steps, "steps": steps}
        episode._start({**content, **envelope, "parent_episode": parent_episode, **fields})
        return episode

    def resume(self, baggage: str) -> Episode:
        """Go on with the episode that a W3C `baggage` header names. Its block does not end it."""
        members = w3c.parse((baggage or "").split(","))
        name, parent = members.get(w3c.EPISODE), members.get(w3c.PARENT)
        if not name:
            raise InvalidInput(f"the baggage header has no member {w3c.EPISODE!r}")
        return Episode(self, as_id(name), [as_id(parent)] if parent else [])

    def reopen(self, name: object) -> Episode:
        """Add to an episode by its name, as a later review does. Its block does not end it."""
        return Episode(self, as_id(name), [])

    def flush(self, timeout: float = 30) -> list[Receipt]:
        """Wait for the receipts of all that is recorded so far; return those since the last flush.

        Raises `NotRecorded` if an event was rejected or dropped. After `Unavailable` or
        `VerificationFailed` nothing is lost: the events stay in the outbox.
        """
        return self._receipts(self._drain(timeout))

    async def flush_async(self, timeout: float = 30) -> list[Receipt]:
        drained = self._drain(timeout)
        await asyncio.gather(asyncio.wrap_future(drained), return_exceptions=True)
        return self._receipts(drained)

    @property
    def checkpoint(self) -> str | None:
        """The latest signed checkpoint that came with receipts, and passed its check."""
        return self._channel().tally.checkpoint

    def close(self, timeout: float = 10) -> None:
        """Flush and stop the thread. What a dead bus leaves unsent is logged, and stays on disk."""
        try:
            self.flush(timeout)
        except Unavailable as error:
            logger.warning("%s", error)
        finally:
            self._channel().stop()

    async def close_async(self, timeout: float = 10) -> None:
        await asyncio.to_thread(self.close, timeout)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, _: object) -> None:
        try:
            self.close()
        except NotRecorded:
            if error is None:  # else it would hide the block's own error; it is in the log anyway
                raise

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, _: object) -> None:
        await asyncio.to_thread(self.__exit__, kind, error, None)

    def _encode(self, event: dict[str, Any]) -> bytes:
        return encode(self._redactor.event(event, self._route.trust.signers), self.event_bytes)

    def _redacted(self, value: Any) -> Any:
        return self._redactor.value(value)

    def _channel(self) -> Channel:
        """This process's channel. The child of a fork gets one of its own."""
        own = generation()
        return self._channels.get(own) or self._channels.setdefault(own, Channel(self._route))

    def _drain(self, timeout: float) -> Future[None]:
        return self._channel().submit(lambda sender: sender.drain(timeout))

    def _receipts(self, drained: Future[None]) -> list[Receipt]:
        channel = self._channel()
        # A loss is worse news than a delay, so it is told first.
        if drained.exception() and not channel.has_losses:
            drained.result()
        return channel.receipts()


def _env(name: str) -> str | None:
    return os.environ.get(f"DEEDLOG_{name}") or None


def _redactor(
    kinds: str | Iterable[str] | None, patterns: Any, key: str | None, outboxes: Path
) -> Redactor:
    kinds = _env("REDACT") if kinds is None else kinds
    try:
        patterns = (
            strictjson.loads(_env("REDACT_PATTERNS") or "{}") if patterns is None else patterns
        )
    except InvalidInput:
        patterns = None
    if not isinstance(patterns, Mapping):
        raise Misconfigured(
            'redact_patterns maps names to patterns, as {"case": "CASE-[0-9]+"} does'
        )

    def own_key() -> str:
        file = outboxes / "redaction.secret"
        logger.warning(
            "a value was redacted with the key in %s, so `deedlog find` and `erase` will not know "
            "its stand-in; give redact_key or DEEDLOG_REDACT_KEY the gateway's key",
            file,
        )
        return key_in(file)

    return Redactor(kinds or "", patterns, key or _env("REDACT_KEY") or own_key)


def _check_access(access: NatsAccess, source: str) -> None:
    access.options(source)
    for url in access.nats.split(","):
        if not re.fullmatch(r"((nats|tls|wss?)://)?(.*@)?(\[.+\]|[^\s:/]+)(:\d{1,5})?(/.*)?", url):
            raise Misconfigured("the NATS URL must have the form nats://host:port")


def _default_outbox(access: NatsAccess) -> Path:
    """One folder for each bus, so that what waits for one ledger never goes to another."""
    hosts = sorted(re.sub(r".*(@|://)", "", url) for url in access.nats.split(","))
    state = os.environ.get("XDG_STATE_HOME") or "~/.local/state"
    return Path(state, "deedlog", "outbox", sha256(",".join(hosts).encode()).hexdigest()[:16])
