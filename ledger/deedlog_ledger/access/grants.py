"""Access grants: the tokens and NATS credentials of a ledger, in a document with no secrets.

A ledger is locked once that exists. It stays locked when every grant has been revoked.

If it lies on a server, each data folder keeps a copy, and the two count together. So a database
that is lost or falls behind neither unlocks the ledger nor brings a revoked token back.
"""

import hmac
import secrets
import threading
from base64 import urlsafe_b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from hashlib import sha256
from typing import Literal, Self

from cryptography.fernet import Fernet
from pydantic import ValidationError

from deedlog.bus.subjects import SERVICE_SOURCES, check_token
from deedlog.errors import InvalidInput, Misconfigured, NotFound
from deedlog.events import Value, describe
from deedlog.format import strictjson, times
from deedlog_ledger.folder import Folder
from deedlog_ledger.opening import prepared, storage_of
from deedlog_ledger.sqlite.storage import SqliteStorage
from deedlog_ledger.storage import Storage


class Role(StrEnum):
    """The role of a grant, which decides what its holder may read and write."""

    PUBLISHER = "publisher"
    DEVELOPER = "developer"
    AUDITOR = "auditor"
    REVIEWER = "reviewer"
    VIEWER = "viewer"
    ADMIN = "admin"
    FOLLOWER = "follower"  # one of Deedlog's own services, on another host


class GrantChange(Value):
    """When a grant was created or revoked, and by whom."""

    at: str
    by: str  # the operating system's user


class TokenScope(Value):
    """The episodes, or the one subject, that a viewer's token opens. The names are sealed with the
    token, so that this file, which no erasure reaches, names no person."""

    kind: Literal["episodes", "subject"]
    sealed: str

    @classmethod
    def of(cls, kind: Literal["episodes", "subject"], names: list[str], token: str) -> Self:
        return cls(kind=kind, sealed=_scope_cipher(token).encrypt(strictjson.dumps(names)).decode())

    def names(self, token: str) -> list[str]:
        return list(strictjson.loads(_scope_cipher(token).decrypt(self.sealed)))


def _scope_cipher(token: str) -> Fernet:
    return Fernet(urlsafe_b64encode(hmac.digest(token.encode(), b"deedlog/scope/v1", "sha256")))


class Grant(Value):
    """One token or NATS credential, with its role. Only the token's digest is stored."""

    id: str
    name: str  # also the source of what it publishes
    role: Role
    digest: str | None = None  # of its token
    nkey: str | None = None  # its public key on the bus
    expires: str | None = None
    scope: TokenScope | None = None
    created: GrantChange
    revoked: GrantChange | None = None

    @property
    def state(self) -> str:
        if self.revoked:
            return "revoked"
        return "expired" if self.expires and self.expires <= times.stamp() else "live"


class _GrantsDocument(Value):
    """The stored JSON document that lists all grants."""

    grants: tuple[Grant, ...]


def _document(grants: tuple[Grant, ...]) -> bytes:
    return _GrantsDocument(grants=grants).model_dump_json(indent=1, exclude_none=True).encode()


@contextmanager
def _reading(place: Storage) -> Iterator[None]:
    try:
        yield
    except (ValidationError, OSError) as error:
        cause = describe(error) if isinstance(error, ValidationError) else error.strerror
        raise Misconfigured(
            f"{place.grants_name} cannot be read, so nobody is let in: {cause}"
        ) from None


def _version(place: Storage) -> object:
    with _reading(place):
        return place.grants_version()


def _merged_grants(places: list[Storage]) -> tuple[Grant, ...]:
    """Merge the grants of several storages, oldest first.

    Grants are only ever added and revoked, so where two copies differ the revoked one wins.
    """
    found: dict[str, Grant] = {}
    for place in filter(_version, places):
        with _reading(place):
            for grant in _GrantsDocument.model_validate_json(place.read_grants()).grants:
                if grant.id not in found or (grant.revoked and not found[grant.id].revoked):
                    found[grant.id] = grant
    return tuple(sorted(found.values(), key=lambda grant: grant.created.at))


def new_token() -> str:
    return f"deedlog_{secrets.token_hex(32)}"


def digest_of(token: str) -> str:
    # A token is 256 random bits, so a slow hash would add nothing.
    return sha256(token.encode(errors="replace")).hexdigest()


