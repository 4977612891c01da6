"""Collects cosignatures from the witnesses that a policy file names. No append waits for it."""

import asyncio
import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

import httpx

from deedlog.answers.log import Standing
from deedlog.errors import DeedlogError, Misconfigured, Unavailable, VerificationFailed
from deedlog.format import times
from deedlog.io.terminal import printable
from deedlog.policy import Policy, Witness
from deedlog.proofs import DECIMAL, Checkpoint
from deedlog.tlog.cosignatures import cosigned_at
from deedlog.tlog.notes import Note
from deedlog.tlog.witnessing import MAX_MESSAGE_BYTES, AddCheckpoint
from deedlog_ledger.cosignatures import Cosignatures
from deedlog_ledger.store import SignedLog
from deedlog_services.runtime.instances import StatusByInstance

_TIMEOUT = 10
logger = logging.getLogger(__name__)


def named_in(policy: Path | None) -> list[Witness]:
    """The witnesses that a policy file gives a URL for, or none if there is no file.

    A file with no such witness, or with a URL that is not HTTP, is refused. It would otherwise
    leave the log unwitnessed without anyone noticing.
    """
    if policy is None:
        return []
    asked = [witness for witness in Policy.load(policy).witnesses.values() if witness.url]
    if not asked:
        raise Misconfigured(f"the policy {policy} has no witness with a URL, so none can be asked")
    for witness in asked:
        if not re.match("https?://[^/]", witness.url or "", re.IGNORECASE):
            raise Misconfigured(
                f"the policy {policy}: the URL of {witness.key.name} must begin http:// or https://"
            )
    return asked


@dataclass(frozen=True)
class Collector:
    """Asks one witness to cosign the log's checkpoint, and verifies and stores the cosignature."""

    log: SignedLog
    store: Cosignatures
    witness: Witness
    http: httpx.AsyncClient

    async def collect(self) -> None:
        """Have the latest checkpoint cosigned, unless it is already."""
        last_cosigned = await asyncio.to_thread(self.store.latest, self.witness.key)
        old_size = Checkpoint.unverified(last_cosigned[0]).size if last_cosigned else 0
        checkpoint = await asyncio.to_thread(self.log.checkpoint)
        size = Checkpoint.unverified(checkpoint).size
        if old_size == size:
            return
        status, text = await self._submit(old_size, size, checkpoint)
        if status == 409 and re.fullmatch(f"(?:{DECIMAL})\n", text) and int(text) != old_size:
            status, text = await self._submit(int(text), size, checkpoint)
        if status in (409, 422):
            raise VerificationFailed("it has cosigned another history of this log, and refuses")
        if status != 200:
            raise Unavailable(f"it answered {status}: {text[:200].strip()}")
        signed = Note.parse(checkpoint)
        cosignatures = [
            signature
            for signature in Note.parse(f"-\n\n{text}").signatures
            if signature.claims(self.witness.key)
        ]
        note = Note(signed.text, (*signed.signatures, *cosignatures[:1]))
        if not cosigned_at(note, self.witness.key):
            raise VerificationFailed("its answer is not signed with the key in the policy")
        await asyncio.to_thread(self.store.add, self.witness.key, str(note))

    async def _submit(self, old: int, size: int, checkpoint: str) -> tuple[int, str]:
        """Send the checkpoint with a consistency proof. Returns the answer's status and text."""
        if old > size:
            raise VerificationFailed(f"it has cosigned {old} records, and this log has {size}")
        proof = await asyncio.to_thread(self.log.prove_consistency, old, size) if old else []
        request = AddCheckpoint(old, proof, checkpoint)
        url = f"{(self.witness.url or '').rstrip('/')}/add-checkpoint"
        body = b""
        try:
            async with (
                asyncio.timeout(_TIMEOUT),
                self.http.stream("POST", url, content=str(request)) as response,
            ):
                async for chunk in response.aiter_raw():
                    if len(body := body + chunk) > MAX_MESSAGE_BYTES:
                        raise Unavailable("its answer is past the limit of 64 KiB")
        except (httpx.HTTPError, httpx.InvalidURL, TimeoutError) as error:
            raise Unavailable(f"no answer: {str(error) or type(error).__name__}") from None
        return response.status_code, body.decode(errors="replace")


@dataclass(frozen=True)
class Witnesses:
    """All the witnesses that the gateway asks to cosign, and the latest error of each."""

    log: SignedLog
    store: Cosignatures
    asked: Sequence[Witness]
    # By witness key: why the latest request to that witness failed.
    troubles: dict[str, str] = field(default_factory=dict)

    async def collect(self, interval: float) -> None:
        """Collect cosignatures until cancelled. Each witness has its own task, so that a slow one
        delays no other.
        """
        try:
            async with asyncio.TaskGroup() as tasks:
                for witness in self.asked:
                    tasks.create_task(self._collect_forever(witness, interval))
        finally:
            self.troubles.clear()

    async def standing(self, gateways: StatusByInstance) -> list[Standing]:
        """Report how much of the log each witness has cosigned.

        Only the gateway that asks the witnesses knows their errors, so these are also read from the
        statuses in `gateways`.

        `age_seconds` is the age of the witness's last cosignature, which grows in an idle log too.
        `lag_seconds` is the age of the oldest record that it has not cosigned, or 0, and is the
        figure to alert on.
        """
        reported = (status.get("troubles", {}) for status in gateways.values() if status)
        troubles = {
            key: why for by_key in (*reported, self.troubles) for key, why in by_key.items()
        }
        return [
            await asyncio.to_thread(self._standing, witness, troubles) for witness in self.asked
        ]

    async def _collect_forever(self, witness: Witness, interval: float) -> None:
        unproxied = {f"all://{host}": None for host in ("127.0.0.1", "localhost", "[::1]")}
        headers, key = {"Accept-Encoding": "identity"}, str(witness.key)
        async with httpx.AsyncClient(timeout=_TIMEOUT, mounts=unproxied, headers=headers) as http:
            while True:
                try:
                    await Collector(self.log, self.store, witness, http).collect()
                    self.troubles.pop(key, None)
                except DeedlogError as error:
                    if self.troubles.get(key) != (trouble := printable(error)):
                        logger.warning("the witness %s: %s", witness.key.name, trouble)
                    self.troubles[key] = trouble
                await asyncio.sleep(interval)

    def _standing(self, witness: Witness, troubles: Mapping[str, str]) -> Standing:
        last_cosigned, now = self.store.latest(witness.key), datetime.now(UTC)
        size = Checkpoint.unverified(last_cosigned[0]).size if last_cosigned else 0
        time = cosigned_at(Note.parse(last_cosigned[0]), witness.key) if last_cosigned else None
        first_unseen = self.log.record(size) if size < self.log.size() else None
        waiting_since = times.parse(first_unseen.header.recorded_at) if first_unseen else now
        return {
            "name": witness.key.name,
            "key": str(witness.key),
            "size": size,
            "time": times.normalise(time) if time else None,
            "age_seconds": max(0, (now - time).total_seconds()) if time else None,
            "lag_seconds": max(0, (now - waiting_since).total_seconds()),
            "error": troubles.get(str(witness.key)),
        }
