"""A loopback server that speaks the chat completions API, and does as a test tells it."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

HANG = object()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append((self.path, self.headers["Authorization"], asked))
        answer = self.server.reword(asked["messages"][-1]["content"])
        if answer is HANG:
            self.server.stopping.wait(60)
            return
        if isinstance(answer, str):
            answer = 200, json.dumps({"choices": [{"message": {"content": answer}}]}).encode()
        with suppress(OSError):
            self.send_response(answer[0])
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(answer[1])

    def log_message(self, *_):
        pass


@contextmanager
def model_server(reword):
    """`reword` takes the text and gives another, a (status, body), or HANG."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.reword, server.requests, server.stopping = reword, [], threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.stopping.set()
            server.shutdown()
