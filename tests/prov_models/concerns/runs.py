"""Small runs, written as lists of steps, and what the checks find in them."""

from deedlog_models.concerns.checking import concerns_of
from deedlog_models.episodes.assembly import Episodes
from deedlog_services.formats.files.found import EventEntry
from deedlog_services.importer.memory import ScratchLedger
from deedlog_services.importer.tally import ImportTally


def call(name, given, result, agent="clerk", **fields):
    data = {"input": given, "output": result}
    return {"type": "tool", "agent": agent, "name": name, "data": data} | fields


def failed(name, given, error, agent="clerk"):
    data = {"input": given, "error": error}
    return {"type": "tool", "agent": agent, "name": name, "status": "error", "data": data}


def say(text, agent="clerk"):
    return {"type": "message", "agent": agent, "data": {"text": text}}


def person(text):
    return say(text, "user") | {"kind": "person"}


def episodes_of(**runs):
    """Each run is its goal and then its steps."""
    ledger, entries = ScratchLedger(), []
    for name, (goal, *steps) in runs.items():
        start, end = {"type": "episode.started", "data": {"goal": goal}}, {"type": "episode.ended"}
        events = (
            event | {"episode": name, "id": f"e{at}"}
            for at, event in enumerate([start, *steps, end])
        )
        entries += [EventEntry(name, event) for event in events]
    problems = []
    ledger.load(entries, ImportTally(problems.append))
    assert problems == []
    return Episodes(ledger.log)


def assert_quotes_are_real(episodes, concern):
    """Each passage stands, letter for letter, at the place that it names."""
    assert concern.quotes
    for quote in concern.quotes:
        held = episodes.get(quote["episode"]).node(quote["event"]).data
        for part in quote["at"].split("/")[1:]:
            held = held[int(part) if isinstance(held, list) else part]
        assert quote["text"]
        assert quote["text"] in (held if isinstance(held, str) else str(held).lower())


def found(*run):
    """The kind of each concern of a run, with the agent where it began."""
    episodes = episodes_of(run=run)
    concerns = concerns_of(episodes, "run")
    for concern in concerns:
        assert_quotes_are_real(episodes, concern)
    return [(concern.kind, concern.began.event.agent) for concern in concerns]
