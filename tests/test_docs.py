"""The manual stays in step with the product."""

import re
from dataclasses import fields
from pathlib import Path

import pytest

from fixvote.cli import fixvote
from fixvote.result import Repair
from fixvote.settings import Settings

ROOT = Path(__file__).parent.parent
MANUAL = sorted((ROOT / "docs").glob("*.md"))
PAGES = [ROOT / "README.md", *MANUAL]


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text())


def anchors(page):
    """The names that GitHub gives to the page's headings."""
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_setting_is_documented_and_has_a_flag():
    names = {field.name for field in fields(Settings)}
    assert set(re.findall(r"(?m)^\| `(\w+)`", (ROOT / "docs/settings.md").read_text())) == names
    assert names <= {option.name for option in fixvote.commands["fix"].params}


def test_every_json_field_is_documented():
    page = (ROOT / "docs/fix.md").read_text()
    assert [name for name in Repair(status="no_fix").to_json() if f"`{name}`" not in page] == []


@each(PAGES)
def test_commands_use_flags_that_exist(page):
    for name, rest in re.findall(r"(?m)^(?:\$ |\w+=\S* )?fixvote (\w+)((?:.*\\\n)*.*)", page.read_text()):
        if name in fixvote.commands:
            known = {
                flag
                for option in fixvote.commands[name].params
                for flag in option.opts + option.secondary_opts
            }
            assert set(re.findall(r" (--?[a-z][\w-]*)", re.sub(r'"[^"]*"|#.*', "", rest))) <= known


@each(PAGES)
def test_links_lead_to_a_file_and_a_heading(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


@each(PAGES)
def test_a_page_gives_a_command_before_its_first_section(page):
    assert re.search(r"(?m)^```(sh|console)$", page.read_text().split("\n## ")[0])


@each(MANUAL)
def test_the_readme_lists_the_page(page):
    assert f"](docs/{page.name}) |" in (ROOT / "README.md").read_text()
