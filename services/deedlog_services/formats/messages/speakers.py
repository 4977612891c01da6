"""Gives each speaker of a transcript one name, whatever its case or Unicode form."""

from collections.abc import Sequence
from dataclasses import replace

from deedlog_services.formats.messages.message import Message
from deedlog_services.formats.names import Spellings, name_key


def with_one_spelling(messages: Sequence[Message | None]) -> list[Message | None]:
    """The messages, with each speaker and addressee spelt as that speaker first was.

    A chat's own roles are put in lower case, unless a team uses its roles as its members' names.
    """
    spellings, spoken = Spellings(), [message for message in messages if message]
    is_chat = all(message.role or message.is_named for message in spoken)
    for message in spoken:
        spellings.of(
            name_key(message.speaker) if is_chat and not message.is_named else message.speaker
        )

    def respelt(message: Message) -> Message:
        to = message.to and spellings.of(message.to)
        return replace(message, speaker=spellings.of(message.speaker), to=to)

    return [message and respelt(message) for message in messages]
