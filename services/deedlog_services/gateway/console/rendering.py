"""Turns a template into a page in which users' text can only ever be text."""

from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any, get_args
from urllib.parse import unquote
from uuid import uuid4

import jinja2
from fastapi import Request, Response
from markupsafe import Markup
from starlette.exceptions import HTTPException

from deedlog.answers.concerns import ConcernKind
from deedlog.errors import DeedlogError, NotFound
from deedlog.format import b64
from deedlog.io.terminal import printable
from deedlog.io.text import counted
from deedlog.log import about, is_run
from deedlog_models.concerns.standing import meaning_of
from deedlog_models.episodes.reviews import lifted_in
from deedlog_models.packets.facts import in_words
from deedlog_services.gateway.access.authentication import FOREIGN
from deedlog_services.gateway.access.rights import Right, RouteRule
from deedlog_services.gateway.console import wording
from deedlog_services.gateway.console.run import marks
from deedlog_services.pages import blocks, passages

_HERE = Path(__file__).parent
_MEDIA_TYPES = {".css": "text/css", ".js": "text/javascript"}
_STATIC = {file.name: file for file in (_HERE / "static").iterdir() if file.suffix in _MEDIA_TYPES}
_STATIC["pages.css"] = Path(blocks.__file__).with_name("pages.css")
_CONCERN_CHOICES = [
    ("", "with or without"),
    ("any", "any kind"),
    *((kind, kind) for kind in get_args(ConcernKind)),
]
_ANY_TOKEN = RouteRule(Right.ENTER, costly=False, recorded=False)
_POLICY = (
    "default-src 'none'; script-src {script}; style-src {style}; img-src data:; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'"
)


def _printable_value(value: object) -> object:
    if isinstance(value, str) and not isinstance(value, Markup):
        return printable(value.replace("\r\n", "\n"))
    return "" if value is None else value


_templates = jinja2.Environment(
    loader=jinja2.FileSystemLoader(_HERE / "templates"),
    autoescape=True,
    finalize=_printable_value,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.globals |= {"url": wording.url, "Right": Right, "about": about, "uuid": uuid4}
_templates.globals |= {"meaning_of": meaning_of, "concern_choices": _CONCERN_CHOICES}
_templates.filters |= {
    function.__name__: function
    for function in (
        *(wording.number, wording.figure, wording.percent, counted, in_words),
        *(wording.moment, wording.sentence, wording.gist, wording.dollars, wording.lasting),
        *(passages.as_text, marks.marked, marks.quoted, is_run, lifted_in),
    )
}


def page(request: Request, template: str, status: int = 200, /, **values: Any) -> Response:
    """Render a console template as an HTML response, under the console's security policy."""
    values |= {"request": request, "who": getattr(request.state, "caller", None)}
    values["followers_behind"] = getattr(request.state, "behind", [])
    return _html(template, values, status, _POLICY.format(script="'self'", style="'self'"))


def static(request: Request, name: str) -> Response:
    """Serve one of the console's style sheets or scripts, or 304 if the browser has it."""
    if name not in _STATIC:
        raise NotFound("the console has no such file")
    body = _STATIC[name].read_bytes()
    tag = f'"{sha256(body).hexdigest()[:16]}"'
    headers = {"ETag": tag, "Cache-Control": "no-cache", "X-Content-Type-Options": "nosniff"}
    if request.headers.get("if-none-match") == tag:
        return Response(None, 304, headers)
    return Response(body, 200, headers, _MEDIA_TYPES[_STATIC[name].suffix])


async def no_icon() -> Response:
    """Answer 204 for `/favicon.ico`.

    Pages name their own icon, but a browser that shows an API answer asks here and would log a 404.
    """
    return Response(status_code=204)


def is_browsing(request: Request) -> bool:
    """Whether the request seems to come from a person's browser rather than from a program.

    Some programs put HTML first in `Accept` too, but they do not name XHTML as browsers do.
    """
    accept, asked = request.headers.get("accept", ""), request.query_params.get("format")
    wants_page = accept.startswith("text/html") and ("xhtml" in accept or asked == "html")
    return request.method == "GET" and wants_page


async def refusal(request: Request, status: int, detail: str, headers: dict[str, str]) -> Response:
    """An error as a page, with the status that the API would give. A 401 is the login page."""
    if status == 401:
        answer = _login_page()
    else:
        if not hasattr(request.state, "caller") and status != 503:
            with suppress(HTTPException, DeedlogError):  # the page's own rule turned them away
                request.state.caller = await _ANY_TOKEN.admit(request)
        named = unquote(request.path_params.get("episode", ""))
        values = {"status": status, "detail": detail, "is_foreign": detail == FOREIGN}
        answer = page(request, "refusal.html", status, named=named, **values)
    answer.headers.update(headers)
    return answer


def _login_page() -> Response:
    """The login page. Its style and script are inline, so that strangers are served no file."""
    (style, style_hash), (script, script_hash) = _inline("base.css"), _inline("login.js")
    policy = _POLICY.format(script=script_hash, style=style_hash)
    return _html("login.html", {"style": style, "script": script}, 401, policy)


@cache
def _inline(name: str) -> tuple[Markup, str]:
    """A static file's text, and the hash by which a Content-Security-Policy allows it."""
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
