from pydantic import Field, SecretStr

from services.explainer.judge_settings import JudgeSettings
from services.explainer.packet_settings import PacketSettings


class ExplainerSettings(JudgeSettings, PacketSettings):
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
