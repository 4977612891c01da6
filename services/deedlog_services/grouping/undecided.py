"""Counts the scores that decide no outcome. No name is kept, since what a span says is content."""

from collections.abc import Sequence

from deedlog_services.formats import outcomes
from deedlog_services.formats.spans import scores
from deedlog_services.formats.spans.span import Span

SCHEMA = """
CREATE TABLE IF NOT EXISTS undecided (
    idx INTEGER PRIMARY KEY, trace TEXT NOT NULL, scores INTEGER NOT NULL
);
CREATE INDEX IF NOT EXISTS undecided_by_trace ON undecided (trace);
CREATE TABLE IF NOT EXISTS undecided_total (id INTEGER PRIMARY KEY, scores INTEGER NOT NULL);
CREATE TRIGGER IF NOT EXISTS undecided_added AFTER INSERT ON undecided BEGIN
    INSERT INTO undecided_total VALUES (0, new.scores)
    ON CONFLICT DO UPDATE SET scores = scores + new.scores;
END;
CREATE TRIGGER IF NOT EXISTS undecided_removed AFTER DELETE ON undecided BEGIN
    UPDATE undecided_total SET scores = scores - old.scores;
END;
-- The traces that were imported with rules of their own. The import named what those leave open.
CREATE TABLE IF NOT EXISTS ruled (trace TEXT PRIMARY KEY) WITHOUT ROWID;
"""
TOTAL_AND_LATEST = """SELECT total.scores, trace, idx FROM undecided, undecided_total AS total
    WHERE idx = (SELECT max(idx) FROM undecided)"""
NOTE = """INSERT INTO undecided SELECT ?1, ?2, ?3
    WHERE NOT EXISTS (SELECT 1 FROM ruled WHERE trace = ?2)"""


def count_in(span: Span, rules: Sequence[outcomes.OutcomeRule]) -> int:
    """How many of a span's scores mean nothing by themselves, and are named by no rule."""
    given = scores.given_in((span.id, span.parent), span.name, span.attributes, span.events)
    return sum(not (score.status or score.is_ruled_by(rules)) for score, _, _ in given)
