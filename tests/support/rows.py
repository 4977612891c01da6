"""The summaries' rows over any log, with no server."""

import pytest

from deedlog.log import Selection
from deedlog_models.questions import AcrossQuestion, ListQuestion
from deedlog_services.summaries.answers import lists, parties
from deedlog_services.summaries.choosing import RowsAt
from deedlog_services.summaries.projection import update_rows
from deedlog_services.summaries.store import RowStore


def rows_of(log, store=None):
    """A `store` goes on from where it stood."""
    store, log = store or RowStore(), log.at()
    if records := list(log.scan(Selection(getattr(store, "position", 0), content=False))):
        update_rows(
            store, log, records, lambda index: pytest.fail(f"record {index} is passed over")
        )
    store.position = log.size()
    return RowsAt(store, log, "")


def across(log, **asked):
    return parties.across(rows_of(log), AcrossQuestion(**asked))


def listed(rows, **asked):
    return lists.episodes(rows, ListQuestion(**{"limit": 1000} | asked))["episodes"]


def names(rows, **asked):
    return [each["episode"] for each in listed(rows, **asked)]
