"""Says why a step with no sign against it is still a place to read."""

from dataclasses import replace

from deedlog_models.attribution.cone import Cone
from deedlog_models.attribution.fault.features import Features, new_facts
from deedlog_models.attribution.fault.passages import first_words, passages_of
from deedlog_models.attribution.fault.suspects import Suspect, hint, phrase
from deedlog_models.episodes.content import said
from deedlog_models.episodes.model import Node
from deedlog_models.values.holdings import Holding

_MANY_FACTS = 3
_FACTS_EXAMINED = 6  # the search for a calculation is slow


def place_to_read(step: Node, features: Features, cone: Cone) -> Suspect:
    """A weak suspect, whose reason is only what the step does in the run."""
    signal, quotes = "position", first_words(step)
    if "opens the run" in features:
        what = "is the brief from which the others worked"
    elif len(facts := _unsourced_facts(step, cone)) >= _MANY_FACTS:
        what = "gives figures or ids for which no earlier step is a source"
        quotes = passages_of(facts)
    elif "last step" in features:
        ending = (
            "step before the result"
            if cone.home.end
            else "step recorded before the run went silent"
        )
        signal, what = "last step", f"is the last {ending}"
    elif "change" in features:
        what = "seems to have changed something"
    elif "page" in features:
        what = "shows a page that the run went on from"
    elif "```" in said(step):
        what = "holds code that the run went on from"
    elif "length" in features and "earlier turns" not in features:
        what = "is its agent's first turn, which later steps build on"
    else:
        what = "is work that later steps build on"
    return replace(hint(step, signal, f"{phrase(step)} {what}."), quotes=quotes)


def _unsourced_facts(step: Node, cone: Cone) -> list[Holding]:
    facts = new_facts(step, cone)
    examined = facts[:_FACTS_EXAMINED] if len(facts) >= _MANY_FACTS else []
    return [fact for fact in examined if cone.flow.explain(fact).how == "unsourced"]
