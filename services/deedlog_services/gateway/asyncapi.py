"""The bus's public subjects as an AsyncAPI document, drawn up by FastStream."""

from dataclasses import dataclass
from typing import Annotated, Any

from faststream.specification import AsyncAPI
from pydantic import BaseModel, Field, TypeAdapter

from deedlog import __version__
from deedlog.bus.subjects import Subjects
from deedlog.events import Event
from deedlog.receipts import Receipt
from deedlog_services.runtime import queries
from deedlog_services.runtime.channels import Announcements, Broker, subscribe_to_query

_SCHEMAS = "#/components/schemas/{model}"


@dataclass(frozen=True)
class PlainEvent(Event):
    """An unsigned event, with its content in `data`."""

    data: Annotated[dict[str, Any] | None, Field(description="The erasable content.")] = None


class SignedEvent(BaseModel):
    """An event that its sender has signed. Each field is in base64."""

    statement: str
    salt: str
    content: str
    key: str
    signature: str


class Receipts(BaseModel):
    """The ledger's answer to a message of events: receipts for some or all of them."""

    message: str = Field(description="The hex SHA-256 of the message's body.")
    offset: int = Field(description="Where these receipts begin among the message's events.")
    total: int
    receipts: list[Receipt]
    checkpoint: str = Field(description="A signed note that covers the records.")


def document(subjects: Subjects) -> dict[str, Any]:
    """Build the AsyncAPI document for a ledger's subjects.

    Queries and announcements are declared by the same calls that the services make. Events and
    receipts pass through the ledger's own inbox, so they are described here.
    """
    broker = Broker()

    async def unbound(_: object) -> None:
        """The services' handlers are in other processes."""

    def events(body: PlainEvent | SignedEvent | list[PlainEvent | SignedEvent]) -> None: ...

    description = "One event, a JSON array of events, or JSON Lines."
    broker.subscriber(subjects.events("{source}"), title="events", description=description)(events)
    broker.publisher(
        subjects.receipts("{source}"),
        title="receipts",
        description="Only a receipt means recorded.",
        schema=Receipts,
    )
    Announcements(broker, subjects)
    for query in queries.ALL:
        subscribe_to_query(broker, subjects, query, unbound)
    specification: dict[str, Any] = (
        AsyncAPI(broker, title="Deedlog", version=__version__).to_specification().to_jsonable()
    )
    for query in queries.ALL:  # FastStream draws no replies
        payload = TypeAdapter(query.types[1]).json_schema(ref_template=_SCHEMAS)
        specification["components"]["schemas"] |= payload.pop("$defs", {})
        reply = f"{query.name}.answer"
        specification["channels"][reply] = {
            "address": None,
            "messages": {"answer": {"payload": payload}},
        }
        specification["operations"][query.name]["reply"] = {
            "channel": {"$ref": f"#/channels/{reply}"}
        }
    return specification
