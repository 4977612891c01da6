"""The cosigned checkpoints that witnesses gave.

They prove age and cannot be made again, so a backup must hold them.
"""

from collections.abc import Iterable

from deedlog.proofs import Checkpoint
from deedlog.tlog.notes import VerifierKey
from deedlog_ledger.folder import Folder
from deedlog_ledger.opening import storage_of
from deedlog_ledger.storage import ANY_SIZE, CosignedRow


class Cosignatures:
    """Stores and looks up the cosigned checkpoints of one origin."""

    def __init__(self, folder: Folder, origin: str) -> None:
        self._storage = storage_of(folder)
        self._origin = origin

    def add(self, witness: VerifierKey, note: str) -> None:
        """Keep a checkpoint that bears this witness's cosignature. The first for a size stays."""
        size = Checkpoint.unverified(note).size
        self._storage.add_cosigned([CosignedRow(self._origin, str(witness), size, note)])

    def earliest(self, indexes: Iterable[int], size: int) -> list[str]:
        """Each witness's first checkpoint, up to `size`, that covers each of these records."""
        find = self._storage.find_cosigned
        found = (find(self._origin, range(index + 1, size + 1), last=False) for index in indexes)
        return list(
            dict.fromkeys(note for notes_by_witness in found for note in notes_by_witness.values())
        )

    def latest(self, witness: VerifierKey | None = None) -> list[str]:
        """The last checkpoint of each witness, or of this one."""
        found = self._storage.find_cosigned(self._origin, range(ANY_SIZE), last=True)
        return [note for key, note in found.items() if not witness or key == str(witness)]
