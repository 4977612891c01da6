import ipaddress
from pathlib import Path

from pydantic import Field

from services.runtime import sockets
from services.runtime.settings import FOLLOWERS, Settings


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class GatewaySettings(Settings):
    http: str = Field("127.0.0.1:4318", description="Where the gateway listens, as HOST:PORT.")
    followers: str = Field(
        ",".join(FOLLOWERS),
        description="The followers that should be running, with commas between.",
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

    @property
    def exposed(self) -> bool:
        """Whether other hosts can reach the gateway, which locks the ledger."""
        return not is_loopback(self.address[0])

    @property
    def url(self) -> str:
        return f"{'https' if self.tls_cert else 'http'}://{self.http}"

    @property
    def address(self) -> tuple[str, int]:
        return sockets.address(self.http, flag="--http")

    @property
    def expected_followers(self) -> list[str]:
        named = [name.strip() for name in self.followers.split(",")]
        return [name for name in FOLLOWERS if name in named]
