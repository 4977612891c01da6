"""On the PYTHONPATH of `deedlog up`, it has every process write a line to the file that
ANALYSES_FILE names for each assembly, value flow and fault search that it makes."""

import os
from functools import wraps
from pathlib import Path

from deedlog_models.attribution.fault.search import FaultSearch
from deedlog_models.episodes.assembly import _Assembler
from deedlog_models.values.flow import ValueFlow


def count(kind, owner, method, episode_of):
    original = getattr(owner, method)

    @wraps(original)
    def counted(self, *arguments):
        with Path(os.environ["ANALYSES_FILE"]).open("a") as file:
            file.write(f"{kind} {episode_of(*arguments)}\n")
        return original(self, *arguments)

    setattr(owner, method, counted)


count("assembly", _Assembler, "assemble", lambda name: name)
count("flow", ValueFlow, "__init__", lambda nodes, *_: nodes[-1].event.episode)
count("search", FaultSearch, "__init__", lambda episodes, cone, *_: cone.home.name)
