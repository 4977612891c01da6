"""Names in the paths of URLs. It loads nothing that uses the network."""

from urllib.parse import quote

from deedlog.errors import InvalidInput
from deedlog.events import check_name


def segment(name: str, what: str) -> str:
    """A name as one segment of a path. `what` names it in the error, if no name can be so."""
    try:
        return quote(check_name(name), safe="")
    except InvalidInput as error:
        raise InvalidInput(f"{what} {error}") from None


def episode_path(episode: str, part: str = "") -> str:
    name = segment(episode, "an episode's id")
    return f"/v1/episodes/{name}{part and '/'}{part}"
