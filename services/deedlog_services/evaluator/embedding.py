"""Turns a goal and its context into a unit vector. Nothing here waits for the model to load."""

import asyncio
import logging
import os
import re
import threading
import time
from collections.abc import Iterable, Iterator
from functools import lru_cache
from hashlib import file_digest, sha256
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from deedlog.errors import Misconfigured, Unavailable
from deedlog_models.episodes.model import HIDDEN
from deedlog_services.evaluator.settings import EvaluatorSettings

Vector = NDArray[np.float32]
MAX_CHARACTERS = 1200  # about the 256 tokens that the default model was trained on
_RETRY_SECONDS = 60
_LOAD_SECONDS = 60  # after which nobody is kept waiting for a download
_WEIGHTS = ("onnx/model.onnx", "model.onnx")
_TOKENIZER = ("tokenizer.json", "tokenizer_config.json")
_FILES = [*_WEIGHTS, *_TOKENIZER, "config.json", "special_tokens_map.json"]
logger = logging.getLogger(__name__)


def situation_text(*parts: Any) -> str:
    """The words of a goal and its context, whatever JSON they are, up to what the model reads."""
    text = ""
    for word in _words(list(parts)):
        text = f"{text} {'' if word in HIDDEN else word}".strip()
        if len(text) >= MAX_CHARACTERS:
            break
    return re.sub("[\x00\ud800-\udfff]", " ", text[:MAX_CHARACTERS]).strip()


def _words(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        for key in sorted(value):
            yield from _words([f"{key}:", value[key]])
    elif isinstance(value, list):
        for item in value:
            yield from _words(item)
    elif value is not None:
        yield " ".join(str(value).lstrip()[: 8 * MAX_CHARACTERS].split())


class Model:
    """A loaded embedding model. Vectors can be compared only under one `fingerprint`."""

    def __init__(self, settings: EvaluatorSettings) -> None:
        for switch in ("HF_HUB_DISABLE_TELEMETRY", "HF_HUB_DISABLE_PROGRESS_BARS"):
            os.environ.setdefault(switch, "1")
        os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")
        folder = _fetch(settings.model, settings.model_cache.expanduser())
        weights = _weights_in(folder)
        if weights is None:
            raise Misconfigured(f"{folder} lacks {' or '.join(_WEIGHTS)}, or the tokenizer's files")
        digest = sha256()
        for name in (weights, *_TOKENIZER):
            with (folder / name).open("rb") as file:
                digest.update(file_digest(file, "sha256").digest())
        self.fingerprint = digest.hexdigest()
        self._model = _open(folder, weights, settings.model_threads)
        self.embed = lru_cache(4096)(self._embed)
        self.embed("a first text, to show that the model runs")

    def embed_many(self, texts: Iterable[str]) -> dict[str, Vector]:
        """Embed texts for the index, in batches of similar length.

        Batching is quicker, but may change a vector's last digit.
        """
        found: dict[str, Vector] = {}
        for _, alike in groupby(sorted(set(texts), key=len), lambda text: len(text).bit_length()):
            group = list(alike)
            found |= dict(zip(group, self._vectors(group), strict=True))
        return found

    def _embed(self, text: str) -> Vector:
        return self._vectors([text])[0]

    def _vectors(self, texts: list[str]) -> list[Vector]:
        at_once = max(1, MAX_CHARACTERS // (len(texts[-1]) + 10))  # bounds memory and padding
        return [
            np.asarray(vector, dtype=np.float32) for vector in self._model.embed(texts, at_once)
        ]


class ModelLoader:
    """Loads the model on a thread of its own, and tries again a while after a failure."""

    def __init__(self, settings: EvaluatorSettings) -> None:
        self._settings = settings
        self.model: Model | None = None
        self._trouble: str | None = None
        self._lock = threading.Lock()
        self._start()

    @property
    def state(self) -> str:
        return "ready" if self.model else "unavailable" if self._trouble else "loading"

    async def wait(self, patience: float) -> None:
        """Wait until the first attempt to load the model has ended, or has taken too long."""
        deadline = min(time.monotonic() + patience, self._started + _LOAD_SECONDS)
        while self.state == "loading" and time.monotonic() < deadline:
            await asyncio.sleep(0.02)

    def get(self) -> Model:
        """The model, or `Unavailable` if it is not loaded. A failed load may be tried again
        here.
        """
        with self._lock:
            waited = time.monotonic() - self._started
            if not (self.model or self._thread.is_alive()) and waited > _RETRY_SECONDS:
                self._start()
        if self.model is None:
            raise Unavailable(self._trouble or "the embedding model is still loading")
        return self.model

    def _start(self) -> None:
        self._started = time.monotonic()
        self._thread = threading.Thread(target=self._load, daemon=True)
        self._thread.start()

    def _load(self) -> None:
        try:
            self.model = Model(self._settings)
        except Exception as error:  # the hub, the tokenizer and the runtime each have their own
            cause = str(error).strip().partition("\n")[0][:300] or type(error).__name__
            trouble = f"the embedding model {self._settings.model!r} cannot be loaded: {cause}"
            if trouble != self._trouble:
                logger.warning("memory is unavailable; %s; check DEEDLOG_MODEL", trouble)
            self._trouble = trouble


def _weights_in(folder: Path) -> str | None:
    if not all((folder / name).is_file() for name in _TOKENIZER):
        return None
    return next((name for name in _WEIGHTS if (folder / name).is_file()), None)


def _fetch(model: str, cache: Path) -> Path:
    if (folder := Path(model).expanduser()).is_dir():
        return folder
    if not re.fullmatch(r"\w[\w.-]*/[\w.-]+", model):
        raise Misconfigured("it is neither a folder nor a repository's name, such as owner/model")
    from huggingface_hub import snapshot_download, try_to_load_from_cache

    # What is cached is used as it is, so the model cannot change unasked, and needs no network.
    cached = try_to_load_from_cache(model, _TOKENIZER[0], cache_dir=cache)
    if isinstance(cached, str) and _weights_in(Path(cached).parent):
        return Path(cached).parent
    return Path(snapshot_download(model, cache_dir=cache, allow_patterns=_FILES))


def _open(folder: Path, weights: str, threads: int) -> Any:
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType

    name = f"deedlog/{os.urandom(8).hex()}"  # fastembed's registry takes each name only once
    TextEmbedding.add_custom_model(
        name,
        pooling=PoolingType.MEAN,
        normalization=True,
        sources=ModelSource(hf=name),
        dim=0,  # only descriptive; the vectors tell
        model_file=weights,
    )
    return TextEmbedding(
        name,
        cache_dir=str(folder),
        threads=threads,
        providers=["CPUExecutionProvider"],
        specific_model_path=str(folder),
    )
