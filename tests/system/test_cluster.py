"""Three NATS nodes from deploy/nats, TLS on every link, and followers in folders of their own."""

import asyncio
import itertools
import json
import signal
from collections import Counter
from contextlib import ExitStack, suppress

import nats
import pytest

from deedlog import Client
from deedlog.bus.publisher import Publisher
from deedlog.bus.subjects import Subjects
from deedlog.connection import NatsAccess
from deedlog.errors import Misconfigured, Unavailable
from deedlog.log import Selection
from deedlog_services.launcher.private_nats import find_server
from deedlog_services.runtime.settings import FOLLOWERS, SERVICES, Settings, instance
from deedlog_services.runtime.sockets import free_port
from tests.support.harness import ROOT, deedlog, eventually
from tests.support.servers import Process, certificates, install
from tests.support.tokens import event, seed_for, token_for

MAIN = Subjects()
PATIENCE = 180


class Cluster:
    def __init__(self, root, stack):
        self.root, self._stack = root, stack
        self.home = root / "ledger"
        self.ca, cert, key = certificates(root)
        deedlog("init", "--dir", self.home, *(f"--enrol={n}={root / n}" for n in FOLLOWERS))
        (root / "app.nk").write_text(seed_for(self.home, "app"))
        self.token = token_for(self.home, "admin")

        ports, routes = ([free_port() for _ in range(3)] for _ in range(2))
        conf = install(ROOT / "deploy/nats/cluster.conf", self.home / "cluster.conf")
        shared = {f"ROUTE_{n}": f"nats://127.0.0.1:{at}" for n, at in enumerate(routes, 1)}
        shared |= {"CA": self.ca, "CERT": cert, "KEY": key}
        self.nodes = {}
        for number, (port, route) in enumerate(zip(ports, routes, strict=True), 1):
            name = f"nats-{number}"
            own = {"NAME": name, "STORE": root / name, "LISTEN": f"127.0.0.1:{port}"}
            own |= shared | {"ROUTE_LISTEN": f"127.0.0.1:{route}"}
            env = {f"NATS_{variable}": f'"{value}"' for variable, value in own.items()}
            self.nodes[name] = self._start([find_server(), "-c", conf], name, env)
        self.variables = env.keys()

        self.nats = ",".join(f"tls://127.0.0.1:{port}" for port in ports)
        self.url = f"https://{(http := f'127.0.0.1:{free_port()}')}"
        self.config = root / "deedlog.toml"
        self.config.write_text(
            f'nats = "{self.nats}"\nnats_ca = "ca.pem"\nstream_replicas = 3\nhttp = "{http}"\n'
            f'tls_cert = "node.pem"\ntls_key = "node.key"\nca = "ca.pem"\nfollow = "{self.url}"\n'
            f'url = "{self.url}"\ntoken = "{self.token}"\n'
        )
        self.client = Client(self.url, self.token, ca=self.ca)
        self.services = {name: self.serve(name, name) for name in SERVICES}
        self.wait_until_up()

    def serve(self, service, label):
        folder = self.root / label if service in FOLLOWERS else self.home
        return self._start(
            ["deedlog", "serve", service, "--dir", folder, "--config", self.config], label
        )

    def wait_until_up(self):
        def up():
            with suppress(Unavailable):
                return (
                    all(map(Process.check, self.services.values()))
                    and not self.client.status()["down"]
                )

        eventually(up, PATIENCE)

    async def connect(self, seed_file):
        async def quietly(_):
            pass

        access = NatsAccess(self.nats, nats_nkey=self.root / seed_file, nats_ca=self.ca)
        return await nats.connect(**access.options("test"), error_cb=quietly)

    def _start(self, command, label, env=None):
        return self._stack.enter_context(Process(command, self.root / f"{label}.log", env))


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with ExitStack() as stack:
        yield Cluster(tmp_path_factory.mktemp("cluster"), stack)


@pytest.fixture
async def app(cluster):
    async with await cluster.connect("app.nk") as connection:
        yield Publisher(connection, MAIN, "app")


@pytest.fixture
async def inside(cluster):
    async with await cluster.connect("ledger/access/services.nk") as connection:
        yield connection


async def soon(probe):
    async with asyncio.timeout(PATIENCE):
        while True:
            with suppress(nats.errors.Error):
                if value := await probe():
                    return value
            await asyncio.sleep(0.2)


async def whole_stream(inside):
    """The stream's state, once it has a leader and two replicas that are current."""

    async def whole():
        info = await inside.jetstream().stream_info(MAIN.stream)
        return [each.current for each in info.cluster.replicas or ()] == [True, True] and info

    return await soon(whole)


def episode(name):
    return [
        event(name, "s", "episode.started", optimal_steps=8, data={"goal": f"Deliver {name}"}),
        *(event(name, n, name="route", data={"input": n, "output": n}) for n in range(8)),
        event(name, "x", "episode.ended", status="ok"),
    ]


