"""Turns a template into a page in which users' text can only ever be text."""

from collections.abc import Callable, Coroutine
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import jinja2
from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from markupsafe import Markup
from starlette.exceptions import HTTPException

from deedlog.errors import DeedlogError, NotFound, status_of
from deedlog.format import b64
from deedlog.io.terminal import printable
from deedlog.io.text import counted
from prov_models.packets.facts import in_words
from services.gateway.access.rights import Identity, Right, RouteRule
from services.gateway.console import wording

_HERE = Path(__file__).parent
_MEDIA_TYPES = {".css": "text/css", ".js": "text/javascript"}
_STATIC = {each.name: each for each in (_HERE / "static").iterdir() if each.suffix in _MEDIA_TYPES}
_ANY_TOKEN = RouteRule(Right.ENTER, costly=False, recorded=False)
_POLICY = (
    "default-src 'none'; script-src {script}; style-src {style}; img-src data:; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'"
)


def _shown(value: object) -> object:
    if isinstance(value, str) and not isinstance(value, Markup):
        return printable(value.replace("\r\n", "\n"))
    return "" if value is None else value


_templates = jinja2.Environment(
    loader=jinja2.FileSystemLoader(_HERE / "templates"),
    autoescape=True,
    finalize=_shown,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.globals |= {"url": wording.url, "Right": Right}
_templates.filters |= {
    each.__name__: each
    for each in (
        *(wording.number, wording.figure, wording.percent, counted, in_words),
        *(wording.moment, wording.sentence, wording.as_text, wording.gist),
    )
}


def page(request: Request, template: str, status: int = 200, /, **values: Any) -> Response:
    values |= {"request": request, "who": _caller(request)}
    return _html(template, values, status, _POLICY.format(script="'self'", style="'self'"))


def static(request: Request, name: str) -> Response:
    if name not in _STATIC:
        raise NotFound("the console has no such file")
    body = _STATIC[name].read_bytes()
    tag = f'"{sha256(body).hexdigest()[:16]}"'
    headers = {"ETag": tag, "Cache-Control": "no-cache", "X-Content-Type-Options": "nosniff"}
    if request.headers.get("if-none-match") == tag:
        return Response(None, 304, headers)
    return Response(body, 200, headers, _MEDIA_TYPES[_STATIC[name].suffix])


async def no_icon() -> Response:
    """Pages name their own icon. For the API's answers a browser asks here, and logs a 404."""
    return Response(status_code=204)


class PageRoute(APIRoute):
    """Answers a refusal with a page, under the status that the API would give it."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_or_explain(request: Request) -> Response:
            if request.method != "GET":
                return await handle(request)
            try:
                return await handle(request)
            except DeedlogError as error:
                return _refusal(request, status_of(error), str(error))
            except RequestValidationError as error:
                first = error.errors()[0]
                return _refusal(request, 400, f"{str(first['loc'][-1])!r}: {first['msg']}")
            except HTTPException as error:
                locked = error.status_code == 401
                answer = _login() if locked else _refusal(request, error.status_code, error.detail)
                answer.headers.update(error.headers or {})
                return answer

        return handle_or_explain


def _refusal(request: Request, status: int, detail: str) -> Response:
    named = unquote(request.path_params.get("episode", ""))
    return page(request, "refusal.html", status, status=status, detail=detail, named=named)


def _caller(request: Request) -> Identity | None:
    """Whoever is asking, even if the page's own rule turned them away."""
    try:
        return getattr(request.state, "caller", None) or _ANY_TOKEN.admit(request)
    except HTTPException:
        return None


def _login() -> Response:
    """It carries its own style and script, so that a locked ledger serves strangers no file."""
    (style, style_hash), (script, script_hash) = _inline("base.css"), _inline("login.js")
    policy = _POLICY.format(script=script_hash, style=style_hash)
    return _html("login.html", {"style": style, "script": script}, 401, policy)


@cache
def _inline(name: str) -> tuple[Markup, str]:
    text = _STATIC[name].read_text(encoding="utf-8")
    return Markup(text), f"'sha256-{b64.encode(sha256(text.encode()).digest())}'"


def _html(template: str, values: dict[str, Any], status: int, policy: str) -> Response:
    headers = {
        "Content-Security-Policy": policy,
        "X-Content-Type-Options": "nosniff",
        "Referrer-Policy": "same-origin",
    }
    text = _templates.get_template(template).render(values)
    return Response(text.encode(errors="backslashreplace"), status, headers, "text/html")
