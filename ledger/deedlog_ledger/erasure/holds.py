"""Which legal hold, if any, keeps a record's content from being erased."""

from collections.abc import Mapping
from functools import lru_cache

from deedlog.format.acts import Hold
from deedlog.format.ownership import is_heading_start, read_heading_starts
from deedlog.format.records import Record
from deedlog.format.subjects import subjects_of
from deedlog.log import LEDGER_EPISODE, Log, Selection, about
from deedlog_ledger.erasure.citations import Citations
from deedlog_ledger.erasure.search import is_start_with_subjects


class Holds:
    """Finds the legal hold that covers a record or an episode.

    A hold on an episode covers its conclusions and traces. Answers are cached, so use it for one
    state of the log only.
    """

    def __init__(self, log: Log, in_force: Mapping[str, Hold]) -> None:
        self._log = log
        self._in_force = in_force
        self._citations = Citations(log)
        self._periods = {id: hold for id, hold in in_force.items() if hold.kind == "period"}
        self._episodes: dict[str, str] = {}
        self._subjects: dict[str, str] = {}
        for id, hold in in_force.items():
            if hold.episode:
                self._episodes |= {hold.episode: id, about(hold.episode): id}
            elif hold.kind == "subject" and (record := log.find(LEDGER_EPISODE, id)):
                self._subjects |= dict.fromkeys(subjects_of(record), id)
        self._over_run = lru_cache(4096)(self._find_hold_on_run)

    def over(self, record: Record) -> str | None:
        """The id of a hold that keeps this record from being erased, or None."""
        if not self._in_force:
            return None
        if is_start_with_subjects(record) and is_heading_start(self._log, record):
            return self.within(record.event.episode)
        return self._hold_on_record(record)

    def _hold_on_record(self, record: Record) -> str | None:
        event = record.event
        if event.episode == LEDGER_EPISODE and event.id in self._in_force:
            return event.id  # it would be void without its subject
        for id, hold in self._periods.items():
            recorded_at = record.header.recorded_at
            if (hold.since or "") <= recorded_at and (
                hold.until is None or recorded_at < hold.until
            ):
                return id
        by_run = map(self._over_run, sorted(self._citations.runs_of(record)))
        return (
            self._episodes.get(event.episode)
            or self._by_subject(record)
            or next(filter(None, by_run), None)
        )

    def within(self, episode: str) -> str | None:
        """The id of a hold that covers this episode or any of its content, or None."""
        if not self._in_force:
            return None
        records = self._log.scan(Selection(episode=episode))
        found = (self._hold_on_record(record) for record in records if record.content is not None)
        return self._episodes.get(episode) or next(filter(None, found), None)

    def _find_hold_on_run(self, episode: str) -> str | None:
        if episode in self._episodes or not self._subjects:
            return self._episodes.get(episode)
        starts = read_heading_starts(self._log, episode)
        return next(filter(None, map(self._by_subject, starts)), None)

    def _by_subject(self, record: Record) -> str | None:
        named = subjects_of(record) & self._subjects.keys() if self._subjects else ()
        return self._subjects[min(named)] if named else None
