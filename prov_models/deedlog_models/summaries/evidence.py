"""Counts what an episode adds to the period report and to its agents' readiness figures."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import cast

from deedlog.answers.gate import Amount
from deedlog.format.records import Record
from deedlog_models.episodes.assembly import Episodes
from deedlog_models.episodes.model import EpisodeGraph, total
from deedlog_models.evaluation.cohorts import cohort_of
from deedlog_models.packets.facts import HeldPacket
from deedlog_models.packets.readiness import BadReads, recorded_by, undeclared
from deedlog_models.packets.resources import NO_FACTORS, UNITS, resources
from deedlog_models.summaries.counts import Counts


def count_volume(counts: Counts, episode: EpisodeGraph, concluded: Sequence[Record]) -> None:
    records = episode.records
    packets = (HeldPacket.of(record).facts for record in concluded if record.event.type == "packet")
    asked = [facts["gate"]["passed"] for facts in packets if facts["kind"] == "release"]
    counts.add(
        "volume",
        records=len(records),
        signed=sum(record.header.signature is not None for record in records),
        steps=len(episode.steps),
        failures=len(episode.failures),
        dropped=sum(record.event.dropped or 0 for record in records),
        ended=episode.has_ended,
        reviewed=any(node.is_verdict for node in episode.nodes.values()),
        released=asked.count(True),
        refused=asked.count(False),
    )
    cohort = cohort_of(episode.start.record if episode.start else None)
    if cohort and episode.outcome != "unknown":
        counts.add("cohort", json.dumps(cohort), **{episode.outcome: 1})


def count_gate(counts: Counts, packet: HeldPacket) -> None:
    gate = packet.facts["gate"]
    counts.add("gate", gate["policy"], **{"passed" if gate["passed"] else "failed": 1})
    if packet.record and not gate["passed"]:
        counts.example("gate", gate["policy"], index=packet.record.index)
    for check in gate["checks"]:
        failure = "warned" if check["mode"] == "warn" else "failed"
        result = {True: "passed", None: "not_applicable", False: failure}[check["passed"]]
        counts.add("check", check["name"], **{result: 1})


def count_resources(
    counts: Counts,
    episode: EpisodeGraph,
    packet: HeldPacket | None,
    costs: Mapping[str, float | None],
) -> None:
    used = (
        packet.facts["resources"] if packet else resources(episode.steps, episode.end, NO_FACTORS)
    )
    for name in UNITS:
        amount = cast(dict[str, Amount], used)[name]
        if amount["value"] is None and name == "cost_usd":
            value, partial = total(costs.values()), None in costs.values()
            amount = Amount(value=value, basis="estimated", partial=partial)
        if amount["value"] is not None:
            counts.add(
                "resource", name, partial=amount["partial"], **{amount["basis"]: amount["value"]}
            )


def count_readiness(counts: Counts, episodes: Episodes, episode: EpisodeGraph) -> None:
    by_agent = defaultdict(list)
    for step in episode.steps:
        by_agent[step.event.agent].append(step)
        if undeclared(step):
            key = "undeclared", step.event.agent, step.event.type, step.event.name
            counts.add(*key, uses=1)
            counts.example(*key, index=step.index)
    for agent, steps in by_agent.items():
        declared = max((step.declaration.index for step in steps if step.declaration), default=None)
        counts.add(
            "readiness", agent, episodes=1, declaration=declared, **recorded_by(episode, steps)
        )
    for read in BadReads(episodes).among(episode.steps):
        counts.add("bad_read", read["read"]["agent"], json.dumps(read), count=1)
