"""The settings of the evaluator."""

import os
from pathlib import Path

from pydantic import Field

from deedlog_services.runtime.settings import Settings


def _user_cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path("~/.cache")) / "deedlog" / "models"


class EvaluatorSettings(Settings):
    """The shared settings, with the embedding model and where it is cached."""

    model: str = Field(
        "Xenova/all-MiniLM-L6-v2",
        description="The embedding model: a Hugging Face repository or a folder, in ONNX form.",
    )
    model_cache: Path = Field(
        default_factory=_user_cache,
        description="Where models are downloaded to; by default ~/.cache/deedlog/models.",
    )
    model_threads: int = Field(1, ge=1, description="Threads that the embedding model may use.")
