"""Filters out the notices that have already been sent."""

from collections.abc import Container, Iterable

from deedlog.answers.trends import Notice


def untold(notices: Iterable[Notice], told: Container[str]) -> list[Notice]:
    """The notices whose ids are not in `told`, and that no earlier one of the result covers."""
    found, covered = [], set[str]()
    for notice in notices:
        if notice["id"] not in told and notice["id"] not in covered:
            found.append(notice)
            covered.update(notice["covers"])
    return found
