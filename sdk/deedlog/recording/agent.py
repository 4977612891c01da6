"""One agent in one episode, with a method for each type of event."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Literal, Self, Unpack

from deedlog.recording import scope
from deedlog.recording.call import UNSET, Block, Call
from deedlog.recording.fields import Fields, Named, Step, as_name

if TYPE_CHECKING:
    from deedlog.recording.episode import Episode


class Agent(Named, Block):
    """Records the events of one agent in one episode.

    Within `with agent:`, functions marked `@recorded` are recorded in its name.
    """

    def __init__(self, episode: "Episode", name: object, **capacity: object) -> None:
        self.episode = episode
        self.name = as_name(name)
        given = {key: as_name(value) for key, value in capacity.items() if value is not None}
        self._party = {"agent": self.name} | given

    def __enter__(self) -> Self:
        scope.enter(self, self.episode, self, scope.enclosing(self.episode))
        return self

    def __repr__(self) -> str:
        return f"Agent({self.name!r})"

    def call(
        self,
        type: str,
        name: object,
        input: object = UNSET,
        *,
        output: object = UNSET,
        **fields: Unpack[Fields],
    ) -> Call:
        """Begin a step of any type, `x.*` too. Given `output` or `status`, it is over at once."""
        given = {"name": name, "input": {} if input is UNSET else input, "output": output}
        return Call(self, type, {**given, **fields})

    def tool(
        self, name: object, input: object = UNSET, *, output: object = UNSET, **f: Unpack[Fields]
    ) -> Call:
        """Begin a tool call, which is an action."""
        return self.call("tool", name, input, output=output, **f)

    def model(
        self, name: object, input: object = UNSET, *, output: object = UNSET, **f: Unpack[Fields]
    ) -> Call:
        """Begin a call to a model."""
        return self.call("model", name, input, output=output, **f)

    def retrieval(
        self, name: object, input: object = UNSET, *, output: object = UNSET, **f: Unpack[Fields]
    ) -> Call:
        """Begin a search. Name what it found in `used`."""
        return self.call("retrieval", name, input, output=output, **f)

    def plan(
        self,
        steps: Iterable[object],
        *,
        mode: Literal["strategic", "tactical"] | None = None,
        expected: Mapping[str, float] | None = None,
        rationale: object = None,
        rejected: object = None,
        **fields: Unpack[Fields],
    ) -> Step:
        """Record the tools that the agent means to call, in order."""
        reasons = {"rationale": rationale, "rejected": rejected}
        return self.event("plan", steps=steps, mode=mode, expected=expected, **reasons, **fields)

    def remember(self, key: object, value: object, **fields: Unpack[Fields]) -> Step:
        """Record a write to the memory `key`, on which later reads in any episode depend."""
        return self.event("memory", value=value, **({"generated": [key]} | dict(fields)))

    def recall(self, key: object, value: object, **fields: Unpack[Fields]) -> Step:
        """Record a read of the memory `key`, which gave `value`."""
        return self.event("memory", value=value, **({"used": [key]} | dict(fields)))

    def belief(
        self,
        text: object,
        *,
        confidence: float | None = None,
        rejected: object = None,
        **fields: Unpack[Fields],
    ) -> Step:
        """Record what the agent takes to be true."""
        return self.event("belief", text=text, confidence=confidence, rejected=rejected, **fields)

    def decision(
        self,
        text: object,
        *,
        confidence: float | None = None,
        rejected: object = None,
        for_customer: str | None = None,
        **fields: Unpack[Fields],
    ) -> Step:
        """Record what the agent chose, and in `rejected` what it did not.

        The customer reads only `for_customer`, exactly as it is written.
        """
        texts = {"text": text, "rejected": rejected, "for_customer": for_customer}
        return self.event("decision", confidence=confidence, **texts, **fields)

    def message(self, to: object, text: object, **fields: Unpack[Fields]) -> Step:
        """Record a message to one agent or several."""
        return self.event("message", to=to, text=text, **fields)

    def delegate(self, to: object, text: object = None, **fields: Unpack[Fields]) -> Step:
        """Record a handoff of work to one agent or several."""
        return self.event("delegation", to=to, text=text, **fields)

    def policy(
        self, name: object, *, passed: bool, reason: object = None, **fields: Unpack[Fields]
    ) -> Step:
        """Record a policy check. A policy that did not pass was violated, or blocked the work."""
        status = {"status": "ok" if passed else "error"}
        return self.event("policy", name=name, reason=reason, **(status | dict(fields)))

    def review(self, name: object = None, *, reason: object = None, **f: Unpack[Fields]) -> Step:
        """Record a verdict (`status`) on the `parents`, or without them on the whole episode.

        `name` may be `approval`, `override`, `appeal` or `incident`.
        """
        return self.event("review", name=name, reason=reason, **f)

    def declare(
        self,
        *,
        kind: Literal["software", "person"] = "software",
        owner: object = None,
        version: object = None,
        model: object = None,
        tools: Iterable[object] | None = None,
        policies: Iterable[object] | None = None,
        card: object = None,
    ) -> Step:
        """Record what this agent is. The declaration holds in every episode from here on."""
        details = {"owner": owner, "version": version, "model": model, "card": card}
        return self.event("agent.declared", kind=kind, tools=tools, policies=policies, **details)

    def event(self, type: str, **fields: Any) -> Step:
        """Record any event, from the fields of its envelope and the usual keys of its `data`."""
        return self.episode._record(type, self._party, fields)
