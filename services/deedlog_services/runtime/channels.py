"""The services' subjects on the bus, declared with FastStream.

A running service and the AsyncAPI document make the same calls here, so the document describes the
very subscribers and publishers that are in use.
"""

from collections.abc import Awaitable, Callable
from typing import Any

from faststream import StreamMessage
from faststream.nats import NatsBroker, NatsResponse
from nats.aio.client import Client as Connection
from nats.aio.msg import Msg

from deedlog.answers.explanations import Explanation
from deedlog.bus.subjects import Subjects
from deedlog_services.runtime.queries import BusQuery

Handler = Callable[[Msg], Awaitable[NatsResponse | None]]
QUEUE_GROUP = "deedlog"
# How many queries of one kind are answered at once. The rest wait in the subscription.
_CONCURRENT_QUERIES = 32
# How long a service that stops lets its answers finish.
_GRACE_SECONDS = 3


async def _raw_message(message: StreamMessage[Msg]) -> Msg:
    """Decode nothing, and hand over the raw message.

    Handlers parse for themselves, strictly, so that a bad question gets its reason back.
    """
    return message.raw_message


class Broker(NatsBroker):
    """A broker on a connection that its owner opens and closes, with the SDK's own options."""

    def __init__(self, connection: Connection | None = None) -> None:
        super().__init__(
            logger=None,  # its own log would quote messages
            apply_types=False,
            decoder=_raw_message,
            graceful_timeout=_GRACE_SECONDS,
        )
        self._given_connection = connection

    async def _connect(self) -> Connection:
        assert self._given_connection, "a broker that only describes the bus is never connected"
        self.config.connect(self._given_connection)
        return self._given_connection


def subscribe_to_query(
    broker: Broker, subjects: Subjects, query: BusQuery[Any, Any], handler: Handler
) -> Any:
    """Declare the subscriber that answers a query. What `handler` returns is sent as the reply."""

    async def answer(question: Any) -> NatsResponse | None:
        return await handler(question)

    answer.__annotations__["question"] = query.types[0]  # FastStream draws its schema from this
    subscriber = broker.subscriber(
        subjects.query(query.name),
        queue=QUEUE_GROUP,
        max_workers=_CONCURRENT_QUERIES,
        title=query.name,
        description=f"Request-reply, like {query.like}. An error is a problem document.",
    )
    subscriber(answer)
    return subscriber


class Announcements:
    """What the services publish for anyone who listens."""

    def __init__(self, broker: Broker, subjects: Subjects) -> None:
        self.checkpoints = broker.publisher(
            subjects.checkpoints,
            title="checkpoints",
            description="Each new checkpoint, as a signed note.",
            schema=str,
        )
        self.explanations = broker.publisher(
            subjects.explanations,
            title="explanations",
            description="Those that triggers raise.",
            schema=Explanation,
        )
