"""The gateway's settings, and the addresses and redactor that follow from them."""

from collections.abc import Callable
from pathlib import Path

from pydantic import Field, SecretStr, field_validator

from deedlog.errors import Misconfigured
from deedlog.redaction.redactor import Redactor, key_in
from deedlog_services.runtime import sockets
from deedlog_services.runtime.settings import FOLLOWERS, Settings

DEFAULT_HTTP, DEFAULT_GRPC = "127.0.0.1:4318", "127.0.0.1:4317"


class GatewaySettings(Settings):
    """Where the gateway listens, its limits, its witnesses, and what it redacts."""

    http: str = Field(DEFAULT_HTTP, description="Where the gateway listens, as HOST:PORT.")
    grpc: str | None = Field(
        None,
        description="Where it takes OTLP over gRPC, or `off`. While `http` has its default, "
        f"{DEFAULT_GRPC}.",
    )
    followers: str = Field(
        "graph,evaluator,explainer,bridge,summaries",
        description="The followers that should be running, with commas between, and twice if there "
        "are two; `up` names its own.",
    )
    receipt_timeout: float = Field(
        30, gt=0, description="Seconds that a request waits for its receipts."
    )
    costly_per_minute: int = Field(
        120, gt=0, description="How many costly requests each token may make in a minute."
    )
    tls_cert: Path | None = Field(None, description="The gateway's certificate chain, in PEM.")
    tls_key: Path | None = Field(None, description="The private key of `tls_cert`.")
    proxies: str = Field(
        "127.0.0.1", description="Addresses whose `X-Forwarded-*` is believed, with commas between."
    )
    witnesses: Path | None = Field(
        None, description="A tlog-policy file; its witnesses that have a URL are asked to cosign."
    )
    witness_interval: float = Field(
        10, gt=0, description="Seconds between requests to a witness, while the log grows."
    )
    redact: str = Field(
        "secret",
        description="Kinds of value that stand-ins replace, with commas between: `email`, `card`, "
        "`iban`, `phone`. `secret` is on beside them, unless this names `none`.",
    )
    redact_patterns: dict[str, str] = Field(
        {}, description="Your own kinds: each one's name and regular expression."
    )
    redact_key: SecretStr | None = Field(
        None, description="The key of the stand-ins; else `keys/redaction.secret` is made."
    )

    @field_validator("redact", mode="before")
    @classmethod
    def _may_be_a_list(cls, kinds: object) -> object:
        return ",".join(map(str, kinds)) if isinstance(kinds, list) else kinds

    def redactor(self) -> Redactor:
        """Build the redactor, with the key from `redact_key` or else from the data folder."""
        if self.redact_key:
            return Redactor(self.redact, self.redact_patterns, self.redact_key.get_secret_value())
        key = key_in(self.folder.part("keys") / "redaction.secret")
        return Redactor(self.redact, self.redact_patterns, key)

    @property
    def exposed(self) -> bool:
        """Whether other hosts can reach the gateway, which locks the ledger."""
        return not all(
            sockets.is_loopback(address[0])
            for address in (self.address, self.grpc_address)
            if address
        )

    @property
    def url(self) -> str:
        return f"{'https' if self.tls_cert else 'http'}://{self.http}"

    @property
    def address(self) -> tuple[str, int]:
        return sockets.address(self.http, flag="--http")

    @property
    def grpc_address(self) -> tuple[str, int] | None:
        """The host and port for OTLP over gRPC, or None if that is off."""
        text = self.grpc or (DEFAULT_GRPC if self.http == DEFAULT_HTTP else "off")
        return None if text == "off" else sockets.address(text, flag="--grpc")

    @property
    def expected_followers(self) -> dict[str, int]:
        """How many instances of each follower should be running, by the follower's name."""
        named = [name.strip() for name in self.followers.split(",")]
        return {name: named.count(name) for name in FOLLOWERS if name in named}

    def free_grpc(self, warn: Callable[[str], None]) -> str | None:
        """The address at which gRPC is to listen, or None if gRPC is off.

        If a configured address cannot be used, that is an error. If the default one cannot, `warn`
        is called and gRPC is off.
        """
        if not (address := self.grpc_address):
            return None
        try:
            sockets.listen(*address, flag="--grpc").close()
        except Misconfigured as error:
            if self.grpc:
                raise
            warn(f"OTLP over gRPC is off: {error}")
            return None
        return self.grpc or DEFAULT_GRPC
