"""A log read through a gateway's HTTP API, for followers and auditors on other hosts."""

from dataclasses import asdict

from deedlog.format.records import Record
from deedlog.format.strictjson import given
from deedlog.http.transport import Transport
from deedlog.log import Log, Selection
from deedlog.proofs import Checkpoint


class RemoteLog(Log):
    """A log whose records, checkpoints and proofs are fetched from a gateway."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    def checkpoint(self) -> str:
        return self._transport.request("GET", "/checkpoint").text

    def proof(self, index: int, checkpoint: str | None = None) -> str:
        asked = given(checkpoint=checkpoint)
        return self._transport.request("GET", f"/v1/records/{index}/proof", params=asked).text

    def size(self) -> int:
        return Checkpoint.unverified(self.checkpoint()).size

    def select(self, selection: Selection) -> list[Record]:
        page = self._transport.get("/v1/records", **asdict(selection), events=False)
        return [Record.from_json(fields) for fields in page["records"]]
