"""The manifest of a report's evidence: the ledger's signed list of files, each with its SHA-256."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any

from deedlog.bundles import AgentKeys, verify_bundle
from deedlog.errors import InvalidInput, VerificationFailed
from deedlog.format.charter import Charter
from deedlog.log import LEDGER_EPISODE
from deedlog.policy import Policy
from deedlog.proofs import Checkpoint
from deedlog.tlog.notes import Note, saved_note
from deedlog.verify.replay import naming

MANIFEST = "manifest"
FIGURES = "report.json"
FILE_NAME = re.compile(r"report\.json|bundles/[0-9]{1,19}\.json")
_FIRST_LINE = "deedlog/manifest/v1"
_ENTRY = re.compile(rf"([0-9a-f]{{64}})  ({FILE_NAME.pattern})")


def manifest_text(checkpoint: Checkpoint, digests: Mapping[str, str]) -> str:
    """The text of a manifest: a checkpoint, then a line for each file as `sha256sum` writes it."""
    entries = "".join(f"{digest}  {name}\n" for name, digest in digests.items())
    return f"{_FIRST_LINE}\n{checkpoint.text}{entries}"


@dataclass(frozen=True)
class VerifiedEvidence:
    """A folder of a report's evidence that passed every check."""

    origin: str
    size: int
    episodes: list[str]
    unchecked: list[str]  # files that the manifest does not list

    def to_json(self) -> dict[str, Any]:
        return {"verified": True} | vars(self)

    def describe(self) -> Iterator[str]:
        yield (
            f"Verified: the manifest of the log {self.origin} at size {self.size:,}, "
            f"{FIGURES}, and the bundles of {len(self.episodes):,} episodes."
        )
        yield f"The choice of episodes and the figures in {FIGURES} are the ledger's signed word."
        if self.unchecked:
            yield f"NOT checked, since nobody signed it: {', '.join(map(repr, self.unchecked))}."


def verify_evidence(folder: Path, policy: Policy, agent_keys: AgentKeys) -> VerifiedEvidence:
    if not (folder / MANIFEST).is_file():
        raise InvalidInput(f"{folder} has no {MANIFEST}; `deedlog report --evidence` writes one")
    with naming("the manifest"):
        note = Note.parse(saved_note((folder / MANIFEST).read_bytes()))
        lines = note.text.splitlines()
        entries = [_ENTRY.fullmatch(line) for line in lines[4:]]
        if lines[0] != _FIRST_LINE or not entries or not all(entries) or not lines[2].isdecimal():
            raise InvalidInput(f"it is not a note of the form {_FIRST_LINE}")
    digests = {entry[2]: entry[1] for entry in entries if entry}
    keys = list(policy.logs)
    episodes: list[str] = []
    for name, digest in digests.items():
        with naming(name):
            if not (folder / name).is_file():
                raise VerificationFailed("it is missing")
            # In JSON a line end is only white space, and a copy to Windows may change it.
            raw = (folder / name).read_bytes().replace(b"\r\n", b"\n")
            if sha256(raw).hexdigest() != digest:
                raise VerificationFailed("it is not the file that the manifest lists")
            if name != FIGURES:
                bundle = verify_bundle(raw, policy, agent_keys=agent_keys)
                if not episodes:  # it leads from the verifier's key to the log's present one
                    events = (entry.record.event for entry in bundle.entries)
                    keys = [
                        Charter.fold(
                            event for event in events if event.episode == LEDGER_EPISODE
                        ).log_key
                    ]
                episodes.append(bundle.episode)
    with naming("the manifest"):
        note.verify(key for key in keys if key.name == lines[1])
    present = {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}
    unchecked = sorted(present - digests.keys() - {MANIFEST})
    return VerifiedEvidence(lines[1], int(lines[2]), episodes, unchecked)
