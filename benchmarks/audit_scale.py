"""An audit of a ledger's files, in a new process so that its memory is its own."""

import multiprocessing
from typing import NamedTuple

from benchmarks.measuring import peak_mb, seconds
from deedlog.format.charter import Charter
from deedlog_ledger.folder import Folder
from deedlog_ledger.sqlite.audit import audit_folder
from deedlog_ledger.sqlite.reader import Reader


class Cost(NamedTuple):
    seconds: float
    peak_mb: float


def audit(folder: Folder) -> Cost:
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(_measure, (folder,))


def _measure(folder: Folder) -> Cost:
    key = Charter.read(Reader(folder.database)).log_key
    return Cost(seconds(audit_folder, folder, key), peak_mb())
