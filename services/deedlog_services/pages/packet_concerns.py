"""Lays out the concerns of a packet."""

from collections.abc import Iterator

from deedlog.answers.log import Json
from deedlog_models.concerns.standing import meaning_of
from deedlog_services.pages.blocks import Block, Heading, Table, Text


def concern_blocks(packet: Json) -> Iterator[Block]:
    def place(step: Json) -> str:
        elsewhere = step["episode"] != packet["episode"]
        return f"“{step['event']}”" + (f" of the episode “{step['episode']}”" if elsewhere else "")

    def act(step: Json) -> str:
        return f"{step['agent'] or 'the run'}, at {place(step)} (record {step['index']})"

    if packet["concerns"]:
        yield Heading("Concerns")
    for concern in packet["concerns"]:
        kind, state, review = concern["kind"], concern["state"], concern["review"]
        words = f"The run {meaning_of(kind)} ({kind}; inferred; {state})."
        yield Text(words, "plain" if state == "dismissed" else "warn")
        rows: list[list[object]] = [["It began", act(concern)], ["It showed", act(concern["seen"])]]
        if review:
            rows.append([state.capitalize(), f"by {review['agent']} (record {review['index']})"])
        if "reason" in concern:
            rows.append(["Why", concern["reason"]])
            rows += [[f"In {place(quote)}", quote["text"]] for quote in concern["quotes"]]
        yield Table([], rows)
