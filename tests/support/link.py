"""A TCP link on loopback that can be made to hang, as a network or a proxy may."""

import select
import socket
import threading
from contextlib import suppress


class Link:
    def __init__(self, port):
        self._target = ("127.0.0.1", port)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self.flowing = threading.Event()

    def __enter__(self):
        self.flowing.set()
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.flowing.set()
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                near, _ = self._listener.accept()
                threading.Thread(target=self._carry, args=[near], daemon=True).start()

    def _carry(self, near):
        with suppress(OSError), near, socket.create_connection(self._target) as far:
            while True:
                [source, *_], _, _ = select.select([near, far], [], [])
                self.flowing.wait()
                if not (data := source.recv(1 << 16)):
                    return
                (far if source is near else near).sendall(data)
