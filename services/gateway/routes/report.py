"""The report over a period, and its evidence under a signed manifest."""

import io
import zipfile
from collections.abc import Iterator
from hashlib import sha256
from typing import Annotated, Any

from fastapi import Query, Response
from fastapi.responses import StreamingResponse

from deedlog.answers.reports import Report
from deedlog.format import strictjson
from deedlog.format.charter import Charter
from deedlog.proofs import Checkpoint
from deedlog.tlog.notes import Note
from deedlog.verify import manifests
from ledger.custody.bundling import make_bundle
from prov_models.reports.figures import ReportScope, Survey
from prov_models.reports.requirements import CAVEAT, requirements
from services.gateway.access.rights import Right, needs
from services.gateway.context import Context, Gateway
from services.gateway.routes.packets import PAGES, Format, laid_out
from services.gateway.wire import api
from services.pages import report_layout

router = api("packets")
_EXPORT = needs(Right.READ, costly=True, recorded=True)


class ReportRequest(ReportScope):
    format: Format = "json"


@router.get("/v1/report", dependencies=_EXPORT, responses=PAGES, response_model=Report)
def report(gateway: Gateway, wanted: Annotated[ReportRequest, Query()]) -> Response:
    """Figures for a period, set beside requirements. `deedlog report` adds an audit of its own."""
    made, _ = _report(gateway, wanted)
    return laid_out(made, report_layout.page, wanted.format)


@router.get(
    "/v1/report/evidence",
    dependencies=_EXPORT,
    response_class=StreamingResponse,
    responses={200: {"content": {"application/zip": {}}}},
)
def evidence(gateway: Gateway, scope: Annotated[ReportScope, Query()]) -> Response:
    """A ZIP file of the report, a bundle for each of its episodes, and their signed manifest."""
    files = _files(gateway, *_report(gateway, scope))
    return StreamingResponse(_zipped(files), media_type="application/zip")


def _report(gateway: Context, scope: ReportScope) -> tuple[Report, Survey]:
    note = gateway.log.checkpoint()
    checkpoint = Checkpoint.unverified(note)
    survey = Survey(gateway.log.at(checkpoint.size), scope)
    figures = survey.figures()
    last = gateway.log.record(checkpoint.size - 1).header.recorded_at
    made: Report = {
        "origin": checkpoint.origin,
        "size": checkpoint.size,
        "checkpoint": note,
        "as_of": last,
        **figures,
        "requirements": requirements(figures),
        "caveat": CAVEAT,
    }
    return made, survey


def _files(gateway: Context, made: Report, survey: Survey) -> Iterator[tuple[str, bytes]]:
    folder, log = gateway.settings.folder, gateway.log
    digests = {}

    def listed(name: str, value: Any) -> tuple[str, bytes]:
        content = strictjson.dumps(value) + b"\n"
        digests[name] = sha256(content).hexdigest()
        return name, content

    # Read first: a bundle's key records must lead to the key that signs the manifest.
    key = Charter.read(log).log_key
    signer = folder.log_key(key.public)
    yield listed(manifests.FIGURES, made)
    for episode in survey.episodes():
        name = f"bundles/{episode.records[0].index}.json"
        yield listed(name, make_bundle(folder, log, [episode.name]))
    text = manifests.manifest_text(Checkpoint.unverified(made["checkpoint"]), digests)
    yield manifests.MANIFEST, str(Note.sign(text, key.name, signer)).encode()


class _Pipe(io.RawIOBase):
    """A file that cannot seek, so that the archive is written once from start to end."""

    def __init__(self) -> None:
        self._written = bytearray()

    def write(self, data: Any) -> int:
        self._written += data
        return len(data)

    def take(self) -> bytes:
        taken, self._written = bytes(self._written), bytearray()
        return taken


def _zipped(files: Iterator[tuple[str, bytes]]) -> Iterator[bytes]:
    pipe = _Pipe()
    with zipfile.ZipFile(pipe, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in files:
            archive.writestr(name, content)
            yield pipe.take()
    yield pipe.take()
