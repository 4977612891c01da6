import json
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from deedlog import Client, Recorder
from deedlog_services.demo.teams import simulate
from tests.services.gateway.console import runs
from tests.support.harness import ROOT, Running, data_folder, eventually
from tests.support.month import month
from tests.support.servers import certificates
from tests.support.tokens import token_for
from tests.support.traces import request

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
    with Running(
        scratch / "data", only="ledger,gateway,graph,evaluator,explainer,summaries"
    ) as running:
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
    with Running(
        folder, "ledger,gateway,summaries", {"DEEDLOG_FOLLOWERS": "graph,evaluator,explainer"}
    ) as running:
        running.tokens = tokens
        running.client = Client(running.url, tokens["admin"])
        yield running


@pytest.fixture(scope="package")
def real(tmp_path_factory):
    """A locked ledger behind TLS, with every service, stock traces and real saved runs.

    `named` gives the first episode that holds a text.
    """
    scratch = tmp_path_factory.mktemp("real")
    ca, cert, key = certificates(scratch)
    roles = ("admin", "reviewer", "viewer")
    tokens = {role: token_for(scratch / "data", role, role) for role in roles}
    env = {"DEEDLOG_TLS_CERT": cert, "DEEDLOG_TLS_KEY": key, "DEEDLOG_COSTLY_PER_MINUTE": 10**5}
    files = [
        ROOT / "examples/wrong-price.json",
        data_folder("who-and-when") / "magentic-30.json",
        *(data_folder("frameworks") / f"{it}-a.otlp.pb" for it in ("strands", "msagent")),
    ]
    chats = json.loads((data_folder("tau-bench") / "gpt-4o-airline.json").read_text())
    (scratch / "airline.json").write_text(json.dumps(chats[:6]))
    with Running(scratch / "data", only=None, env=env) as running:
        running.url, running.tokens = running.url.replace("http:", "https:"), tokens
        running.client = client = Client(running.url, tokens["admin"], ca=ca)
        access = {"DEEDLOG_TOKEN": tokens["admin"], "DEEDLOG_CA": ca}
        running.json("import", *files, scratch / "airline.json", env=access)
        spans = [span for trace in month()[::4] for span in trace.spans]
        client.post("/v1/traces", request(spans))
        client.settle()
        running.named = lambda text: next(client.find(text))["episode"]
        yield running


@pytest.fixture
def signed_in(real, page):
    """Logs in as the reviewer, and gives a function that opens a path."""
    cookie = {"name": "deedlog_token", "value": real.tokens["reviewer"], "url": real.url}
    page.context.add_cookies([cookie])
    return lambda path: page.goto(real.url + path)


@pytest.fixture(scope="package")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    assert chromium, "the console's tests need chromium on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=_FLAGS)


@pytest.fixture
def page(browser):
    """A page that must end with no console error, and ask nothing of any other host.

    A test that expects a refusal adds its status, or its words, to `page.refusals`.
    """
    size = {"width": 1366, "height": 800}
    with browser.new_context(viewport=size, ignore_https_errors=True) as context:
        context.set_default_timeout(60_000)
        page, errors, asked = context.new_page(), [], []
        page.refusals = set()
        page.on("console", lambda message: errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("request", lambda request: asked.append(request.url))
        yield page
    expected = [f"a status of {it}" if isinstance(it, int) else it for it in page.refusals]
    assert [each for each in errors if not any(words in each for words in expected)] == []
    own = ("http://127.0.0.1:", "https://127.0.0.1:", "data:")
    assert [each for each in asked if not each.startswith(own)] == []
