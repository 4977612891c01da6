"""Listening sockets, with errors that say what to do."""

import errno
import ipaddress
import socket
import sys

from deedlog.errors import Misconfigured

_RESERVATIONS: list[socket.socket] = []


def address(text: str, *, flag: str, lowest_port: int = 1) -> tuple[str, int]:
    """Parse `HOST:PORT`. `flag` names the option in the error message."""
    host, _, port = text.rpartition(":")
    if not (host and port.isascii() and port.isdigit() and lowest_port <= int(port) < 65536):
        raise Misconfigured(f"{flag} takes HOST:PORT, such as 127.0.0.1:4318, not {text!r}")
    return host.strip("[]"), int(port)


def listen(host: str, port: int, *, flag: str) -> socket.socket:
    """Open a listening socket. `flag` names the option to change if that fails."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=1024)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise Misconfigured(
                f"port {port} on {host} is taken; stop what uses it, or choose another with {flag}"
            ) from None
        raise Misconfigured(f"cannot listen on {host}:{port} ({error}); check {flag}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # connections inherit it
    return listener


def free_port() -> int:
    """A port on loopback for a server that is yet to start, reserved until this process ends.

    The reservation is a socket that is bound and never listens. The kernel gives a bound port to
    nobody who asks for any free one, whether to listen or to connect. A server that asks for this
    port by number, with SO_REUSEADDR as servers do, can still have it, and again after a restart.
    Only Linux allows that second bind, so elsewhere the port is free but not reserved.
    """
    reservation = socket.socket()
    reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    reservation.bind(("127.0.0.1", 0))
    port: int = reservation.getsockname()[1]
    if sys.platform == "linux":
        _RESERVATIONS.append(reservation)
    else:
        reservation.close()
    return port


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
