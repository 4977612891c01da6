"""The four templates. They repeat only envelopes and figures, never an event's content."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

from deedlog_models.explanation.cases import Case

MAX_WORDS = 85
OVERSIGHT = "Human oversight is recommended."
_UNPRECEDENTED = "is in none of this task's latest certified runs"
# Words for an episode's id, words for any other name, and tools in a sequence; roomiest first.
_BUDGETS = ((128, 128, 12), (32, 4, 6), (16, 2, 4), (6, 1, 2))


@dataclass(frozen=True)
class DraftText:
    """An explanation as a template worded it, with the names that it quotes."""

    text: str
    names: tuple[str, ...]  # each episode id, tool and failure type in it, in order


def write(case: Case) -> DraftText:
    """Word a case by its template, shortening names and tool lists to fit `MAX_WORDS`."""
    for budget in _BUDGETS:
        draft = _Writer(case, *budget).write()
        if len(draft.text.split()) <= MAX_WORDS:
            break
    return draft


def figure(value: float, label: str = "") -> str:
    """Format a figure with two decimals. One that an agent stated keeps all of its decimals."""
    if label in ("probability", "confidence") and value != round(value, 2):
        return f"{Decimal(repr(value)):f}"
    return f"{value:.2f}"


def escaped(name: str) -> str:
    """Escape a name, so that it cannot close its own quotes and pass for Deedlog's words."""
    return name.replace("\\", "\\\\").replace('"', '\\"')


class _Writer:
    """Writes the text of one case, within one budget of words for names and tools."""

    def __init__(self, case: Case, id_words: int, name_words: int, tools: int) -> None:
        self._case = case
        self._id_words = id_words
        self._name_words = name_words
        self._tools = tools
        self._names: list[str] = []

    def write(self) -> DraftText:
        body = {
            "success": self._success,
            "drift": self._drift,
            "recovery": self._recovery,
            "uncertain": self._uncertain,
        }[self._case.template]
        sentences = [*self._lead(), *body(), OVERSIGHT * self._case.needs_oversight]
        return DraftText(" ".join(filter(None, sentences)), tuple(self._names))

    def _lead(self) -> list[str]:
        situation = self._case.situation
        trigger, event = situation.trigger, situation.trigger.event
        sentences = ["This run ended in error."] if situation.outcome == "error" else []
        if situation.rejected:
            sentences.append("A review of this run failed.")
        if situation.has_concern:
            sentences.append("A check raised a concern about this run.")
        if trigger.kind == "tactical":
            sentences.append("The plan turned tactical.")
        elif trigger.kind == "policy" and event:
            sentences.append(f"The policy {self._name(event.name or event.id)} was violated.")
        elif trigger.kind == "confidence" and event:
            stated = figure(event.confidence or 0, "confidence")
            sentences.append(f"A decision was taken with confidence {stated}.")
        elif trigger.kind == "surprise" and event:
            how = _UNPRECEDENTED if trigger.against else "is outside the plan"
            if trigger.probability is not None:
                stated = figure(trigger.probability, "probability")
                how = f"was expected with probability at most {stated}"
            sentences.append(f"The action {self._name(event.name or event.id)} {how}.")
        if trigger.drift:
            sentences.append("Running PEI fell from {} to {}.".format(*map(figure, trigger.drift)))
        if (kind := situation.failure_type) and trigger.kind != "policy":
            has_begun = trigger.kind in ("recovery", "tactical")
            opening = "Recovery has begun from" if has_begun else "There was"
            opening = "The question is about" if situation.wanted_failure else opening
            sentences.append(f"{opening} a failure of type {self._name(kind)}.")
        return sentences + ["A retry has mended the failure."] * (situation.mended_by is not None)

    def _success(self) -> list[str]:
        sentences = [f"A similar task succeeded in {self._precedent()}."]
        tools = self._sequence(self._case.best_tools)
        match self._case.agreement:
            case "same":
                sentences.append(f"This run reuses its tool sequence: {tools}.")
            case "so far":
                sentences.append(f"So far this run follows its tool sequence: {tools}.")
            case "different":
                sentences.append(f"That run took a different course, using {tools}.")
                sentences.append("It does not vouch for this run's steps.")
            case None:
                sentences.append(f"It used {tools}.")
        return sentences

    def _drift(self) -> list[str]:
        sentence = f"A similar task succeeded in {self._precedent()}."
        tools = self._sequence(self._case.best_tools)
        return [sentence, f"As a guide for getting back on course, it used {tools}."]

    def _recovery(self) -> list[str]:
        recovery = self._case.precedents[0]["recovery"]
        assert recovery, "this template is chosen only for a precedent that recovered"
        return [
            f"On a similar task, {self._precedent()} met this type of failure.",
            f"It recovered using {self._sequence(recovery['tools'])}.",
            "That recovery is inferred from what followed." * (recovery["basis"] == "inferred"),
        ]

    def _uncertain(self) -> list[str]:
        if self._case.memory == "unavailable":
            sentence = "Memory is unavailable, so earlier runs could not be searched."
        elif self._case.memory == "no_goal":
            sentence = "This run's goal is missing or erased, so no precedent can be matched to it."
        elif self._case.situation.failure_type:
            sentence = (
                "No certified precedent recovered from this type of failure on a similar task."
            )
        else:
            sentence = "No certified precedent is similar enough to this task."
        return [sentence]

    def _precedent(self) -> str:
        best = self._case.precedents[0]
        frr = "" if best["frr"] is None else f"FRR {figure(best['frr'])}, "
        return (
            f"certified episode {self._name(best['episode'], self._id_words)} "
            f"(similarity {figure(best['similarity'] or 0)}, PEI {figure(best['pei'] or 0)}, "
            f"{frr}TI {figure(best['ti'])})"
        )

    def _sequence(self, tools: Sequence[str]) -> str:
        shown = ", ".join(self._name(tool or "unnamed") for tool in tools[: self._tools])
        return f"{shown} and more" if len(tools) > self._tools else shown or "no tools"

    def _name(self, name: str, words: int | None = None) -> str:
        name = escaped(name)
        room, parts = words or self._name_words, name.split()
        self._names.append(name if len(parts) <= room else " ".join(parts[:room]) + "…")
        return f'"{self._names[-1]}"'
