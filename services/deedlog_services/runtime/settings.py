"""Settings that every service has. Each service extends them in its own `settings` module.

A flag comes first, then `DEEDLOG_*`, then the TOML file.
"""

import os
import zlib
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, get_args

from pydantic import Field, SecretStr, ValidationError, field_validator
from pydantic_settings import (
    BaseSettings,
    InitSettingsSource,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
    SettingsError,
)

from deedlog.bus.subjects import Subjects, check_token
from deedlog.connection import DEFAULT_NATS, NatsAccess, read_secret
from deedlog.errors import Misconfigured
from deedlog.events import describe
from deedlog.format.strictjson import given
from deedlog_ledger.folder import Folder, Server
from deedlog_ledger.opening import storage_of
from deedlog_ledger.store import SignedLog
from deedlog_services.runtime.config import beside_config, read_config

if TYPE_CHECKING:
    from deedlog.http.remote import RemoteLog

FOLLOWERS = ("graph", "evaluator", "explainer", "bridge", "summaries")
SERVICES = ("ledger", "gateway", *FOLLOWERS)


def instance(service: str, pid: int) -> str:
    """The name on the bus of one process of a service: the service, a hash of the host, the pid."""
    return f"{service}-{zlib.crc32(os.uname().nodename.encode()):08x}-{pid}"


def nkey_file(folder: Folder) -> Path:
    """The seed with which this folder's services enter the bus."""
    return folder.root / "access" / "services.nk"


def token_file(folder: Folder) -> Path:
    """The token with which this folder's followers read the log from a gateway."""
    return folder.root / "access" / "follower.token"


class Settings(BaseSettings):
    """The settings that all services share: the data folder, the bus, the log and logging."""

    model_config = SettingsConfigDict(
        env_prefix="DEEDLOG_",
        env_nested_delimiter="__",
        env_ignore_empty=True,
        extra="ignore",
        protected_namespaces=("settings_",),
    )

    dir: Path = Field(Path("deedlog-data"), description="The data folder.")
    ledger: str = Field("main", description="The ledger's name on the bus.")
    store: SecretStr | None = Field(
        None,
        description="A `postgresql://` URL, which the data folder then remembers; else SQLite.",
    )
    nats: str = Field(DEFAULT_NATS, repr=False, description="NATS URLs, with commas between.")
    nats_creds: Path | None = Field(None, description="A `.creds` file for NATS.")
    nats_nkey: Path | None = Field(
        None, description="A file with an nkey seed; for a service, else `access/services.nk`."
    )
    nats_ca: Path | None = Field(None, description="The authority of NATS's TLS certificate.")
    nats_cert: Path | None = Field(None, description="A client certificate for NATS.")
    nats_key: Path | None = Field(None, description="The private key of `nats_cert`.")
    follow: str | None = Field(
        None, description="A gateway's URL. A follower reads the log there, and not in `dir`."
    )
    follow_token: SecretStr | None = Field(
        None, description="The token for `follow`; else the one in `access/follower.token`."
    )
    ca: Path | None = Field(None, description="The authority of the gateway's TLS certificate.")
    public_url: str | None = Field(
        None, pattern="^https?://", description="The gateway in links for people; else its `http`."
    )
    shared_process: str = Field(
        "graph,evaluator,explainer,summaries",
        description="The followers that `deedlog up` runs in one process, where each episode is "
        "analysed once for them all. With `none`, each has a process, and so a core, of its own.",
    )
    stalled_after: float = Field(
        60, gt=0, description="Seconds without progress after which a follower says it is stalled."
    )
    log_level: Literal["debug", "info", "warning", "error"] = Field(
        "info", description="`debug` adds the text of unexpected errors, which may quote content."
    )
    log_format: Literal["auto", "json", "text"] = Field(
        "auto", description="`auto` is text on a terminal, and JSON anywhere else."
    )

    @field_validator("ledger")
    @classmethod
    def _fits_a_subject(cls, name: str) -> str:
        return check_token(name, "a ledger's name")

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        values = read_config()
        for name, field in cls.model_fields.items():
            is_path = Path in (field.annotation, *get_args(field.annotation))
            if is_path and isinstance(values.get(name), str):
                values[name] = beside_config(values[name])
        return init_settings, env_settings, InitSettingsSource(settings_cls, values)

    @classmethod
    def load(cls, **flags: Any) -> Self:
        """The settings from flags, where they are not None, and else from the other sources."""
        try:
            return cls(**given(**flags))
        except ValidationError as error:
            raise Misconfigured(f"the setting {describe(error)}") from None
        except SettingsError as error:
            raise Misconfigured(f"the settings cannot be read: {error}") from None

    @property
    def folder(self) -> Folder:
        if not self.store:
            return Folder(self.dir)
        known = Folder(self.dir).server
        name = known.ledger if known else self.ledger
        return Folder(self.dir, Server(self.store.get_secret_value(), name))

    @property
    def subjects(self) -> Subjects:
        return Subjects(self.ledger)

    @property
    def nats_access(self) -> NatsAccess:
        own = nkey_file(self.folder)
        is_named = self.nats_creds or self.nats_nkey or "@" in self.nats
        nkey = self.nats_nkey if is_named or not own.exists() else own
        return NatsAccess(
            self.nats,
            nats_creds=self.nats_creds,
            nats_nkey=nkey,
            nats_ca=self.nats_ca,
            nats_cert=self.nats_cert,
            nats_key=self.nats_key,
        )

    def open_log(self) -> "SignedLog | RemoteLog":
        """Open the log for reading: from the gateway that `follow` names, or else from storage."""
        if not self.follow:
            return storage_of(self.folder).reader()
        token = self.follow_token.get_secret_value() if self.follow_token else None
        if not token and (path := token_file(self.folder)).exists():
            token = read_secret(path)
        from deedlog.http.remote import RemoteLog  # httpx is 7 MB in each process
        from deedlog_services.runtime.gateway_log import FollowersTransport

        return RemoteLog(FollowersTransport(self.follow, token, timeout=30, ca=self.ca))
