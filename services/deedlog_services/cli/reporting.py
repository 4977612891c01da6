"""The reader's side of a report: fetches it with its evidence, and audits the log under it."""

import tempfile
import zipfile
from pathlib import Path
from typing import Any

from deedlog.client import Client
from deedlog.errors import InvalidInput, Misconfigured, Unavailable, VerificationFailed
from deedlog.format import strictjson
from deedlog.policy import Policy
from deedlog.proofs import Checkpoint
from deedlog.verify import manifests
from deedlog.verify.audit import Expectations, audit
from deedlog.verify.served import ServedLog


def fetch_evidence(ledger: Client, scope: dict[str, Any], folder: Path) -> Any:
    """Fill a new or empty folder, and return the report that its manifest covers."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise Misconfigured(f"--evidence takes a new or empty folder, and {folder} is not one")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=folder) as file:
        with ledger.stream("GET", "/v1/report/evidence", params=scope) as response:
            file.writelines(response.iter_bytes())
        try:
            with zipfile.ZipFile(file) as archive:
                wanted = filter(manifests.FILE_NAME.fullmatch, archive.namelist())
                archive.extractall(folder, [*wanted, manifests.MANIFEST])
        except (zipfile.BadZipFile, KeyError):
            raise Unavailable("the evidence is cut off; the gateway's log has the cause") from None
    return strictjson.loads((folder / manifests.FIGURES).read_bytes())


def audited(ledger: Client, checkpoint: str, trusted: Policy | None) -> dict[str, Any]:
    """Audit the whole log and return the result.

    The audit also shows that the log extends the report's checkpoint.
    """
    own = {"own_key": trusted is not None}
    try:
        expected = Expectations(Checkpoint.unverified(checkpoint))
        return audit(ServedLog(ledger), trusted or ledger.key(), expected).to_json() | own
    except (InvalidInput, VerificationFailed) as error:
        return {"verified": False, "error": str(error)} | own
