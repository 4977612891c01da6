"""Leaves out of a long prompt the messages that its agent's last one held. Its span keeps them."""

from typing import Any, NamedTuple

from deedlog_models.episodes.content import HISTORY

_LONG = 10  # messages; a shorter history is given again, so that a small run's events stand alone


class _Prompt(NamedTuple):
    key: str
    messages: list[Any]
    told: dict[str, Any]


class Histories:
    def __init__(self) -> None:
        self._last: dict[object, _Prompt] = {}

    def told(self, agent: object, key: str, prompt: Any, has_failed: bool) -> dict[str, Any]:
        """The members of the event's `data`. Two tries of one call are told alike."""
        told = {"input": prompt}
        if not isinstance(prompt, list):
            return told
        last = self._last.get(agent)
        count = len(last.messages) if last else 0
        if last and count >= _LONG and prompt[:count] == last.messages:
            prompt[:count] = last.messages  # equal, but held once, and quick to compare again
            if count == len(prompt):
                return last.told
            told = {"input": prompt[count:], HISTORY: {"of": last.key, "messages": count}}
        if not has_failed:
            self._last[agent] = _Prompt(key, prompt, told)
        return told
