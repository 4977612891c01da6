"""Reads a person's "no" to a request for approval as the end of the call that waited.

A framework writes the call's own result only when the run goes on. Messages that were saved before
then hold just the answer.
"""

from collections.abc import Sequence
from dataclasses import replace

from deedlog_models.episodes.model import DECLINED
from deedlog_services.formats.halts import WAITING
from deedlog_services.formats.messages.message import Message, ToolResult, objects
from deedlog_services.formats.messages.parts import APPROVAL_RESPONSES, approval_in, kind_of


def with_refusals(messages: Sequence[Message | None]) -> list[Message | None]:
    """Give a declined result to each call that was refused and has no result of its own."""
    waiting: dict[str | None, str | None] = {}  # the id of the call behind each request
    refused: dict[str | None, tuple[int, ToolResult]] = {}  # by the id of the call
    settled: list[tuple[int, ToolResult]] = []
    for number, message in enumerate(messages):
        if not message:
            continue
        # A call that reuses an id takes the later results with that id.
        settled += (refused.pop(call.id) for call in message.calls if call.id in refused)
        for part in objects(message.attachments):
            is_refusal = kind_of(part) in APPROVAL_RESPONSES and part.get("approved") is False
            if is_refusal and (call_id := waiting.pop(approval_in(part), None)):
                refusal = ToolResult(call_id, None, part.get("reason"), halt=DECLINED)
                refused[call_id] = number, refusal
        for result in message.results:
            if result.halt != WAITING:
                refused.pop(result.id, None)
            elif result.approval:
                waiting[result.approval] = result.id
    added: dict[int, list[ToolResult]] = {}
    for number, refusal in (*settled, *refused.values()):
        added.setdefault(number, []).append(refusal)
    return [
        replace(message, results=[*message.results, *added[number]])
        if message and number in added
        else message
        for number, message in enumerate(messages)
    ]
