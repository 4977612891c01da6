"""Shortens a long prompt by leaving out the messages that its agent's previous prompt held.

The record of the span still has the whole prompt.
"""

from typing import Any, NamedTuple

from deedlog_models.episodes.content import HISTORY

# A history of fewer messages is repeated in full, so that a small run's events stand alone.
_MIN_SHARED_MESSAGES = 10


class _Prompt(NamedTuple):
    """An agent's previous prompt, with the key and the `data` members of its event."""

    key: str
    messages: list[Any]
    told: dict[str, Any]


class Histories:
    """Remembers the prompt of each agent's last successful model call."""

    def __init__(self) -> None:
        self._last: dict[object, _Prompt] = {}

    def told(self, agent: object, key: str, prompt: Any, has_failed: bool) -> dict[str, Any]:
        """The members of `data` that give a model call's prompt.

        If the prompt continues a long previous one, they hold only the new messages and a reference
        to the earlier event. A failed call is not remembered, so its retry gets the same members.
        """
        told = {"input": prompt}
        if not isinstance(prompt, list):
            return told
        last = self._last.get(agent)
        count = len(last.messages) if last else 0
        if last and count >= _MIN_SHARED_MESSAGES and prompt[:count] == last.messages:
            prompt[:count] = last.messages  # share the equal messages, to save memory and time
            if count == len(prompt):
                return last.told
            told = {"input": prompt[count:], HISTORY: {"of": last.key, "messages": count}}
        if not has_failed:
            self._last[agent] = _Prompt(key, prompt, told)
        return told
