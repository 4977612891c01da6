"""The witness's rules, in the order of c2sp.org/tlog-witness, and its memory of each log.

A checkpoint is on disk before its cosignature is given, so no restart lets a fork through.
"""

import logging
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

from deedlog.errors import InvalidInput, Misconfigured, VerificationFailed
from deedlog.io.files import write_atomically
from deedlog.proofs import Checkpoint
from deedlog.tlog import merkle
from deedlog.tlog.cosignatures import cosign, witness_key
from deedlog.tlog.notes import Note, VerifierKey
from deedlog.tlog.witnessing import SIZE_TYPE, AddCheckpoint
from ledger.folder import Folder

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class WitnessReply:
    status: int
    text: str
    media_type: str = "text/plain"


class Cosigner:
    def __init__(self, folder: Folder, name: str, logs: Sequence[VerifierKey]) -> None:
        """The witness in `folder`, whose key is made on first use. The caller holds its lock."""
        self._signer = folder.key_or_new("witness")
        self.key = witness_key(name, self._signer)
        self._folder = folder
        self._logs = logs
        self._lock = threading.Lock()
        self._latest = {log.name: self._recall(log.name) for log in logs}

    def add_checkpoint(self, body: bytes) -> WitnessReply:
        try:
            request = AddCheckpoint.parse(body.decode(errors="surrogateescape"))
            note, new = Note.parse(request.checkpoint), Checkpoint.unverified(request.checkpoint)
        except InvalidInput as error:
            return WitnessReply(400, f"{error}\n")
        if new.origin not in self._latest:
            return WitnessReply(404, "this witness does not know that log\n")
        try:
            note.verify(key for key in self._logs if key.name == new.origin)
        except VerificationFailed as error:
            return WitnessReply(403, f"{error}\n")
        if request.old > new.size:
            return WitnessReply(400, "the old size is past the checkpoint's\n")
        with self._lock:
            if refusal := self._refusal(request, self._latest[new.origin], new):
                return refusal
            write_atomically(self._file("logs", new.origin), request.checkpoint.encode())
            self._latest[new.origin] = new
            cosignature = cosign(note.text, self.key.name, self._signer, int(time.time()))
            return WitnessReply(200, str(cosignature))

    def _refusal(
        self, request: AddCheckpoint, old: Checkpoint, new: Checkpoint
    ) -> WitnessReply | None:
        conflict = WitnessReply(409, f"{old.size}\n", SIZE_TYPE)
        if new.size == old.size and new.root != old.root:
            self._keep_fork(request.checkpoint, old)
            return conflict
        if request.old != old.size:
            return conflict
        try:
            if old.size:
                merkle.verify_consistency(old.size, new.size, request.proof, old.root, new.root)
            elif request.proof:
                raise VerificationFailed("the proof from size 0 must be empty")
        except VerificationFailed as error:
            logger.warning("refused %s at size %d: %s", new.origin, new.size, error)
            return WitnessReply(
                422, f"the checkpoint does not extend the one cosigned last: {error}\n"
            )
        return None

    def _keep_fork(self, note: str, old: Checkpoint) -> None:
        """Two signed roots for one size prove to anyone that the log forked."""
        if old.size:
            path = self._file("forks", old.text)
            write_atomically(path, self._file("logs", old.origin).read_bytes() + note.encode())
            logger.warning("%s signed two roots at size %d; see %s", old.origin, old.size, path)

    def _recall(self, origin: str) -> Checkpoint:
        path = self._file("logs", origin)
        if not path.exists():
            return Checkpoint(origin, 0, merkle.EMPTY_ROOT)
        try:
            return Checkpoint.unverified(path.read_bytes().decode(errors="surrogateescape"))
        except InvalidInput as error:
            raise Misconfigured(f"{path}, this witness's memory, is damaged: {error}") from None

    def _file(self, part: str, name: str) -> Path:
        return self._folder.part(part) / sha256(name.encode()).hexdigest()
