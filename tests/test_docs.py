"""The manual stays in step with the product."""

import re
from dataclasses import fields
from pathlib import Path

import pytest

from fixvote.cli import fixvote
from fixvote.result import Repair
from fixvote.settings import Settings

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_every_setting_is_documented_and_has_a_flag():
    names = {field.name for field in fields(Settings)}
    assert set(re.findall(r"(?m)^\| `(\w+)`", (ROOT / "docs/settings.md").read_text())) == names
    assert names <= {option.name for option in fixvote.commands["fix"].params}


def test_every_json_field_is_documented():
    page = (ROOT / "docs/fix.md").read_text()
    assert [name for name in Repair(status="no_fix").to_json() if f"`{name}`" not in page] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_use_flags_that_exist_and_links_lead_somewhere(page):
    text = page.read_text()
    for name, rest in re.findall(r"(?m)^(?:\$ )?fixvote (\w+)((?:.*\\\n)*.*)", text):
        if name in fixvote.commands:
            known = {
                flag
                for option in fixvote.commands[name].params
                for flag in option.opts + option.secondary_opts
            }
            assert set(re.findall(r" (--[\w-]+)", re.sub(r'"[^"]*"|#.*', "", rest))) <= known
    for link in re.findall(r"\]\((?!https?:|#)([^)#]+)", text):
        assert (page.parent / link).exists()
