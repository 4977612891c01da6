"""The types that `Client` and OpenAPI state are those of real answers, with nothing left out."""

import json
import subprocess
from collections.abc import Iterator
from inspect import getmembers, isfunction
from typing import Any, get_args, get_origin, get_type_hints

import pytest
from pydantic import TypeAdapter, ValidationError

from deedlog import Client, SigningKey
from deedlog.format import b64
from deedlog_models.packets.views import View
from tests.prov_models.attribution import runs
from tests.prov_models.evaluation.runs import GOAL, failed, run, tool
from tests.prov_models.packets.runs import FAILING, MARKER, review, sound
from tests.support.harness import Running, python_for

TEAM = runs.episode(
    "team",
    runs.start(parent_episode="sound"),
    {"id": "is", "type": "agent.declared", "agent": "boss", "owner": "ops", "tools": ["a"]},
    runs.step("ask", "boss", type="delegation", to=["clerk"], team="desk", on_behalf_of="ada"),
    runs.step("read", "clerk", "ask", type="memory", used=["memory:sound"]),
    runs.failed("try", "clerk", "read", "absent", usage={"cost_usd": 0.5}),
    runs.review("no", "checker", "error", "read"),
    runs.end("error"),
)
EVENTS = [
    *sound("sound", task="refund"),
    review("sound", "late", "appeal"),
    review("sound", "bad", status="error", parents=["note"]),
    *FAILING["policy_violations"],
    *FAILING["concerns"],
    *run("mended", failed("load"), tool("load", recovers=["s1"]), optimal_steps=2, task="haul"),
    *run("running", failed("load"), outcome=None),
    *TEAM,
]
CLIENT = """
import sys
from made import Client
from made.api.attribution import attribution_v1_episodes_episode_attribution_get as attribution
from made.api.episodes import episodes_v1_episodes_get as episodes
from made.models import EpisodeAttribution, Problem, Suspicion

client = Client(sys.argv[1], httpx_args={"trust_env": False})
found = attribution.sync("team", client=client)
assert isinstance(found, EpisodeAttribution) and isinstance(found.fault, Suspicion)
assert isinstance(attribution.sync("none", client=client), Problem)
print(found.fault.agent, found.cone.steps, episodes.sync(client=client).episodes[0].outcome)
"""


@pytest.fixture(scope="module")
def ledger(tmp_path_factory):
    with Running(tmp_path_factory.mktemp("typed") / "data", only=None) as running:
        running.publish(EVENTS)
        running.client.publish({"episode": "e"})
        running.client.settle()
        yield running


def test_openapi_types_every_json_answer_and_promises_no_422_for_bad_input(ledger):
    paths = ledger.client.get("/openapi.json")["paths"]
    for path, operation in ((path, it) for path, each in paths.items() for it in each.values()):
        answers = operation["responses"]
        assert "400" in answers and ("422" in answers) == (path == "/v1/events"), path
        schema = answers["200"].get("content", {}).get("application/json", {}).get("schema", {})
        assert schema.get("type") != "string", path


def test_a_generated_client_has_typed_fields(ledger, tmp_path):
    python = python_for("GENERATOR")
    (tmp_path / "api.json").write_text(json.dumps(ledger.client.get("/openapi.json")))
    (tmp_path / "config.json").write_text('{"post_hooks": []}')
    flags = "--path api.json --config config.json --meta none --output-path made"
    making = [python, "-m", "openapi_python_client", "generate", *flags.split()]
    made = subprocess.run(making, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "Unable to" not in made.stdout + made.stderr
    used = subprocess.check_output([python, "-c", CLIENT, ledger.url], cwd=tmp_path, text=True)
    assert used.split() == ["biller", str(ledger.client.attribution("team")["cone"]["steps"]), "ok"]


def test_each_method_of_the_client_gives_the_type_that_it_states(ledger):
    stated = {
        name: get_type_hints(method)["return"]
        for name, method in getmembers(Client, isfunction)
        if not name.startswith("_") and method.__module__ != "deedlog.http.transport"
    }
    assert Any not in stated.values()
    unchecked = {name for name, kind in stated.items() if "deedlog.answers" in str(kind)}

    wrong = []

    def ask(name, *given, **options):
        unchecked.discard(name)
        kind, found = stated[name], getattr(ledger.client, name)(*given, **options)
        if get_origin(kind) is Iterator:
            kind, found = list[get_args(kind)[0]], list(found)
            assert found, name
        if name == "packet":  # only its own view's errors are worth reading
            kind = next(
                it for it in get_args(kind) if found["view"] in str(it.__annotations__["view"])
            )
        try:
            TypeAdapter(kind).validate_json(json.dumps(found), strict=True, extra="forbid")
        except ValidationError as error:
            wrong.extend((name, *each["loc"], each["msg"]) for each in error.errors())
        return found

    for episode in ("sound", "policy_violations", "concerns", "mended", "running", "team"):
        for name in ("episode", "evaluation", "attribution", "explain", "advice", "strategies"):
            ask(name, episode)
        for view in get_args(View):
            ask("packet", episode, view=view)
    assert ask("precedents", context=GOAL, failure_type="timeout")["precedents"]
    for name in ["status", "settle", "rejections", "episodes", "reliability", "explanations"]:
        ask(name)
    for name in [
        "attribution_across",
        "retention",
        "list_keys",
        "thresholds",
        "report",
        "readiness",
    ]:
        ask(name)
    for name in ("failures", "compare", "inbox", "notices"):
        assert ask(name)
    ask("find", MARKER)
    ask("lineage", "memory:sound", forward=True)
    ask("lineage", "memory:sound")
    ask("sparql", "SELECT * { ?s dl:index ?o } LIMIT 3")
    ask("sparql", "ASK {}")
    ask("reread")
    ask("value_lineage", "sound", MARKER)
    ask("review_concern", "concerns", "repeated", "confirmed")
    ask("agreement")
    ask("review", "team", "error")
    key = ask("register_key", b64.encode(SigningKey().public), agent="new")["key"]
    ask("revoke_key", key)
    ask("rotate_key", "log")
    ask("set_thresholds", pei=0.5)
    ask("set_retention", 10**8, reason="policy")
    hold = ask("add_hold", episode="team", reason="dispute")
    ask("erase", matching="done", dry_run=True, content=True)
    ask("holds")
    ask("release_hold", hold["id"])
    ask("erase", episode="sound", reason="asked")
    ask("packet", "sound")
    ask("report")
    ask("retire", reason="done", data="erase")
    assert not unchecked
    assert not wrong, "\n".join(map(str, wrong))
