"""A receiver's wish for no more messages, or for a pause, is kept."""

import asyncio
import time
from email.utils import formatdate

import pytest

from deedlog.errors import Misconfigured
from deedlog_services.summaries.notify import outbox
from deedlog_services.summaries.notify.targets import targets_of
from deedlog_services.summaries.notify.telling import Notifier
from deedlog_services.summaries.settings import SummariesSettings
from tests.support.receiver import SECRET, receiver


@pytest.fixture
def hook():
    with receiver() as server:
        server.is_down = True
        yield server


def notifier_for(hook, folder, letters=0):
    settings = SummariesSettings(dir=folder, notify=hook.url, notify_secret=SECRET)
    [target] = targets_of(settings)
    notifier = Notifier(settings, None, None, [target])
    for number in range(letters):
        notifier.box.post([], [target.id], f"msg_{number}", {"type": "test"})
    return notifier, target, notifier.jobs()[target.called]


async def test_a_receiver_that_is_gone_gets_no_more_and_its_messages_are_kept(hook, tmp_path):
    hook.refusal = 410, {}
    notifier, _, send = notifier_for(hook, tmp_path, letters=3)
    await asyncio.wait_for(send(), 60)
    assert (hook.turned_away, notifier.box.waiting()) == (["msg_0"], 3)


@pytest.mark.parametrize(
    ("status", "retry_after", "pause"),
    [(429, "600", 600), (503, "600", 600), (429, "date", 600), (429, None, 2), (429, "soon", 2)],
)
async def test_a_pause_holds_back_every_message_and_outlasts_a_restart(
    hook, tmp_path, monkeypatch, status, retry_after, pause
):
    now = float(int(time.time()))
    monkeypatch.setattr(outbox, "time", type("Clock", (), {"time": staticmethod(lambda: now)}))
    asked = formatdate(now + 600, usegmt=True) if retry_after == "date" else retry_after
    hook.refusal = status, {"Retry-After": asked} if asked else {}
    notifier, target, send = notifier_for(hook, tmp_path, letters=3)
    sending = asyncio.create_task(send())
    async with asyncio.timeout(60):
        while notifier.box.next_for(target.id):
            await asyncio.sleep(0.01)
    sending.cancel()
    assert hook.turned_away == ["msg_0"]
    box = notifier_for(hook, tmp_path)[0].box
    now += pause * 0.8
    assert box.next_for(target.id) is None
    now += pause * 0.3
    assert box.next_for(target.id).id == "msg_0"


def test_a_secret_of_under_24_bytes_is_refused(hook, tmp_path):
    with pytest.raises(Misconfigured, match="24 or more"):
        targets_of(SummariesSettings(dir=tmp_path, notify=hook.url, notify_secret="A" * 28))


def test_no_message_is_dropped_however_many_wait(hook, tmp_path):
    box = notifier_for(hook, tmp_path)[0].box
    box.post([], ["away"] * 1200, "msg", {})
    assert box.waiting() == 1200
