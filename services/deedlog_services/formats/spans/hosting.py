"""Tells whether a model ran on its user's own machines, where no list price applies."""

import re
from ipaddress import ip_address
from urllib.parse import urlsplit

from deedlog_models.summaries.prices import LOCAL_RUNTIME
from deedlog_services.formats.messages.message import member
from deedlog_services.formats.payloads import parsed
from deedlog_services.formats.spans.span import Span

_PROVIDERS = (
    *("gen_ai.provider.name", "gen_ai.system", "llm.provider", "llm.system", "ai.model.provider"),
    *("mlflow.llm.provider", "traceloop.association.properties.ls_provider"),
    *("langfuse.observation.metadata.ls_provider", "haystack.component.type"),
)
_ADDRESSES = ("server.address", "gen_ai.openai.api_base")
_OLLAMA_PORT = "11434"
_PRIVATE_NAME = re.compile(r"^[^.]+$|\.(?:local|localhost|internal|svc)$")
# Only their makers run these, so a private address is that of a proxy.
_CLOSED_WEIGHTS = re.compile(
    r"gpt-(?!oss)|(?:^|/)o\d|claude|gemini|grok|nova-|text-embedding-", re.IGNORECASE
)


def is_local(span: Span, model: str | None) -> bool:
    """Whether a model call's span names a local runtime, or a private address of an open model."""
    provider = member(parsed(span.get("metadata"))).get("ls_provider")
    names = (*map(span.get, _PROVIDERS), provider, span.name, span.scope)
    if any(isinstance(name, str) and LOCAL_RUNTIME.search(name) for name in names):
        return True
    if str(span.get("server.port")) == _OLLAMA_PORT:
        return True
    address = span.named(*_ADDRESSES)
    return bool(address and _is_private(address) and not _CLOSED_WEIGHTS.search(model or ""))


def _is_private(address: str) -> bool:
    host = address
    try:
        if address.count(":") < 2 or "/" in address or "[" in address:  # not a bare IPv6 address
            host = urlsplit(address if "//" in address else f"//{address}").hostname or ""
        return ip_address(host).is_private
    except ValueError:
        return bool(_PRIVATE_NAME.search(host))