class Grants:
    """A ledger's grants as of the last `refresh`, which is cheap while they are unchanged."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._seen: tuple[object, ...] = ()
        self._refreshing = threading.Lock()
        self._set_grants(())

    @property
    def locked(self) -> bool:
        return any(self._seen)

    @property
    def revision(self) -> int:
        """A number that grows with every change to the grants."""
        return self.locked + sum(1 + bool(grant.revoked) for grant in self.all)

    def refresh(self) -> "Grants":
        """Reload the grants if they have changed, and bring the folder's copy up to date."""
        storage, folder = storage_of(self._folder), self._folder
        is_own = storage.server and storage.server == Folder(folder.root).server
        places = [storage, SqliteStorage(folder)] if is_own else [storage]
        if tuple(map(_version, places)) == self._seen:
            return self
        with self._refreshing:  # so that a slow thread cannot put back what a quick one revoked
            seen = tuple(map(_version, places))
            self._set_grants(grants := _merged_grants(places))
            if is_own and any(seen) and (not seen[1] or grants != _merged_grants(places[1:])):
                with places[1].changing_grants():
                    places[1].write_grants(_document(_merged_grants(places)))
            self._seen = seen
        return self

    def mend(self) -> None:
        """Write back to a server's database any grants or revocations that only the folder has."""
        storage = storage_of(self._folder)
        if self.refresh().locked and (
            not _version(storage) or self.all != _merged_grants([storage])
        ):
            with self.changing():
                self.save()

    def copy_to(self, storage: Storage) -> None:
        """Write the merged grants of the database and the folder's copy to another storage."""
        if self.refresh().locked:
            storage.write_grants(_document(self.all))

    def of_token(self, token: str) -> Grant | None:
        return self._by_digest.get(digest_of(token))

    def role_of(self, name: str) -> Role | None:
        """The role of the live grant with this name, or None if there is none."""
        named = self._by_name.get(name, ())
        return next((grant.role for grant in named if grant.state == "live"), None)

    @contextmanager
    def changing(self) -> Iterator[None]:
        """Lock the grants around `add`, `revoke` and `save`, so that no change is lost."""
        with storage_of(self._folder).changing_grants():
            self.refresh()
            yield

    def add(
        self,
        role: Role,
        name: str | None,
        by: str,
        *,
        token: str | None = None,
        nkey: str | None = None,
        expires: str | None = None,
        scope: TokenScope | None = None,
    ) -> Grant:
        id = secrets.token_hex(6)
        name = f"{role}-{id[:6]}" if name is None else check_token(name, "a name")
        if name.lower() in SERVICE_SOURCES:
            raise InvalidInput(f"the name {name!r} is one of Deedlog's own; choose another")
        if (held := self.role_of(name)) not in (None, role):
            raise InvalidInput(f"{name!r} has the role {held}; revoke that, or choose another name")
        grant = Grant(
            id=id,
            name=name,
            role=role,
            digest=token and digest_of(token),
            nkey=nkey,
            expires=expires,
            scope=scope,
            created=GrantChange(at=times.stamp(), by=by),
        )
        self._set_grants((*self.all, grant))
        return grant

    def revoke(self, id_or_name: str, by: str) -> list[Grant]:
        """Revoke the grant with this id, or all that have this name."""
        if not any(id_or_name in (grant.id, grant.name) for grant in self.all):
            raise NotFound("no token or credential has that id or name; see `deedlog token list`")
        change = GrantChange(at=times.stamp(), by=by)
        revoked = {
            grant.id: grant.model_copy(update={"revoked": change})
            for grant in self.all
            if id_or_name in (grant.id, grant.name) and not grant.revoked
        }
        self._set_grants(tuple(revoked.get(grant.id, grant) for grant in self.all))
        return list(revoked.values())

    def save(self) -> None:
        prepared(self._folder).write_grants(_document(self.all))
        self.refresh()

    def _set_grants(self, grants: tuple[Grant, ...]) -> None:
        self.all = grants
        self._by_digest = {grant.digest: grant for grant in grants if grant.digest}
        by_name: dict[str, list[Grant]] = {}
        for grant in grants:
            by_name.setdefault(grant.name, []).append(grant)
        self._by_name = by_name
