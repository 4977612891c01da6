"""The model that wrote a saved reply, and its price."""

import pytest

from deedlog_models.summaries.prices import estimates
from tests.services.formats.test_waits import read

USAGE = {"input_tokens": 1000, "output_tokens": 100}


def pydantic_ai(model, **more):
    parts = [{"part_kind": "text", "content": "Leeds"}]
    return {"kind": "response", "parts": parts, "usage": USAGE, "model_name": model} | more


def langchain(**metadata):
    reply = {"content": "Leeds", "usage_metadata": USAGE, "response_metadata": metadata}
    return {"type": "ai", "data": reply}


@pytest.mark.parametrize(
    ("reply", "model", "is_priced"),
    [
        (pydantic_ai("gpt-4o", provider_name="openai"), "gpt-4o", True),
        (pydantic_ai("gpt-4o", provider_url="http://localhost:4000/v1"), "gpt-4o", True),
        (pydantic_ai("deepseek-r1", provider_name="ollama"), "ollama/deepseek-r1", False),
        (pydantic_ai("deepseek-r1", provider_url="http://10.0.0.5/v1"), "local/deepseek-r1", False),
        (langchain(model_name="gpt-4o"), "gpt-4o", True),
        (langchain(model="deepseek-r1", eval_count=100), "ollama/deepseek-r1", False),
        (
            {"role": "assistant", "content": "Leeds", "model": "claude-sonnet-4-5", "usage": USAGE},
            "claude-sonnet-4-5",
            True,
        ),
    ],
)
def test_a_reply_keeps_its_model_and_has_a_price_unless_that_is_local(
    tmp_path, reply, model, is_priced
):
    episode = read(tmp_path, [{"role": "user", "content": "Where is the van?"}, reply])
    assert [step.event.model for step in episode.steps] == [None, model]
    assert bool(estimates(episode)["m1"]) == is_priced
