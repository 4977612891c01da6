"""Reads the store's URL: which servers to try, and how each must prove who it is."""

import ipaddress
import os
import re
import ssl
from pathlib import Path
from typing import Any

import certifi
import psycopg
from psycopg.conninfo import conninfo_to_dict

from deedlog.errors import Misconfigured

# With this parameter an operator vouches for storage that needs no `full_page_writes`.
VOUCHER = "torn_pages=impossible"
_VOUCHED = re.compile(rf"(?<=[?&]){VOUCHER}(?:&|\Z)")
_PER_HOST = ("host", "hostaddr", "port")
# A URL may change these. With them, a server that has vanished is given up in about five seconds.
_DEFAULTS = {
    "connect_timeout": 3,
    "keepalives_idle": 2,
    "keepalives_interval": 1,
    "keepalives_count": 3,
    "tcp_user_timeout": 5000,
    "fallback_application_name": "deedlog",
}


class Address:
    """A parsed PostgreSQL URL: the options for libpq, and a form to show with no password."""

    def __init__(self, url: str) -> None:
        self.is_storage_vouched_for = bool(_VOUCHED.search(url))
        given = _parse(_VOUCHED.sub("", url).rstrip("?&") if self.is_storage_vouched_for else url)
        hosts, ports = (str(given.get(part, "")).split(",") for part in ("host", "port"))
        places = zip(hosts, ports * len(hosts), strict=False)
        where = ",".join(f"{host}:{port}" if port else host for host, port in places)
        self.shown = f"postgresql://{where}/{given.get('dbname', '')}"
        self._options = _DEFAULTS | _tls(given) | given | {"target_session_attrs": "primary"}
        self.insists_on_tls = bool(_tls(given))

    @property
    def options(self) -> dict[str, Any]:
        """The keywords for libpq."""
        return self._options

    def prefer(self, host: str, port: int) -> None:
        """Try this server first from now on, so that one that hangs delays no later connection."""
        lists = {key: str(self._options.get(key, "")).split(",") for key in _PER_HOST}
        hosts = lists["host"]
        places = list(zip(hosts, lists["port"] * len(hosts), strict=False))
        first = next(
            (
                position
                for position, place in enumerate(places)
                if place in ((host, str(port)), (host, ""))
            ),
            0,
        )
        rotated = {
            key: ",".join(values[first:] + values[:first])
            for key, values in lists.items()
            if values[1:]
        }
        self._options = self._options | rotated


def _parse(url: str) -> dict[str, Any]:
    try:
        given = conninfo_to_dict(url)
    except (psycopg.Error, UnicodeError) as error:  # its words may quote the password
        is_parameter = str(error).startswith("invalid URI query parameter")
        if is_parameter and "@" not in url.partition("?")[2]:
            raise Misconfigured(f"the store's URL has an {str(error).strip()}") from None
        given = {}
    # A password with a bare `@` or `/` in it ends up in the parts that messages show.
    shows_password = any("@" in str(given.get(part, "")) for part in ("host", "port", "dbname"))
    if not re.match("postgres(ql)?://.", url) or not given or shows_password:
        raise Misconfigured(
            "the store must be a URL such as postgresql://user:password@host:5432/database, "
            "with any of `@ / : ? & %` in the password percent-encoded"
        )
    return given


def _tls(given: dict[str, Any]) -> dict[str, str]:
    """The options that make libpq verify a remote server, unless the user chose an `sslmode`.

    libpq's own default, `prefer`, verifies nothing and falls back to plain text.
    """

    def chosen(key: str) -> str:
        return str(given.get(key) or os.environ.get(f"PG{key.upper()}", ""))

    hosts = [*chosen("host").split(","), *chosen("hostaddr").split(",")]
    if chosen("sslmode") or (all(map(_is_this_host, hosts)) and not chosen("service")):
        return {}
    if chosen("sslrootcert") or Path("~/.postgresql/root.crt").expanduser().exists():
        return {"sslmode": "verify-full"}
    authorities = ssl.get_default_verify_paths().cafile or certifi.where()
    return {"sslmode": "verify-full", "sslrootcert": authorities}


def _is_this_host(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() in ("", "localhost") or host.startswith("/")  # or a socket's folder
