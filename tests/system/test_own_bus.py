"""A bus that its owner has locked in another way: JWTs and client certificates."""

import base64
import json
import os

import nats
import nkeys

from deedlog_services.launcher.private_nats import find_server
from deedlog_services.runtime.bus import connect
from deedlog_services.runtime.settings import Settings
from deedlog_services.runtime.sockets import free_port
from tests.support.servers import Process, certificates

UNLIMITED = {"subs": -1, "data": -1, "payload": -1}


def new_key(prefix):
    return nkeys.from_seed(bytearray(nkeys.encode_seed(os.urandom(32), prefix)))


def jwt(issuer, subject, **claims):
    def encode(raw):
        return base64.urlsafe_b64encode(raw).rstrip(b"=")

    names = {"iss": issuer.public_key.decode(), "sub": subject.public_key.decode()}
    parts = ({"typ": "JWT", "alg": "ed25519-nkey"}, names | {"nats": claims | {"version": 2}})
    signed = b".".join(encode(json.dumps(part).encode()) for part in parts)
    return (signed + b"." + encode(issuer.sign(signed))).decode()


async def test_services_and_the_sdk_take_a_creds_file_and_a_client_certificate(tmp_path):
    operator, account, user = map(
        new_key, (nkeys.PREFIX_BYTE_OPERATOR, nkeys.PREFIX_BYTE_ACCOUNT, nkeys.PREFIX_BYTE_USER)
    )
    (creds := tmp_path / "user.creds").write_text(
        f"-----BEGIN NATS USER JWT-----\n{jwt(account, user, type='user', **UNLIMITED)}\n"
        "------END NATS USER JWT------\n\n"
        f"-----BEGIN USER NKEY SEED-----\n{user.seed.decode()}\n------END USER NKEY SEED------\n"
    )
    ca, cert, key = map(str, certificates(tmp_path))
    limits = UNLIMITED | {"conn": -1}
    config = {
        "listen": f"127.0.0.1:{(port := free_port())}",
        "tls": {"ca_file": ca, "cert_file": cert, "key_file": key, "verify": True},
        "operator": jwt(operator, operator, type="operator"),
        "resolver": "MEMORY",
        "resolver_preload": {
            account.public_key.decode(): jwt(operator, account, type="account", limits=limits)
        },
    }
    (tmp_path / "nats.conf").write_text(json.dumps(config))
    files = {"nats_creds": creds, "nats_ca": ca, "nats_cert": cert, "nats_key": key}
    settings = Settings(dir=tmp_path, nats=f"tls://127.0.0.1:{port}", **files)
    with Process([find_server(), "-c", tmp_path / "nats.conf"], tmp_path / "log") as server:
        server.wait_for_port(port)
        async with connect(settings, "graph") as bus:
            await bus.report("graph", lambda: {"position": 7})
            await bus.connection.flush()
            assert not bus.is_open
            async with await nats.connect(**settings.nats_access.options("app")) as app:
                reply = await app.request(settings.subjects.status("graph"), b"", timeout=30)
    assert json.loads(reply.data) == {"position": 7}
