"""The tools. Each docstring is what the assistant reads."""

from collections.abc import Callable
from functools import wraps
from inspect import getdoc
from typing import Annotated, Any

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field

from deedlog import __version__
from deedlog.answers.trends import ClockName, Dimension
from deedlog.client import Client
from deedlog.errors import DeedlogError, InvalidInput
from deedlog.format import strictjson
from deedlog_models.rdf.terms import PREFIXES
from deedlog_services.assistant.bounding import NOTICE, bounded

_Episode = Annotated[str, Field(description="An episode's id, or a trace's.")]
_When = Annotated[str | None, Field(description="A date or time, such as 2026-01-31.")]
_Clock = Annotated[
    ClockName,
    Field(description="`event`: when runs happened. `recorded`: when they reached the ledger."),
]
_ABOUT = (
    "Deedlog is a ledger of what AI agents did. An episode is one run. A claim whose `basis` is "
    f"`inferred` is a guess, and should be reported as one. In every answer, {NOTICE}"
)
_OF_A_FAULT = (
    "episode",
    "outcome",
    "concerns",
    "trouble",
    "fault",
    "seen",
    "note",
    "suspects",
    "odds",
    "altered",
)
_OF_AN_EVENT = (
    "id",
    "type",
    "agent",
    "team",
    "name",
    "status",
    "error_type",
    "supersedes",
    "erased",
    "data",
)
_RESULT_BYTES = 1 << 20


class Tools:
    """The read-only tools that an assistant can call. Each public method is one tool."""

    def __init__(self, ledger: Client) -> None:
        self._ledger = ledger

    def find(
        self, text: str, since: _When = None, until: _When = None, clock: _Clock = "event"
    ) -> Any:
        """Find the first 20 episodes whose ids or content hold a text, such as an order number.
        Start here if you have no episode's id."""
        return list(self._ledger.find(text, since=since, until=until, clock=clock, limit=20))

    def show(
        self,
        episode: _Episode,
        start: Annotated[int, Field(ge=0)] = 0,
        count: Annotated[int, Field(ge=1, le=50)] = 20,
    ) -> Any:
        """Show an episode's outcome and agents, and `count` of its events from number `start` on.
        Ask for fewer events to see more of each."""
        found: dict[str, Any] = dict(self._ledger.episode(episode))
        events = found.pop("events")
        del found["conclusions"], found["inferences"]
        shown = [
            {key: event[key] for key in _OF_AN_EVENT if key in event}
            for event in events[start : start + count]
        ]
        return found | {"events_in_all": len(events), "events": shown}

    def attribute(self, episode: _Episode, assume_bad: bool = False) -> Any:
        """Say where an episode's harm was seen, at which agent's step it began, and why, with the
        other suspects. Read `concerns` first: each is a sign, with passages, that the run went
        wrong even if it raised no error. A `weak` suspect is only a place to read, and must not be
        called the cause. Set `assume_bad` if the result is wrong though the run shows no failure.
        """
        found: dict[str, Any] = dict(self._ledger.attribution(episode, assume_bad=assume_bad))
        return {name: found[name] for name in _OF_A_FAULT}

    def value_lineage(self, episode: _Episode, value: str) -> Any:
        """Follow a value in an episode, such as 42.50 or ORD-17, back to the step that it came
        from, and say whether it was given, observed, copied, computed, altered or unsourced."""
        return self._ledger.value_lineage(episode, value)

    def failures(
        self,
        since: _When = None,
        until: _When = None,
        clock: _Clock = "event",
        team: str | None = None,
        task: str | None = None,
    ) -> Any:
        """List the 20 largest groups of like failures, each with the agent and tool at fault, its
        count, whether it is new or rising, and its five latest episodes. Groups with `concern` hold
        runs with like concerns, which are inferred and are counted apart from failures."""
        found = self._ledger.failures(
            since=since, until=until, clock=clock, team=team, task=task, limit=20
        )
        groups = [
            {**group, "episodes": group["episodes"][:5], "trend": group["trend"][-7:]}
            for group in found["groups"]
        ]
        return {**found, "groups": groups}

    def compare(
        self,
        by: Dimension = "model",
        since: _When = None,
        until: _When = None,
        clock: _Clock = "event",
        team: str | None = None,
        task: str | None = None,
    ) -> Any:
        """Compare success, failures, tokens, cost and duration by model, version, prompt,
        environment or week. Only the differences in `changes` are beyond chance."""
        return self._ledger.compare(by, since=since, until=until, clock=clock, team=team, task=task)

    def sparql(self, query: str) -> Any:
        """Run a SELECT or ASK query, with a LIMIT, on the W3C PROV graph of agents, steps and
        artifacts. The graph holds no content. Its prefixes:"""
        headers = {"Accept": "application/sparql-results+json"}
        body = bytearray()
        with self._ledger.stream(
            "POST", "/sparql", data={"query": query}, headers=headers
        ) as answer:
            for chunk in answer.iter_bytes():
                if len(body := body + chunk) > _RESULT_BYTES:
                    raise InvalidInput("the result is past 1 MiB; give the query a LIMIT")
        found = strictjson.loads(bytes(body))
        if "results" not in found:
            return found
        return [
            {name: term["value"] for name, term in row.items()}
            for row in found["results"]["bindings"]
        ]


class _StrictServer(MCPServer[Any]):
    """An MCP server that rejects arguments which a tool does not take.

    A filter that is ignored would give a wrong figure, so an unknown argument is an error.
    """

    async def call_tool(self, name: str, arguments: dict[str, Any], context: Any = None) -> Any:
        for tool in await self.list_tools():
            known = tool.input_schema["properties"]
            if tool.name == name and not known.keys() >= arguments.keys():
                raise ToolError(f"{name} takes only these arguments: {', '.join(known)}")
        return await super().call_tool(name, arguments, context)


def server(ledger: Client) -> MCPServer[Any]:
    """Build the MCP server, with one tool for each public method of `Tools`."""
    mcp_server = _StrictServer(
        "deedlog", instructions=_ABOUT, version=__version__, log_level="WARNING"
    )
    tools, hints = Tools(ledger), ToolAnnotations(read_only_hint=True, open_world_hint=False)
    prefixes = " ".join(f"PREFIX {name}: <{space}>" for name, space in PREFIXES.items())
    for name in (attribute for attribute in vars(Tools) if not attribute.startswith("_")):
        tool = getattr(tools, name)
        about = " ".join((getdoc(tool) or "").split()) + f" {prefixes}" * (name == "sparql")
        mcp_server.tool(name, description=about, annotations=hints, structured_output=False)(
            _answering(tool)
        )
    return mcp_server


def _answering(tool: Callable[..., Any]) -> Callable[..., str]:
    @wraps(tool)
    def answer(**asked: Any) -> str:
        try:
            return bounded(tool(**asked))
        except DeedlogError as error:
            raise ToolError(str(error)[:1000]) from None

    return answer
