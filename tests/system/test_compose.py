"""The Compose files' own commands and settings, run as separate processes.

A volume becomes a folder, a service's name becomes loopback, and each port a free one.
"""

import json
import re
import shutil
import signal
import subprocess
from contextlib import ExitStack

import nats.errors
import pytest
import yaml

from deedlog import Client
from deedlog.bus.publisher import Publisher
from deedlog.bus.subjects import Subjects
from deedlog.errors import Misconfigured
from deedlog_ledger.custody.backup import take_new_origin
from deedlog_ledger.folder import Folder
from deedlog_services.evaluator.settings import EvaluatorSettings
from deedlog_services.launcher.private_nats import accepts
from deedlog_services.runtime.settings import FOLLOWERS, SERVICES
from deedlog_services.runtime.sockets import free_port
from tests.support.harness import ROOT, clean_env, deedlog, eventually
from tests.support.servers import Process, install
from tests.support.tokens import enter, event

COMPOSE = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
ADDED = yaml.safe_load((ROOT / "docker-compose.postgres.yml").read_text())["services"]
ON_POSTGRES = COMPOSE | {
    name: COMPOSE.get(name, {})
    | service
    | {"environment": COMPOSE.get(name, {}).get("environment", {}) | service["environment"]}
    for name, service in ADDED.items()
}


class Host:
    def __init__(self, root, services=COMPOSE):
        self.root, self.services = root, services
        self.ports = {
            port: free_port() for port in ("4222", "4317", "4318", "4319", "4327", "4328", "8222")
        }
        for name, service in services.items():
            for mount in sorted(service["volumes"], key=lambda each: each.split(":")[1]):
                source, target = mount.split(":")[:2]
                place = root / name / target.lstrip("/")
                place.parent.mkdir(parents=True, exist_ok=True)
                if source.startswith("."):
                    install(ROOT / source, place)
                elif not place.exists():
                    (root / "volumes" / source).mkdir(parents=True, exist_ok=True)
                    place.symlink_to(root / "volumes" / source)

    def here(self, name, text):
        outer = dict(each.split(":")[:0:-1] for each in self.services[name].get("ports", ()))
        text = re.sub(
            r"[\w.]+:(\d{4})", lambda at: f"127.0.0.1:{self.ports[outer.get(at[1], at[1])]}", text
        )
        return re.sub(r"(?<![\w/:])/(?=data|followers|nats|etc)", f"{self.root}/{name}/", text)

    def env(self, name):
        found = {
            key: self.here(name, value) for key, value in self.services[name]["environment"].items()
        }
        return found | {"DEEDLOG_MODEL_CACHE": EvaluatorSettings().model_cache}

    def start(self, name):
        command = self.services[name].get("command") or self.services[name]["entrypoint"]
        words = [self.here(name, word) for word in command]
        return Process(words, self.root / f"{name}.log", self.env(name))

    def run(self, name, program, *args, **options):
        assert program == "deedlog"
        return deedlog(*(self.here(name, each) for each in args), env=self.env(name), **options)


def test_compose_accepts_the_files():
    for command in (["docker", "compose"], ["docker-compose"]):
        works = shutil.which(command[0]) and subprocess.run(
            [*command, "version"], capture_output=True
        )
        if works and works.returncode == 0:
            subprocess.run([*command, "config", "--quiet"], cwd=ROOT, check=True)
            both = [*command, "-f", "docker-compose.yml", "-f", "docker-compose.postgres.yml"]
            env = clean_env(POSTGRES_PASSWORD="chosen")
            read = subprocess.check_output([*both, "config", "--format=json"], cwd=ROOT, env=env)
            merged = json.loads(read)["services"]
            assert not merged["init"].get("network_mode")
            for name in ("init", "ledger", "ledger-2", "gateway", "gateway-2"):
                assert merged[name]["environment"] == ON_POSTGRES[name]["environment"] | {
                    "PGPASSWORD": "chosen"
                }
            return
    pytest.skip("Docker Compose is not installed")


def test_each_service_is_confined_checked_and_has_no_secret_in_the_file():
    assert COMPOSE.keys() == {"init", "nats", *SERVICES}
    for name, service in COMPOSE.items():
        assert service["user"] == "10001:10001"
        assert "healthcheck" in service or name == "init"
        assert all(port.startswith("127.0.0.1:") for port in service.get("ports", ()))
        assert not re.search("TOKEN|KEY|PASS|@", str(service["environment"]))
    assert [COMPOSE[name]["volumes"] for name in FOLLOWERS] == [[f"{n}:/data"] for n in FOLLOWERS]
    # A volume on a folder that the image lacks would belong to root.
    made = set((ROOT / "deploy/Dockerfile").read_text().split())
    assert {mount.split(":")[1] for mount in COMPOSE["init"]["volumes"]} <= made
    assert "sync_interval: always" in (ROOT / "deploy/nats/single.conf").read_text()


def test_the_second_ledger_and_gateway_are_like_the_first():
    for name in ("ledger", "gateway"):
        first, second = ON_POSTGRES[name], ON_POSTGRES[f"{name}-2"]
        differing = {key for key in first | second if first.get(key) != second.get(key)}
        assert differing <= {"ports", "networks"}
        assert all(port.startswith("127.0.0.1:") for port in second.get("ports", ()))
    assert "ports" not in ADDED["postgres"]
    assert ADDED["postgres"]["environment"]["POSTGRES_PASSWORD"].startswith("${")


