"""Wires packets to the log and the bus: one for each evaluation, and the gate's verdicts."""

import asyncio
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from deedlog.answers.gate import Factors, GateAnswer, PacketFound
from deedlog.errors import InvalidInput, Misconfigured, Refused
from deedlog_models.attribution.weight import is_heavy
from deedlog_models.gate.concerns import find_concerns
from deedlog_models.gate.making import PacketBuilder, responsibility
from deedlog_models.gate.policy import GatePolicy
from deedlog_models.packets.facts import HeldPacket, in_words
from deedlog_models.parts import pick
from deedlog_models.questions import AboutEpisode, GateQuestion
from deedlog_services.explainer.linker import Linker
from deedlog_services.explainer.settings import ExplainerSettings
from deedlog_services.runtime.following.analyser import Analyser
from deedlog_services.runtime.following.conclusions import ConclusionRecorder
from deedlog_services.runtime.following.follower import check_size

_RECORDING_SECONDS = 20
_MAX_POLICY_BYTES = 1 << 20


class PacketRecorder:
    """Builds and records explanation packets, and answers the `packet` and `gate` queries."""

    def __init__(
        self,
        settings: ExplainerSettings,
        analyser: Analyser,
        conclusions: ConclusionRecorder,
        linker: Linker,
    ) -> None:
        policy, factors = read_policy(settings.gate_policy), pick(Factors, dict(settings))
        self._analyser = analyser
        self._log = analyser.log
        self._builder = PacketBuilder(analyser.log, analyser.store.proof, policy, factors)
        self._conclusions = conclusions
        self._linker = linker

    async def record_unless_heavy(self, names: Iterable[str]) -> list[str]:
        """Record the packets that are due, together. Returns the heavy episodes that were left."""
        events: list[dict[str, Any]] = []
        heavy: list[str] = []

        def build() -> None:
            for name in names:
                if not (evaluation := self._builder.evaluation_without_packet(name)):
                    continue
                if is_heavy(self._log, name):
                    heavy.append(name)
                else:
                    events.append(self._builder.outcome(name, evaluation))

        await asyncio.to_thread(build)
        await self._conclusions.record(events)
        return heavy

    async def record(self, name: str) -> None:
        """Record one episode's packet, if it is due, however heavy the episode is."""
        if evaluation := await asyncio.to_thread(self._builder.evaluation_without_packet, name):
            size = evaluation.facts["as_of"] + 1
            who = await self._analyser.run(name, responsibility, name, size)
            event = await asyncio.to_thread(self._builder.outcome, name, evaluation, who)
            await self._conclusions.record([event])

    async def find(self, asked: AboutEpisode) -> PacketFound:
        """Find an episode's packet, first recording it if it is due. If none is recorded, return
        the facts of a provisional one.
        """
        await check_size(self._log, asked.size)
        if await self._linker.is_current():
            await self.record(asked.episode)
        if packet := await asyncio.to_thread(HeldPacket.holding, self._log, asked.episode):
            return {"index": packet.record.index if packet.record else None, "facts": None}
        size = await asyncio.to_thread(self._log.size)
        who = await self._analyser.run(asked.episode, responsibility, asked.episode, size)
        found = await self._analyser.run(asked.episode, find_concerns, asked.episode, size)
        facts = await asyncio.to_thread(self._builder.provisional, asked.episode, size, who, found)
        return {"index": None, "facts": facts}

    async def judge(self, asked: GateQuestion) -> GateAnswer:
        """Run the gate's checks and record the verdict. No verdict is given unless it is
        recorded.
        """
        await check_size(self._log, asked.size)
        await self._linker.is_current()  # a concern may have begun in an earlier episode
        name, size = asked.episode, await asyncio.to_thread(self._log.size)
        found = await self._analyser.run(name, find_concerns, name, size, asked.output)
        facts, event = await asyncio.to_thread(self._builder.release, name, asked, size, found)
        receipts = await self._conclusions.record([event], _RECORDING_SECONDS)
        if not receipts:
            raise Refused(
                "the verdict could not be recorded, so the gate stays closed: "
                "the ledger is retired, or the output is past the limit of an event"
            )
        gate, head, index = in_words(facts["gate"]), facts["head"], receipts[0].index
        passed = gate["passed"]
        return GateAnswer(episode=asked.episode, head=head, index=index, passed=passed, gate=gate)


def read_policy(path: Path | None) -> GatePolicy:
    """Read the gate's policy from a file, or return the default policy if there is no path."""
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