async def test_kills_lose_no_receipted_event_and_double_none(cluster, app, inside):
    receipts, stop, numbers = [], asyncio.Event(), itertools.count()
    # Each kill comes at full load. During a restart it trickles, or a slow machine would be left
    # with the most to catch up on.
    busy = asyncio.Event()

    async def load():
        while not stop.is_set():
            body = json.dumps(episode(f"load-{next(numbers)}")).encode()
            receipts.extend((await app.send(body, PATIENCE)).receipts)
            with suppress(TimeoutError):
                await asyncio.wait_for(busy.wait(), 4)
            await asyncio.sleep(0.05)

    async def progress():
        busy.set()
        before = len(receipts)
        await asyncio.to_thread(eventually, lambda: len(receipts) > before + 20, PATIENCE)

    async with asyncio.TaskGroup() as tasks:
        for _ in range(2):
            tasks.create_task(load())
        await progress()
        leader = cluster.nodes[(await whole_stream(inside)).cluster.leader]
        leader.stop(signal.SIGKILL)
        await progress()  # on two nodes
        leader.start()
        for service in cluster.services.values():
            service.stop(signal.SIGKILL)
            service.start()
            busy.clear()
            await asyncio.to_thread(cluster.wait_until_up)
            await progress()
        stop.set()

    status = await asyncio.to_thread(cluster.client.settle, PATIENCE)
    assert (status["down"], status["failures"]) == ([], {})
    records = list(cluster.client.log.scan(Selection(content=False)))
    loaded = [each for each in records if each.event.episode.startswith("load-")]
    assert sorted((r.index, r.episode, r.id, r.leaf_hash) for r in receipts) == [
        (each.index, each.event.episode, each.event.id, each.hash.hex()) for each in loaded
    ]
    assert len(loaded) == 10 * next(numbers)
    evaluated = Counter(each.event.episode for each in records if each.event.type == "evaluation")
    assert list(evaluated.values()) == [1] * (len(loaded) // 10)
    deedlog("--config", cluster.config, "audit", "--key", cluster.client.key())


async def test_an_erased_event_that_is_delivered_again_stays_erased(cluster, app, inside):
    secret = "Quentin lives at 9 Elm Street"
    body = json.dumps(event("private", "m", "message", data={"text": secret})).encode()
    [first] = (await app.send(body, PATIENCE)).receipts
    wanted = {"episode": "private", "reason": "asked"}
    await asyncio.to_thread(cluster.client.post, "/v1/erasures", wanted)

    # The message as a node that rejoins has it: in the stream, for a ledger that starts afresh.
    ledger, js = cluster.services["ledger"], inside.jetstream()
    ledger.stop(signal.SIGKILL)
    await soon(lambda: js.publish(MAIN.events("app"), body))
    answers = await inside.subscribe(MAIN.receipts("app"))
    await inside.flush()
    ledger.start()
    while (again := json.loads((await answers.next_msg(PATIENCE)).data)["receipts"][0])[
        "id"
    ] != "m":
        pass
    assert (again["status"], again["index"]) == ("duplicate", first.index)
    assert cluster.client.record(first.index).content is None
    await asyncio.to_thread(cluster.client.settle, PATIENCE)
    folders = (cluster.root / name for name in ("ledger", *FOLLOWERS))
    for file in (each for folder in folders for each in folder.rglob("*") if each.is_file()):
        with suppress(FileNotFoundError):
            assert secret.encode() not in file.read_bytes(), file


async def test_explainers_with_their_own_keys_share_the_queries(cluster, app, inside):
    await app.send(json.dumps(episode("shared")).encode(), PATIENCE)
    own = cluster.root / "explainer-2"
    hint = deedlog("init", "--dir", cluster.home, "--enrol", f"explainer={own}").stderr
    command = hint.split("`deedlog ")[1].split("`")[0].split()
    deedlog("--config", cluster.config, *command)
    for node in cluster.nodes.values():
        node.process.send_signal(signal.SIGHUP)
        eventually(lambda node=node: "Reloaded server configuration" in node.output.read_text())
    first, second = cluster.services["explainer"], cluster.serve("explainer", "explainer-2")
    status = MAIN.status(instance("explainer", second.process.pid))
    await soon(lambda: second.check() and inside.request(status, b"{}"))

    async def answered():
        """Whether a question gets one answer, and not two."""
        replies = await inside.subscribe(inside.new_inbox())
        await inside.publish(MAIN.query("attribution"), b'{"episode": "shared"}', replies.subject)
        assert json.loads((await replies.next_msg(PATIENCE)).data)["episode"] == "shared"
        return replies

    asked = [await answered() for _ in range(10)]
    first.stop()
    await answered()
    assert [each.delivered for each in asked] == [1] * 10
    cluster.services["explainer"] = second


def test_a_follower_that_is_not_let_in_stops(cluster, tmp_path):
    log = Settings(dir=tmp_path, follow=cluster.url, ca=cluster.ca).open_log()
    with pytest.raises(Misconfigured, match="refuses this follower"):
        log.record(0)


def test_a_certificate_from_an_unknown_authority_is_refused(cluster):
    with pytest.raises(Misconfigured, match="DEEDLOG_CA"):
        Client(cluster.url, cluster.token).status()


def test_the_example_has_every_variable(cluster):
    lines = (ROOT / "deploy/nats/node.env").read_text().splitlines()
    assert {line.split("=")[0] for line in lines if line[0] != "#"} == cluster.variables
