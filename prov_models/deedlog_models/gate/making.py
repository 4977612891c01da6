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
from deedlog_models.gate.policy import GatePolicy
from deedlog_models.gate.population import Population
from deedlog_models.packets.facts import METHOD, HeldPacket
from deedlog_models.packets.resources import resources
from deedlog_models.parts import pick
from deedlog_models.questions import Proposal

_AGENTS = 12  # with the longest names there are, the envelope still has room


class Maker:
    def __init__(
        self, log: Log, prove: integrity.Prover, policy: GatePolicy, factors: Factors
    ) -> None:
        self._log = log
        self._prove = prove
        self._policy = policy
        self._factors = factors
        self._population = Population(log)
        self._charters = Charters()

    def due(self, name: str) -> dict[str, Any] | None:
        """The packet of the episode's latest evaluation, unless the log has it already."""
        evaluation = evaluations.Recorded.latest(self._log, name)
        if evaluation is None or HeldPacket.holding(self._log, name):
            return None
        scored, index = evaluation.facts, evaluation.record.index
        scores = pick(Scores, {**scored, "index": index})
        facts = self._outcome(Episodes(self._log, size=scored["as_of"] + 1), name, scores)
        # A newer method may have evaluated the same records again.
        is_again = (evaluation.record.event.supersedes or "").endswith(f"-{facts['as_of']}")
        id = f"packet-v{METHOD}-{facts['as_of']}" + f"-{index}" * is_again
        return _event(name, id, facts, [index, index])

    def provisional(self, name: str) -> Facts:
        """The facts of an episode that has not ended. They are never recorded."""
        return self._outcome(Episodes(self._log), name, None)

    def release(self, name: str, proposal: Proposal) -> tuple[Facts, dict[str, Any]]:
        """The verdict on a proposed outcome. Each request is an event of its own."""
        facts = self._facts(Episodes(self._log), name, proposal)
        facts |= {"kind": "release", "outcome": proposal.status}
        event = _event(name, f"gate-v{METHOD}-{facts['head']}-{secrets.token_hex(8)}", facts)
        proposed = proposal.model_dump(include={"output", "cites"}, exclude_defaults=True)
        # A result repeats what the episode holds, so it is erased with any of that.
        return facts, event | ({"data": proposed, "quotes": event["evidence"]} if proposed else {})

    def _outcome(self, episodes: Episodes, name: str, scores: Scores | None) -> Facts:
        inquiry = Inquiry(episodes, name)
        agents = contribution(inquiry.cone)["agents"]
        if fault := next((pick(Fault, it.to_json(inquiry.cone)) for it in inquiry.suspects), None):
            fault["guessed"] = [each for each in ("agent", "status") if each in fault["guessed"]]
        who = Attribution(agents=agents[:_AGENTS], other_agents=len(agents[_AGENTS:]), fault=fault)
        return self._facts(episodes, name, None) | {"evaluation": scores, "attribution": who}

    def _facts(self, episodes: Episodes, name: str, proposal: Proposal | None) -> Facts:
        episode = episodes.get(name)
        return Facts(
            method=METHOD,
            kind="outcome",
            head=episode.head,
            as_of=episodes.log.size() - 1,
            outcome=episode.outcome,
            gate=self._gate(episode, proposal),
            resources=resources(episode.steps, episode.end, self._factors),
            evaluation=None,
            attribution=None,
        )

    def _gate(self, episode: EpisodeGraph, proposal: Proposal | None) -> Gate:
        rules, cites = self._policy.rules, proposal.cites if proposal else ()
        faults = list(integrity.faults(self._log, episode, self._prove, self._charters))
        has_cohort = episode.start and cohort_of(episode.start.record)
        size, members = self._population.now() if has_cohort else (0, [])
        made = (
            checks.completeness(episode, rules.completeness, proposal is not None),
            checks.integrity(episode, rules.integrity, faults),
            checks.plan_agreement(episode, rules.plan_agreement),
            checks.citation_faithfulness(episode, rules.citation_faithfulness, cites),
            checks.policy_violations(episode, rules.policy_violations),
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
