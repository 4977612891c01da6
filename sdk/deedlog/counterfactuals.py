"""Measures what a run's outcome would have been, by replaying it with parts changed.

You supply `replay(changes)`: it reruns your system with those changes applied, and returns the
outcome as a number or a bool, higher being better. A positive effect means that the run went
better with the change, which speaks against the original part.
"""

import math
import random
import statistics
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from deedlog.errors import InvalidInput, NotFound
from deedlog.events import COUNTERFACTUAL
from deedlog.receipts import Receipt

if TYPE_CHECKING:
    from deedlog.client import Client

KINDS = ("tool", "memory", "plan", "agent")
MAX_EXACT = 8  # changes; every subset of so many takes 256 replays
_Z = statistics.NormalDist().inv_cdf(0.975)


@dataclass(frozen=True)
class Change:
    """One part of a run, removed, or replaced if `replacement` is given.

    `subject` is an event's id for a `tool` result or a `plan`, an artifact's id for a `memory`
    item, and a name for an `agent`. Only your replay function reads `replacement`.
    """

    kind: Literal["tool", "memory", "plan", "agent"]
    subject: str
    replacement: Any = field(default=None, hash=False)

    def __post_init__(self) -> None:
        if self.kind not in KINDS:
            raise InvalidInput(f"a change's kind is one of {', '.join(KINDS)}, not {self.kind!r}")


Replay = Callable[[tuple[Change, ...]], float]


@dataclass(frozen=True)
class Effect:
    """How much one change moved the outcome."""

    change: Change
    effect: float
    # A 95% interval. None where nothing was sampled, so the replay is taken to be deterministic.
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class Study:
    """The measured effects of a set of changes, which can be recorded in the episode."""

    method: Literal["one at a time", "exact shapley", "sampled shapley"]
    baseline: float  # the outcome with nothing changed
    effects: tuple[Effect, ...]  # in the order of the changes
    replays: int
    id: str = field(default_factory=lambda: uuid.uuid4().hex, compare=False)

    def record(self, client: "Client", episode: str, *, agent: str) -> list[Receipt]:
        """Add each effect to the episode, as a review by `agent` that gives no verdict.

        Recording one study twice adds nothing. A locked ledger wants a reviewer's token, and
        its name as `agent`.
        """
        recorded = client.episode(episode)["events"]
        receipts = client.publish(self.events(episode, recorded, agent=agent)).receipts
        if reasons := [receipt.reason for receipt in receipts if receipt.status == "rejected"]:
            raise InvalidInput(f"{len(reasons)} of the results were rejected: {reasons[0]}")
        return receipts

    def events(
        self, episode: str, recorded: Sequence[Mapping[str, Any]], *, agent: str
    ) -> list[dict[str, Any]]:
        """The events that `record` publishes, given the episode's as the gateway lists them."""
        return [
            {
                "episode": episode,
                "id": f"{COUNTERFACTUAL}-{self.id}-{number}",
                "type": "review",
                "name": COUNTERFACTUAL,
                "agent": agent,
                "parents": _steps_of(effect.change, episode, recorded),
                "score": effect.effect,
                "data": {
                    "kind": effect.change.kind,
                    "change": effect.change.subject,
                    "action": "removed" if effect.change.replacement is None else "replaced",
                    "method": self.method,
                    "baseline": self.baseline,
                    "low": effect.low,
                    "high": effect.high,
                    "replays": self.replays,
                },
            }
            for number, effect in enumerate(self.effects)
        ]


def measure(replay: Replay, changes: Iterable[Change], *, runs: int = 1) -> Study:
    """The effect of each change alone. If your system is random, give many `runs`."""
    game = _Game(replay, changes, runs)
    baseline = game.outcomes(())
    changed = [game.outcomes([index]) for index in range(len(game.changes))]
    gains = [
        [new - old for new, old in zip(outcomes, baseline, strict=True)] for outcomes in changed
    ]
    return game.study("one at a time", gains)


