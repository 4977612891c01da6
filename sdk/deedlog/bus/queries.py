"""Asks one of the ledger's services a question, by NATS request-reply.

A reply is the HTTP route's JSON. An error is its problem document, with the status in a header too.
"""

from typing import Any

import nats.errors
from nats.aio.client import Client as Connection

from deedlog.errors import InvalidInput, Unavailable, error_for
from deedlog.format import strictjson

STATUS_HEADER = "Deedlog-Status"


class NobodyAnswers(Unavailable):
    """No service is subscribed to a query's subject."""


async def request(
    connection: Connection,
    subject: str,
    body: bytes,
    timeout: float,
    headers: dict[str, str] | None = None,
) -> Any:
    if not connection.is_connected:
        raise Unavailable("NATS is not connected")
    try:
        reply = await connection.request(subject, body, timeout, headers=headers)
    except nats.errors.MaxPayloadError:
        raise InvalidInput("the question is past the NATS server's max_payload") from None
    except nats.errors.NoRespondersError:
        raise NobodyAnswers(f"no service answers {subject}; is it running?") from None
    except nats.errors.Error as error:
        raise Unavailable(f"no answer on {subject}: {error}") from None
    answer = strictjson.loads(reply.data)
    if reply.headers and STATUS_HEADER in reply.headers:
        raise error_for(answer["status"], answer["detail"])
    return answer
