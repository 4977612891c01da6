"""Why a trace made no episode. Only a code is kept, since what a span says is content."""

from enum import IntEnum

from deedlog_services.formats.spans import strays
from deedlog_services.formats.spans.reading import Kind, Reading
from deedlog_services.formats.spans.span import Span

SCHEMA = """
-- The traces that have been looked at and made no episode, and how many have each sign.
CREATE TABLE IF NOT EXISTS idle (
    trace TEXT PRIMARY KEY, sign INTEGER NOT NULL, idx INTEGER NOT NULL
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS idle_by_sign ON idle (sign, idx);
CREATE TABLE IF NOT EXISTS idle_counts (sign INTEGER PRIMARY KEY, traces INTEGER NOT NULL);
CREATE TRIGGER IF NOT EXISTS idle_added AFTER INSERT ON idle BEGIN
    INSERT INTO idle_counts VALUES (new.sign, 1) ON CONFLICT DO UPDATE SET traces = traces + 1;
END;
CREATE TRIGGER IF NOT EXISTS idle_removed AFTER DELETE ON idle BEGIN
    UPDATE idle_counts SET traces = traces - 1 WHERE sign = old.sign;
END;
CREATE TRIGGER IF NOT EXISTS idle_placed AFTER INSERT ON placed BEGIN
    DELETE FROM idle WHERE trace = new.trace;
END;
"""


class WorkSign(IntEnum):
    """How much a span looks like agents' work. A trace has the greatest sign of its spans."""

    NONE = 0
    UNKNOWN = 1
    LIKELY = 2
    SURE = 3


REASONS = {
    WorkSign.NONE: "They hold only HTTP, database, queue or set-up spans. "
    "If agents ran, turn on their framework's instrumentation.",
    WorkSign.UNKNOWN: "No span is an agent, a model call or a tool call in a convention that "
    "Deedlog reads.",
    WorkSign.LIKELY: "Spans look like agents' work, but follow no convention that Deedlog reads. "
    "Name their attributes in a file for the setting `mapping`, and run `deedlog reread`.",
    WorkSign.SURE: "They have a workflow's or an agent's span, but no step could be made of it. "
    "Export the model and tool calls too, and see the bridge's log.",
}


def sign_of(span: Span, said: Reading) -> WorkSign:
    if said.kind is not Kind.PLUMBING:
        return WorkSign.SURE
    if said.is_known:
        return WorkSign.NONE
    if strays.looks_like_work(span):
        return WorkSign.LIKELY
    return WorkSign.NONE if strays.is_transport(span) else WorkSign.UNKNOWN
