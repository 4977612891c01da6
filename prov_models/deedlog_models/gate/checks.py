"""The gate's checks. Each is a plain function of an episode and its rule."""

from collections.abc import Iterable, Sequence
from fractions import Fraction
from itertools import islice
from typing import Any

from deedlog.answers.gate import Check
from deedlog.events import Artifact
from deedlog_models.concerns.standing import kinds_that_count
from deedlog_models.episodes.grounds import is_told
from deedlog_models.episodes.model import EpisodeGraph
from deedlog_models.episodes.sources import RetrievedSources, cited_by
from deedlog_models.evaluation import cohorts
from deedlog_models.evaluation.metrics import has_input_and_output
from deedlog_models.gate import policy
from deedlog_models.gate.agreement import agreement
from deedlog_models.gate.concerns import FoundConcerns
from deedlog_models.gate.population import CohortMember
from deedlog_models.packets import readiness

_MAX_EVIDENCE = 20
_NOT_IN_TRACES = ("plan", "beliefs")  # no trace or transcript has a place for these


def _check(
    name: str,
    rule: policy.CheckRule,
    passed: bool | None,
    code: str,
    value: float | None = None,
    evidence: Iterable[int] = (),
    **figures: Any,
) -> Check:
    return Check(
        name=name,
        mode=rule.mode,
        passed=passed,
        value=value,
        threshold=getattr(rule, "threshold", None),
        code=code,
        figures=figures,
        evidence=list(islice(dict.fromkeys(evidence), _MAX_EVIDENCE)),
    )


def completeness(episode: EpisodeGraph, rule: policy.Completeness, is_proposed: bool) -> Check:
    """The mean, over the required fields, of how much of each is filled.

    Only records under a checkpoint are ever read, so what has none counts as not filled.
    """
    types = {step.event.type for step in episode.steps}
    planned = "plan" in types or bool(episode.start and episode.start.event.steps is not None)
    shown = {call.index: has_input_and_output(call) for call in episode.of_type("tool")}
    calls_without_io = [index for index, is_shown in shown.items() if not is_shown]
    nodes_with_gaps = [
        node.index for node in episode.nodes.values() if node.missing or node.event.dropped
    ]
    filled: dict[str, Sequence[bool]] = {
        "intent": [readiness.has_intent(episode)],
        "plan": [planned] if shown or planned else [],
        "tool_io": list(shown.values()),
        "trace": [bool(episode.steps) and not nodes_with_gaps],
        "outcome": [is_proposed or readiness.has_outcome(episode)],
        "beliefs": [bool(types & {"belief", "decision"})],
        "memory": ["memory" in types],
        "policies": ["policy" in types],
        "declarations": [
            step.declaration is not None and not readiness.undeclared(step)
            for step in episode.steps
        ],
    }
    unmeetable = _NOT_IN_TRACES if is_told(episode) else ()
    excused = [
        field
        for field in rule.fields
        if field in unmeetable and filled[field] and not any(filled[field])
    ]
    required = (field for field in rule.fields if filled[field] and field not in excused)
    shares = {field: Fraction(sum(filled[field]), len(filled[field])) for field in required}
    if not shares:
        return _check("completeness", rule, None, "nothing_required")
    score = float(sum(shares.values()) / len(shares))
    lacking = [name for name, share in shares.items() if share < 1]
    evidence = [*calls_without_io * ("tool_io" in shares), *nodes_with_gaps * ("trace" in shares)]
    code, passed = "incomplete" if lacking else "complete", score >= rule.threshold
    figures = {"required": list(shares), "lacking": lacking}
    figures |= {"not_applicable": excused} if excused else {}
    return _check("completeness", rule, passed, code, score, evidence, **figures)


def integrity(
    episode: EpisodeGraph, rule: policy.CheckRule, faults: Sequence[tuple[str, int]]
) -> Check:
    """Pass if `faults`, the kinds and indexes that `integrity.faults` found, is empty."""
    if faults:
        kinds, records = zip(*faults, strict=True)
        return _check("integrity", rule, False, "altered", None, records, faults=sorted({*kinds}))
    signed = sum(record.header.key is not None for record in episode.records)
    figures: dict[str, Any] = {"records": len(episode.records), "signatures": signed}
    return _check("integrity", rule, True, "intact", **figures)


