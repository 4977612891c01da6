"""Checks the signatures of many events at once, on several cores.

It is the offline verifier's own check. Ed25519 libraries differ on odd signatures, and one that
only the ledger accepted would fail every later audit.
"""

import os
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

from deedlog.format.statements import Submission, is_signed_statement
from deedlog.receipts import Receipt

_AT_ONCE = 256
_WORTH_A_THREAD = 16
_THREADS = min(4, os.cpu_count() or 1)


class SignatureChecker:
    """Verifies the signatures of submissions in groups, on a small pool of threads."""

    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(_THREADS, "signatures")

    def close(self) -> None:
        self._pool.shutdown()

    def check(self, given: Iterable[Submission | Receipt]) -> Iterator[Submission | Receipt]:
        """Yield the events in order, with `verified` set on those whose signature is valid."""
        given = iter(given)
        while group := list(islice(given, _AT_ONCE)):
            if signed := [item for item in group if isinstance(item, Submission) and item.key]:
                thread_count = min(_THREADS, len(signed) // _WORTH_A_THREAD)
                shared = iter(signed)  # so a thread that gets no core holds up no other
                others = [self._pool.submit(_verify, shared) for _ in range(1, thread_count)]
                _verify(shared)
                for other in others:
                    other.result()
            yield from group


def _verify(submissions: Iterator[Submission]) -> None:
    for submission in submissions:
        if submission.key and submission.signature:
            submission.verified = is_signed_statement(
                submission.statement, submission.key, submission.signature
            )
