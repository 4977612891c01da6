"""Lays out the steps and reviews of a packet, for the views that show them."""

from collections.abc import Iterator, Sequence

from deedlog.answers.log import Json
from deedlog.events import REQUESTS
from deedlog.format.concern_reviews import decision_named
from deedlog_models.episodes.model import HALTS
from deedlog_services.pages.blocks import (
    Block,
    Mark,
    Paragraph,
    Table,
    Text,
    Tone,
    shown,
)
from deedlog_services.pages.passages import Conversation

_MAX_PASSAGE_CHARACTERS = 500
_TONES: dict[str, Tone] = {"ok": "good", "error": "bad", "unknown": "plain"}
OUTCOMES = [Mark(name, tone) for name, tone in _TONES.items()]
STATES = {True: Mark("open", "warn"), False: Mark("answered", "plain")}  # by whether it is open


def trace_blocks(packet: Json, steps: Sequence[Json]) -> Iterator[Block]:
    conversation = Conversation()
    for step in steps:
        head = filter(None, (_agent_label(step), _step_title(step), _status(step)))
        after = f"; after {shown(causes)}" if (causes := _causes(packet, step)) else ""
        note = f"record {step['record']}, id {step['id']}{after}"
        yield Paragraph(list(head), note, _content_rows(step, conversation))
    yield Text("What is marked ? is inferred. Long content is cut here, and whole in the JSON.")


def failures_table(steps: Sequence[Json], empty: str) -> Table:
    def repair(step: Json) -> object:
        if step.get("error_type") in HALTS:
            return HALTS[step["error_type"]]
        if not (fix := step["derived"]["recovery"]):
            return Mark("unresolved", "bad") if step.get("status") == "error" else None
        return f"record {fix['index']} ({fix['how']}{', inferred' * fix['inferred']})"

    rows = [
        [
            step["record"],
            _agent_label(step),
            _step_title(step),
            _status(step),
            step.get("error_type"),
            repair(step),
        ]
        for step in steps
    ]
    return Table(["Record", "Agent", "Step", "Status", "Error", "Recovered by"], rows, empty)


def reviews_table(packet: Json, reviews: Sequence[Json]) -> Table:
    waiting = set(packet["open_requests"])

    def state(review: Json) -> Mark:
        if review.get("name") in REQUESTS:
            return STATES[review["record"] in waiting]
        if decided := decision_named(review.get("name", "")):
            return Mark(decided.decision, "warn" if decided.decision == "confirmed" else "plain")
        return _status(review) if "status" in review else Mark("no verdict", "plain")

    rows = []
    for review in reviews:
        by, about = (
            review["agent"] + " (a person)" * review["derived"]["person"],
            _causes(packet, review),
        )
        rows.append(
            [
                review["record"],
                review.get("name", "review"),
                by,
                state(review),
                about or "the episode",
            ]
        )
    return Table(["Record", "Kind", "By", "State", "About"], rows)


def content_text(step: Json) -> str:
    return "\n".join(f"{label}: {text}" for label, text in _content_rows(step, Conversation()))


def is_guessed(step: Json, field: str) -> bool:
    return field in step.get("inferred", ())


def _content_rows(step: Json, conversation: Conversation) -> list[tuple[str, str]]:
    """A step's content as rows of a label and a text, with long texts cut short."""
    field_names: tuple[str, ...] = ("steps", "to", "confidence")
    rows = [(key, shown(step[key])) for key in field_names if key in step]
    passages = conversation.passages(step["type"], step.get("agent"), step.get("data") or {})
    for label, text, style in passages:
        text = " ".join(text.split()) if style == "data" else text.strip()
        cut = text[:_MAX_PASSAGE_CHARACTERS] + "…" * (len(text) > _MAX_PASSAGE_CHARACTERS)
        rows.append((label or ("prompt" if style == "repeats" else "text"), cut))
    return rows + [("content", "(content erased)")] * bool(step.get("erased"))


def _step_title(step: Json) -> str:
    return f"{step['type']} {step.get('name', '')}".strip()


def _status(step: Json) -> Mark:
    status = step.get("status", "unknown" if step["type"] in ("episode.ended", "review") else "ok")
    return Mark(status + "?" * is_guessed(step, "status"), _TONES[status])


def _agent_label(step: Json) -> str:
    return str(step.get("agent", "")) + "?" * is_guessed(step, "agent")


def _causes(packet: Json, step: Json) -> list[str]:
    """The events that a step depends on. An inferred link is marked with a question mark."""
    return [
        cause["event"]
        + f" in {cause['episode']}" * (cause["episode"] != packet["episode"])
        + "?" * cause["inferred"]
        for cause in step["derived"]["after"]
    ]
