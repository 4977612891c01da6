"""Tells whether a model ran on its user's own machines, where no list price applies."""

from deedlog_models.summaries.prices import LOCAL_RUNTIME
from deedlog_services.formats.addresses import is_self_hosted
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


def is_local(span: Span, model: str | None) -> bool:
    """Whether a model call's span names a local runtime, or a private address of an open model."""
    provider = member(parsed(span.get("metadata"))).get("ls_provider")
    names = (*map(span.get, _PROVIDERS), provider, span.name, span.scope)
    if any(isinstance(name, str) and LOCAL_RUNTIME.search(name) for name in names):
        return True
    if str(span.get("server.port")) == _OLLAMA_PORT:
        return True
    return is_self_hosted(span.named(*_ADDRESSES), model)