def test_on_postgres_it_outlives_a_ledger_and_a_gateway(tmp_path, postgres):
    postgres.sql("CREATE DATABASE deedlog OWNER deedlog")
    host = Host(tmp_path, ON_POSTGRES)
    host.ports["5432"] = postgres.port
    for _ in range(2):
        host.run("init", *COMPOSE["init"]["command"])
    token = host.run("gateway", "deedlog", "token", "create", "--role", "admin").stdout
    first, second = (Client(f"127.0.0.1:{host.ports[it]}", token) for it in ("4318", "4328"))

    def roles(client):
        return sorted((each["service"], each["state"]) for each in client.status()["instances"])

    with ExitStack() as stack:
        stack.enter_context(host.start("nats")).wait_for_port(host.ports["4222"])
        running = {}
        for suffix, client, count in (("", first, 2), ("-2", second, 4)):
            running |= {
                it + suffix: stack.enter_context(host.start(it + suffix))
                for it in ("ledger", "gateway")
            }
            running[f"gateway{suffix}"].wait_for_port(int(client.url.rpartition(":")[2]))
            eventually(lambda client=client, count=count: len(roles(client)) == count)
        both = [("gateway", "active")] * 2 + [("ledger", "active"), ("ledger", "standby")]
        eventually(lambda: roles(first) == roles(second) == both)
        first.publish([event("run", "1", data={"text": "private"})])
        deedlog("keys", "rotate", "log", "--url", second.url, "--token", token.strip())

        for name in ("ledger", "gateway"):
            running[name].stop(signal.SIGKILL)
        assert second.publish([event("run", "2")]).receipts[0].status == "recorded"
        eventually(lambda: roles(second) == [("gateway", "active"), ("ledger", "active")])
        second.set_retention(1, reason="the job has moved")
        eventually(lambda: second.log.find("run", "1").content is None)
        assert Client(second.url).request("GET", "/v1/status", accepted=(401,)).status_code == 401
        assert running["ledger-2"].stop() == running["gateway-2"].stop() == 0
    assert not list((tmp_path / "volumes/ledger").rglob("*.db"))


async def test_its_commands_give_a_locked_deployment_that_works(tmp_path):
    host = Host(tmp_path)
    bus, url = (f"127.0.0.1:{host.ports[port]}" for port in ("4222", "4318"))

    def secrets():
        files = (tmp_path / "volumes").glob("*/[ak]*/*")
        return {file: file.read_bytes() for file in files}

    host.run("init", *COMPOSE["init"]["command"])
    first = secrets()
    host.run("init", *COMPOSE["init"]["command"])
    assert first == secrets() != {}
    ledger, evaluator = (Folder(tmp_path / "volumes" / name) for name in ("ledger", "evaluator"))
    assert ledger.key("evaluator").public != evaluator.key("evaluator").public

    with ExitStack() as stack:
        server = stack.enter_context(host.start("nats")).wait_for_port(host.ports["4222"])
        host.run("ledger", *COMPOSE["ledger"]["healthcheck"]["test"][1:], status=1)
        running = {name: stack.enter_context(host.start(name)) for name in SERVICES}
        eventually(lambda: running["gateway"].check() and accepts(host.ports["4318"]))
        token = host.run("gateway", "deedlog", "token", "create", "--role", "admin").stdout
        client = Client(url, token)
        eventually(
            lambda: all(map(Process.check, running.values())) and not client.status()["down"]
        )
        for name in SERVICES:
            assert COMPOSE[name]["healthcheck"]["test"] == ["CMD", "deedlog", "probe", name]
        for name in ("ledger", "gateway", "graph"):
            host.run(name, "deedlog", "probe", name)
        health = host.here("nats", COMPOSE["nats"]["healthcheck"]["test"][-1])
        assert Client(health.removesuffix("/healthz")).get("/healthz") == {"status": "ok"}
        assert Client(url).request("GET", "/v1/status", accepted=(401,)).status_code == 401
        with pytest.raises(nats.errors.Error, match="Authorization Violation"):
            await enter(bus)

        host.run("gateway", "deedlog", "credentials", "create", "app", "-o", "/data/app.nk")
        eventually(lambda: server.output.read_text().count("Reloaded server configuration") >= 2)
        run = [
            event("run", "s", "episode.started", optimal_steps=1, data={"goal": "Refund an order"}),
            event("run", "t", name="refund", data={"input": 17, "output": "done"}),
            event("run", "x", "episode.ended", status="ok"),
        ]
        async with await enter(bus, (ledger.root / "app.nk").read_text()) as app:
            await Publisher(app, Subjects(), "app").send(json.dumps(run).encode(), 60)
        assert client.settle()["failures"] == {}
        assert (tmp_path / "volumes/published/checkpoint").exists()
        with pytest.raises(Misconfigured, match="another gateway at"):
            take_new_origin(ledger)  # it would go on signing under the old origin
        assert client.evaluation("run")["outcome"] == "ok"
        assert client.attribution("run")["agents"][0]["name"] == "worker"
        assert client.sparql("ASK { ?tool ?named 'refund' }")["boolean"]
        for name in reversed(SERVICES):
            assert running[name].stop() == 0
        assert server.stop() in (0, 1)  # NATS before 2.10 gives 1
    logs = "".join(each.read_text() for each in tmp_path.glob("*.log"))
    kept = (content.decode().strip() for file, content in first.items() if file.suffix != ".json")
    assert not any(secret in logs for secret in (token.strip(), "Refund an order", *kept))
