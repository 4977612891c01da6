"""Every setting that there is: for checking a settings file, and for the reference table.

`python -m deedlog_services.cli.catalogue` prints the table in docs/reference/operations.md.
"""

import difflib
import os
import pkgutil
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import import_module

from pydantic import BaseModel
from pydantic.fields import FieldInfo

import deedlog_services
from deedlog.errors import Misconfigured
from deedlog_services.runtime.config import beside_config, config_file, read_config
from deedlog_services.runtime.settings import SERVICES, Settings


@dataclass(frozen=True)
class Setting:
    """One row of the reference table of settings."""

    name: str
    used_by: str
    default: str
    meaning: str
    inner: tuple[str, ...] = ()  # the keys of a table


# These are read from the environment by code that has no settings class.
LOOSE = (
    Setting("nats_server", "up", "", "The `nats-server` program; else the one on `PATH`."),
    Setting("url", "commands, SDK", "`http://127.0.0.1:4318`", "The gateway to talk to."),
    Setting("token", "commands, SDK", "", "The token for a locked ledger."),
    Setting("source", "SDK", "`sdk`", "The source that a Recorder publishes as."),
    Setting("signing_key", "SDK", "", "The file of the key that a Recorder signs with."),
    Setting("log_key", "SDK", "", "The verifier key that a Recorder checks receipts against."),
    Setting("outbox", "SDK", "", "Where events await their receipts; else in `~/.local/state`."),
)


def settings(*, thorough: bool = True) -> list[Setting]:
    """List every setting. Without `thorough`, only the services' `settings` modules are imported,
    which is quicker but may miss some.
    """
    modules = [f"deedlog_services.{name}.settings" for name in SERVICES]
    if thorough:
        modules = [
            module_info.name
            for module_info in pkgutil.walk_packages(deedlog_services.__path__, "deedlog_services.")
        ]
    for module in modules:
        if not module.endswith("__main__"):
            import_module(module)
    found: dict[str, Setting] = {}
    kinds: list[type[Settings]] = [Settings]
    kinds += sorted(_subclasses(Settings), key=lambda subclass: subclass.__module__)
    for kind in kinds:
        package = kind.__module__.split(".")[:2]
        if package[0] != "deedlog_services":
            continue
        for name, field in kind.model_fields.items():
            if name in kind.__annotations__:
                used_by = "all" if kind is Settings else package[1]
                found.setdefault(name, _describe(name, field, used_by))
    return [*found.values(), *(setting for setting in LOOSE if setting.name not in found)]


def adopt_config() -> None:
    """Refuse a name that no service knows, and hand the commands what they read as variables."""
    values = read_config()
    given = {
        name
        for key, value in values.items()
        for name in ([f"{key}.{inner}" for inner in value] if isinstance(value, dict) else [key])
    }
    for thorough in (False, True):
        known = {
            name
            for setting in settings(thorough=thorough)
            for name in [f"{setting.name}.{inner}" for inner in setting.inner] or [setting.name]
        }
        unknown = sorted(name for name in given if not {name, name.split(".")[0]} & known)
        if not unknown:
            break
    else:
        [nearest] = difflib.get_close_matches(unknown[0].lower(), known, n=1, cutoff=0)
        raise Misconfigured(
            f"{config_file()} has the unknown setting {unknown[0]!r} "
            f"(the nearest known is {nearest!r})"
        )
    for name in ("ca", *(setting.name for setting in LOOSE)):
        if name in values and not os.environ.get(variable := f"DEEDLOG_{name.upper()}"):
            value = str(values[name])
            is_program = name == "nats_server" and os.sep in value
            is_path = is_program or name in ("ca", "outbox", "signing_key")
            os.environ[variable] = str(beside_config(value)) if is_path else value


def table() -> str:
    """The reference table of all settings, in Markdown."""
    rows = (
        f"| `{setting.name}` | {setting.used_by} | {setting.default} | {setting.meaning} |"
        for setting in settings()
    )
    return "\n".join(["| Setting | Used by | Default | Meaning |", "|---|---|---|---|", *rows])


def _subclasses(kind: type[Settings]) -> Iterator[type[Settings]]:
    for subclass in kind.__subclasses__():
        yield subclass
        yield from _subclasses(subclass)


def _describe(name: str, field: FieldInfo, used_by: str) -> Setting:
    default, meaning = field.get_default(call_default_factory=True), field.description or ""
    if isinstance(default, BaseModel):
        shown = ", ".join(f"`{inner}` {value}" for inner, value in default)
        return Setting(name, used_by, shown, meaning, tuple(type(default).model_fields))
    # What a factory makes depends on the machine, so the description tells it.
    if default in (None, "", {}) or field.default_factory:
        return Setting(name, used_by, "", meaning)
    shown = str(default).lower() if isinstance(default, bool) else str(default)
    return Setting(name, used_by, f"`{shown}`", meaning)


if __name__ == "__main__":
    print(table())
