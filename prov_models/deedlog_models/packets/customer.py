"""What of an episode's text was meant for its customer. The `user` view shows no other.

There are three such texts: a goal that the sender stated, `for_customer` on a start, a decision or
an end, and the reason in the answer to an appeal. Two rules hold for them:

- Only the source that heads the episode writes for its customer. A reviewer answers appeals.
- Where an episode has several subjects, a text is shown only to the one subject that its own event
  names. So in an episode of Anna and Ben, a decision with `subjects: ["anna"]` is shown on Anna's
  link, and the goal on neither's.
"""

import re
from collections.abc import Collection

from deedlog.format.ownership import heading_starts, sender_of
from deedlog.format.records import Record
from deedlog.format.subjects import listed_subjects
from deedlog_models.episodes.grounds import is_traced
from deedlog_models.episodes.model import EpisodeGraph, Node

FOR_CUSTOMER = "for_customer"
# A reader of traces or transcripts sets this beside a goal that it did not take from a prompt.
GOAL_IS_STATED = "goal_is_stated"
_CARRIERS = ("episode.started", "decision", "episode.ended")
_TRANSCRIPT_STEP = re.compile(r"m\d+")
_FUNCTION_NAME = re.compile(r"[A-Za-z]{1,30}(?:[_.-]{1,2}(?:[A-Za-z]{1,30}|v\d)){0,7}")


def is_function_name(name: str) -> bool:
    """Whether a tool's name is one that code would have, and so is safe to show an outsider.

    A span's own name, which may stand in for a tool's, often holds an id, a person or a query.
    """
    return bool(_FUNCTION_NAME.fullmatch(name))


class CustomerTexts:
    """The texts of one episode that one reader may be shown."""

    def __init__(self, episode: EpisodeGraph, reader: Collection[str] = ()) -> None:
        """`reader` holds the names of the subject who reads, where the token says who that is."""
        self._episode = episode
        self._reader = set(reader)
        self._start = episode.start.record if episode.start else episode.records[0]
        starts = heading_starts(episode.records)
        self._start_indexes = {start.index for start in starts}
        self.carriers = [
            node
            for node in episode.nodes.values()
            if node.event.type in _CARRIERS and self.is_from_head(node.record)
        ]
        speaking = [node for node in self.carriers if _text(node.data.get(FOR_CUSTOMER))]
        naming = [*starts, *(node.record for node in (*speaking, *episode.answers.values()))]
        # A traced run outlives its erased start only if it joined several people's traces.
        is_joint = any(start.content is None and start.event.quotes for start in starts)
        self.has_several_subjects = is_joint or len(set().union(*map(listed_subjects, naming))) > 1

    def is_from_head(self, record: Record) -> bool:
        if record.event.type == "episode.started":
            return record.index in self._start_indexes
        # The bridge takes what its end tells the customer from the heads' spans alone.
        is_bridges_end = record.event.type == "episode.ended" and bool(record.event.facts)
        return is_bridges_end or sender_of(record) == sender_of(self._start)

    def goal(self) -> str:
        start = self._episode.start
        if not start or "goal" in start.event.inferred:
            return ""
        if self._was_read_from_prompts() and start.data.get(GOAL_IS_STATED) is not True:
            return ""
        return self.text_of(start, "goal")

    def text_of(self, node: Node, key: str) -> str:
        """The text under this key, or nothing if it may be another subject's."""
        named = listed_subjects(node.record)
        if self.has_several_subjects and not (len(named) == 1 and named <= self._reader):
            return ""
        return _text(node.data.get(key))

    def _was_read_from_prompts(self) -> bool:
        if is_traced(self._episode):
            return True
        own = (record for record in self._episode.records if self.is_from_head(record))
        is_numbered = any(_TRANSCRIPT_STEP.match(record.event.id) for record in own)
        return is_numbered and self._start.event.id.partition("~")[0] == "start"


def _text(value: object) -> str:
    """A text, or a list of texts. Anything else is not plain words, and is left out."""
    texts = value if isinstance(value, list) else [value]
    return "; ".join(text for text in texts if isinstance(text, str)).strip()
