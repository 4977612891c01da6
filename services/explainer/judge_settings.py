"""The judge's settings."""

from pydantic import Field, SecretStr

from services.runtime.settings import Settings


class JudgeSettings(Settings):
    judge_url: str | None = Field(
        None,
        pattern="^https?://",
        repr=False,
        description="An OpenAI-compatible API whose model judges the attributions that ask for it. "
        "It is sent the content of the episode's steps.",
    )
    judge_model: str = Field("default", description="The judge's model.")
    judge_key: SecretStr | None = Field(None, description="The API key for the judge's URL.")
    judge_timeout: float = Field(40, gt=0, le=100, description="Seconds to wait for the judge.")
