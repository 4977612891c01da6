"""The settings of the explainer."""

from pathlib import Path
from typing import Annotated

from pydantic import Field, SecretStr

from deedlog_services.explainer.chat import ChatModel
from deedlog_services.runtime.settings import Settings

_Factor = Annotated[float | None, Field(ge=0, allow_inf_nan=False)]


class ExplainerSettings(Settings):
    """The shared settings, with the gate's policy, energy factors and optional language models."""

    gate_policy: Path | None = Field(
        None, description="A TOML file that sets the gate's checks. It is read at start-up."
    )
    wh_per_1k_tokens: _Factor = Field(
        None, description="Estimates energy from tokens, where agents report none."
    )
    carbon_g_per_kwh: _Factor = Field(
        None, description="Estimates carbon from energy, where agents report none."
    )
    judge_url: str | None = Field(
        None,
        pattern="^https?://",
        repr=False,
        description="An OpenAI-compatible API whose model judges the attributions that ask for it. "
        "It is sent the content of the episode's steps.",
    )
    judge_model: str = Field("default", description="The judge's model.")
    judge_key: SecretStr | None = Field(None, description="The API key for the judge's URL.")
    judge_timeout: float = Field(90, gt=0, le=100, description="Seconds to wait for the judge.")
    reword_url: str | None = Field(
        None,
        pattern="^https?://",
        repr=False,
        description="An OpenAI-compatible API, such as http://127.0.0.1:11434/v1, whose model "
        "rewords explanations. It is sent ids, names and figures, and no content.",
    )
    reword_model: str = Field("default", description="The model that rewords explanations.")
    reword_key: SecretStr | None = Field(None, description="The key for `reword_url`.")
    reword_timeout: float = Field(
        5, gt=0, le=20, description="Seconds for each of the two tries at a rewording."
    )

    def chat(self, role: str) -> ChatModel | None:
        """The model for the role `judge` or `reword`, or None if that role has no URL."""
        parts = ("url", "model", "key", "timeout")
        url, model, key, timeout = (getattr(self, f"{role}_{part}") for part in parts)
        return ChatModel(url, model, key and key.get_secret_value(), timeout) if url else None
