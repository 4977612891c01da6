"""Runs a witness. It needs no ledger and no bus, only its folder."""

from collections.abc import Callable, Sequence

from deedlog.tlog.notes import VerifierKey
from deedlog_ledger.folder import Folder
from deedlog_services.runtime.sockets import listen
from deedlog_services.runtime.web import serve_http
from deedlog_services.witness.cosigner import Cosigner
from deedlog_services.witness.server import create_app


async def serve(
    folder: Folder,
    name: str,
    logs: Sequence[VerifierKey],
    address: tuple[str, int],
    on_listening: Callable[[VerifierKey], None],
) -> None:
    with folder.lock("witness"), listen(*address, flag="--http") as socket:
        cosigner = Cosigner(folder, name, logs)
        on_listening(cosigner.key)
        await serve_http(create_app(cosigner), socket)
