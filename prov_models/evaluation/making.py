"""Evaluations as answers, and as the events that record them."""

from typing import Any

from deedlog.answers.evaluation import Evaluation
from deedlog.format import times
from deedlog.format.charter import Thresholds
from deedlog.log import Log, about
from prov_models.episodes.assembly import Episodes
from prov_models.episodes.model import EpisodeGraph
from prov_models.evaluation.evaluations import METHOD, Recorded, assess, to_json
from prov_models.evaluation.thresholds import ThresholdHistory


def evaluate(episodes: Episodes, name: str, thresholds: Thresholds) -> Evaluation:
    """What the evaluation route would answer, with `index` None since nothing is recorded."""
    episode = episodes.get(name)
    now = times.parse(episode.records[-1].header.recorded_at)
    return to_json(episode, assess(episodes.log, episode, thresholds)[0], None, now)


def evaluation_event(
    log: Log, episode: EpisodeGraph, thresholds: ThresholdHistory, earlier: Recorded | None
) -> dict[str, Any]:
    evaluation, evidence = assess(log, episode, thresholds)
    return {
        "episode": about(episode.name),
        "id": f"evaluation-v{METHOD}-{evaluation['as_of']}",
        "type": "evaluation",
        "supersedes": earlier.record.event.id if earlier else None,
        "facts": evaluation,
        "evidence": [head.model_dump() for head in evidence],
    }
