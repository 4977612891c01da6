"""Separate processes on loopback: services, NATS from the files in deploy/, and their TLS."""

import ipaddress
import os
import re
import shutil
import signal
import subprocess
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from deedlog_services.launcher.private_nats import accepts, find_server
from deedlog_services.launcher.supervisor import end_with_parent
from tests.support.harness import DEEDLOG, clean_env, eventually


class Process:
    """One program, with its output in a file. It can be killed and started again."""

    def __init__(self, command, output, env=None):
        self._command = [*map(str, DEEDLOG + command[1:] if command[0] == "deedlog" else command)]
        self._env = clean_env(**(env or {}))
        self._env["PATH"] = f"{Path(find_server()).parent}{os.pathsep}{self._env['PATH']}"
        self.output = output
        self.start()

    def start(self):
        with self.output.open("a") as output:
            self.process = subprocess.Popen(
                self._command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                env=self._env,
                preexec_fn=end_with_parent,
            )

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        try:
            return self.process.wait(30)
        except subprocess.TimeoutExpired:
            self.process.kill()
            raise

    def check(self):
        assert self.process.poll() is None, self.output.read_text()[-3000:]
        return True

    def wait_for_port(self, port):
        eventually(lambda: self.check() and accepts(port))
        return self

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()


def install(source, target):
    """Copy a file from deploy/nats, less the one setting that a server before 2.10 rejects."""
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, target)
    version = subprocess.check_output([find_server(), "--version"], text=True)
    if tuple(map(int, re.search(r"v(\d+)\.(\d+)", version).groups())) < (2, 10):
        target.write_text(target.read_text().replace("sync_interval: always", ""))
    return target


def certificates(folder, *hosts):
    """An authority, and its certificate and key for 127.0.0.1 and these hosts: three files."""
    now = datetime.now(UTC)
    authority, key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))

    def issue(subject, public, *extensions):
        builder = x509.CertificateBuilder(
            x509.Name.from_rfc4514_string("CN=authority"),
            x509.Name.from_rfc4514_string(f"CN={subject}"),
            public,
            x509.random_serial_number(),
            now - timedelta(hours=1),
            now + timedelta(days=1),
        )
        for extension in (
            x509.SubjectKeyIdentifier.from_public_key(public),
            x509.AuthorityKeyIdentifier.from_issuer_public_key(authority.public_key()),
            *extensions,
        ):
            builder = builder.add_extension(extension, isinstance(extension, x509.BasicConstraints))
        return builder.sign(authority, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)

    signs = x509.KeyUsage(False, False, False, False, False, True, False, False, False)
    loopback = x509.SubjectAlternativeName(
        [x509.IPAddress(ipaddress.ip_address("127.0.0.1")), *map(x509.DNSName, hosts)]
    )
    files = {
        "ca.pem": issue("authority", authority.public_key(), x509.BasicConstraints(True, 0), signs),
        "node.pem": issue("node", key.public_key(), loopback),
        "node.key": key.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.NoEncryption(),
        ),
    }
    for name, content in files.items():
        (folder / name).write_bytes(content)
    return [folder / name for name in files]
