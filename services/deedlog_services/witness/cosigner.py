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
from deedlog.tlog.cosignatures import cosign, times_signed, witness_key
from deedlog.tlog.notes import ML_DSA, Note, VerifierKey
from deedlog.tlog.witnessing import SIZE_TYPE, AddCheckpoint
from deedlog_ledger.folder import Folder

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class WitnessReply:
    """The HTTP status and body with which the witness answers."""

    status: int
    text: str
    media_type: str = "text/plain"


class Cosigner:
    """Cosigns each checkpoint of a known log that is consistent with the last one it cosigned."""

    def __init__(self, folder: Folder, name: str, logs: Sequence[VerifierKey]) -> None:
        """Open the witness in `folder`, whose key is made on first use. The caller holds its
        lock.
        """
        self._signer = folder.key_or_new("witness")
        self.key = witness_key(name, self._signer)
        self._folder = folder
        self._logs = logs
        self._lock = threading.Lock()
        self._latest = {log.name: self._recall(log.name) for log in logs}

    def add_checkpoint(self, body: bytes) -> WitnessReply:
        """Handle an add-checkpoint request, and return the cosignature or the refusal."""
        try:
            request = AddCheckpoint.parse(body.decode(errors="surrogateescape"))
            note = Note.parse(request.checkpoint)
            new = Checkpoint.unverified(request.checkpoint, extended=True)
        except InvalidInput as error:
            return WitnessReply(400, f"{error}\n")
        if new.origin not in self._latest:
            return WitnessReply(404, "this witness does not know that log\n")
        try:
            note = _signed_by(note, [key for key in self._logs if key.name == new.origin])
        except VerificationFailed as error:
            return WitnessReply(403, f"{error}\n")
        if request.old > new.size:
            return WitnessReply(400, "the old size is past the checkpoint's\n")
        with self._lock:
            if refusal := self._refusal(request, self._latest[new.origin], new):
                return refusal
            cosignature = cosign(note.text, self.key.name, self._signer, int(time.time()))
            write_atomically(self._file("logs", new.origin), f"{note}{cosignature}".encode())
            self._latest[new.origin] = new
            return WitnessReply(200, str(cosignature))

    def latest(self, origin_hash: str) -> WitnessReply:
        """Reply to a monitor with the last checkpoint that was cosigned for a log."""
        for path in (self._file("logs", origin) for origin in self._latest):
            if path.name == origin_hash and path.exists():
                kept = Note.parse(path.read_text("utf-8"))
                # A stored checkpoint may lack the cosignature. The next request brings one.
                if any(signature.claims(self.key) for signature in kept.signatures):
                    return WitnessReply(200, str(kept))
        return WitnessReply(404, "this witness holds no cosigned checkpoint of that log\n")

    def _refusal(
        self, request: AddCheckpoint, old: Checkpoint, new: Checkpoint
    ) -> WitnessReply | None:
        if is_fork := new.size == old.size and new.root != old.root:
            self._keep_fork(request.checkpoint, old)
        if request.old != old.size:
            return WitnessReply(409, f"{old.size}\n", SIZE_TYPE)
        try:
            if is_fork:
                raise VerificationFailed("it has another root at the same size")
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
        """Save both checkpoints: two signed roots for one size prove to anyone that the log
        forked.
        """
        if old.size:
            path = self._file("forks", old.text)
            write_atomically(path, self._file("logs", old.origin).read_bytes() + note.encode())
            logger.warning("%s signed two roots at size %d; see %s", old.origin, old.size, path)

    def _recall(self, origin: str) -> Checkpoint:
        path = self._file("logs", origin)
        if not path.exists():
            return Checkpoint(origin, 0, merkle.EMPTY_ROOT)
        try:
            text = path.read_bytes().decode(errors="surrogateescape")
            return Checkpoint.unverified(text, extended=True)
        except InvalidInput as error:
            raise Misconfigured(f"{path}, this witness's memory, is damaged: {error}") from None

    def _file(self, part: str, name: str) -> Path:
        return self._folder.part(part) / sha256(name.encode()).hexdigest()


def _signed_by(note: Note, keys: Sequence[VerifierKey]) -> Note:
    """The note with one signature of each of these keys that signed it, and no others."""
    claims = {
        key: signature for key in keys for signature in note.signatures if signature.claims(key)
    }
    plain = [key for key in claims if key.algorithm != ML_DSA]
    if plain or not claims:
        note.verify(plain)
    for key in claims.keys() - plain:
        times_signed(note, key)
    # ML-DSA-44 does not cover extension lines, so anyone could have added them.
    if not plain and note.text.count("\n") > 3:
        raise VerificationFailed("no signature of the log covers the extension lines")
    return Note(note.text, tuple(claims.values()))
