"""The one TOML file of settings, which `DEEDLOG_CONFIG` or `--config` names."""

import os
from pathlib import Path
from typing import Any

from deedlog.errors import InvalidInput, Misconfigured
from deedlog.io.toml import read_toml


def config_file() -> Path | None:
    """The path that `DEEDLOG_CONFIG` names, or None if it is not set."""
    named = os.environ.get("DEEDLOG_CONFIG")
    return Path(named).expanduser().absolute() if named else None


def read_config() -> dict[str, Any]:
    if not (path := config_file()):
        return {}
    try:
        return read_toml(path.read_bytes())
    except OSError as error:
        raise Misconfigured(f"cannot read the settings in {path}: {error.strerror}") from None
    except InvalidInput as error:
        raise Misconfigured(f"the settings in {path} cannot be used: {error}") from None


def beside_config(path: str) -> Path:
    """Resolve a path given in the settings file. A relative one starts at that file's folder."""
    return (config_file() or Path()).parent / Path(path).expanduser()