def plan_agreement(episode: EpisodeGraph, rule: policy.AgreementRule, is_proposed: bool) -> Check:
    """Check that the executed tools follow the planned ones closely enough.

    A result may be put to the gate before the plan's last steps, such as the one that sends it.
    """
    if (found := agreement(episode, is_proposed and not episode.has_ended)) is None:
        return _check("plan_agreement", rule, None, "no_plan")
    passed = found.value >= rule.threshold
    figures = {"common": found.common, "planned": found.planned, "executed": found.executed}
    return _check("plan_agreement", rule, passed, "compared", found.value, found.plans, **figures)


def citation_faithfulness(
    episode: EpisodeGraph, rule: policy.Faithfulness, proposed: Sequence[Artifact]
) -> Check:
    """Check the share of cited artifacts, `proposed` included, that the episode retrieved."""
    name, sources, nodes = (
        "citation_faithfulness",
        RetrievedSources([episode]),
        episode.nodes.values(),
    )
    cited = {*proposed, *(artifact for node in nodes for artifact in cited_by(node))}
    if not (ids := {artifact.id for artifact in cited}):
        return _check(name, rule, None, "nothing_cited")
    found = len(ids.difference(sources.lacking(cited)))
    at_fault = [node.index for node in nodes if sources.lacking(cited_by(node))]
    value = found / len(ids)
    passed = value >= rule.threshold
    return _check(name, rule, passed, "cited", value, at_fault, retrieved=found, cited=len(ids))


def policy_violations(episode: EpisodeGraph, rule: policy.CheckRule) -> Check:
    """Pass if every policy violation in the episode has been recovered from."""
    violations = [step for step in episode.failures if step.event.type == "policy"]
    left = [step.index for step in violations if step.id not in episode.recoveries]
    code = "violated" if violations else "no_violation"
    figures = {"open": len(left), "violations": len(violations)}
    return _check("policy_violations", rule, not left, code, None, left, **figures)


def concerns(rule: policy.CheckRule, found: FoundConcerns) -> Check:
    """Pass if neither the run nor the proposed output has a concern that counts."""
    of_run = [concern for concern in found.of_run or () if concern["state"] != "dismissed"]
    if not (of_run or found.of_output):
        if found.of_run is None:
            return _check("concerns", rule, None, "not_checked")
        return _check("concerns", rule, True, "no_concern", dismissed=len(found.of_run))
    evidence = (index for concern in of_run for index in (concern["seen"], concern["began"]))
    figures = {"of_run": kinds_that_count(of_run), "of_output": list(found.of_output)}
    return _check("concerns", rule, False, "concerns", None, evidence, **figures)


def parity(
    episode: EpisodeGraph, rule: policy.Parity, size: int, members: Sequence[CohortMember]
) -> Check:
    """Check the gap in success rate between cohorts.

    It compares runs of the same task or all of the ledger's, as `rule.within` says. With `auto` it
    tries the task first.
    """
    start = episode.start
    if start is None or (own := cohorts.cohort_of(start.record)) is None:
        return _check("parity", rule, None, "no_cohort")
    task = start.event.task
    scopes = ["task"] * (task is not None) + ["ledger"] if rule.within == "auto" else [rule.within]
    for within in scopes:
        peers = (member for member in members if within == "ledger" or member.task == task)
        found = cohorts.groups((member.cohort, member.outcome) for member in peers)
        large = [group for group in found if group.n >= rule.min_group]
        if (gap := cohorts.gap(large)) is not None and any(group.cohort == own for group in large):
            low, high = large[0], large[-1]
            figures: dict[str, Any] = {"within": within, "size": size, "groups": len(large)}
            figures |= {"small_groups": len(found) - len(large), "min_group": rule.min_group}
            figures |= {"lowest_ok": low.ok, "lowest_n": low.n}
            figures |= {"highest_ok": high.ok, "highest_n": high.n}
            return _check("parity", rule, gap <= rule.threshold, "gap", gap, **figures)
    return _check("parity", rule, None, "too_few", min_group=rule.min_group, size=size)
