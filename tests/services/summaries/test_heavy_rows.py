"""The row of a heavy episode, whose fault a worker searches for while the log goes on."""

from contextlib import closing

from benchmarks.workload import logs_run
from deedlog_services.runtime.following.analyser import Analyser
from deedlog_services.runtime.following.bookmark import Bookmark
from deedlog_services.runtime.settings import Settings
from deedlog_services.summaries.projection import SummaryProjection
from tests.support.operator import Operator


async def test_a_fault_that_was_found_before_an_erasure_is_searched_for_again(tmp_path):
    with closing(Operator(tmp_path)) as operator:
        operator.put(*logs_run("heavy", 0.3))
        analyser = Analyser(settings := Settings(dir=tmp_path))
        projection = SummaryProjection(analyser, Bookmark(settings, "summaries", analyser.log, "1"))
        cursor = await projection.take_page(0)
        assert projection.status()["searching"] == 1
        projection.heavy_episodes = type(projection.heavy_episodes)(projection.bookmark)

        async def search_then_erase(_episode, work, *arguments):
            found = work(analyser.log, *arguments)
            operator.erase(episode="heavy")
            await projection.take_page(cursor)  # the episode is light now, so its row is made here
            return found

        analyser.workers.run = search_then_erase
        await projection.blame_heavy_episode("heavy")
        assert projection.status()["searching"] == 1
