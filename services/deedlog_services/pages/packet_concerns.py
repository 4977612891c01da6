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
        is_one_step = concern["seen"]["index"] == concern["index"]
        showed = "at the same step" if is_one_step else act(concern["seen"])
        rows: list[list[object]] = [["It began", act(concern)], ["It showed", showed]]
        if review:
            rows.append([state.capitalize(), f"by {review['agent']} (record {review['index']})"])
        if "reason" in concern:
            rows.append(["Why", concern["reason"]])
            rows += [
                [f"In {place(quote)}, at {quote['at']}", quote["text"]]
                for quote in concern["quotes"]
            ]
        yield Table([], rows)
