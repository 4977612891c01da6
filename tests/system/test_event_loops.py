"""No service waits for PostgreSQL on its event loop, where a server that hangs would stop it."""

import re

import httpx

from deedlog import Client
from tests.prov_models.packets.runs import sound
from tests.support.harness import Running, deedlog
from tests.support.tokens import token_for
from tests.support.traces import refund, request

# Python runs this in each service as it starts.
WATCHER = """
import asyncio, os, sys, traceback
if "serve" in sys.orig_argv:
    import psycopg
    wait = psycopg.Connection.wait
    def watched(*args, **options):
        is_blocking = asyncio._get_running_loop()
        with open(os.environ["CALLS"], "a") as calls:
            calls.write("".join(traceback.format_stack(limit=14)) if is_blocking else ".")
        return wait(*args, **options)
    psycopg.Connection.wait = watched
"""
PAGES = ("", "episodes", "episodes/bad", "inbox", "records/2", "teams", "lineage", "query", "none")


def test_every_call_to_the_database_is_made_from_a_thread(database, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(WATCHER)
    env = {"PYTHONPATH": tmp_path, "CALLS": tmp_path / "calls", "DEEDLOG_STORE": database.url}
    deedlog("init", "--dir", tmp_path / "data", "--store", database.url)
    token = token_for(tmp_path / "data", "admin")
    create = ("token", "create", "--role", "viewer", "--episode", "bad", "--dir", tmp_path / "data")
    link = f"/shared/{deedlog(*create).stdout.strip()}"
    with Running(tmp_path / "data", None, env) as ledger:
        client = ledger.client = Client(ledger.url, token)
        ledger.publish(sound("good") + sound("bad", status="error", pay={"status": "error"}))
        client.post("/v1/traces", request((trace := refund()).spans))
        client.episode(trace.id)
        client.settle()
        paths = [it for it, of in client.get("/openapi.json")["paths"].items() if "get" in of]
        paths = [re.sub(r"{\w+}", "2", it.replace("{episode}", "bad")) for it in paths]
        headers = {"Authorization": f"Bearer {token}", "Accept": "text/html,application/xhtml+xml"}
        for path in (*paths, link, "/sparql?query=ASK{}", *(f"/{page}" for page in PAGES)):
            answer = httpx.get(ledger.url + path, headers=headers, trust_env=False, timeout=90)
            assert answer.status_code < 500, path
        client.gate("good", output="Done")
        client.explain("bad")
        client.review("bad", "ok", reason="It was sound")
        client.post("/v1/thresholds", {"pei": 0.7})
        client.post("/v1/reread", {"episode": trace.id})
        client.release_hold(client.add_hold(episode="bad", reason="case 1")["id"])
        client.erase(episode="bad", reason="asked")
        ledger.cli("keys", "rotate", "bridge", env={"DEEDLOG_TOKEN": token})
        client.retire(reason="done", data="erase")
    calls = (tmp_path / "calls").read_text()
    assert len(calls) > 100
    assert re.findall(r'File "\S*services/(\S+)", line (\d+)', calls) == []
