"""Writes and reads the header that carries an episode and a parent event: w3.org/TR/baggage."""

from collections.abc import Iterable
from urllib.parse import quote, unquote

EPISODE, PARENT = "deedlog.episode", "deedlog.parent"


def write(episode: str, parent: str | None) -> str:
    members = {EPISODE: episode, PARENT: parent}
    return ",".join(f"{key}={quote(value, safe='')}" for key, value in members.items() if value)


def parse(members: Iterable[str]) -> dict[str, str]:
    """Each member's key and value, without its properties."""
    pairs = (member.partition(";")[0].partition("=") for member in members)
    return {key.strip(): unquote(value.strip()) for key, _, value in pairs}
