"""Tokens and costs as each provider and convention reports them."""

import pytest

from deedlog_models.summaries.prices import estimates
from deedlog_services.formats.tokens import usage_in
from tests.support.traces import Trace, told

# Each reports 1,000 tokens in, of which 800 were cached, and 300 out, of which 200 were thinking.
WHOLE = {"input_tokens": 1000, "output_tokens": 300, "cached_tokens": 800}
PROVIDERS = {
    "openai": {"prompt_tokens": 1000, "completion_tokens": 300}
    | {"prompt_tokens_details": {"cached_tokens": 800}}
    | {"completion_tokens_details": {"reasoning_tokens": 200}},
    "xai": {"prompt_tokens": 1000, "completion_tokens": 100, "total_tokens": 1300}
    | {"prompt_tokens_details": {"cached_tokens": 800}}
    | {"completion_tokens_details": {"reasoning_tokens": 200}},
    "anthropic": {"input_tokens": 150, "output_tokens": 300, "cache_read_input_tokens": 800}
    | {"cache_creation_input_tokens": 50, "cache_creation": {"ephemeral_5m_input_tokens": 50}},
    "litellm": {"prompt_tokens": 1000, "completion_tokens": 300, "cache_read_input_tokens": 800},
    "bedrock": {"inputTokens": 200, "outputTokens": 300, "cacheReadInputTokens": 800}
    | {"totalTokens": 1300},
    "gemini": {"promptTokenCount": 990, "toolUsePromptTokenCount": 10, "totalTokenCount": 1300}
    | {"candidatesTokenCount": 100, "thoughtsTokenCount": 200, "cachedContentTokenCount": 800},
}
GENAI = {"gen_ai.operation.name": "chat", "gen_ai.usage.input_tokens": 1000}
LANGFUSE = {"langfuse.observation.type": "generation"}
CONVENTIONS = {
    "genai": GENAI
    | {"gen_ai.usage.output_tokens": 300, "gen_ai.usage.reasoning.output_tokens": 200}
    | {"gen_ai.usage.cache_read.input_tokens": 800, "gen_ai.usage.cost": "0.75"},
    "genai, with thoughts apart": GENAI
    | {"gen_ai.usage.output_tokens": 100, "gen_ai.usage.details.thoughts_tokens": 200}
    | {"gen_ai.usage.details.cached_content_tokens": 800, "operation.cost": 0.75},
    "genai, with thoughts only in the total": GENAI
    | {"gen_ai.request.model": "gemini-2.5-pro", "llm.usage.total_tokens": 1300}
    | {"gen_ai.usage.output_tokens": 100, "gen_ai.usage.cache_read_input_tokens": 800}
    | {"gen_ai.cost.total_cost": 0.75},
    "openinference": {"openinference.span.kind": "LLM", "llm.token_count.prompt": 1000}
    | {"llm.token_count.completion": 250, "llm.token_count.completion_details.reasoning": 50}
    | {"llm.token_count.prompt_details.cache_read": 800, "llm.token_count.total": 1300}
    | {"llm.cost.prompt": 0.5, "llm.cost.completion": 0.25},
    "vercel": {"ai.operationId": "ai.generateText.doGenerate", "ai.usage.inputTokens": 1000}
    | {"ai.usage.outputTokens": 100, "ai.usage.reasoningTokens": 200}
    | {"ai.usage.inputTokenDetails.cacheReadTokens": 800}
    | {"ai.response.providerMetadata": {"gateway": {"cost": "0.75"}}},
    "mlflow": {"mlflow.spanType": '"LLM"', "mlflow.llm.cost": {"total_cost": 0.75}}
    | {
        "mlflow.chat.tokenUsage": {"input_tokens": 1000, "output_tokens": 300}
        | {"cache_read_input_tokens": 800}
    },
    "langfuse": LANGFUSE
    | {"langfuse.observation.cost_details": {"input": 0.25, "input_audio": 0.25, "output": 0.25}}
    | {
        "langfuse.observation.usage_details": {"input": 100, "input_cached_tokens": 800}
        | {"input_audio": 60, "input_cache_creation_5m": 40, "input_priority": 200}
        | {"output": 100, "output_reasoning": 200}
    },
    "langfuse, with buckets that overlap": LANGFUSE
    | {"langfuse.observation.cost_details": {"input": 0.5, "total": 0.75}}
    | {
        "langfuse.observation.usage_details": {"input": 1000, "input_cache_read": 800}
        | {"output": 300, "output_reasoning": 200, "total": 1300}
    },
}


def episode_with(attributes):
    trace = Trace()
    trace.span("ask", 1, 2, trace.agent("clerk", 0, 9), attributes)
    return told(trace)


@pytest.mark.parametrize("name", PROVIDERS)
def test_each_providers_usage_counts_every_token_once(name):
    assert usage_in(PROVIDERS[name]) == WHOLE


@pytest.mark.parametrize("name", CONVENTIONS)
def test_each_convention_counts_every_token_once_and_keeps_its_cost(name):
    episode = episode_with(CONVENTIONS[name])
    cached = {"cached_tokens": episode.steps[0].data["cached_tokens"]}
    assert episode.usage | cached == WHOLE | {"cost_usd": 0.75}


@pytest.mark.parametrize(
    ("model", "attributes", "is_priced"),
    [
        ("deepseek-r1", {}, True),
        ("deepseek-r1", {"server.address": "api.deepseek.com"}, True),
        ("gpt-4o", {"server.address": "localhost"}, True),  # a proxy
        ("deepseek-r1:8b", {}, False),
        ("ollama_chat/deepseek-r1", {}, False),
        ("deepseek-r1", {"gen_ai.provider.name": "ollama"}, False),
        ("deepseek-r1", {"metadata": {"ls_provider": "ollama"}}, False),
        ("deepseek-r1", {"server.address": "http://10.0.0.7:8000/v1"}, False),
        ("deepseek-r1", {"server.address": "::1"}, False),
        ("deepseek-r1", {"server.address": "models.ml.svc"}, False),
    ],
)
def test_a_local_model_has_no_list_price(model, attributes, is_priced):
    [cost] = estimates(episode_with(GENAI | {"gen_ai.request.model": model} | attributes)).values()
    assert (cost is not None) == is_priced


def test_a_trackers_model_call_that_states_no_model_takes_that_of_its_request():
    trace, asked = Trace(), '{"model": "gpt-4o", "messages": []}'
    trace.span("chat", 0, 1, attrs={"mlflow.spanType": '"CHAT_MODEL"', "mlflow.spanInputs": asked})
    assert [step.event.name for step in told(trace).of_type("model")] == ["gpt-4o"]
