"""Every page is followed from top to bottom. CONTRIBUTING.md lists the marks on its blocks."""

import os
import re
import subprocess
import sys

import pytest
import yaml

from deedlog.policy import Policy
from deedlog_services.cli import catalogue
from deedlog_services.explainer.packets import read_policy
from deedlog_services.ledger.settings import LedgerSettings
from tests.docs.pages import PAGES, ROOT, blocks, each_of
from tests.docs.terminal import Terminal
from tests.support.harness import Running

PICTURES = ("text", "mermaid")
READERS = {
    "gate policy": read_policy,
    "trust policy": Policy.load,
    "yaml": lambda file: yaml.safe_load(file.read_text()),
}


@pytest.fixture(scope="module")
def ledger(tmp_path_factory):
    """For the pages that start none of their own."""
    with Running(tmp_path_factory.mktemp("docs") / "data", only=None) as running:
        yield running


def read(kind, file):
    if kind != "settings":
        READERS[kind](file)
        return
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "environ", {"DEEDLOG_CONFIG": str(file)})
        catalogue.adopt_config()
        LedgerSettings.load()


def check_output(shown, printed):
    """The lines that a page shows were printed, in that order. `…` stands for any text."""
    rest = iter(" ".join(line.split()) for line in printed.splitlines())
    for line in filter(str.strip, shown.splitlines()):
        pattern = ".*".join(map(re.escape, " ".join(line.split()).split("…")))
        assert any(re.fullmatch(pattern, each) for each in rest), f"no {line!r} in:\n{printed}"


def follow(block, terminal, printed):
    """Do what a reader does with a block, and return what that printed."""
    text, detail = block.text, block.detail
    match block.language, block.mark:
        case _, "not run":
            assert detail, "give the reason"
        case "text", "output":
            check_output(text, printed)
        case _, "file":
            (terminal.folder / detail).write_text(terminal.local(text))
        case language, "read as":
            (file := terminal.folder / f"example.{language}").write_text(text)
            read(detail, file)
        case "sh", "" if all(line.startswith("make ") for line in text.splitlines()):
            # These install things and run this very test, so make only says what it would do.
            subprocess.run(["sh", "-ec", text.replace("make ", "make -n ")], cwd=ROOT, check=True)
        case "sh", "":
            return terminal.shell(text)
        case "sh", "stop the ledger first":
            terminal.interrupt("deedlog up")
            return terminal.shell(text)
        case "sh", "keeps running after":
            return terminal.serve(text, detail)
        case "python", "":
            return terminal.python(text)
        case "python", "needs the examples' environment":
            if program := os.environ.get("DEEDLOG_EXAMPLES_PYTHON"):
                return terminal.python(text, program)
            assert not os.environ.get("CI"), "DEEDLOG_EXAMPLES_PYTHON is not set"
        case "sparql", "":
            return terminal.run(sys.executable, "-m", "deedlog_services.cli", "sparql", text).stdout
        case language, mark:
            assert language in PICTURES and not mark, "nothing says how to check this block"
    return ""


@each_of([page for page in PAGES if any(blocks(page))])
def test_the_page_can_be_followed(page, tmp_path, request):
    starts_its_own = any(
        each.mark == "keeps running after" and "deedlog up" in each.text for each in blocks(page)
    )
    shared = None if starts_its_own else request.getfixturevalue("ledger")
    with Terminal(tmp_path, shared) as terminal:
        printed = ""
        for block in blocks(page):
            print(f"--- {block.place}")
            printed = follow(block, terminal, printed)
            print(printed)
