"""HTTP to a gateway, with its problem documents raised as Deedlog's own errors."""

import os
import re
import ssl
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import httpx

from deedlog.answers.log import BEHIND_HEADER
from deedlog.errors import DeedlogError, InvalidInput, Misconfigured, Unavailable, error_for
from deedlog.format import strictjson
from deedlog.format.strictjson import given

DEFAULT_URL = "http://127.0.0.1:4318"


def as_json(value: Any) -> bytes:
    try:
        return strictjson.dumps(value)
    except (TypeError, ValueError) as error:
        raise InvalidInput(f"that cannot be sent as JSON: {error}") from None


def _trust(url: str, ca: str | Path | None) -> ssl.SSLContext | bool:
    if url.startswith("http:"):
        return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # never used, so it loads no authorities
    try:
        return ssl.create_default_context(cafile=ca) if ca else True
    except OSError as error:
        raise Misconfigured(f"{ca} cannot be used as a certificate authority: {error}") from None


class Transport:
    """Sends HTTP requests to a gateway, and raises its failures as Deedlog's errors.

    `url`, `token` and `ca` default to `DEEDLOG_URL`, `DEEDLOG_TOKEN` and `DEEDLOG_CA`.

    A request that meets the rate limit waits its turn, for up to `timeout` seconds.
    """

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        timeout: float = 120,
        ca: str | Path | None = None,
    ):
        self._timeout = timeout
        self.behind: list[str] = []  # the followers whose work the latest answer may lack
        url = url or os.environ.get("DEEDLOG_URL") or DEFAULT_URL
        self.url = (url if "://" in url else f"http://{url}").rstrip("/")
        if not re.match(r"https?://[^/]", self.url, re.IGNORECASE):
            raise Misconfigured(f"a gateway's URL has the form {DEFAULT_URL}, and not {url!r}")
        token = (token or os.environ.get("DEEDLOG_TOKEN") or "").strip()
        if not (token.isascii() and token.isprintable()):
            raise Misconfigured("the token holds characters that no token has")
        try:
            # A proxy from the environment is for other hosts; loopback is never behind it.
            local = httpx.URL(self.url).host in ("127.0.0.1", "localhost", "::1")
            self._http = httpx.Client(
                base_url=self.url,
                headers={"Authorization": f"Bearer {token}"} if token else {},
                timeout=timeout,
                verify=_trust(self.url, ca or os.environ.get("DEEDLOG_CA")),
                trust_env=not (local and self.url.startswith("http:")),
            )
        except httpx.InvalidURL as error:
            raise Misconfigured(f"{url!r} is not a URL: {error}") from None

    def get(self, path: str, /, **params: Any) -> Any:
        """The JSON at any route. Parameters that are None are left out."""
        return self.json(self.request("GET", path, params=params))

    def post(self, path: str, body: Any) -> Any:
        headers = {"Content-Type": "application/json"}
        return self.json(self.request("POST", path, content=as_json(body), headers=headers))

    def pages(self, path: str, key: str, /, **params: Any) -> Iterator[Any]:
        """Every member of the paged list under `key`. A `limit` is only the size of a page."""
        while True:
            page = self.get(path, **params)
            yield from page[key]
            if page["next"] is None:
                return
            params["after"] = page["next"]

    def request(self, method: str, path: str, **options: Any) -> httpx.Response:
        with self.stream(method, path, **options) as response:
            response.read()
        return response

    @contextmanager
    def stream(
        self,
        method: str,
        path: str,
        *,
        params: dict[str, Any] | None = None,
        accepted: tuple[int, ...] = (),
        **options: Any,
    ) -> Iterator[httpx.Response]:
        """A response whose body is read as it comes. `accepted` statuses are not errors."""
        query = given(**params or {}) or None
        deadline = time.monotonic() + self._timeout
        try:
            while True:
                with self._http.stream(method, path, params=query, **options) as response:
                    if response.is_success or response.status_code in accepted:
                        self.behind = (
                            response.headers.get(BEHIND_HEADER, "").replace(",", "").split()
                        )
                        yield response
                        return
                    pause = response.headers.get("retry-after", "")
                    limited = response.status_code == 429 and pause.isdecimal()
                    if not limited or time.monotonic() + int(pause) > deadline:
                        raise self._error(response)
                time.sleep(max(1, int(pause)))
        except httpx.ConnectError as error:
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                raise Misconfigured(
                    f"the certificate of {self.url} is not trusted ({error}); "
                    "name its authority's file in DEEDLOG_CA"
                ) from None
            raise Unavailable(
                f"nothing answers at {self.url} ({error}); "
                "start a ledger with `deedlog up`, or name one with --url"
            ) from None
        except httpx.HTTPError as error:
            raise Unavailable(f"no whole answer from {self.url}: {error!r}") from None
        except (httpx.InvalidURL, UnicodeEncodeError) as error:
            raise InvalidInput(f"that cannot be put in a request: {error}") from None

    def json(self, response: httpx.Response) -> Any:
        try:
            return strictjson.loads(response.content)
        except InvalidInput:
            raise Unavailable(f"what answers at {self.url} is not a Deedlog gateway") from None

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _error(self, response: httpx.Response) -> DeedlogError:
        try:
            return error_for(response.status_code, str(strictjson.loads(response.read())["detail"]))
        except (InvalidInput, KeyError, TypeError):
            detail = f"{self.url} answered {response.status_code}: {response.text[:300].strip()}"
            plain = response.headers.get("content-type", "").startswith("text/plain")
            return error_for(response.status_code if plain else 503, detail)
