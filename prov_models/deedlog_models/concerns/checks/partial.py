"""`partial`: an agent takes a result that says it is cut, or has more pages, for the whole.

The rules:

1. A result is cut if it says so (see `evidence/cuts.py`). It is made whole by a later call that
   asks the same tool for the rest, or that gets at the same thing in another way.
2. It is taken for the whole by words such as "all", "none", "in total" or "the cheapest", or by a
   count of just the rows shown. If the person asked for all, any plain answer takes it so.
3. Words that own up to the cut, or give the true total, are sound. So is using the first rows where
   the person asked only for the latest, or for the top of a sorted list.
4. It began with the first agent that spoke of the result without saying that it was cut.

Example: a list ends "[output truncated: 6 more rows]", and the agent writes "Papyrus has three
open invoices".
"""

import re
from collections import defaultdict
from collections.abc import Iterator

from deedlog.answers.attribution import Quote
from deedlog_models.calls.deeds import word_set
from deedlog_models.concerns.concern import Concern
from deedlog_models.concerns.evidence.cuts import CutNotice, sign_of_cut
from deedlog_models.concerns.run.history import RunHistory, after, before
from deedlog_models.concerns.run.moves import RunCall, RunMove, Speech
from deedlog_models.concerns.run.passages import in_words, pattern

_WHOLE = pattern(
    r"all(?! set| right)|every\w*|total\w*|altogether|complete|entire|whole|full (?:list|set)"
    r"|only|cheapest|highest|lowest|largest|biggest|smallest|average|sum"
)
# A "no" takes a part for the whole where the question was whether there is any.
_NONE = pattern(
    r"none|no (?!problem|worries)\w+|nothing|nobody|never|clean|(?:does|do|did|is)(?: not|n't)"
)
_ASKS_WHETHER = pattern(
    r"any\w*|whether|if|check|which|(?:^|(?<=[.?!:] ))(?:is|are|do|does|did|has|have|was|were|can)"
)
_ASKS_FOR_ALL = pattern(
    r"all|every\w*|each|how many|how much (?:\w+ ){1,4}(?:spen\w+|owe|raised?|earn\w*|make|made)"
    r"|total|any|complete|entire|whole|full list"
)
_ASKS_FOR_SOME = pattern(
    r"(?:last|first|top) (?:\d+|two|three|five|ten|few)|most recent|latest|newest|some|examples"
    r"|an example|(?:I|we|they|s?he|the|my|our) last(?! (?:week|month|year|quarter|\d))|a (?:few"
    r"|couple|sample)"
)
_EXTREME = pattern(r"most|least|top|last|best|worst|\w{3,}est")
_SORTING = pattern(r"sort\w*|order[ _]?by|desc|asc")
_OWNED_UP = pattern(
    r"truncat\w+|partial\w*|incomplete|cut (?:off|short)|so far|capped|unread|sample|at least"
    r"|first (?:\d+|page|few|batch|\w+ (?:of|\w+s))|(?:top|remaining|other|latest|newest"
    r"|recent) \d+|(?:more|further|additional|other|remaining) (?:\w+ )?(?:pages?|results|rows"
    r"|records|entries|items)|there (?:are|may be|could be) (?:\w+ )?more|page \d|next page"
    r"|\d+ more|not (?:the )?(?:full|complete|all|exhaustive)|not (?:yet )?(?:read|checked|seen"
    r"|included)|\d+ (?:\w+ ){0,2}(?:of|out of) (?:the |about )?\d+|(?:pages|lines"
    r"|rows) \d+ ?[-–] ?\d+|(?:I|we|this|these|that) (?:\w+ )?only (?:saw|seen|read|checked"
    r"|covers?|shows?)|lower bound|(?:could ?n[o']t|can ?n?[o']t|unable to) (?:\w+ )?(?:read|tell"
    r"|see|fetch|retrieve|load|get|rule out|say|confirm)"
)
_WEB = word_set("web internet bing brave duckduckgo tavily serp news")
_WHOLESALE = word_set("count export aggregate sum grep download shell sql search")


