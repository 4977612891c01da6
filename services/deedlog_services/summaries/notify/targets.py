"""Where messages go. A target's URL is a secret, so only its scheme and place are ever shown."""

import asyncio
import base64
import json
import logging
import re
import secrets
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import mktime_tz, parsedate_tz
from hashlib import sha256
from http import HTTPStatus

import httpx
from standardwebhooks.webhooks import Webhook

from deedlog.connection import read_secret
from deedlog.errors import Misconfigured, Unavailable
from deedlog.io.files import write_atomically
from deedlog_services.runtime.sockets import is_loopback
from deedlog_services.summaries.settings import SummariesSettings

Send = Callable[[str, str], Awaitable[None]]  # a message's id and JSON; raises `Unavailable`
_SECONDS = 15
_PREFIX = "whsec_"
_OVERLOADED = (429, 502, 504)  # on which Standard Webhooks asks a sender to slow down
_LONGEST_RETRY_AFTER = 86_400


class ReceiverGone(Unavailable):
    """The receiver wants no more messages."""


class ReceiverBusy(Unavailable):
    """The receiver wants no message at all for a time: for `seconds`, if it has said how long."""

    def __init__(self, message: str, seconds: float) -> None:
        super().__init__(message)
        self.seconds = seconds


@dataclass(frozen=True)
class NotificationTarget:
    """A receiver of messages: a digest of its URL, a name that is safe to log, and its sender."""

    id: str
    called: str
    send: Send


def targets_of(settings: SummariesSettings) -> list[NotificationTarget]:
    """A target for each URL in the setting `notify`: a signed webhook, or else one of Apprise's."""
    text = settings.notify.get_secret_value().strip(", \n") if settings.notify else ""
    urls = re.split(r"[\s,]+(?=\w+://)", text) if text else []  # Apprise's have commas inside
    found = []
    for number, url in enumerate(dict.fromkeys(urls), 1):
        scheme = url.partition("://")[0].lower() if "://" in url else "no scheme"
        called = f"URL {number} of notify ({scheme})"
        send = (
            _webhook(url, called, settings)
            if scheme in ("http", "https")
            else _apprise(url, called)
        )
        found.append(NotificationTarget(sha256(url.encode()).hexdigest()[:16], called, send))
    return found


def _signer(settings: SummariesSettings) -> Webhook:
    path = settings.folder.part("access") / "notify.secret"
    if not (settings.notify_secret or path.exists()):
        write_atomically(path, _PREFIX.encode() + base64.b64encode(secrets.token_bytes(32)) + b"\n")
    text = (
        settings.notify_secret.get_secret_value() if settings.notify_secret else read_secret(path)
    )
    text = text.strip().removeprefix(_PREFIX).rstrip("=")
    if not re.fullmatch("[A-Za-z0-9+/]{32,}", text) or len(text) % 4 == 1:
        raise Misconfigured(
            f"notify_secret must be {_PREFIX} and 24 or more random bytes in base64"
        )
    return Webhook(text)


def _webhook(url: str, called: str, settings: SummariesSettings) -> Send:
    signer = _signer(settings)
    try:
        host = httpx.URL(url).host
    except httpx.InvalidURL:
        host = ""
    if not host:
        raise Misconfigured(f"{called} names no host")
    logging.getLogger("httpx").setLevel(logging.WARNING)  # it logs each URL

    async def send(id: str, body: str) -> None:
        now = datetime.now(UTC)
        headers = {"Content-Type": "application/json", "webhook-id": id}
        headers["webhook-timestamp"] = str(int(now.timestamp()))
        headers["webhook-signature"] = signer.sign(id, now, body)
        try:
            async with (
                asyncio.timeout(_SECONDS),
                httpx.AsyncClient(timeout=None, trust_env=not is_loopback(host)) as client,
                client.stream("POST", url, content=body, headers=headers) as response,
            ):
                if response.status_code == HTTPStatus.GONE:
                    raise ReceiverGone("it answered 410, Gone")
                pause = _retry_after(response.headers.get("retry-after", ""))
                if not response.is_success and (pause or response.status_code in _OVERLOADED):
                    raise ReceiverBusy(f"it answered {response.status_code}", pause)
                if not response.is_success:
                    raise Unavailable(f"it answered {response.status_code}")
        except (httpx.HTTPError, TimeoutError) as error:
            raise Unavailable(type(error).__name__) from None

    return send


def _retry_after(value: str) -> float:
    """The seconds that a Retry-After header asks for. RFC 9110 allows a number or a date."""
    if (value := value.strip()).isascii() and value.isdigit():
        return min(float(value), _LONGEST_RETRY_AFTER)
    if not (date := parsedate_tz(value)):
        return 0
    return min(max(0, mktime_tz(date) - time.time()), _LONGEST_RETRY_AFTER)


def _apprise(url: str, called: str) -> Send:
    try:
        import apprise
    except ImportError:
        raise Misconfigured(f"{called} needs Apprise: pip install 'deedlog[notify]'") from None
    logging.getLogger("apprise").setLevel(logging.CRITICAL)  # it may quote the URL
    sender = apprise.Apprise()
    if not sender.add(url):
        raise Misconfigured(f"{called} is not a URL that Apprise knows")

    async def send(_: str, body: str) -> None:
        title, _, text = json.loads(body)["text"].partition("\n")
        plain = apprise.NotifyFormat.TEXT
        if not await asyncio.to_thread(sender.notify, text, title, body_format=plain):
            raise Unavailable("Apprise could not deliver it")

    return send
