"""The report over a period, and its evidence under a signed manifest."""

import asyncio
import io
import zipfile
from collections.abc import Iterator
from hashlib import sha256
from typing import Annotated, Any

from fastapi import Query, Request, Response
from fastapi.responses import StreamingResponse

from deedlog.answers.reports import Report
from deedlog.format import strictjson
from deedlog.format.charter import Charter
from deedlog.proofs import Checkpoint
from deedlog.tlog.notes import Note
from deedlog.verify import manifests
from deedlog_ledger.custody.bundling import make_bundle
from deedlog_models.questions import ReportScope
from deedlog_models.reports.requirements import CAVEAT, requirements
from deedlog_services.gateway import listing
from deedlog_services.gateway.access.rights import Right, needs
from deedlog_services.gateway.console.wording import url
from deedlog_services.gateway.context import Context, Gateway
from deedlog_services.gateway.lagging import BEHIND
from deedlog_services.gateway.routes.packets import (
    PAGES,
    Format,
    formatted_response,
    navigation_links,
)
from deedlog_services.gateway.wire import api
from deedlog_services.pages import report_layout
from deedlog_services.runtime import queries

router = api("packets")
_EXPORT = needs(Right.READ, costly=True, recorded=True, across=True)
_BEHIND_CAVEAT = "The {} was behind, so the latest runs' results may be missing from these figures."


class ReportRequest(ReportScope):
    """The scope of a report, and the format to give it in."""

    format: Format = "json"


@router.get("/v1/report", dependencies=_EXPORT, responses=PAGES, response_model=Report)
async def report(
    request: Request, gateway: Gateway, wanted: Annotated[ReportRequest, Query()]
) -> Response:
    """Figures for a period, set beside requirements. `deedlog report` adds an audit of its own."""
    built = await _build_report(gateway, ReportScope(**wanted.model_dump(exclude={"format"})))
    scope = {"clock": wanted.clock} | {
        key: value for key, value in request.query_params.items() if key != "format"
    }
    ways = navigation_links(request, "The report's form", url("/report", **scope))
    return await asyncio.to_thread(
        formatted_response, built, report_layout.page, wanted.format, ways
    )


@router.get(
    "/v1/report/evidence",
    dependencies=_EXPORT,
    response_class=StreamingResponse,
    responses={200: {"content": {"application/zip": {}}}},
)
async def evidence(gateway: Gateway, scope: Annotated[ReportScope, Query()]) -> Response:
    """A ZIP file of the report, a bundle for each of its episodes, and their signed manifest."""
    built, first_indexes = await _build_report(gateway, scope), dict[str, int]()
    async for page in listing.pages(gateway.bus, scope):
        first_indexes |= {
            listed["episode"]: listed["first"] for listed in page if listed["first"] < built["size"]
        }
    files = _evidence_files(gateway, built, first_indexes)
    return StreamingResponse(_zipped(files), media_type="application/zip")


async def _build_report(gateway: Context, scope: ReportScope) -> Report:
    figures = await gateway.bus.ask(queries.REPORT, scope)
    checkpoint = Checkpoint.unverified(figures["checkpoint"])
    last = (await asyncio.to_thread(gateway.log.record, checkpoint.size - 1)).header.recorded_at
    return {
        "origin": checkpoint.origin,
        "size": checkpoint.size,
        "as_of": last,
        **figures,
        "requirements": requirements(figures),
        "caveat": " ".join([CAVEAT, *(_BEHIND_CAVEAT.format(name) for name in BEHIND.get())]),
    }


def _evidence_files(
    gateway: Context, built: Report, first_indexes: dict[str, int]
) -> Iterator[tuple[str, bytes]]:
    """Yield the archive's files by name: the report, each bundle, and last the signed manifest."""
    folder, log = gateway.settings.folder, gateway.log
    digests = {}

    def listed(name: str, value: Any) -> tuple[str, bytes]:
        content = strictjson.dumps(value) + b"\n"
        digests[name] = sha256(content).hexdigest()
        return name, content

    # Read first: a bundle's key records must lead to the key that signs the manifest.
    key = Charter.read(log).log_key
    signer = folder.log_key(key.public)
    yield listed(manifests.FIGURES, built)
    for episode, first in first_indexes.items():
        yield listed(f"bundles/{first}.json", make_bundle(folder, log, [episode]))
    text = manifests.manifest_text(Checkpoint.unverified(built["checkpoint"]), digests)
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
