"""Reads from the log the situation that an explanation is about."""

import threading
from dataclasses import replace
from typing import Literal

from deedlog.events import Head
from deedlog.log import Log
from deedlog_models.attribution.fault.causes import mended_outage
from deedlog_models.episodes.assembly import Episodes
from deedlog_models.episodes.reviews import failed_reviews
from deedlog_models.evaluation.metrics import tool_sequence
from deedlog_models.evaluation.thresholds import ThresholdHistory
from deedlog_models.explanation.cases import Situation
from deedlog_models.explanation.triggers import Courses, EpisodeWatch, EpisodeWatches, Trigger
from deedlog_models.questions import AboutSituation


def raised(episodes: Episodes, name: str, watch: EpisodeWatch, trigger: Trigger) -> Situation:
    """The situation in which a trigger was raised in the named episode."""
    at = Head(episode=name, head=watch.head)
    found = Situation(trigger, at, watch.started, tuple(watch.tools), rejected=watch.rejected)
    return _with_retry(episodes, found)


def _with_retry(episodes: Episodes, found: Situation) -> Situation:
    """Add to the situation the retry that mended its failure, if there is one.

    The retry may have been recorded after the trigger, as happens when a trace arrives whole.
    """
    trigger = found.trigger
    failure = trigger.failure or trigger.event  # a failed call may raise the drift itself
    if not (found.at and failure and trigger.kind in ("recovery", "drift", "asked")):
        return found
    episode = episodes.get(found.at.episode)
    is_other = found.wanted_failure or failed_reviews(episode)
    return found if is_other else replace(found, mended_by=mended_outage(episode, failure.id))


class SituationReader:
    """Reads the situation of an episode as it now stands, for explanations and advice."""

    def __init__(self, log: Log, courses: Courses) -> None:
        self._log = log
        self._watches = EpisodeWatches(log, courses)
        self._lock = threading.Lock()

    def standing(
        self, name: str
    ) -> tuple[int, float | None, Literal["strategic", "tactical"], Situation]:
        """The episode's head, PEI, mode and situation, as of its latest record."""
        thresholds = ThresholdHistory(self._log)
        with self._lock:
            watch = self._watches.latest(name, thresholds)
            failure = next(reversed(watch.open_failures.values()), None)
            trigger = Trigger("asked", failure=failure, drift=watch.drift)
            at = Head(episode=name, head=watch.head)
            situation = Situation(trigger, at, watch.started)
            return watch.head, watch.pei, watch.mode(thresholds.latest), situation

    def asked(self, asked: AboutSituation) -> Situation:
        """The situation that a question asks about.

        An episode is explained by its last failure, else by its drift, else by its course.
        """
        if asked.episode is None:
            return Situation(Trigger("asked"), wanted_failure=asked.failure_type)
        standing = self.standing(asked.episode)[-1]
        assert standing.at
        # The whole log, since another episode may have reviewed this one after its head.
        episode = Episodes(self._log, content=False).get(asked.episode)
        rejected = bool(failed_reviews(episode))
        if episode.head != standing.at.head:  # it has gone on meanwhile
            episode = Episodes(self._log.at(standing.at.head + 1), content=False).get(asked.episode)
        last = episode.failures[-1].event if episode.failures else None
        found = Situation(
            Trigger("asked", None, standing.trigger.failure or last, standing.trigger.drift),
            standing.at,
            standing.has_goal,
            tool_sequence(episode),
            episode.outcome if episode.end else None,
            asked.failure_type,
            rejected,
        )
        return _with_retry(Episodes(self._log), found)
