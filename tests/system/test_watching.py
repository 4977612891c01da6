"""What an operator sees: logs, metrics, alerts and the API's documents."""

import asyncio
import json
import logging
import re

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from deedlog_services.runtime.bus import connect
from deedlog_services.runtime.following.bookmark import Bookmark
from deedlog_services.runtime.following.follower import Follower
from deedlog_services.runtime.jobs import kept_running
from deedlog_services.runtime.logs import Formatter
from deedlog_services.runtime.settings import Settings
from tests.support.harness import ROOT, eventually
from tests.support.logs import write_log
from tests.support.tokens import event

SECRET = "the patient is called Quentin"


def scrape(ledger):
    return list(text_string_to_metric_families(ledger.client.request("GET", "/metrics").text))


def figures(ledger):
    samples = (sample for family in scrape(ledger) for sample in family.samples)
    return {(each.name, *each.labels.values()): each.value for each in samples}


def test_metrics_count_what_happened(core):
    before = figures(core)
    core.client.publish([event("metered", 1), event("metered", 2), event("metered", 1), {"x": 1}])
    after = figures(core)
    grown = {key: after[key] - before[key] for key in before}
    assert grown["deedlog_events_total", "rejected"] >= 1  # more if the gateway sent it again
    assert grown["deedlog_events_total", "duplicate"] >= 1
    assert grown["deedlog_log_records",] == grown["deedlog_events_total", "recorded"] == 2
    assert after["deedlog_service_up", "ledger"] == 1
    assert grown["deedlog_receipt_latency_seconds_count",] >= 1
    eventually(lambda: figures(core)["deedlog_backlog_messages",] == 0)


def test_alerts_and_docs_name_the_metrics_that_are_served(core):
    served = {family.name for family in scrape(core)}

    def named(text):
        return {re.sub("_(total|bucket)$", "", each) for each in re.findall(r"deedlog_\w+", text)}

    [group] = yaml.safe_load((ROOT / "deploy/prometheus/alerts.yml").read_text())["groups"]
    assert len(group["rules"]) > 5
    assert named(" ".join(rule["expr"] for rule in group["rules"])) <= served
    documented = named((ROOT / "docs/reference/operations.md").read_text())
    assert documented == served | {"deedlog_unsent_messages"}  # of a follower that `core` lacks


def test_asyncapi_is_served_beside_openapi(core):
    document = core.client.get("/asyncapi.json")
    addresses = {each["address"] for each in document["channels"].values()}
    names = "advice agreement attribution evaluation explain gate key lineage packet precedents"
    names += " across compare episodes failures inbox names notices readiness report teams totals"
    wanted = [f"query.{name}" for name in f"{names} reliability reread strategies traces".split()]
    wanted += ["events.{source}", "receipts.{source}", "checkpoints", "explanations"]
    assert addresses == {f"deedlog.main.{each}" for each in wanted} | {None}  # a reply's
    reply = document["operations"]["advice"]["reply"]["channel"]["$ref"].rpartition("/")[2]
    assert "mode" in document["channels"][reply]["messages"]["answer"]["payload"]["required"]
    assert "episode" in document["components"]["schemas"]["PlainEvent"]["required"]
    paths = core.client.get("/openapi.json")["paths"]
    routes = re.findall(r"(GET|POST) (/v1/[\w/{}]+)", json.dumps(document["channels"]))
    assert routes and all(method.lower() in paths[path] for method, path in routes)


@pytest.mark.parametrize("path", ["/healthz", "/readyz"])
def test_a_monitor_may_ask_for_the_head_alone(core, path):
    assert core.client.request("HEAD", path).status_code == 200


def test_services_log_json_lines_without_content(core):
    core.client.publish([event("logged", 1, data={"a": SECRET}), {"data": SECRET}])
    text = core.output.read_text()
    entries = [json.loads(line) for line in text.splitlines() if line.startswith("{")]
    assert {"time", "level", "service", "message"} <= entries[0].keys()
    assert SECRET not in text


class Fussy(Follower):
    name = "fussy"

    def __init__(self, *args):
        super().__init__(*args)
        self.seen = set()

    async def apply(self, records):
        self.seen |= {int(record.data["n"]) for record in records if record.data}


@pytest.mark.parametrize("as_json", [True, False])
async def test_a_follower_reports_a_record_that_fails_and_goes_on(core, tmp_path, caplog, as_json):
    caplog.handler.setFormatter(Formatter("fussy", as_json=as_json))
    log = write_log(tmp_path, [event("e", i, data={"n": n}) for i, n in enumerate([1, SECRET, 3])])
    settings = Settings(dir=tmp_path, nats=core.nats, ledger="fussy")
    follower = Fussy(log, Bookmark(settings, "fussy", log, "1"))
    async with connect(settings, "fussy") as bus, kept_running({"f": lambda: follower.follow(bus)}):
        await follower.catch_up(4)
        assert await bus.status("fussy", 30) == {"position": 4, "failures": [2]}
    assert follower.seen == {1, 3}
    assert "record 2 is passed over" in caplog.text and "ValueError" in caplog.text
    assert SECRET not in caplog.text
    follower.bookmark._lock.close()  # as when its process ends
    assert Bookmark(settings, "fussy", log, "1").failures == [2]


async def test_a_follower_that_makes_no_progress_says_so(core, tmp_path):
    free = asyncio.Event()

    class Stuck(Follower):
        name = "stuck"

        async def apply(self, records):
            await free.wait()

    log = write_log(tmp_path, [event("e", 1)])
    settings = Settings(dir=tmp_path, nats=core.nats, ledger="stuck", stalled_after=2)
    follower = Stuck(log, Bookmark(settings, "stuck", log, "1"))
    async with connect(settings, "stuck") as bus, kept_running({"f": lambda: follower.follow(bus)}):
        await asyncio.to_thread(eventually, lambda: "stalled" in follower.status())
        assert (await bus.status("stuck", 30))["stalled"] >= 2
        free.set()
        await asyncio.to_thread(eventually, lambda: "stalled" not in follower.status())
    assert core.client.status()["stalled"] == {}


async def test_a_background_job_that_fails_is_started_again(caplog):
    starts, done = [], asyncio.Event()

    async def job():
        starts.append(1)
        if len(starts) == 1:
            raise KeyError
        done.set()

    async with kept_running({"the job": job}):
        await asyncio.wait_for(done.wait(), 30)
    assert [(each.levelno, each.args) for each in caplog.records] == [(logging.ERROR, ("the job",))]
