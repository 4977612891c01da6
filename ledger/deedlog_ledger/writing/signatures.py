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
    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(_THREADS, "signatures")

    def close(self) -> None:
        self._pool.shutdown()

    def check(self, given: Iterable[Submission | Receipt]) -> Iterator[Submission | Receipt]:
        """The same events in the same order, with `verified` set on those that are well signed."""
        given = iter(given)
        while group := list(islice(given, _AT_ONCE)):
            if signed := [each for each in group if isinstance(each, Submission) and each.key]:
                ways = min(_THREADS, len(signed) // _WORTH_A_THREAD)
                shared = iter(signed)  # so a thread that gets no core holds up no other
                others = [self._pool.submit(_verify, shared) for _ in range(1, ways)]
                _verify(shared)
                for other in others:
                    other.result()
            yield from group


def _verify(submissions: Iterator[Submission]) -> None:
    for each in submissions:
        if each.key and each.signature:
            each.verified = is_signed_statement(each.statement, each.key, each.signature)
