"""Makes the facts of packets, and the events that record them. It only reads the log."""

import secrets
from typing import Any

from deedlog.answers.gate import Attribution, Factors, Facts, Fault, Gate, Scores
from deedlog.format.charters import Charters
from deedlog.log import Log, about
from deedlog_models.attribution.answer import Inquiry
from deedlog_models.attribution.contribution import contribution
from deedlog_models.episodes.assembly import Episodes
from deedlog_models.episodes.model import EpisodeGraph
from deedlog_models.evaluation import evaluations
from deedlog_models.evaluation.cohorts import cohort_of
from deedlog_models.gate import checks, integrity
from deedlog_models.gate.concerns import FoundConcerns, as_evaluated, find_concerns
from deedlog_models.gate.policy import GatePolicy
from deedlog_models.gate.population import CohortPopulation
from deedlog_models.packets.facts import METHOD, HeldPacket
from deedlog_models.packets.resources import resources
from deedlog_models.parts import pick
from deedlog_models.questions import Proposal

_AGENTS = 12  # with the longest names there are, the envelope still has room


def responsibility(log: Log, name: str, size: int) -> Attribution:
    """Who contributed to an episode and who is at fault, by the log's first `size` records."""
    inquiry = Inquiry(Episodes(log, size=size), name)
    agents = contribution(inquiry.cone)["agents"]
    fault = pick(Fault, inquiry.suspects[0].to_json(inquiry.cone)) if inquiry.suspects else None
    if fault:
        fault["guessed"] = [field for field in ("agent", "status") if field in fault["guessed"]]
    return Attribution(agents=agents[:_AGENTS], other_agents=len(agents[_AGENTS:]), fault=fault)


class PacketBuilder:
    """Works out the gate's verdict, the resources and the responsibility that a packet states."""

    def __init__(
        self, log: Log, prove: integrity.Prover, policy: GatePolicy, factors: Factors
    ) -> None:
        self._log = log
        self._prove = prove
        self._policy = policy
        self._factors = factors
        self._population = CohortPopulation(log)
        self._charters = Charters()

    def due(self, name: str) -> dict[str, Any] | None:
        """The event of the packet that the episode's latest evaluation calls for, if one is due."""
        evaluation = self.evaluation_without_packet(name)
        return self.outcome(name, evaluation) if evaluation else None

    def evaluation_without_packet(self, name: str) -> evaluations.RecordedEvaluation | None:
        """The episode's latest evaluation, unless the log has its packet already."""
        evaluation = evaluations.RecordedEvaluation.latest(self._log, name)
        return None if evaluation is None or HeldPacket.holding(self._log, name) else evaluation

    def outcome(
        self, name: str, evaluation: evaluations.RecordedEvaluation, who: Attribution | None = None
    ) -> dict[str, Any]:
        """The event that records the packet of an evaluation.

        `who` is what `responsibility` gives for the evaluated records, if that is known already.
        """
        index, size = evaluation.record.index, evaluation.facts["as_of"] + 1
        facts = self._facts(
            Episodes(self._log, size=size), name, None, as_evaluated(evaluation.facts)
        )
        facts["evaluation"] = pick(Scores, {**evaluation.facts, "index": index})
        facts["attribution"] = who or responsibility(self._log, name, size)
        # A newer method may have evaluated the same records again.
        is_again = (evaluation.record.event.supersedes or "").endswith(f"-{facts['as_of']}")
        id = f"packet-v{METHOD}-{facts['as_of']}" + f"-{index}" * is_again
        return _event(name, id, facts, [index, index])

    def provisional(
        self,
        name: str,
        size: int | None = None,
        who: Attribution | None = None,
        found: FoundConcerns | None = None,
    ) -> Facts:
        """The facts of an episode that has not ended, at a size of the log. They are never
        recorded."""
        size = size or self._log.size()
        found = found or find_concerns(self._log, name, size)
        facts = self._facts(Episodes(self._log, size=size), name, None, found)
        facts["attribution"] = who or responsibility(self._log, name, size)
        return facts

    def release(
        self,
        name: str,
        proposal: Proposal,
        size: int | None = None,
        found: FoundConcerns | None = None,
    ) -> tuple[Facts, dict[str, Any]]:
        """The verdict on a proposed outcome. Each request is an event of its own.

        `found` is what `find_concerns` gives for the log's first `size` records, if that is known.
        """
        size = size or self._log.size()
        found = found or find_concerns(self._log, name, size, proposal.output)
        facts = self._facts(Episodes(self._log, size=size), name, proposal, found)
        facts |= {"kind": "release", "outcome": proposal.status}
        event = _event(name, f"gate-v{METHOD}-{facts['head']}-{secrets.token_hex(8)}", facts)
        proposed = proposal.model_dump(include={"output", "cites"}, exclude_defaults=True)
        # A result repeats what the episode holds, so it is erased with any of that.
        return facts, event | ({"data": proposed, "quotes": event["evidence"]} if proposed else {})

    def _facts(
        self, episodes: Episodes, name: str, proposal: Proposal | None, found: FoundConcerns
    ) -> Facts:
        episode = episodes.get(name)
        facts = Facts(
            method=METHOD,
            kind="outcome",
            head=episode.head,
            as_of=episodes.log.size() - 1,
            outcome=episode.outcome,
            gate=self._gate(episode, proposal, found),
            resources=resources(episode.steps, episode.end, self._factors),
            evaluation=None,
            attribution=None,
        )
        if found.of_run is not None:
            facts["concerns"] = found.of_run
        return facts

    def _gate(self, episode: EpisodeGraph, proposal: Proposal | None, found: FoundConcerns) -> Gate:
        rules, cites = self._policy.rules, proposal.cites if proposal else ()
        faults = list(integrity.faults(self._log, episode, self._prove, self._charters))
        has_cohort = episode.start and cohort_of(episode.start.record)
        size, members = self._population.now() if has_cohort else (0, [])
        made = (
            checks.completeness(episode, rules.completeness, proposal is not None),
            checks.integrity(episode, rules.integrity, faults),
            checks.plan_agreement(episode, rules.plan_agreement, proposal is not None),
            checks.citation_faithfulness(episode, rules.citation_faithfulness, cites),
            checks.policy_violations(episode, rules.policy_violations),
            checks.concerns(rules.concerns, found),
            checks.parity(episode, rules.parity, size, members),
        )
        blocked = any(check["passed"] is False and check["mode"] == "block" for check in made)
        return Gate(passed=not blocked, policy=self._policy.digest, checks=list(made))


def _event(name: str, id: str, facts: Facts, *also: list[int]) -> dict[str, Any]:
    return {
        "episode": about(name),
        "id": id,
        "type": "packet",
        "facts": facts,
        "evidence": [{"episode": name, "head": facts["head"]}, *also],
    }
