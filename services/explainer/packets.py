"""Wires packets to the log and the bus: one for each evaluation, and the gate's verdicts."""

import asyncio
from typing import Any

from deedlog.errors import Refused
from deedlog.events import Head
from deedlog.format.records import Record
from deedlog.http.remote import RemoteLog
from deedlog.log import Log, about
from ledger.sqlite.reader import Reader
from prov_models.gate.integrity import Prover
from prov_models.gate.making import Maker
from prov_models.gate.policy import GatePolicy
from prov_models.packets.facts import Factors, Packet
from prov_models.packets.questions import GateQuestion
from prov_models.questions import AboutEpisode
from services.explainer.follower import check_size
from services.explainer.packet_settings import PacketSettings
from services.runtime.bus import Bus
from services.runtime.conclusions import Conclusions

_RECORDING_SECONDS = 20


class Packets:
    def __init__(self, settings: PacketSettings, log: Log, conclusions: Conclusions) -> None:
        factors = Factors(**settings.model_dump(include=set(Factors.model_fields)))
        self._log = log
        self._maker = Maker(log, prover(log), GatePolicy.load(settings.gate_policy), factors)
        self._conclusions = conclusions

    async def register(self, bus: Bus) -> None:
        await bus.answer("gate", GateQuestion, self._judge)
        await bus.answer("packet", AboutEpisode, self._facts)

    async def apply(self, records: list[Record]) -> None:
        evaluated = dict.fromkeys(
            of.episode
            for event in (record.event for record in records if record.event.type == "evaluation")
            for of in event.evidence
            if isinstance(of, Head) and about(of.episode) == event.episode
        )
        await self._record(*evaluated)

    async def _record(self, *names: str) -> None:
        if names:
            due = await asyncio.to_thread(lambda: list(filter(None, map(self._maker.due, names))))
            await self._conclusions.record(due)

    async def _facts(self, asked: AboutEpisode) -> dict[str, Any]:
        """Record the packet that is due, if the follower has not yet. Else a provisional one."""
        await check_size(self._log, asked.size)
        await self._record(asked.episode)
        if packet := await asyncio.to_thread(Packet.holding, self._log, asked.episode):
            return {"index": packet.record and packet.record.index, "facts": None}
        facts = await asyncio.to_thread(self._maker.provisional, asked.episode)
        return {"index": None, "facts": facts.model_dump(mode="json")}

    async def _judge(self, asked: GateQuestion) -> dict[str, Any]:
        """No verdict is given unless it is recorded."""
        await check_size(self._log, asked.size)
        facts, event = await asyncio.to_thread(self._maker.release, asked.episode, asked)
        receipts = await self._conclusions.record([event], _RECORDING_SECONDS)
        if not receipts:
            raise Refused(
                "the verdict could not be recorded, so the gate stays closed: "
                "the ledger is retired, or the output is past the limit of an event"
            )
        verdict = {"head": facts.head, "index": receipts[0].index, "passed": facts.gate.passed}
        return {"episode": asked.episode} | verdict | {"gate": facts.gate.to_json()}


def prover(log: Log) -> Prover:
    """Proofs come from where the records do: the ledger's files, or a gateway."""
    if isinstance(log, RemoteLog):
        return log.proof
    assert isinstance(log, Reader)
    return lambda index: str(log.prove_inclusion(index))