def shapley(
    replay: Replay,
    changes: Iterable[Change],
    *,
    runs: int = 1,
    samples: int | None = None,
    seed: int = 0,
) -> Study:
    """Shares the effect of all the changes together among them, so joint causes show too.

    Up to `MAX_EXACT` changes, every subset is replayed `runs` times. With more, or if `samples`
    is given, that many random orders of the changes are tried (100 by default).
    """
    game = _Game(replay, changes, runs)
    count = len(game.changes)
    if samples is None and count <= MAX_EXACT:
        return game.study(
            "exact shapley", [_exact_shapley_values(game, index) for index in range(count)]
        )
    if samples is not None and samples < 2:
        raise InvalidInput("'samples' must be 2 or more")
    gains: list[list[float]] = [[] for _ in range(count)]
    chance = random.Random(seed)
    for _ in range(samples or 100):
        order = chance.sample(range(count), count)
        if runs > 1:
            game.forget()  # or one unlucky replay would count in every sample
        values = [statistics.fmean(game.outcomes(order[:size])) for size in range(count + 1)]
        for size, index in enumerate(order):
            gains[index].append(values[size + 1] - values[size])
    return game.study("sampled shapley", gains)


class _Game:
    """Replays each set of changes `runs` times, and remembers the outcomes."""

    def __init__(self, replay: Replay, changes: Iterable[Change], runs: int) -> None:
        self.changes = tuple(changes)
        if not self.changes or not all(isinstance(change, Change) for change in self.changes):
            raise InvalidInput("'changes' must hold at least one Change, and nothing else")
        if len({(change.kind, change.subject) for change in self.changes}) < len(self.changes):
            raise InvalidInput("two changes are of the same part; study them one after the other")
        if runs < 1:
            raise InvalidInput("'runs' must be 1 or more")
        self.runs = runs
        self._replay = replay
        self._known: dict[frozenset[int], list[float]] = {}
        self._seen: list[float] = []

    def outcomes(self, chosen: Iterable[int]) -> list[float]:
        key = frozenset(chosen)
        if key not in self._known:
            applied = tuple(self.changes[index] for index in sorted(key))
            self._known[key] = [_outcome_as_number(self._replay(applied)) for _ in range(self.runs)]
            self._seen += self._known[key]
        return self._known[key]

    def forget(self) -> None:
        self._known.clear()

    def study(self, method: Any, gains: list[list[float]]) -> Study:
        spread = max(self._seen) - min(self._seen)
        effects = tuple(
            Effect(change, statistics.fmean(change_gains), *_interval(change_gains, spread))
            for change, change_gains in zip(self.changes, gains, strict=True)
        )
        return Study(method, statistics.fmean(self.outcomes(())), effects, len(self._seen))


def _exact_shapley_values(game: _Game, player: int) -> list[float]:
    """The player's Shapley value in each run."""
    count = len(game.changes)
    others = [index for index in range(count) if index != player]
    terms = []
    for mask in range(1 << len(others)):
        rest = [index for bit, index in enumerate(others) if mask >> bit & 1]
        weight = 1 / (count * math.comb(count - 1, len(rest)))
        pairs = zip(game.outcomes([*rest, player]), game.outcomes(rest), strict=True)
        terms.append([weight * (new - old) for new, old in pairs])
    return [math.fsum(run) for run in zip(*terms, strict=True)]


def _interval(gains: list[float], spread: float) -> tuple[float | None, float | None]:
    """A normal interval whose variance counts one more gain at each extreme.

    Without them, a few equal results would look like certainty.
    """
    if len(gains) < 2:
        return None, None
    margin = _Z * statistics.stdev([*gains, -spread, spread]) / math.sqrt(len(gains))
    mean = statistics.fmean(gains)
    return max(mean - margin, -spread), min(mean + margin, spread)


def _outcome_as_number(outcome: Any) -> float:
    if not hasattr(outcome, "__float__") or not math.isfinite(outcome):
        raise InvalidInput(
            f"the replay function must return a finite number or a bool, not {outcome!r:.80}"
        )
    return float(outcome)


def _steps_of(change: Change, episode: str, recorded: Sequence[Mapping[str, Any]]) -> list[str]:
    """The events that a change is about; of an agent's, the first hundred."""

    def touching(field: str) -> list[str]:
        return [
            event["id"]
            for event in recorded
            if any(artifact["id"] == change.subject for artifact in event.get(field, ()))
        ]

    if change.kind == "memory":
        found = touching("generated")[-1:] or touching("used")[:1]
    else:
        key = "agent" if change.kind == "agent" else "id"
        found = [event["id"] for event in recorded if event.get(key) == change.subject]
    if not found:
        raise NotFound(f"the episode {episode!r} has no {change.kind} {change.subject!r}")
    return found[:100]
