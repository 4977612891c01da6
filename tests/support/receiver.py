"""A loopback receiver of webhooks. It checks each signature by the specification's own words."""

import base64
import hmac
import json
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = bytes(range(32))
SECRET = "whsec_" + base64.b64encode(KEY).decode()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server, body = self.server, self.rfile.read(int(self.headers["Content-Length"]))
        id, at, given = (self.headers[f"webhook-{it}"] for it in ("id", "timestamp", "signature"))
        right = base64.b64encode(hmac.digest(server.key, f"{id}.{at}.".encode() + body, "sha256"))
        is_signed = given == f"v1,{right.decode()}" and abs(int(at) - time.time()) < 300
        if server.is_down:
            server.turned_away.append(id)
        elif is_signed:
            server.messages[id] = json.loads(body)
        else:
            server.unsigned.append(json.loads(body))
        status, headers = server.refusal if server.is_down else (200, {})
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def receiver():
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.key, server.is_down, server.refusal = KEY, False, (503, {})
        server.messages, server.unsigned, server.turned_away = {}, [], []
        server.url = f"http://127.0.0.1:{server.server_port}/hook"
        server.topics = lambda: [each["type"] for each in list(server.messages.values())]
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
