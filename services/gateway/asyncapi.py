"""The bus's public subjects as an AsyncAPI document, drawn up by FastStream."""

from dataclasses import dataclass
from typing import Annotated, Any

from faststream.nats import NatsBroker
from faststream.specification import AsyncAPI
from pydantic import BaseModel, ConfigDict, Field

from deedlog import __version__
from deedlog.bus.subjects import Subjects
from deedlog.events import Event
from deedlog.receipts import Receipt

_QUERIES = {
    "attribution": "GET /v1/episodes/{episode}/attribution, or GET /v1/attribution",
    "evaluation": "GET /v1/episodes/{episode}/evaluation",
    "reliability": "GET /v1/reliability",
    "explain": "POST /v1/explain",
    "precedents": "POST /v1/precedents",
    "strategies": "POST /v1/strategies",
    "advice": "GET /v1/episodes/{episode}/advice",
    "gate": "POST /v1/episodes/{episode}/gate",
    "packet": "GET /v1/episodes/{episode}/packet, but only its `index`, or provisional `facts`",
    "traces": "POST /v1/traces/episodes",
    "key": "GET /v1/key, but as an object with `key`, `origin` and the log key's `handovers`",
}


@dataclass(frozen=True)
class PlainEvent(Event):
    data: Annotated[dict[str, Any] | None, Field(description="The erasable content.")] = None


class SignedEvent(BaseModel):
    """Each field is in base64."""

    statement: str
    salt: str
    content: str
    key: str
    signature: str


class Receipts(BaseModel):
    message: str = Field(description="The hex SHA-256 of the message's body.")
    offset: int = Field(description="Where these receipts begin among the message's events.")
    total: int
    receipts: list[Receipt]
    checkpoint: str = Field(description="A signed note that covers the records.")


class Question(BaseModel):
    model_config = ConfigDict(extra="allow")

    episode: str | None = None


def document(subjects: Subjects) -> Any:
    broker = NatsBroker()  # never connected; the services' handlers are in other processes

    def events(body: PlainEvent | SignedEvent | list[PlainEvent | SignedEvent]) -> None: ...
    def question(body: Question) -> None: ...

    about = "One event, a JSON array of events, or JSON Lines."
    broker.subscriber(subjects.events("{source}"), title="events", description=about)(events)
    for name, route in _QUERIES.items():
        about = f"Request-reply, like {route}. An error is a problem document."
        broker.subscriber(subjects.query(name), title=name, description=about)(question)
    for name, subject, schema, about in (
        ("receipts", subjects.receipts("{source}"), Receipts, "Only a receipt means recorded."),
        ("checkpoints", subjects.checkpoints, str, "Each new checkpoint, as a signed note."),
        (
            "explanations",
            subjects.explanations,
            dict[str, Any],
            "Explanations that triggers raise.",
        ),
    ):
        broker.publisher(subject, title=name, description=about, schema=schema)
    return AsyncAPI(broker, title="Deedlog", version=__version__).to_specification().to_jsonable()
