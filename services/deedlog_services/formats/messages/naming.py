"""Derives an imported transcript's episode id, which must be the same in every release."""

from hashlib import sha256
from typing import Any

from deedlog.events import RESERVED_PREFIX
from deedlog.format import strictjson
from deedlog_services.formats.names import as_typed_name

_ANSWER_KEYS = ("mistake_", "ground_truth")
_BODY_KEYS = {"content", "text", "message", "value", "tool_calls", "function_call"}
_SPEAKER_KEYS = ("name", "source", "speaker", "sender", "agent", "role", "from")


def episode_id(stem: str, source: Any) -> str:
    """Make an episode id from the file's stem and a digest of the transcript.

    A data set's answer keys are left out of the digest.
    """
    if isinstance(source, dict):
        source = {key: value for key, value in source.items() if not key.startswith(_ANSWER_KEYS)}
    name = as_typed_name(stem.replace(RESERVED_PREFIX, "deedlog-"), 200) or "transcript"
    return f"{name}-{digest(source, 12)}"


def named_by(lines: list[Any]) -> list[Any]:
    """Select, from the values that stand alone in a file, those that the episode id is a digest of.

    This rule must never change, or a file that is imported again would get a second episode.
    """
    first = next((position for position, line in enumerate(lines) if is_plain_message(line)), None)
    if first is None:
        return lines
    kept = (line for line in lines[first:] if is_plain_message(line) or not _is_typed(line))
    return [line if is_plain_message(line) else None for line in kept]


def is_plain_message(value: Any) -> bool:
    """Whether a value counts as a message for `named_by`. This test must not change either."""
    if not isinstance(value, dict) or "episode" in value:
        return False
    is_spoken = any(isinstance(value.get(key), str) for key in _SPEAKER_KEYS)
    is_call = value.get("type") in ("function_call", "function_call_output")
    return is_call or (is_spoken and not _BODY_KEYS.isdisjoint(value))


def digest(value: Any, length: int) -> str:
    """The first `length` hex digits of the SHA-256 of a JSON value's fingerprint."""
    return sha256(strictjson.fingerprint(value)).hexdigest()[:length]


def _is_typed(value: Any) -> bool:
    return isinstance(value, dict) and {"id", "type"} <= value.keys()
