"""An episode that is being recorded."""

import asyncio
import os
import time
from concurrent.futures import Future
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, Self

from deedlog.answers.explanations import Precedent, UnnamedPrecedent
from deedlog.errors import DeedlogError
from deedlog.events import STOPPED, is_step
from deedlog.recording import baggage, scope
from deedlog.recording.agent import Agent
from deedlog.recording.call import Block, error_type_of, is_failure
from deedlog.recording.channel import generation
from deedlog.recording.fields import Artifacts, Named, Step, as_name, split
from deedlog.recording.flow import Flow
from deedlog.recording.gate import Verdict, proposal
from deedlog.recording.tally import NotRecorded
from deedlog.recording.values import plain, text_of

if TYPE_CHECKING:
    from deedlog.recording.recorder import Recorder

_GUESSED = ["parents"]


@dataclass(frozen=True)
class Advice:
    """The ledger's assessment of a running episode, and how a precedent recovered."""

    pei: float | None  # the actions that advanced the plan, over the actions so far
    mode: Literal["strategic", "tactical"]
    recovery: list[str] | None  # the tools with which the precedent recovered from this failure
    precedent: Precedent | UnnamedPrecedent | None
    failure_type: str | None = None  # of the latest failure that is still open
    memory: str = "ready"  # if not, having no precedent says nothing about whether one exists

    @classmethod
    def from_json(cls, answer: dict[str, Any]) -> Self:
        return cls(**{name: answer[name] for name in cls.__dataclass_fields__ if name in answer})


