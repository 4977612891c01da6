"""Tells from a server's address whether its user hosts the model."""

import re
from ipaddress import ip_address
from urllib.parse import urlsplit

_PRIVATE_NAME = re.compile(r"^[^.]+$|\.(?:local|localhost|internal|svc)$")
# Only their makers run these, so a private address is that of a proxy.
_CLOSED_WEIGHTS = re.compile(
    r"gpt-(?!oss)|(?:^|/)o\d|claude|gemini|grok|nova-|text-embedding-", re.IGNORECASE
)


def is_self_hosted(address: str | None, model: str | None) -> bool:
    """Whether the address is private, and the model's weights may be open."""
    return bool(address and _is_private(address) and not _CLOSED_WEIGHTS.search(model or ""))


def _is_private(address: str) -> bool:
    host = address
    try:
        if address.count(":") < 2 or "/" in address or "[" in address:  # not a bare IPv6 address
            host = urlsplit(address if "//" in address else f"//{address}").hostname or ""
        return ip_address(host).is_private
    except ValueError:
        return bool(_PRIVATE_NAME.search(host))
