"""Puts names into the paths of URLs. It loads nothing that uses the network."""

from urllib.parse import quote

from deedlog.errors import InvalidInput
from deedlog.events import check_name


def segment(name: str, what: str) -> str:
    """Quote a name as one segment of a path. If it is invalid, the error calls it `what`."""
    try:
        return quote(check_name(name), safe="")
    except InvalidInput as error:
        raise InvalidInput(f"{what} {error}") from None


def episode_path(episode: str, part: str = "") -> str:
    name = segment(episode, "an episode's id")
    return f"/v1/episodes/{name}{part and '/'}{part}"
