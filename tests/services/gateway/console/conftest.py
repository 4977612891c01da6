import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from deedlog import Client, Recorder
from services.demo.teams import simulate
from tests.services.gateway.console import runs
from tests.support.harness import Running, eventually
from tests.support.tokens import token_for

PROBLEMS = 8
_FLAGS = [
    *("--disable-gpu", "--disable-quic", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]
expect.set_options(timeout=60_000)


@pytest.fixture(scope="package")
def demo(tmp_path_factory):
    """An open ledger with the demo's data, and one episode that is full of markup."""
    scratch = tmp_path_factory.mktemp("console")
    with Running(scratch / "data", only="ledger,gateway,graph,evaluator,explainer") as running:
        client = running.client
        asked = {"context": "a delivery"}
        eventually(lambda: client.post("/v1/precedents", asked)["memory"] == "ready", 300)
        with Recorder("demo", nats=running.nats, log_key=client.key(), outbox=scratch) as recorder:
            running.episodes = [run.episode for run in simulate(recorder, PROBLEMS, advice=False)]
        running.publish(runs.hostile())
        client.settle()
        yield running


@pytest.fixture(scope="package")
def locked(tmp_path_factory):
    """A locked ledger whose followers should be running, and are not."""
    folder = tmp_path_factory.mktemp("locked") / "data"
    tokens = {role: token_for(folder, role, role) for role in ("admin", "auditor", "viewer")}
    with Running(folder, env={"DEEDLOG_FOLLOWERS": "graph,evaluator,explainer"}) as running:
        running.tokens = tokens
        running.client = Client(running.url, tokens["admin"])
        yield running


@pytest.fixture(scope="package")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    assert chromium, "the console's tests need chromium on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=_FLAGS)


@pytest.fixture
def page(browser):
    """A page that must end with no console error, and ask nothing of any other host.

    A test that expects a refusal adds its status to `page.refusals`.
    """
    with browser.new_context(viewport={"width": 1366, "height": 800}) as context:
        context.set_default_timeout(60_000)
        page, errors, asked = context.new_page(), [], []
        page.refusals = set()
        page.on("console", lambda message: errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("request", lambda request: asked.append(request.url))
        yield page
    expected = tuple(f"responded with a status of {status}" for status in page.refusals)
    assert [each for each in errors if not any(words in each for words in expected)] == []
    assert [each for each in asked if not each.startswith(("http://127.0.0.1:", "data:"))] == []
