"""Reads Agno's spans under OpenInference.

A team member's span is a sibling of the call that delegates to it, and not its child.
"""

import re

from deedlog_services.formats.spans.reading import Kind, Reading
from deedlog_services.formats.spans.span import Span

_PAUSED = ("I have tools to execute, but ", "Team run paused.")
_DELEGATES = re.compile(r"(?:delegate|transfer|forward)_task_to_members?|run_member_agents")


def read(span: Span) -> Reading | None:
    """Read Agno's agents, teams, workflows and delegations; None for another library's span."""
    if "agno" not in span.scope:
        return None
    kind, name = span.get("openinference.span.kind"), span.named("graph.node.name")
    if kind == "AGENT":
        alias = span.named("agno.agent.id", "agno.team.id")
        answer = str(span.get("output.value"))
        return Reading(
            agent=span.named("agent.name") or name,
            alias=alias,
            team=span.named("agno.team"),
            paused=answer.startswith(_PAUSED) or None,
            asks_approval=answer.endswith("need confirmation.") or None,
        )
    if kind == "CHAIN" and span.get("agno.workflow.steps_count", "agno.workflow.steps"):
        return Reading(kind=Kind.WORKFLOW, workflow=name)
    # Agno's node ids are digests, so they must not be taken for agents' names.
    return Reading(agent="", adopts=bool(_DELEGATES.fullmatch(span.named("tool.name") or "")))
