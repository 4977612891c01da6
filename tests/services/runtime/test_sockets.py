import socket
import sys
from contextlib import ExitStack

import pytest

from deedlog_services.runtime.sockets import free_port, listen


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can reserve a port")
def test_a_chosen_port_goes_to_nobody_else_and_its_server_can_restart():
    chosen = {free_port() for _ in range(100)}
    assert len(chosen) == 100
    for _ in range(30):  # without the reservation, about twenty of these would get a chosen port
        with ExitStack() as stack:
            others = [
                stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(100)
            ]
            assert chosen.isdisjoint(other.getsockname()[1] for other in others)
    port = chosen.pop()
    for _ in range(2):
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(("127.0.0.1", port))
        with listen("127.0.0.1", port, flag="--http"):
            socket.create_connection(("127.0.0.1", port)).close()
