"""The manual stays usable: its links lead somewhere, and its example files and commands are accepted."""

import re
import shlex
from functools import cache
from pathlib import Path

import click
import pytest
import yaml
from click.testing import CliRunner
from markdown_it import MarkdownIt

from portal.cli.main import roost
from tests.support.job_files import job_file

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@cache
def blocks_of(page):
    return MarkdownIt().enable("table").parse(page.read_text())


def spans_of(page):
    return [span for block in blocks_of(page) for span in block.children or ()]


def code_of(page, language):
    return [block.content for block in blocks_of(page) if block.type == "fence" and block.info == language]


def links_of(page):
    """The file and the anchor of each relative link."""
    for span in spans_of(page):
        address = span.attrs.get("href") or span.attrs.get("src")
        if address and "://" not in address:
            path, _, anchor = address.partition("#")
            yield (page.parent / path).resolve() if path else page, anchor


def anchors_of(page):
    blocks = blocks_of(page)
    titles = [blocks[at + 1].content for at, block in enumerate(blocks) if block.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def test_links_lead_to_files_and_headings_that_exist():
    broken = [
        f"{page.name}: {target.name}#{anchor}"
        for page in PAGES
        for target, anchor in links_of(page)
        if not target.exists() or (anchor and anchor not in anchors_of(target))
    ]
    assert broken == []


def test_every_page_is_linked_from_another():
    linked = {target for page in PAGES for target, _ in links_of(page) if target != page}
    assert [page.name for page in PAGES[1:] if page not in linked] == []


def whole_files():
    """Each example of a job or cluster file. One that shows only some keys is put into a whole file."""
    yield from ((file.name, file.read_text()) for file in sorted((ROOT / "examples").glob("*.yaml")))
    for page in PAGES:
        for text in code_of(page, "yaml"):
            keys = next(yaml.safe_load_all(text))
            if "protocolVersion" in keys or "physicalCluster" in keys:
                yield page.name, text
            elif "nodeDevices" in keys:
                yield page.name, (ROOT / "examples/cluster.yaml").read_text() + text
            elif "extras" in keys:
                job = yaml.safe_load(job_file("example", secrets={"token": "change-me"}))
                role = job["taskRoles"]["main"]
                roles = keys["extras"].get("roost", {}).get("taskRoles", ["main"])
                job["taskRoles"] = dict.fromkeys(roles, role)
                del job["extras"]
                yield page.name, yaml.safe_dump(job) + text


@pytest.mark.parametrize("text", [pytest.param(text, id=source) for source, text in whole_files()])
def test_example_files_pass_the_check(text, tmp_path):
    file = tmp_path / "example.yaml"
    file.write_text(text)
    result = CliRunner().invoke(roost, ["check", str(file)])
    assert result.exit_code == 0, result.output


def commands_of(page):
    """The arguments of each `roost` command in the page's shell examples and in its text."""
    lines = [line for code in code_of(page, "sh") for line in code.splitlines()]
    lines += [span.content for span in spans_of(page) if span.type == "code_inline"]
    for line in lines:
        for arguments in re.findall(r"(?:^|\$\(|bin/)roost ([a-z][^&|>$)]*)", re.sub("'.*'", "TEXT", line)):
            yield shlex.split(arguments.replace('"', ""), comments=True)


def test_commands_use_verbs_and_options_that_exist():
    commands = [words for page in PAGES for words in commands_of(page)]
    assert len(commands) > 50
    for words in commands:
        command, rest = roost, list(words)
        while isinstance(command, click.Group) and rest and not rest[0].startswith("-"):
            command = command.get_command(click.Context(command), rest.pop(0))
            assert command, words
        if not command.context_settings.get("ignore_unknown_options") and command.name != "ssh":
            known = {name for each in command.params for name in (*each.opts, *each.secondary_opts)}
            own = rest[: rest.index("--")] if "--" in rest else rest
            assert {word for word in own if re.match(r"--?\w", word)} <= known, words


def variables_in(files):
    return {name for file in files for name in re.findall(r"\bROOST_[A-Z_]*[A-Z]\b", file.read_text())}


def test_variables_that_are_named_exist():
    sources = [
        file for folder in ("portal", "roost", "scheduler", "tests") for file in (ROOT / folder).rglob("*.py")
    ]
    known = variables_in([*sources, ROOT / "deploy/compose.yaml"])
    made_from_a_name = ("ROOST_STORAGE", "ROOST_GROUP_")
    assert {name for name in variables_in(PAGES) - known if not name.startswith(made_from_a_name)} == set()


def test_every_setting_is_described():
    settings = variables_in([ROOT / "portal/environment.py", *(ROOT / "portal").glob("*settings.py")])
    assert len(settings) > 30
    assert settings - variables_in(PAGES) == set()
