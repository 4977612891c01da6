"""Prints constraints that hold each dependency in pyproject.toml at the oldest version allowed."""

import re
import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
extras = (needs for name, needs in project["optional-dependencies"].items() if name != "dev")
for requirement in (*project["dependencies"], *(need for needs in extras for need in needs)):
    if floor := re.fullmatch(r"([\w-]+)(?:\[.*\])?>=([\d.]+)", requirement):
        print(f"{floor[1]}=={floor[2]}")
