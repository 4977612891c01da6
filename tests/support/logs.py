"""Logs made by the real writer, with no server."""

from deedlog.format import strictjson
from deedlog_ledger.folder import Folder
from deedlog_ledger.sqlite.reader import Reader
from deedlog_ledger.writing.writer import Writer
from deedlog_services.formats.files.found import EventEntry, TranscriptEntry
from deedlog_services.formats.files.reading import read


def write_log(path, events, source="test"):
    """Append events to the ledger in `path`, made if need be, and return its reader."""
    folder = Folder(path)
    with Writer(folder, "main") as writer:
        [receipts] = writer.append([(source, b"\n".join(map(strictjson.dumps, events)))])
    assert [each.reason for each in receipts if each.status == "rejected"] == []
    return Reader(folder.database)


def read_events(*paths, roster=None):
    """The events that `deedlog import` would send for files that are all readable."""
    found = list(read(paths, roster or {}))
    assert all(isinstance(each, EventEntry | TranscriptEntry) for each in found), found
    return [e for each in found for e in getattr(each, "events", None) or [each.event]]