class Episode(Named, Block):
    """One run of a task, in which agents record their events.

    `Recorder.episode`, `resume` or `reopen` makes one. Any thread or task may record in it.
    """

    def __init__(self, recorder: "Recorder", name: str, origin: list[Any]) -> None:
        self.name: str = recorder._redacted(name)
        self._recorder = recorder
        self._flow = Flow(origin)
        self._agents: dict[str, Agent] = {}
        self._ended_by: int | None = None  # the process whose `with` block is to end it
        self._unreported = 0  # dropped events that no kept event has owned up to yet
        self._dropped = 0

    def __enter__(self) -> Self:
        scope.enter(self, self, None, None)
        return self

    def __exit__(self, kind: object, error: BaseException | None, _: object) -> None:
        scope.leave(self)
        if self._ended_by != generation():
            return
        if error is not None and error_type_of(error) == STOPPED:
            self.end(error_type=STOPPED)
        elif is_failure(error):
            self.end("error", error_type=type(error).__name__, data={"error": text_of(error)})
        else:
            self.end()

    def __repr__(self) -> str:
        return f"Episode({self.name!r})"

    def agent(
        self, name: object, *, role: object = None, team: object = None, on_behalf_of: object = None
    ) -> Agent:
        """An agent in a capacity. With only a name, it is the one last made by that name."""
        known = self._agents.get(as_name(name))
        if known and role is None and team is None and on_behalf_of is None:
            return known
        agent = Agent(self, name, role=role, team=team, on_behalf_of=on_behalf_of)
        self._agents[agent.name] = agent
        return agent

    def end(
        self,
        status: Literal["ok", "error"] | None = None,
        *,
        output: object = None,
        score: float | None = None,
        for_customer: str | None = None,
        **fields: Any,
    ) -> Step:
        """Record the end. Without a `status`, the outcome is unknown until a review gives one."""
        self._ended_by = None
        given = {"status": status, "output": output, "score": score, "for_customer": for_customer}
        return self._record("episode.ended", {}, given | fields)

    def baggage(self, parent: Step | None = None) -> str:
        """A W3C `baggage` header for `Recorder.resume`.

        It names `parent`; by default the call that is running, or else the latest step.
        """
        parent = parent or scope.enclosing(self)
        ids = [parent.id] if parent else self._flow.following() or self._flow.origin
        return baggage.write(
            self.name, next((step_id for step_id in ids[::-1] if isinstance(step_id, str)), None)
        )

    def advice(self, timeout: float = 30) -> Advice:
        """Wait for the receipts so far, then ask how the episode stands and how to recover."""
        return Advice.from_json(self.ask("advice", timeout=timeout))

    async def advice_async(self, timeout: float = 30) -> Advice:
        return Advice.from_json(await self.ask_async("advice", timeout=timeout))

    def gate(
        self,
        output: object = None,
        *,
        status: Literal["ok", "error"] = "ok",
        cites: Artifacts | None = None,
        timeout: float = 30,
    ) -> Verdict:
        """Wait for the receipts so far, then put a result to the gate before releasing it.

        It fails closed: without a recorded verdict, the answer is false and `error` says why.
        """
        asked = proposal(self.name, status, output, cites)
        try:
            return Verdict.from_json(self.ask("gate", timeout=timeout, **asked))
        except DeedlogError as error:
            return Verdict.closed(error)

    async def gate_async(
        self,
        output: object = None,
        *,
        status: Literal["ok", "error"] = "ok",
        cites: Artifacts | None = None,
        timeout: float = 30,
    ) -> Verdict:
        asked = proposal(self.name, status, output, cites)
        try:
            return Verdict.from_json(await self.ask_async("gate", timeout=timeout, **asked))
        except DeedlogError as error:
            return Verdict.closed(error)

    def ask(self, query: str, *, timeout: float = 30, **parameters: object) -> Any:
        """Wait for the receipts so far, then put the bus's `query.<query>` about this episode.

        Raises `NotRecorded` rather than get an answer about an episode with events missing.
        """
        return self._ask(query, timeout, parameters).result()

    async def ask_async(self, query: str, *, timeout: float = 30, **parameters: object) -> Any:
        return await asyncio.wrap_future(self._ask(query, timeout, parameters))

    def _ask(self, query: str, timeout: float, parameters: dict[str, object]) -> Future[Any]:
        if self._dropped:
            error = NotRecorded(f"the outbox dropped {self._dropped:,} events of {self.name!r}")
            error.dropped = self._dropped
            raise error
        question = self._recorder._redacted(plain(parameters)) | {"episode": self.name}
        return self._recorder._channel().submit(lambda sender: sender.ask(query, question, timeout))

    def _start(self, fields: dict[str, Any]) -> None:
        _, event = self._draft("episode.started", {}, fields)
        self._flow.origin = event.get("parents", [])
        self._ended_by = generation()
        self._add(event)

    def _record(self, type: str, party: dict[str, str], fields: dict[str, Any]) -> Step:
        flow, event = self._draft(type, party, fields)
        self._add(event)
        if is_step(event["type"]):
            flow.finish(event["id"], event["parents"])
        return Step(self.name, event["id"])

    def _draft(
        self, type: str, party: dict[str, str], fields: dict[str, Any]
    ) -> tuple[Flow, dict[str, Any]]:
        """An event with its id and parents filled in, and the flow that it belongs to."""
        envelope, data = split(fields, self.name)
        own = {"episode": self.name, "id": os.urandom(8).hex(), "type": as_name(type)}
        event: dict[str, Any] = own | party | envelope
        call = scope.enclosing(self)
        flow = call._flow if call else self._flow
        if "parents" not in event and is_step(event["type"]):
            if previous := flow.following():
                event["parents"], event["inferred"] = previous, _GUESSED
            else:
                event["parents"] = flow.origin
        if data:
            event["data"] = data
        return flow, event

    def _begin(self, if_interrupted: dict[str, Any]) -> int:
        recorder = self._recorder
        return recorder._channel().outbox.begin(recorder._encode(if_interrupted))

    def _add(self, event: dict[str, Any], call: int = 0) -> None:
        event.setdefault("time", time.time_ns())
        if missed := self._unreported:
            self._unreported -= missed
            event["dropped"] = missed
        recorder = self._recorder
        if not recorder._channel().outbox.add(recorder._encode(event), call):
            self._unreported += missed + 1
            self._dropped += 1
