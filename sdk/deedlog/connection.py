"""The settings that say where a NATS server is and how to authenticate to it."""

import os
import re
import ssl
from dataclasses import KW_ONLY, dataclass, fields
from pathlib import Path
from typing import Any, Self

from deedlog.errors import Misconfigured
from deedlog.io.text import decode_text

DEFAULT_NATS = "nats://127.0.0.1:4222"
_SEED = re.compile(r"\bSU[A-Z2-7]{56}\b")


def read_secret(path: Path) -> str:
    """The text of a file that holds a secret, however an editor or a shell saved it."""
    try:
        return decode_text(path.read_bytes()).strip()
    except OSError as error:
        raise Misconfigured(f"cannot read {path}: {error.strerror}") from None


def read_seed(path: Path) -> str:
    if found := _SEED.search(read_secret(path)):
        return found[0]
    raise Misconfigured(f"{path} holds no NATS user's seed, which begins with SU")


def without_secrets(urls: str) -> str:
    return ",".join(re.sub(r"^(\w+://)?.*@", r"\1", url.strip()) for url in urls.split(","))


@dataclass(frozen=True, repr=False)
class NatsAccess:
    """The address of a NATS server, and the credentials and TLS files with which to connect.

    Each field can come from the environment, as `DEEDLOG_` and its name in capitals.
    """

    nats: str = DEFAULT_NATS  # URLs, with commas between
    _: KW_ONLY
    nats_creds: str | Path | None = None  # a .creds file
    nats_nkey: str | Path | None = None  # a file that holds an nkey seed
    nats_ca: str | Path | None = None
    nats_cert: str | Path | None = None
    nats_key: str | Path | None = None

    @classmethod
    def resolve(cls, **given: Any) -> Self:
        found = {
            field.name: given.get(field.name) or os.environ.get(f"DEEDLOG_{field.name.upper()}")
            for field in fields(cls)
        }
        return cls(**{name: value for name, value in found.items() if value})

    def options(self, source: str) -> dict[str, Any]:
        """Arguments for `nats.connect`. Replies come to an inbox that is this source's alone."""
        for path in (self.nats_creds, self.nats_nkey, self.nats_ca, self.nats_cert, self.nats_key):
            if path and (Path(path).is_dir() or not os.access(path, os.R_OK)):
                raise Misconfigured(f"cannot read {path}")
        return {
            "servers": [url.strip() for url in self.nats.split(",")],
            "inbox_prefix": f"_INBOX.{source}",
            "max_reconnect_attempts": -1,
            "reconnect_time_wait": 0.25,
            "user_credentials": self.nats_creds and str(self.nats_creds),
            "nkeys_seed_str": self.nats_nkey and read_seed(Path(self.nats_nkey)),
            "tls": self._tls(),
        }

    def _tls(self) -> ssl.SSLContext | None:
        if not (self.nats_ca or self.nats_cert):
            return None
        try:
            context = ssl.create_default_context(cafile=self.nats_ca)
            if self.nats_cert:
                context.load_cert_chain(self.nats_cert, self.nats_key)
        except ssl.SSLError as error:
            raise Misconfigured(f"the TLS files for NATS cannot be used: {error}") from None
        return context
