from deedlog.log import Selection
from deedlog_models.analysis.reads import Reads, noting
from deedlog_models.episodes.assembly import Episodes
from deedlog_services.runtime.following.feed import Why, changes_in
from deedlog_services.runtime.following.read_index import ReadIndex
from tests.support.operator import Operator, step


def reasons(operator, start, *options):
    records = operator.log.select(Selection(start, content=False))
    return {
        name: change.why for name, change in changes_in(operator.log, records, *options).items()
    }


def test_the_feed_names_each_changed_episode_with_the_reason(tmp_path):
    operator, index = Operator(tmp_path), ReadIndex()
    quote, refund = {"episode": "sales", "id": "quote"}, {"episode": "refund", "id": "pay"}
    operator.put(step("pay", "billing", parents=[quote]), step("pay", "refund", "private"))
    for name in ("billing", "refund"):
        with noting(Reads.at(operator.log.size())) as reads:
            Episodes(operator.log).get(name)
        index.note_reads(name, reads.keys)

    review = {"episode": "audit", "id": "r", "type": "review", "agent": "ada", "status": "error"}
    first, _ = operator.put(step("quote", "sales"), review | {"parents": [refund]})
    assert reasons(operator, first, ~Why(0), index) == {
        "sales": Why.EVENT,
        "billing": Why.UPSTREAM,
        "audit": Why.EVENT | Why.VERDICT,
        "refund": Why.MENTION | Why.JUDGEMENT,
    }
    assert reasons(operator, first, Why.JUDGEMENT) == {"refund": Why.JUDGEMENT}

    [taken_back] = operator.put(review | {"id": "r2", "supersedes": "r", "parents": []})
    assert Why.JUDGEMENT in reasons(operator, taken_back)["refund"]
    [explained] = operator.put(operator.conclusion("x", "sales", "why"))
    assert reasons(operator, explained) == {"sales": Why.CONCLUSION}
    operator.erase(episode="refund")
    assert reasons(operator, explained + 1) == {"refund": Why.ERASURE}
    operator.close()


def test_an_episodes_reads_replace_its_earlier_ones():
    index = ReadIndex()
    index.note_reads("a", {"x", "y", "a"})
    index.note_reads("b", {"y"})
    index.note_reads("a", {"y", "z"})
    assert sorted(index.readers_of(["a", "x", "y", "z"])) == [("y", "a"), ("y", "b"), ("z", "a")]
