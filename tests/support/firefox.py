"""Drives a stock Firefox through Marionette, since Playwright drives only a build of its own."""

import json
import socket

from deedlog_services.runtime.sockets import free_port
from tests.support.servers import Process


class Firefox:
    def __init__(self, program, profile):
        self._port = free_port()
        # All but loopback goes to a proxy that is not there, so it can report to nobody.
        proxy = {
            "type": 1,
            "socks": "127.0.0.1",
            "socks_port": free_port(),
            "failover_direct": False,
        }
        prefs = {f"network.proxy.{key}": value for key, value in proxy.items()}
        prefs |= {
            "marionette.port": self._port,
            "datareporting.policy.dataSubmissionEnabled": False,
        }
        profile.mkdir()
        lines = (f"user_pref({json.dumps(k)}, {json.dumps(v)});" for k, v in prefs.items())
        (profile / "user.js").write_text("\n".join(lines))
        command = [program, "--headless", "--marionette", "--no-remote", "--profile", profile]
        self._process = Process(command, profile / "output", env={"HOME": profile})

    def __enter__(self):
        self._process.wait_for_port(self._port)
        self._wire = socket.create_connection(("127.0.0.1", self._port), 120).makefile("rwb")
        self._read()
        self.ask("NewSession")
        self.ask("SetTimeouts", script=100_000)
        return self

    def __exit__(self, *_):
        self._wire.close()
        self._process.stop()

    def ask(self, command, **given):
        body = json.dumps([0, 1, f"WebDriver:{command}", given]).encode()
        self._wire.write(b"%d:%b" % (len(body), body))
        self._wire.flush()
        _, _, error, result = self._read()
        assert not error, error
        return result

    def run(self, function, *args):
        return self.ask("ExecuteScript", script=f"return ({function})(...arguments)", args=args)[
            "value"
        ]

    def type(self, selector, text):
        [id] = self.ask("FindElement", using="css selector", value=selector)["value"].values()
        self.ask("ElementSendKeys", id=id, text=text)

    def _read(self):
        length = b""
        while (digit := self._wire.read(1)).isdigit():
            length += digit
        return json.loads(self._wire.read(int(length)))
