"""A chat in which each model span repeats the history."""

from deedlog_models.attribution.lineage import lineage
from deedlog_models.episodes.assembly import Episodes
from deedlog_models.episodes.content import with_history
from deedlog_services.formats.spans.span import Span
from tests.support.month import said
from tests.support.traces import Bench, Trace

PROMPT = "gen_ai.input.messages"


def turns(count, failing=()):
    """A trace for each turn, and its prompt. A turn in `failing` is tried twice."""
    history = said("system", "Be brief.")
    for turn in range(count):
        history, reply = (
            history + said("user", f"Is ORD-{7000 + turn} paid?"),
            said("assistant", "Yes."),
        )
        trace, told = (
            Trace({"service.name": "chat"}),
            {"gen_ai.conversation.id": "c", PROMPT: history},
        )
        if turn in failing:
            trace.model(1000 * turn, 1000 * turn + 10, None, told, error="overloaded")
        trace.model(
            1000 * turn + 20, 1000 * turn + 50, None, told | {"gen_ai.output.messages": reply}
        )
        yield trace.spans, history
        history = history + reply


def test_events_hold_only_what_is_new_and_give_the_whole_prompt_back():
    batches, prompts = zip(*turns(30), strict=True)
    for bench in (Bench(*batches), Bench([span for batch in batches for span in batch])):
        episode = bench.episode
        calls = episode.of_type("model")
        assert [len(it.data["input"]) for it in calls] == [2, 4, 6, 8, 10, *[2] * 25]
        assert [with_history(episode, it.data)["input"] for it in calls] == list(prompts)
        assert not any(it.event.supersedes for it in episode.records if it.event.type == "model")
        source = lineage(Episodes(bench.log), episode.name, "ORD-7020")["source"]
        assert (source["event"], source["how"]) == (calls[20].id, "given")


def test_a_call_that_is_tried_again_is_still_seen_as_a_retry():
    episode = Bench(*(spans for spans, _ in turns(12, failing=[10]))).episode
    assert [each.how for each in episode.recoveries.values()] == ["retry"]


def test_one_more_turn_reads_no_earlier_span(monkeypatch):
    *earlier, last = (spans for spans, _ in turns(20))
    bench, read, of = Bench(*earlier), [], Span.of
    monkeypatch.setattr(Span, "of", lambda record: read.append(record.index) or of(record))
    size = bench.log.size()
    bench.send(last)
    assert read == [size]
