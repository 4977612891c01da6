"""Builds evaluations, either as answers or as the events that record them."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

from deedlog.answers.evaluation import Evaluation
from deedlog.format import times
from deedlog.format.acts import Thresholds
from deedlog.log import Log, about
from deedlog_models.episodes.assembly import Episodes
from deedlog_models.episodes.gists import task_of
from deedlog_models.episodes.model import EpisodeGraph
from deedlog_models.evaluation.checked import CheckedRun, has_concern
from deedlog_models.evaluation.evaluations import METHOD, RecordedEvaluation, assess, to_json
from deedlog_models.evaluation.history import MIN_SUCCESSES, success_of
from deedlog_models.evaluation.thresholds import ThresholdHistory


def evaluate(
    episodes: Episodes, name: str, thresholds: Thresholds, alike: Sequence[str] = ()
) -> Evaluation:
    """What the evaluation route would answer, with `index` None since nothing is recorded."""
    episode = episodes.get(name)
    now = times.parse(episode.records[-1].header.recorded_at)
    return to_json(episode, assess(episodes.log, episode, thresholds, alike)[0], None, now)


def evaluate_all(
    episodes: Episodes, names: Collection[str], thresholds: Thresholds
) -> dict[str, Evaluation]:
    """Evaluate several episodes, with those of one inferred task as each other's history."""
    tasks, successes = {}, defaultdict(list)
    for episode in map(episodes.get, names):
        tasks[episode.name] = task = task_of(episode.start.record if episode.start else None)
        success = success_of(episode) if task else None
        if success and not has_concern(episodes.log, episode.name, episodes.log.size()):
            successes[task].append((success.actions, episode.head, episode.name))
    alike: dict[str | None, list[str]] = {
        task: [name for *_, name in sorted(runs)[:MIN_SUCCESSES]]
        for task, runs in successes.items()
    }
    return {
        name: evaluate(episodes, name, thresholds, alike.get(tasks[name], ())) for name in names
    }


def evaluation_event(
    log: Log,
    episode: EpisodeGraph,
    thresholds: ThresholdHistory,
    earlier: RecordedEvaluation | None,
    alike: Sequence[str] = (),
    checked: CheckedRun | None = None,
) -> dict[str, Any]:
    """Evaluate an episode, and build the event that records that and supersedes `earlier`."""
    evaluation, evidence = assess(log, episode, thresholds, alike, checked)
    # The same records may have been evaluated before, when those runs were not yet proposed.
    how = "-alike" * ("task_inferred" in evaluation["flags"])
    # Or when the checks found something else in them.
    is_again = earlier and earlier.facts["as_of"] >= evaluation["as_of"]
    if earlier and is_again and earlier.facts.get("concerns") != evaluation["concerns"]:
        how += f"-after-{earlier.record.index}"
    return {
        "episode": about(episode.name),
        "id": f"evaluation-v{METHOD}{how}-{evaluation['as_of']}",
        "type": "evaluation",
        "supersedes": earlier.record.event.id if earlier else None,
        "facts": evaluation,
        "evidence": [head.model_dump() for head in evidence],
    }
