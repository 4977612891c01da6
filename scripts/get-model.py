"""Downloads the embedding model unless it is cached, and checks that it runs."""

import sys

from deedlog_services.evaluator.embedding import Model
from deedlog_services.evaluator.settings import EvaluatorSettings

settings = EvaluatorSettings.load()
try:
    Model(settings)
except Exception as error:  # the hub, the tokenizer and the runtime each have their own
    sys.exit(
        f"The embedding model {settings.model} cannot be loaded: {error}\n"
        "Download its onnx/model.onnx and *.json files where Hugging Face can be reached, "
        "and name their folder in DEEDLOG_MODEL."
    )
