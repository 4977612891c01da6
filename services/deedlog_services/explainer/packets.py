"""Wires packets to the log and the bus: one for each evaluation, and the gate's verdicts."""

import asyncio
from pathlib import Path
from typing import TYPE_CHECKING

from deedlog.answers.gate import Factors, PacketFound, Ruling
from deedlog.errors import InvalidInput, Misconfigured, Refused
from deedlog.events import Head
from deedlog.format.records import Record
from deedlog.log import about
from deedlog_ledger.store import SignedLog
from deedlog_models.gate.making import Maker
from deedlog_models.gate.policy import GatePolicy
from deedlog_models.packets.facts import HeldPacket, in_words
from deedlog_models.parts import pick
from deedlog_models.questions import AboutEpisode, GateQuestion
from deedlog_services.explainer.aside import Aside
from deedlog_services.explainer.follower import Linker, check_size
from deedlog_services.explainer.settings import ExplainerSettings
from deedlog_services.runtime.following.conclusions import Conclusions
from deedlog_services.runtime.lanes import is_long

if TYPE_CHECKING:
    from deedlog.http.remote import RemoteLog

_RECORDING_SECONDS = 20
_MAX_POLICY_BYTES = 1 << 20


class Packets:
    def __init__(
        self,
        settings: ExplainerSettings,
        log: "SignedLog | RemoteLog",
        conclusions: Conclusions,
        linker: Linker,
        aside: Aside,
    ) -> None:
        factors = pick(Factors, dict(settings))
        self._log = log
        self._maker = Maker(log, log.proof, read_policy(settings.gate_policy), factors)
        self._conclusions = conclusions
        self._linker = linker
        self._aside = aside

    async def apply(self, records: list[Record]) -> None:
        evaluated = {
            of.episode: record.index
            for record in records
            if record.event.type == "evaluation"
            for of in record.event.evidence
            if isinstance(of, Head) and about(of.episode) == record.event.episode
        }
        for name in await asyncio.to_thread(
            lambda: [it for it in evaluated if is_long(self._log, it)]
        ):
            self._aside.add(name, evaluated.pop(name))
        await self.record(*evaluated)

    async def record(self, *names: str) -> None:
        if names:
            due = await asyncio.to_thread(lambda: list(filter(None, map(self._maker.due, names))))
            await self._conclusions.record(due)

    async def find(self, asked: AboutEpisode) -> PacketFound:
        """Record the packet that is due, if the follower has not yet. Else a provisional one."""
        await check_size(self._log, asked.size)
        if await self._linker.is_current():
            await self.record(asked.episode)
        if packet := await asyncio.to_thread(HeldPacket.holding, self._log, asked.episode):
            return {"index": packet.record.index if packet.record else None, "facts": None}
        facts = await asyncio.to_thread(self._maker.provisional, asked.episode)
        return {"index": None, "facts": facts}

    async def judge(self, asked: GateQuestion) -> Ruling:
        """No verdict is given unless it is recorded."""
        await check_size(self._log, asked.size)
        facts, event = await asyncio.to_thread(self._maker.release, asked.episode, asked)
        receipts = await self._conclusions.record([event], _RECORDING_SECONDS)
        if not receipts:
            raise Refused(
                "the verdict could not be recorded, so the gate stays closed: "
                "the ledger is retired, or the output is past the limit of an event"
            )
        gate, head, index = in_words(facts["gate"]), facts["head"], receipts[0].index
        passed = gate["passed"]
        return Ruling(episode=asked.episode, head=head, index=index, passed=passed, gate=gate)


def read_policy(path: Path | None) -> GatePolicy:
    if path is None:
        return GatePolicy.parse()
    try:
        with path.open("rb") as file:
            if len(raw := file.read(_MAX_POLICY_BYTES + 1)) > _MAX_POLICY_BYTES:
                raise InvalidInput("it is past the limit of 1 MiB")
        return GatePolicy.parse(raw)
    except (OSError, InvalidInput) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        raise Misconfigured(f"the gate's policy {path} cannot be used: {reason}") from None
