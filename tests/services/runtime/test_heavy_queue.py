import asyncio

from deedlog_services.runtime.following.bookmark import Bookmark
from deedlog_services.runtime.following.follower import Follower
from deedlog_services.runtime.jobs import kept_running
from deedlog_services.runtime.settings import Settings
from tests.support.logs import write_log
from tests.support.tokens import event


class Idle(Follower):
    async def apply(self, records):
        pass


async def test_work_set_aside_holds_the_position_until_it_is_done_or_passed_over(tmp_path):
    log = write_log(tmp_path, [event("e", n) for n in range(9)])
    bookmark = Bookmark(Settings(dir=tmp_path), "explainer", log, "1")
    follower, turns, begun = Idle(log, bookmark), asyncio.Queue(), asyncio.Queue()
    heavy = follower.heavy_episodes

    async def make(episode):
        begun.put_nowait(episode)
        if await turns.get() == "fail":
            raise KeyError

    async def position_once(turn, following):
        turns.put_nowait(turn)
        assert await begun.get() == following
        await follower.advance(10)
        return bookmark.position

    for episode, index in (("long", 3), ("bad", 5), ("bad", 6), ("last", 8)):
        heavy.add(episode, index)
    async with kept_running({"heavy": lambda: heavy.work(make)}), asyncio.timeout(60):
        assert await begun.get() == "long"
        await follower.advance(10)
        assert bookmark.position == 3
        assert await position_once("make", "bad") == 5
        assert await position_once("fail", "last") == 8
    assert bookmark.failures == [5]
