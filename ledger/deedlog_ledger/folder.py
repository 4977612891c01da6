"""Where things lie in a ledger's data folder, and the lock that allows one writer."""

import fcntl
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import BinaryIO

from deedlog.errors import InvalidInput, Misconfigured
from deedlog.format import strictjson
from deedlog.io.files import sync_folder, write_atomically
from deedlog.keys import SigningKey


class _KeyInFile(SigningKey):
    """A key that checks its file before each signature, so a service follows a rotation."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._loaded = self._version()
        self._current = SigningKey.load(path)
        self.public = self._current.public

    def sign(self, message: bytes) -> bytes:
        if (version := self._version()) not in (self._loaded, None):
            self._loaded, self._current = version, SigningKey.load(self._path)
            self.public = self._current.public
        return self._current.sign(message)

    def save(self, path: str | Path) -> None:
        self._current.save(path)

    def _version(self) -> tuple[int, int] | None:
        try:
            status = self._path.stat()
        except OSError:
            return None
        return status.st_ino, status.st_mtime_ns


@dataclass(frozen=True)
class Server:
    """The URL of the database server that holds a ledger, and the ledger's name there."""

    url: str = field(repr=False)
    ledger: str


@dataclass(frozen=True)
class Folder:
    """A ledger's data folder: the paths of its files, its private keys and its locks."""

    root: Path
    given: Server | None = None  # from a setting; it overrides what the folder remembers

    @property
    def server(self) -> Server | None:
        """The server that holds the ledger, or None if the ledger is in SQLite."""
        if self.given:
            return self.given
        try:
            return Server(**strictjson.loads(self.server_file.read_bytes()))
        except (FileNotFoundError, NotADirectoryError):
            return None
        except (InvalidInput, TypeError):
            raise Misconfigured(
                f"{self.server_file} is damaged; delete it, and give the URL again with --store"
            ) from None

    @property
    def server_file(self) -> Path:
        return self.root / "store.json"

    @property
    def moving_file(self) -> Path:
        """The file that lists the servers on which a move may have left a copy."""
        return self.root / "moving.json"

    def remember(self, server: Server | None) -> None:
        """Record the ledger's server in the folder, or with None remove that record.

        A command that runs without the `store` setting then still finds the ledger.
        """
        if server is None:
            self.server_file.unlink(missing_ok=True)
            sync_folder(self.root)
        elif server != Folder(self.root).server:
            write_atomically(
                self.part(".") / self.server_file.name, strictjson.dumps(asdict(server))
            )

    @property
    def database(self) -> Path:
        return self.root / "ledger.db"

    @property
    def published(self) -> Path:
        return self.root / "published"

    @property
    def unscrubbed(self) -> Path:
        """A file that exists while the database's files may still hold erased content."""
        return self.root / "unscrubbed"

    def key_file(self, name: str) -> Path:
        return self.root / "keys" / f"{name}.key"

    def key(self, name: str) -> SigningKey:
        """The named signing key. After a rotation it signs with the key that has replaced it."""
        return _KeyInFile(self.key_file(name))

    def key_or_new(self, name: str) -> SigningKey:
        """The named key, created if its file is missing. An existing key is never overwritten."""
        self.part("keys")
        if not self.key_file(name).exists():
            SigningKey().save(self.key_file(name))
        return self.key(name)

    def next_key(self, name: str) -> SigningKey:
        """The key that a rotation will install. The key of an interrupted rotation is reused."""
        return self.key_or_new(f"{name}.next")

    def promote_key(self, name: str) -> None:
        """Finish a rotation by replacing the named key's file with that of its next key."""
        self.key_file(f"{name}.next").replace(self.key_file(name))
        sync_folder(self.key_file(name).parent)

    def log_key(self, public: bytes) -> SigningKey:
        """The log's key with this public half, even in the middle of a rotation."""
        with suppress(Misconfigured):
            if (key := SigningKey.load(self.key_file("log.next"))).public == public:
                return key
        if self.server and not self.key_file("log").exists():
            raise Misconfigured(
                f"the database holds a ledger, and {self.root} lacks its keys; copy the folder "
                "`keys` from its first host, or give a new ledger its own name with --ledger"
            )
        if (key := SigningKey.load(self.key_file("log"))).public != public:
            cure = "; if it was rotated on another host, copy `keys` from there" * bool(self.server)
            raise Misconfigured(f"{self.key_file('log')} is not the key of this ledger{cure}")
        return key

    def part(self, name: str) -> Path:
        """A subfolder that only the owner can enter, made if it is not there."""
        try:
            for path in (self.root, self.root / name):
                path.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise Misconfigured(
                f"cannot use {self.root} as the data folder: {error.strerror}; "
                "choose another with --dir"
            ) from None
        return self.root / name

    def projection(self, service: str) -> Path:
        """The folder of a follower's own files, which can be deleted and rebuilt from the log."""
        self.part("projections")
        return self.part(f"projections/{service}")

    def lock(self, holder: str, *, shared: bool = False) -> BinaryIO:
        """Be the only `holder` in this folder, or one of those that share it, until the file is
        closed or the process ends."""
        file = (self.part("locks") / holder).open("ab")
        try:
            fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
        except BlockingIOError:
            file.close()
            raise Misconfigured(
                f"another {holder} process is using {self.root}; "
                "stop it, or choose another folder with --dir"
            ) from None
        return file