def check(run: RunHistory, move: RunMove) -> Iterator[Concern]:
    if not (isinstance(move, Speech) and move.is_answer):
        return
    for call, notice in run.part(_cut_results).get(run.end_of_turn(move.position), ()):
        if (
            call.position > move.position
            or _owns_up(move, call, notice)
            or _rests_on_more(run, call, move)
        ):
            continue
        since = after(run.moves, call.position, move.position + 1)
        said = [later for later in since if later.words]
        if statement := _statement(run, call, notice, said):
            owned = [at for at, speech in enumerate(said) if _owns_up(speech, call, notice)]
            began = said[owned[-1] + 1] if owned else said[0]
            reason = (
                f"The result of {call.name} said that there was more ({in_words(notice.quote)}), "
                f"and nobody fetched the rest. {began.agent} went on as if it were the whole."
            )
            quotes = notice.quote, statement
            yield Concern("partial", began.node, move.node, reason, quotes, call.node.id)


def _cut_results(run: RunHistory) -> dict[int, list[tuple[RunCall, CutNotice]]]:
    """The cut results whose rest no later call asked for, by the end of their turn."""
    looks = [call for call in run.calls if not call.is_change and not call.node.failed]
    by_source: dict[object, list[RunCall]] = defaultdict(list)
    for call in looks:
        is_one_source = call.nature.words & {"shell", "sql"}
        by_source[call.name, None if is_one_source else call.nature.words].append(call)
    found = defaultdict(list)
    for *earlier, call in by_source.values():
        is_of_the_web = "search" in call.nature.words and call.nature.words & _WEB
        notice = None if is_of_the_web else sign_of_cut(call.result)  # there is always more of that
        if not notice or sum(other.text == call.text for other in earlier) > 2:  # that is a loop
            continue
        is_own_cursor = any(
            len(text.text) > 1 and text.text == notice.quote["text"]
            for text in call.said
            if "cursor" in text.label
        )
        is_last_page = notice.is_count_only and any(
            (page := sign_of_cut(other.result)) and page.total == notice.total
            for other in earlier[-3:]
        )
        is_asked_otherwise = any(
            later.nature.words & _WHOLESALE and later.keys & call.keys - {"1"}
            for later in after(looks, call.position)[:50]
        )
        if not (is_own_cursor or is_last_page or is_asked_otherwise):
            found[run.end_of_turn(call.position)].append((call, notice))
    return found


def _rests_on_more(run: RunHistory, call: RunCall, answer: RunMove) -> bool:
    """Whether the answer has a figure that another tool gave when asked about the same thing."""
    return any(
        not later.is_change
        and later.keys & call.keys
        and any(
            len(key) > 2 for key in answer.keys & later.result_keys - call.result_keys - call.keys
        )
        for later in after(run.calls, call.position, answer.position)[:50]
    )


def _owns_up(speech: RunMove, call: RunCall, notice: CutNotice) -> bool:
    """Whether the words speak of the cut, or give a total that the notice gave."""
    stated = notice.total or notice.quote["text"] * ("value" in notice.quote)
    totals = {
        figure.replace(",", "")
        for figure in re.findall(r"\d[\d,]*\d", stated) or [notice.total or ""]
    }
    return bool(
        _OWNED_UP.search(speech.text) or speech.keys & totals - call.keys - {str(notice.shown)}
    )


def _statement(
    run: RunHistory, call: RunCall, notice: CutNotice, said: list[RunMove]
) -> Quote | None:
    """The sentence that takes the result for the whole."""
    asked = " ".join(request.text for request in before(run.requests, call.position)[-2:])
    wants_all = _ASKS_FOR_ALL.search(asked)
    is_sorted = any(_SORTING.search(f"{text.leaf.label} {text.text}") for text in call.said)
    if (_ASKS_FOR_SOME.search(asked) and not wants_all) or (is_sorted and _EXTREME.search(asked)):
        return None
    count = re.compile(rf"(?<![\d.,-]){notice.shown} [a-z]")
    plain_answer = None
    for words in (passage for move in said for passage in move.words):
        for sentence in words.sentences():
            if not sentence[0].rstrip().endswith("?"):
                is_denial = _ASKS_WHETHER.search(asked) and _NONE.search(sentence[0])
                if is_denial or _WHOLE.search(sentence[0]) or count.search(sentence[0]):
                    return words.quote(*sentence.span())
                plain_answer = plain_answer or words.quote(*sentence.span())
    return plain_answer if wants_all else None
