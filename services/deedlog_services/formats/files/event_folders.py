"""Gathers the files in which OpenHands saves one conversation, with an event in each."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from deedlog.format.framing import Item
from deedlog_services.formats.files import documents
from deedlog_services.formats.messages.programs import openhands, openhands_sdk

_EVENT = re.compile(r"event[-_](\d{5,12})[-_].+\.json|(\d{1,12})\.json")
_STATE = "base_state.json"


@dataclass
class EventFolder:
    """A conversation's folder, and those of its files that are to be read."""

    path: Path
    events: list[tuple[int, Path]] = field(default_factory=list)  # each with its number
    state: Path | None = None

    def items(self) -> Iterator[Item]:
        """Yield the events in order and then the state, each with its place as its line."""
        files = [*(path for _, path in sorted(self.events)), *filter(None, [self.state])]
        for place, path in enumerate(files, 1):
            for item in _values(path):
                error = item.error and f"{path.name}: {item.error}"
                yield Item(place, "", item.value, error=error)


def gathered(files: list[tuple[Path, bool]]) -> list[tuple[Path, bool] | EventFolder]:
    """The files, with those of each conversation replaced by one `EventFolder`."""
    folders: dict[Path, EventFolder] = {}
    for path, _ in files:
        if _EVENT.fullmatch(path.name) and _home(path) not in folders and _holds_an_event(path):
            folders[_home(path)] = EventFolder(_home(path))
    sources: list[tuple[Path, bool] | EventFolder] = []
    for path, is_named in files:
        folder, numbered = folders.get(_home(path)), _EVENT.fullmatch(path.name)
        if folder and numbered:
            sources += [] if folder.events else [folder]
            folder.events.append((int(numbered[1] or numbered[2]), path))
        elif folder and path.name == _STATE:
            folder.state = path
        else:
            sources.append((path, is_named))
    return sources


def _home(path: Path) -> Path:
    folder = path.absolute().parent
    return folder.parent if folder.name == "events" else folder


def _holds_an_event(path: Path) -> bool:
    if path.name[0].isdigit() and path.absolute().parent.name != "events":
        return False
    values = (item.value for item in _values(path))
    return any(openhands.is_line(value) or openhands_sdk.is_line(value) for value in values)


def _values(path: Path) -> Iterator[Item]:
    with path.open("rb") as stream:
        yield from documents.values(documents.unpacked(stream))
