"""Measures how much of a cone each party did, and how much depends on it. Neither is blame."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from deedlog.answers.attribution import Contribution
from deedlog_models.attribution.cone import Cone
from deedlog_models.episodes.model import EventRef, Party


def dependence(cone: Cone) -> dict[Party, float]:
    """Each party's Shapley value, in steps, of "how many steps could run with only these parties".

    A step runs only if all the parties of it and its ancestors are there. That is a unanimity
    game, which those parties split equally, and the Shapley value of a sum is the sum of values.

    Each event hangs under its input with the most parties. A party is credited only where it
    joins such a branch, with the weight of all below, so a long chain costs linear time.
    """
    parties = list(dict.fromkeys(step.party for step in cone.steps))
    number = {party: at for at, party in enumerate(parties)}
    needs: dict[EventRef | None, int] = {None: 0}
    above: dict[EventRef, EventRef | None] = {}
    for place, node in cone.nodes.items():
        inputs = cone.inputs[place]
        needs[place] = 1 << number[node.party] if node.is_step else 0
        for parent in inputs:
            needs[place] |= needs[parent]
        above[place] = max(inputs, key=lambda parent: needs[parent].bit_count(), default=None)

    values = dict.fromkeys(parties, 0.0)
    below: dict[EventRef | None, float] = defaultdict(float)
    for place, node in reversed(list(cone.nodes.items())):
        weight = below[place] + (1 / needs[place].bit_count() if node.is_step else 0)
        below[above[place]] += weight
        for at in _bits(needs[place] ^ needs[above[place]]):
            values[parties[at]] += weight
    return values


def _bits(mask: int) -> Iterator[int]:
    """The positions of the bits that are set in `mask`, the highest first."""
    while mask:
        yield (highest := mask.bit_length() - 1)
        mask ^= 1 << highest


def contribution(cone: Cone) -> Contribution:
    """Each agent's, role's, team's and party's share of a cone, and the calls to each tool."""
    steps = Counter(step.party for step in cone.steps)
    values = dependence(cone)
    total = len(cone.steps)

    def rows(*fields: str) -> list[Any]:
        groups = defaultdict(list)
        for party in steps:
            groups[tuple(getattr(party, field) for field in fields)].append(party)
        unsorted_rows: list[dict[str, Any]] = [
            dict(zip(fields if len(fields) > 1 else ["name"], key, strict=True))
            | {
                "steps": (count := sum(steps[party] for party in group)),
                "share": count / total,
                "dependence": min(1.0, sum(values[party] for party in group) / total),
            }
            for key, group in sorted(
                groups.items(), key=lambda pair: [name or "" for name in pair[0]]
            )
        ]
        return sorted(unsorted_rows, key=lambda row: -row["steps"])

    actions = [step for step in cone.steps if step.event.type == "tool"]
    calls = Counter(action.event.name for action in actions)
    failures = Counter(call.event.name for call in actions if call.failed and not call.is_halted)
    return {
        "agents": rows("agent"),
        "roles": rows("role"),
        "teams": rows("team"),
        "parties": rows(*Party._fields),
        "tools": [
            {"name": name, "steps": count, "failures": failures[name], "share": count / total}
            for name, count in sorted(calls.items(), key=lambda pair: (-pair[1], pair[0] or ""))
        ],
    }
