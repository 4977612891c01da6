"""What an episode adds to the figures across episodes: measures under a key, which rows sum."""

from collections import defaultdict
from urllib.parse import quote, unquote

from deedlog.errors import InvalidInput
from deedlog_models.packets.readiness import KINDS

Key = tuple[str, ...]  # a kind, and names. "" stands for none.
LEVELS = ("agent", "role", "team", "tool")
_CONDUCT = """episodes steps errors involved failures_originated originated_recorded
    originated_inferred named_by_judge bad_input repaired harmed recoveries recoveries_inferred
    tokens cost_usd cost_usd_estimated"""
# With each kind go the names that follow it in a key. An `example` is a record's index.
_KINDS = {
    **dict.fromkeys(LEVELS, ("name", _CONDUCT)),
    "with": ("level name", "episodes"),
    "handoff": ("level from to", "delegations messages"),
    "pattern": ("kind settled_by agents", "count example"),
    "volume": ("", "records signed steps failures dropped ended reviewed released refused"),
    "gate": ("policy", "passed failed example"),
    "check": ("name", "passed warned failed not_applicable"),
    "cohort": ("name", "ok error"),
    "resource": ("name", "reported estimated partial"),
    "readiness": ("agent", f"episodes calls declaration {' '.join(KINDS)}"),
    "undeclared": ("agent kind name", "uses example"),
    "bad_read": ("agent read", "count"),
}
MEASURES = {kind: tuple(measures.split()) for kind, (_, measures) in _KINDS.items()}


class Counts:
    """The measures that one episode contributes, by key, such as the steps of `("agent", name)`."""

    def __init__(self) -> None:
        self.rows: dict[Key, dict[str, float]] = defaultdict(dict)

    def copy(self) -> "Counts":
        twin = Counts()
        twin.rows.update((key, dict(row)) for key, row in self.rows.items())
        return twin

    def add(self, *key: str | None, **measures: float | None) -> None:
        """Add measures to the row of a key. A measure that is None is unknown, and is skipped."""
        row = self.rows[tuple(part or "" for part in key)]
        for name, figure in measures.items():
            if figure is not None:
                row[name] = min(row.get(name, 0) + figure, 1e308)

    def example(self, *key: str | None, index: int) -> None:
        """Keep a record's index as the example for a key, unless it has one already."""
        self.rows[tuple(part or "" for part in key)].setdefault("example", index)


def path_of(*parts: str | None) -> str:
    """A key and a measure, as the filter `counted` takes them."""
    return "/".join(quote(part or "", safe="") for part in parts)


def read_path(path: str) -> tuple[Key, str]:
    """Parse a `counted` filter, as `path_of` writes it, into a key and a measure."""
    kind, *rest = map(unquote, path.split("/"))
    if kind not in _KINDS:
        raise InvalidInput(f"'counted' begins with one of {', '.join(_KINDS)}")
    names = _KINDS[kind][0].upper().split()
    if len(rest) != len(names) + 1 or rest[-1] not in MEASURES[kind]:
        form, measures = "/".join([kind, *names, "MEASURE"]), ", ".join(MEASURES[kind])
        raise InvalidInput(f"'counted' is {form}, with a / in a name as %2F; measures: {measures}")
    return (kind, *rest[:-1]), rest[-1]
