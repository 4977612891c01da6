"""Which notices are news."""

from collections.abc import Container, Iterable

from deedlog.answers.trends import Notice


def untold(notices: Iterable[Notice], told: Container[str]) -> list[Notice]:
    """Those that have not been told, and that none before them covers."""
    found, covered = [], set[str]()
    for notice in notices:
        if notice["id"] not in told and notice["id"] not in covered:
            found.append(notice)
            covered.update(notice["covers"])
    return found
