"""The docs' links lead somewhere, the commands that they name exist, and so do the pages."""

import re

import pytest
from typer.main import get_command

from deedlog_services.cli.main import create_app
from tests.docs.pages import PAGES, ROOT, each_of, name_of, prose

SOURCES = ["benchmarks", "deploy", "examples", "ledger", "prov_models", "scripts", "sdk"]
SOURCES += ["services", "tests", ".ci"]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


def leads_somewhere(target, anchor):
    return target.exists() and (not anchor or anchor in anchors(target))


@each_of(PAGES)
def test_links(page):
    links = re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", prose(page))
    assert [
        (path, anchor)
        for path, anchor in links
        if not leads_somewhere(page.parent / path if path else page, anchor)
    ] == []


@each_of(PAGES)
def test_no_block_or_mark_escapes_the_tests(page):
    assert re.findall(r"^ *(?:```|~~~|<!--).*", prose(page), re.M) == []


def test_the_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [name for name in map(name_of, ROOT.glob("docs/**/*.md")) if name not in readme] == []


def test_every_page_that_a_source_file_names_exists():
    files = [*ROOT.iterdir(), *(file for top in SOURCES for file in (ROOT / top).rglob("*"))]
    named = [
        (name_of(file), *found)
        for file in files
        if file.is_file() and file.suffix != ".pyc"
        for found in re.findall(r"\b(docs/[\w/-]+\.md)#?([\w-]*)", file.read_text(errors="ignore"))
    ]
    assert named
    assert [each for each in named if not leads_somewhere(ROOT / each[1], each[2])] == []


@pytest.fixture(scope="module")
def command_line():
    return get_command(create_app())


@each_of(PAGES)
def test_commands_and_their_flags_exist(page, command_line):
    text = page.read_text().replace("\\\n", " ")
    for line in re.findall(r"(?:^ *|`|\$\()deedlog ([a-z][^`#|;)\n]*)", text, re.M):
        command, words = command_line, line.split()
        while words and hasattr(command, "commands") and words[0].isalpha():
            assert words[0] in command.commands, line
            command = command.commands[words.pop(0)]
        flags = {flag for each in command.params for flag in (*each.opts, *each.secondary_opts)}
        assert set(re.findall(r"(?<!\S)--[a-z-]+", line)) <= flags | {"--help"}, line


@each_of(PAGES)
def test_the_source_files_that_a_page_names_exist(page):
    named = re.findall(rf"`((?:{'|'.join(SOURCES)})/[\w/.-]*)`", prose(page))
    assert [path for path in named if not (ROOT / path).exists()] == []
